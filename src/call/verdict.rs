//! The only source of a final status. No I/O.

use std::time::Duration;

use crate::{
    digest::TestActivity,
    log::clip,
    run::{Run, RunState},
    sbt::{
        connection::RequestError,
        exec::{Outcome, Stop},
        step::Step,
    },
    wire::tool::Status,
};

const AT_LOAD_PROMPT: &str = "sbt is at its \"Project loading failed\" prompt in the user's terminal, and runs nothing \
    until that is answered. Mend the build, and ask the user to press r (retry) or i (ignore) there.";

/// How a step or a call ended. As an error, it ends the call.
#[derive(Debug)]
pub struct Verdict {
    pub status: Status,
    pub note: Option<String>,
    /// The server kept an exec from starting, and not the build or the command.
    pub blames_server: bool,
}

/// What happened in one step.
pub struct StepFacts {
    pub outcome: Outcome,
    /// What the reports and sbt's summaries show of the step as a whole.
    pub activity: TestActivity,
    /// The step itself if it is a test command. Else those that sbt ran for it, as for a build's own command.
    pub test_commands: Vec<TestCommand>,
    /// A forked test JVM has ended in this suite, with no complaint from sbt.
    pub suite_of_cut_fork: Option<String>,
}

pub struct TestCommand {
    pub step: Step,
    pub activity: TestActivity,
    /// It is asked for only where `activity` leaves open whether tests ran.
    pub suites: Suites,
}

/// What sbt says of the suites in a test command's scope.
#[derive(Clone, Debug)]
pub enum Suites {
    Unknown,
    /// The build has redefined the task, so that it looks for no suites.
    NotUsed,
    Known(Vec<String>),
}

/// sbt counts it a success when no test ran, and lets a build ignore a failed one.
pub fn judge_step(facts: &StepFacts, line: &str, full_test_task: &str) -> Verdict {
    let sbts_verdict = Verdict::of(facts.outcome);
    if sbts_verdict.status != Status::Succeeded {
        return sbts_verdict;
    }
    if facts.activity == TestActivity::Failed {
        return Verdict::failed("A test failed, though the build lets the command succeed.");
    }
    if let Some(suite) = &facts.suite_of_cut_fork {
        return Verdict::failed(format!(
            "The forked test JVM exited before its suites had ended, as by System.exit. It last began {suite}."
        ));
    }
    let no_tests = |note| Verdict::new(Status::NoTestsRan, note);
    for TestCommand { step, activity, suites } in &facts.test_commands {
        let keys = step.test_keys().map(ToString::to_string).collect::<Vec<_>>().join(" ");
        let has_none = match (activity, suites) {
            (TestActivity::Ran | TestActivity::Failed, _) => false,
            (TestActivity::NoSign | TestActivity::NoneMatched, _) => true,
            // A filter that selects nothing, and tests that do not exist, look like tests that were skipped.
            (TestActivity::Unchanged, _) if step.filters_tests() => true,
            (_, Suites::NotUsed) => false,
            (_, Suites::Known(suites)) => !suites.iter().any(|suite| step.selects(suite)),
            (_, Suites::Unknown) => {
                return no_tests(format!(
                    "Nothing shows that `{keys}` ran a test, and sbt did not say which suites there are."
                ));
            }
        };
        if has_none {
            return no_tests(format!("`{}` ran no test.", clip(&keys, 100)));
        }
    }
    match facts.activity {
        // A task of the build's own has run a test task.
        TestActivity::NoneMatched if facts.test_commands.is_empty() => {
            no_tests(format!("`{}` ran no test.", clip(line, 100)))
        }
        TestActivity::Unchanged => Verdict::new(
            Status::Succeeded,
            format!(
                "No test ran: sbt skipped them all, as they passed before and nothing changed. \
                 `{full_test_task}` or `testOnly` forces them."
            ),
        ),
        _ => sbts_verdict,
    }
}

/// The verdict of a whole call, from that of its last step and how far it had come.
fn judge_call(last: Verdict, run: &RunState, timeout: Duration) -> Verdict {
    match last.status {
        Status::Succeeded if run.ran_no_tests => Verdict { status: Status::NoTestsRan, ..last },
        Status::NotRun if run.has_started => Verdict { status: Status::Failed, ..last },
        _ if last.note.is_some() => last,
        Status::TimedOut if run.has_started => {
            Verdict::new(last.status, format!("Stopped after {} s.", timeout.as_secs()))
        }
        Status::TimedOut => {
            let waiting = run.waiting.as_deref().unwrap_or_default();
            Verdict::new(last.status, format!("The command never started: `timeout` passed while it was {waiting}."))
        }
        Status::Cancelled if !run.has_started => Verdict::new(last.status, "The command never started."),
        _ => last,
    }
}

/// The end of every run.
pub fn answer(run: &Run, last: Verdict) {
    let Verdict { status, note, .. } = judge_call(last, &run.state(), run.timeout.unwrap_or_default());
    note.inspect(|note| run.note(note));
    run.finish(status);
}

impl Verdict {
    pub fn new(status: Status, note: impl ToString) -> Self {
        Self { note: Some(note.to_string()), ..status.into() }
    }

    /// Something that the command needs is missing.
    pub fn unable(note: impl ToString) -> Self {
        Self::new(Status::NotRun, note)
    }

    /// The command went wrong in a way that sbt's reply does not show.
    pub fn failed(note: impl ToString) -> Self {
        Self::new(Status::Failed, note)
    }

    pub fn bug(panic: impl std::fmt::Display) -> Self {
        Self::failed(format!("sbt-mcp itself failed, which is a bug: {panic}"))
    }

    /// By the way in which an exec ended, and nothing else.
    pub fn of(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Succeeded => Status::Succeeded.into(),
            Outcome::Failed | Outcome::AnsweredByReload => Status::Failed.into(),
            Outcome::LoadFailed => Self::failed("The build does not load. sbt keeps the old one until it does."),
            Outcome::CancelledBySomeoneElse => {
                Self::new(Status::Cancelled, "Cancelled in sbt, by the user or another client.")
            }
            Outcome::Stopped(stop) | Outcome::Withdrawn(stop) => stop.into(),
            Outcome::Abandoned(stop) => Self::new(
                Self::from(stop).status,
                "sbt started the command just as it was withdrawn, so it may have run.",
            ),
            Outcome::Disconnected { started: true } => Self::failed(
                "Lost the sbt server during the command: it was killed or restarted, ran out of memory, or code that \
                 is not forked called System.exit. The command was not sent again. The next call connects or starts \
                 anew.",
            ),
            Outcome::Disconnected { started: false } => RequestError::Closed.into(),
            Outcome::Unresponsive => RequestError::Silent.into(),
            Outcome::AtLoadPrompt { succeeded: None } => Self::unable(AT_LOAD_PROMPT),
            Outcome::AtLoadPrompt { succeeded: Some(true) } => Self::new(Status::Succeeded, AT_LOAD_PROMPT),
            Outcome::AtLoadPrompt { succeeded: Some(false) } => Self::failed(AT_LOAD_PROMPT),
        }
    }

    pub fn is_stop(&self) -> bool {
        matches!(self.status, Status::TimedOut | Status::Cancelled)
    }
}

impl From<Status> for Verdict {
    fn from(status: Status) -> Self {
        Self { status, note: None, blames_server: false }
    }
}

impl From<Stop> for Verdict {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::TimedOut => Status::TimedOut.into(),
            Stop::Cancelled => Status::Cancelled.into(),
            Stop::Hopeless => Status::Failed.into(),
            Stop::AskedForInput => Self::failed(
                "The command asked for input (the question is in `output`), so it was stopped. \
                 Give the answer as an argument, as with `runMain`; for a server, send `run` with `wait_for`.",
            ),
        }
    }
}

impl From<RequestError> for Verdict {
    fn from(error: RequestError) -> Self {
        let note = format!("sbt did not start the command: {error}. Check that it is up, and call again.");
        Self { blames_server: true, ..Self::unable(note) }
    }
}

#[cfg(test)]
mod tests {
    use super::{Status::*, *};
    use crate::sbt::dialect::Dialect;

    fn judge(line: &str, outcome: Outcome, activity: TestActivity, suites: Suites) -> Verdict {
        let step = Step::parse(line, Dialect::Attached);
        let test_commands = Vec::from_iter(step.runs_tests().then_some(TestCommand { step, activity, suites }));
        judge_step(&StepFacts { outcome, activity, test_commands, suite_of_cut_fork: None }, line, "test")
    }

    #[test]
    fn a_step_that_sbt_passes_succeeds_only_if_its_tests_ran_or_really_were_skipped() {
        use TestActivity::{Failed as TestFailed, NoSign, NoneMatched, Ran, Unchanged, Unknown};
        let known = |names: &[&str]| Suites::Known(names.iter().map(|name| name.to_string()).collect());
        for (line, activity, suites, status, note) in [
            ("test", Ran, Suites::Unknown, Succeeded, ""),
            ("test", TestFailed, Suites::Unknown, Failed, "lets the command succeed"),
            ("test", NoSign, Suites::Unknown, NoTestsRan, "`test` ran no test"),
            ("test", Unknown, known(&[]), NoTestsRan, "ran no test"),
            ("test", Unknown, known(&["a.B"]), Succeeded, ""),
            ("test", Unknown, Suites::NotUsed, Succeeded, ""),
            ("test", Unchanged, Suites::Unknown, NoTestsRan, "did not say"),
            ("testQuick", Unchanged, known(&[]), NoTestsRan, "ran no test"),
            ("testQuick *B", Unchanged, known(&["a.B"]), Succeeded, "passed before"),
            ("testQuick *C", Unchanged, known(&["a.B"]), NoTestsRan, "ran no test"),
            ("testQuick -- -z typo", Unchanged, known(&["a.B"]), NoTestsRan, "ran no test"),
            ("compile", NoSign, Suites::Unknown, Succeeded, ""),
            ("run", Unknown, Suites::Unknown, Succeeded, ""),
            ("custom", NoneMatched, Suites::Unknown, NoTestsRan, "`custom` ran no test"),
            ("custom", TestFailed, Suites::Unknown, Failed, "lets the command succeed"),
        ] {
            let verdict = judge(line, Outcome::Succeeded, activity, suites);
            let said = verdict.note.unwrap_or_default();
            let is_expected = verdict.status == status && said.contains(note) && said.is_empty() == note.is_empty();
            assert!(is_expected, "{line}, {activity:?}: {:?}, {said}", verdict.status);
        }
    }

    #[test]
    fn a_fork_that_left_suites_behind_has_failed_though_all_that_ran_passed() {
        let suite_of_cut_fork = Some("a.B".into());
        let activity = TestActivity::Ran;
        let facts = StepFacts { outcome: Outcome::Succeeded, activity, test_commands: Vec::new(), suite_of_cut_fork };
        let verdict = judge_step(&facts, "test", "testFull");
        assert!(verdict.status == Failed && verdict.note.unwrap().contains("a.B"));
    }

    #[test]
    fn each_outcome_has_its_status_before_and_after_the_command_starts_whatever_its_tests_did() {
        for (outcome, before, after) in [
            (Outcome::Failed, Failed, Failed),
            (Outcome::LoadFailed, Failed, Failed),
            (Outcome::AnsweredByReload, Failed, Failed),
            (Outcome::Stopped(Stop::AskedForInput), Failed, Failed),
            (Outcome::Stopped(Stop::Hopeless), Failed, Failed),
            (Outcome::Stopped(Stop::TimedOut), TimedOut, TimedOut),
            (Outcome::Abandoned(Stop::Cancelled), Cancelled, Cancelled),
            (Outcome::CancelledBySomeoneElse, Cancelled, Cancelled),
            (Outcome::Disconnected { started: true }, Failed, Failed),
            (Outcome::Disconnected { started: false }, NotRun, Failed),
            (Outcome::Unresponsive, NotRun, Failed),
            (Outcome::AtLoadPrompt { succeeded: None }, NotRun, Failed),
        ] {
            for activity in [TestActivity::Ran, TestActivity::Failed, TestActivity::NoSign] {
                let statuses = [false, true].map(|has_started| {
                    let last = judge("test", outcome, activity, Suites::Unknown);
                    judge_call(last, &RunState { has_started, ..RunState::default() }, Duration::ZERO).status
                });
                assert_eq!(statuses, [before, after], "{outcome:?}");
            }
        }
    }

    #[test]
    fn a_chain_with_a_part_that_ran_no_test_is_no_success() {
        let run = RunState { has_started: true, ran_no_tests: true, ..RunState::default() };
        let statuses = [Succeeded, Failed].map(|last| judge_call(last.into(), &run, Duration::ZERO).status);
        assert_eq!(statuses, [NoTestsRan, Failed]);
    }
}
