//! The execs that carry one command, chosen so that the last reply comes after all output and tells the truth.

use super::{
    dialect::Dialect,
    message::{self, Reply},
};
use crate::wire::sbt::{CancelParams, ExecStatus, Message, method};

/// A command that does nothing, on every version.
const NOTHING: &str = "resumeFromFailure";

pub struct Script {
    id: String,
    line: String,
    form: Form,
    dialect: Dialect,
    verdict: Option<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `; command`. Without the prefix, a failing task's reply overtakes its last lines.
    Prefixed,
    /// For a line that cannot take the prefix: the command, then a second exec that marks the end of its output.
    Fenced,
    /// Up to 1.3 a chain is answered before it runs, and nothing tells how it ended. So its last part is an alias of
    /// ours, the marker, which redefines itself. The reply to a later exec of the marker shows which definition is in
    /// force, and so whether the chain got to its end. The second definition removes the alias.
    Marked,
    /// `shutdown` and `reboot` end with the connection.
    Leaving,
}

pub enum Progress {
    Unchanged,
    /// sbt is free, and these carry the command.
    OurTurn(Vec<Message>),
    /// The marker of a failure is still to be removed.
    Send(Box<Message>),
    Ended {
        succeeded: bool,
    },
    /// sbt 2 put a load under the command's id, and the reply is that load's.
    AnsweredByReload,
}

impl Script {
    pub fn new(id: &str, dialect: Dialect, line: &str, can_be_chained: bool, is_leaving: bool) -> Self {
        let form = match can_be_chained {
            _ if is_leaving => Form::Leaving,
            false => Form::Fenced,
            true if dialect.is_legacy() => Form::Marked,
            true => Form::Prefixed,
        };
        Self { id: id.into(), line: line.into(), form, dialect, verdict: None }
    }

    /// Up to 1.3 nothing tells our command's start from an earlier one's, so a harmless exec waits in line for it.
    pub fn opening(&self) -> Vec<Message> {
        let marker = &self.id;
        match self.form {
            Form::Marked => vec![self.exec("turn", &format!("alias {marker}=alias {marker}=alias {marker}="))],
            _ if self.dialect.is_legacy() => vec![self.exec("turn", NOTHING)],
            _ => self.command(),
        }
    }

    fn command(&self) -> Vec<Message> {
        let Self { line, id: marker, .. } = self;
        match self.form {
            Form::Prefixed => vec![self.exec("command", &format!("; {line}"))],
            Form::Fenced => vec![self.exec("command", line), self.exec("end", NOTHING)],
            Form::Marked => vec![self.exec("command", &format!(";{line};{marker}")), self.exec("marker", marker)],
            Form::Leaving => vec![self.exec("command", line)],
        }
    }

    pub fn on_reply(&mut self, id: &str, reply: Reply) -> Progress {
        let Some(role) = id.strip_prefix(&self.id).and_then(|rest| rest.strip_prefix('-')) else {
            return Progress::Unchanged;
        };
        let done = reply.ok().and_then(message::parse::<ExecStatus>);
        let done = done.filter(|status| status.status == "Done" && status.exit_code.unwrap_or(0) == 0);
        let is_report = |queued: &String| *queued == format!("sbtReportResult {id}");
        match (role, self.form) {
            ("command", _) if done.iter().flat_map(|status| &status.command_queue).any(is_report) => {
                return Progress::AnsweredByReload;
            }
            ("turn", _) if self.dialect.is_legacy() => return Progress::OurTurn(self.command()),
            ("command", Form::Prefixed) => return Progress::Ended { succeeded: done.is_some() },
            ("command", Form::Leaving) if done.is_none() => return Progress::Ended { succeeded: false },
            ("command", Form::Fenced) => {
                // An old server's Done proves nothing while the command's expansion is still queued.
                let pending = |status: &ExecStatus| status.command_queue.len() > 1 && self.dialect.is_legacy();
                self.verdict.get_or_insert(done.is_some_and(|status| !pending(&status)));
            }
            ("marker", Form::Marked) => {
                let first_queued = done.and_then(|status| status.command_queue.into_iter().next());
                if self.verdict.is_none() && first_queued == Some(format!("alias {}=", self.id)) {
                    return Progress::Ended { succeeded: true };
                }
                self.verdict = Some(false);
                return Progress::Send(self.exec("end", &format!("alias {}=", self.id)).into());
            }
            ("end", Form::Fenced | Form::Marked) => {
                return Progress::Ended { succeeded: self.verdict == Some(true) };
            }
            _ => {}
        }
        Progress::Unchanged
    }

    /// The id of the reply that a skipped message was, if it was one.
    pub fn reply_in(&self, head: &str) -> Option<String> {
        Some(self.exec_id("command")).filter(|id| head.contains(&format!("\"id\":\"{id}\"")))
    }

    /// Cancelling by exec id misses the parts of a chain, which have no id.
    pub fn cancel(&self) -> Message {
        let id = match self.form {
            _ if !self.dialect.is_legacy() => "__CancelAll".into(),
            Form::Marked => String::new(),
            _ => self.exec_id("command"),
        };
        message::request::<method::Cancel>(&self.exec_id("cancel"), CancelParams { id })
    }

    fn exec(&self, role: &str, line: &str) -> Message {
        message::exec(&self.exec_id(role), line)
    }

    fn exec_id(&self, role: &str) -> String {
        format!("{}-{role}", self.id)
    }
}
