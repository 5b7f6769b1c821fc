//! What the runtime tells the digest, beside sbt's own messages.

use super::failing::FailingTests;
use crate::project::Project;

/// What is known of a step when sbt starts it.
#[derive(Clone, Default)]
pub struct StepContext {
    pub projects: Vec<Project>,
    /// The project that sbt leaves out when it names a task.
    pub current_project: Option<String>,
    /// The version in force when the step starts.
    pub scala: String,
    pub failing: FailingTests,
    /// Whether it is a `+command`, after which sbt switches back by itself.
    pub is_cross: bool,
    /// Whether its errors are the build definition's.
    pub is_load: bool,
    /// One for each test key as typed. Empty for any other command.
    pub test_scopes: Vec<TestScope>,
}

/// What comes before a test task's name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TestScope {
    pub project: Option<String>,
    /// As typed, with its separator: `E2e/`, `it:` or `Test/`.
    pub configuration: Option<String>,
}

impl TestScope {
    /// The configuration, or nothing for the one that sbt takes by default.
    pub(super) fn custom_configuration(&self) -> &str {
        match self.configuration.as_deref() {
            None | Some("Test/" | "test:") => "",
            Some(custom) => custom,
        }
    }

    /// As it goes before `testOnly`, such as `core/It/`.
    pub(super) fn prefix(&self) -> String {
        self.project.as_ref().map(|id| format!("{id}/")).unwrap_or_default() + self.custom_configuration()
    }
}

/// A thread that does not get on.
#[derive(Clone, Debug)]
pub struct StuckThread {
    /// Such as "Busy here for 20 s."
    pub message: String,
    /// Lines such as `at a.B.m(B.scala:7)`, innermost first. There may be none.
    pub frames: Vec<String>,
    /// The class of the suite that it seems to run.
    pub suite: Option<String>,
}
