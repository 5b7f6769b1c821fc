//! The part of a run that others wait on. It is small and never held during I/O, so any thread may read it.

use std::time::Instant;

#[derive(Clone, Default)]
pub struct RunState {
    /// What it does or waits for, if the command itself is not running.
    pub waiting: Option<String>,
    /// For the command to start, and once it has, for it to end.
    pub deadline: Option<Instant>,
    pub last_line: String,
    /// A note that holds only until the command moves on.
    pub remark: Option<String>,
    /// There is a reason to answer `running` early.
    pub has_alert: bool,
    /// A call has answered early for it, which happens only once in a run.
    pub is_alert_used: bool,
    /// Some of the caller's command has started.
    pub has_started: bool,
    /// One of its test commands ran no test.
    pub ran_no_tests: bool,
    /// A line has matched `wait_for`.
    pub has_matched: bool,
    /// It is a program, whose time limit ends once a line has matched.
    pub is_server: bool,
    pub is_cancelled: bool,
    /// Its command would not stop, and holds sbt.
    pub is_blocking: bool,
    pub has_ended: bool,
}

impl RunState {
    pub fn is_stopped(&self) -> bool {
        self.is_cancelled || self.has_ended
    }

    /// Whether waiting for it is of no use, since it will not end by itself.
    pub fn is_endless(&self) -> bool {
        self.is_blocking || (self.is_server && self.has_matched && !self.is_stopped())
    }

    pub fn raise_alert(&mut self) {
        self.has_alert = true;
    }
}
