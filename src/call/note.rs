//! Everything that a call says beside its status.

use std::path::PathBuf;

use super::state::Setting;
use crate::{
    launch::LinkError,
    log::clip,
    project::git::GitError,
    sbt::{command::Refusal, connection::RequestError, job::JobError},
};

/// `Error` is derived only for its way of attaching a text to each variant.
#[derive(Debug, thiserror::Error)]
pub enum Note {
    #[error("{0}")]
    BadCall(String),
    #[error(transparent)]
    Refusal(Refusal),
    #[error("sbt-mcp itself failed, which is a bug: {0}")]
    Bug(String),

    #[error(transparent)]
    Link(LinkError),
    #[error("Started sbt {0} first.")]
    StartedSbt(String),
    #[error("The sbt that we had started no longer answered, so it was replaced.")]
    ReplacedSbt,
    #[error("sbt did not start the command: {0}. Check that it is up, and call again.")]
    NoAnswer(RequestError),
    #[error(
        "Lost the sbt server during the command: it was killed or restarted, ran out of memory, or code that is not \
         forked called System.exit. The command was not sent again. The next call connects or starts anew."
    )]
    LostServer,
    #[error("sbt went away before it came to this command.")]
    DiedFirst,
    #[error("sbt has shut down.")]
    ShutDown,
    #[error("sbt closed the connection but is still running.")]
    StillUp,
    #[error("sbt {0} is up again.")]
    Rebooted(String),
    #[error("sbt has not come back from the reboot yet. Its terminal may show why.")]
    RebootPending,
    #[error("sbt did not answer a question about {0} in a form that sbt-mcp knows, so the command ran without that.")]
    Unanswered(&'static str),

    #[error("The command never started.")]
    NeverStarted,
    #[error("The command never started: `timeout` passed while it was {0}.")]
    WaitedInVain(String),
    #[error("The rest of the command never started.")]
    RestNeverStarted,
    #[error("sbt started the command just as it was withdrawn, so it may have run.")]
    MayHaveRun,
    #[error("Spent {0} s {1}.")]
    Waited(u64, &'static str),
    #[error("Stopped after {0} s. If it needs longer, call again with a larger `timeout`.")]
    TimedOut(u64),
    #[error("Stopped after {0} s, when it had stopped making progress.")]
    Stalled(u64),
    #[error("The forked JVM died while sbt waited for it, so the command was stopped.")]
    ForkDied,
    #[error("These suites have not finished: {}.", clip(&.0.join(", "), 400))]
    UnfinishedSuites(Vec<String>),
    #[error("Cancelled in sbt, by the user or another client.")]
    CancelledInSbt,
    #[error(
        "The command asked for input (the question is in `output`), so it was stopped. \
         Give the answer as an argument, as with `runMain`; for a server, send `run` with `wait_for`."
    )]
    AskedForInput,
    #[error("The command never started: the build is still loading. Call again.")]
    StillLoading,
    #[error("The load cannot be stopped and goes on. Further calls wait for it.")]
    LoadGoesOn,
    #[error("The Scala REPL is still starting, and will be told to quit.")]
    ReplGoesOn,
    #[error("The command would not stop, so sbt was ended, and a new one is starting.")]
    RestartedSbt,
    #[error(
        "sbt before 1.3 cannot cancel, so the command goes on and further calls wait for it. \
         If it never ends, sbt needs a restart."
    )]
    CannotCancel,
    #[error(
        "The command would not stop, and sbt runs nothing else until it does. Unless it ends by itself, \
         sbt needs a restart: ask the user to end sbt (Ctrl-C, or kill) and start it again."
    )]
    WouldNotStop,
    #[error(transparent)]
    Job(JobError),
    #[error("The program has its own JVM, so sbt is free. sbt_output with `wait` 0 reads its log.")]
    Beside,
    #[error(
        "A background job's output reaches no log, and sbt_cancel cannot stop it (`bgStop` does). Use `run` with `wait_for`."
    )]
    BackgroundJob,
    #[error(
        "The program lived on inside sbt, so sbt was ended, and a new one is starting. `run` with `wait_for` avoids that."
    )]
    LeftoversEnded,
    #[error(
        "The program is still running inside sbt, with its ports and its old code: only its `main` was stopped. \
         Ask the user to restart sbt. `run` with `wait_for` avoids that."
    )]
    LeftoversLive,
    #[error(
        "sbt's threads could not be read. Unless the program was forked, those that it started may live on until sbt restarts."
    )]
    LeftoversUnknown,
    #[error("`input` was not reached: the REPL did not start, or the build's `initialCommands` did not finish.")]
    InputUnreached,
    #[error("The code ended its JVM, with exit code {0}, before it was done. sbt is unharmed.")]
    EvaluatorExited(i32),
    #[error("The build redefines `console`. This used only the classpath and options of {0}.")]
    ConsoleRedefined(String),

    #[error("Reloaded the build first: {change}.{}", if *.is_shared { RELOAD_COST } else { "" })]
    Reloaded { change: Change, is_shared: bool },
    #[error("Repeated {} after the reload.", list(.0))]
    Repeated(Vec<Setting>),
    #[error("Reloaded the build, but `{0}` fails on it now. Call again to go without.")]
    ReplayFailed(String),
    #[error("sbt was reloaded or restarted since our last command, which dropped {}.", list(.0))]
    SettingsDropped(Vec<Setting>),
    #[error("{0}, but this ran on the build as sbt last loaded it (--no-reload). Send `reload`.")]
    RanStale(Change),
    #[error("The build does not load. Mend it and call again: every call tries the load anew.{}", if *.hides_errors { HIDDEN_ERRORS } else { "" })]
    DoesNotLoad { hides_errors: bool },
    #[error("The build does not load. sbt keeps the old one until it does.")]
    HiddenLoadFailed,
    #[error("The build does not load, so a reboot would leave sbt at a prompt. Mend it first.")]
    RebootWouldPrompt,
    #[error(
        "The build has changed, and with ReloadOnSourceChanges sbt 1.3 would stop at a prompt that only its own \
         terminal can answer if the load failed. Ask the user to run `reload` in the sbt shell, then call again."
    )]
    UnsafeLoad,
    #[error(
        "sbt is at its \"Project loading failed\" prompt in the user's terminal, and runs nothing \
         until that is answered. Mend the build, and ask the user to press r (retry) or i (ignore) there."
    )]
    AtLoadPrompt,
    #[error("project/build.properties now asks for sbt {declared}, but the server is {running}. Send `reboot` first.")]
    OtherVersion { declared: String, running: String },

    #[error("`{}` ran no test.{hint}", clip(.command, 100))]
    NoTests { command: String, hint: String },
    #[error("Nothing shows that `{0}` ran a test, and sbt did not say which suites there are.")]
    TestsUnconfirmed(String),
    #[error(
        "No test ran: sbt skipped them all, as they passed before and nothing changed. `{0}` or `testOnly` forces them."
    )]
    TestsSkipped(&'static str),
    #[error("A test failed, though the build lets the command succeed.")]
    FailureIgnored,

    #[error(transparent)]
    Git(GitError),
    #[error("The command never started: git did not list the changes in time. Leave out `changed_since`.")]
    SlowGit,
    #[error("Ran in the projects that changes since {revision} reach: {}. Other projects, left out: {others}.", clip(&.ran.join(", "), 400))]
    Narrowed { revision: String, ran: Vec<String>, others: usize },
    #[error("Ran in all projects, since {0} has changed, which is in the build's definition or in no subproject.")]
    ReachesAll(String),
    #[error("Ran in all projects, since the changes reach {0}, which the build may use other than by `dependsOn`.")]
    ReadByBuild(String),
    #[error("No change since {0} reaches any project. Leave out `changed_since` to run them all.")]
    NothingChanged(String),
    #[error("sbt did not describe all its projects, so the command ran in all of them.")]
    NotNarrowed,

    #[error("There is no project {0}; nearest: {1}.")]
    NoSuchProject(String, String),
    #[error("Leave out the leading `sbt`: `command` is what one types inside the sbt shell.")]
    LeadingSbt,
    #[error("sbt gave no reason. On this server a mistyped command is explained only in sbt's own terminal.")]
    NoReason,
    #[error("sbt is on Scala {0}, not the build's default. `reload` goes back.")]
    OtherScala(String),
    #[error("sbt's current project is {0}, not the root. `project /` goes back.")]
    OtherProject(String),
    #[error(
        "This sbt keeps println output from its clients, as when started with CI=true. \
         Restart it with -Dsbt.io.virtual=true to get all output."
    )]
    HidesText,
    #[error("sbt {0} sends only log messages; println output stays in its terminal.")]
    OnlyLogs(String),
}

const RELOAD_COST: &str = " A reload drops anyone else's `set` and `++`, and ends a `~` watch in the user's shell.";
const HIDDEN_ERRORS: &str = " This server shows the load's errors only in its own terminal.";

/// Why the build has to be loaded again.
#[derive(Debug, thiserror::Error)]
pub enum Change {
    #[error("its last load failed or was cut short")]
    Unfinished,
    #[error("a build file may have been deleted")]
    Deletion,
    #[error("{first}{} {}", if *.more > 0 { format!(" and {more} more") } else { String::new() }, if *.is_sure { "changed" } else { "may have changed" })]
    Files { first: PathBuf, more: usize, is_sure: bool },
}

fn list(settings: &[Setting]) -> String {
    settings.iter().map(|setting| format!("`{}`", clip(&setting.line, 80))).collect::<Vec<_>>().join(", ")
}
