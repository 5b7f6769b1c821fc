//! The execs that carry one command, chosen so that the last reply comes after all output and tells the truth.

use serde::{Deserialize, Serialize};

use super::{
    chain::can_be_chained,
    dialect::Dialect,
    message::{self, Reply},
};
use crate::wire::sbt::{CancelParams, ExecStatus, Message, method};

/// A command that does nothing, on every version.
const NOTHING: &str = "resumeFromFailure";

/// As JSON it lacks the command's text, so that it can be among another process's arguments, which anyone can read.
#[derive(Serialize, Deserialize)]
pub struct Script {
    /// The start of each exec's id.
    pub id: String,
    #[serde(skip)]
    line: String,
    form: Form,
    pub(super) dialect: Dialect,
    verdict: Option<bool>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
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
    pub fn new(line: &str, dialect: Dialect, is_leaving: bool) -> Self {
        let form = match can_be_chained(line, dialect) {
            _ if is_leaving => Form::Leaving,
            false => Form::Fenced,
            true if dialect.is_legacy() => Form::Marked,
            true => Form::Prefixed,
        };
        Self { id: message::new_id(), line: line.into(), form, dialect, verdict: None }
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

    /// `None` if the reply is to someone else's exec, or calls for nothing yet.
    pub fn on_reply(&mut self, id: &str, reply: Reply) -> Option<Progress> {
        let role = id.strip_prefix(&self.exec_id(""))?;
        let done = reply.ok().and_then(message::parse::<ExecStatus>);
        let done = done.filter(|status| status.status == "Done" && status.exit_code.unwrap_or(0) == 0);
        let is_report = |queued: &String| *queued == format!("sbtReportResult {id}");
        let remove_marker = format!("alias {}=", self.id);
        Some(match (role, self.form) {
            ("command", _) if done.iter().flat_map(|status| &status.command_queue).any(is_report) => {
                Progress::AnsweredByReload
            }
            ("turn", _) if self.dialect.is_legacy() => Progress::OurTurn(self.command()),
            ("command", Form::Prefixed) => Progress::Ended { succeeded: done.is_some() },
            ("command", Form::Leaving) if done.is_none() => Progress::Ended { succeeded: false },
            ("command", Form::Fenced) => {
                // An old server's Done proves nothing while the command's expansion is still queued.
                let is_pending = |status: &ExecStatus| status.command_queue.len() > 1 && self.dialect.is_legacy();
                self.verdict.get_or_insert(done.is_some_and(|status| !is_pending(&status)));
                return None;
            }
            ("marker", Form::Marked) => {
                if self.verdict.is_none()
                    && done.is_some_and(|status| status.command_queue.first() == Some(&remove_marker))
                {
                    Progress::Ended { succeeded: true }
                } else {
                    self.verdict = Some(false);
                    Progress::Send(self.exec("end", &remove_marker).into())
                }
            }
            ("end", Form::Fenced | Form::Marked) => Progress::Ended { succeeded: self.verdict == Some(true) },
            _ => return None,
        })
    }

    /// Cancelling by exec id misses the parts of a chain, which have no id.
    pub fn cancel(&self) -> Message {
        let id = match self.form {
            _ if !self.dialect.is_legacy() => "__CancelAll".into(),
            Form::Marked => String::new(),
            _ => self.command_id(),
        };
        message::request::<method::Cancel>(&self.exec_id("cancel"), CancelParams { id })
    }

    /// The id under which sbt logs the command.
    pub fn command_id(&self) -> String {
        self.exec_id("command")
    }

    fn exec(&self, role: &str, line: &str) -> Message {
        message::exec(&self.exec_id(role), line)
    }

    fn exec_id(&self, role: &str) -> String {
        format!("{}-{role}", self.id)
    }
}
