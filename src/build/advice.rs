//! Notes that say what a verdict means: no test ran, a name was mistyped, or sbt is not in its default state.

use std::time::SystemTime;

use super::{server::Server, traces::looked_for_suites, turn::Turn};
use crate::{
    digest::{TestActivity, nearest},
    sbt::command::{self, Role, Step},
};

/// Words that sbt accepts where a project's name can stand.
const SCOPES: [&str; 9] =
    ["Compile", "Test", "Runtime", "IntegrationTest", "It", "Global", "ThisBuild", "Zero", "Docker"];

impl Turn<'_> {
    /// sbt counts it a success to run no test at all.
    pub async fn check_tests_ran(&mut self, server: &Server, step: &Step, activity: TestActivity, began: SystemTime) {
        let is_test = matches!(step.role, Role::Test { .. } | Role::SwitchScala { tests: true, .. });
        let is_unchanged = match activity {
            TestActivity::NoneMatched => false,
            TestActivity::NoSign if is_test => false,
            TestActivity::Unknown if is_test && self.found_no_suite(server, began).await => false,
            TestActivity::Unchanged => true,
            _ => return,
        };
        let (key, patterns) = match &step.role {
            Role::Test { key, suites } => (key.as_str(), suites.as_slice()),
            _ => ("", [].as_slice()),
        };
        let suites = self.suites(server).await;
        let selects = |pattern: &String| suites.iter().any(|(_, suite)| matches_glob(pattern, suite));
        let unknown: Vec<_> =
            patterns.iter().filter(|pattern| !pattern.starts_with('-') && !selects(pattern)).collect();
        // Tests that were skipped as unchanged and tests that do not exist look alike in sbt's output.
        let none_exist = match suites.is_empty() {
            true => server.dialect.lists_every_suite(),
            false => !unknown.is_empty() && unknown.len() == patterns.len(),
        };
        if is_unchanged && !none_exist {
            let force = if server.dialect.reloads_by_default() { "testFull" } else { "test" };
            return self.run.note(format!(
                "No test ran: sbt skipped them all, as they passed before and nothing changed. `{force}` or `testOnly` forces them."
            ));
        }
        self.ran_no_tests = true;
        let names = || suites.iter().map(|(_, suite)| suite.as_str());
        let chosen: Vec<_> =
            names().filter(|suite| patterns.iter().any(|pattern| matches_glob(pattern, suite))).take(3).collect();
        let hint = match unknown.first().map(|pattern| (pattern, nearest(pattern, names()))) {
            Some((pattern, near)) if !near.is_empty() => {
                format!(" No suite matches {pattern}; nearest: {}.", locate(&near, &suites))
            }
            Some((pattern, _)) if !suites.is_empty() => {
                let some: Vec<_> = names().take(3).collect();
                format!(" No suite matches {pattern}. Some that exist: {}.", locate(&some, &suites))
            }
            _ if !chosen.is_empty() => {
                format!(" Check the project and the test name filter: {}.", locate(&chosen, &suites))
            }
            _ => String::new(),
        };
        let command = if key.is_empty() { &step.line } else { key };
        self.run.note(format!("`{}` ran no test.{hint}", crate::log::clip(command, 100)));
    }

    /// Tells a build that merely prints something from a test framework that we do not know.
    async fn found_no_suite(&self, server: &Server, since: SystemTime) -> bool {
        let searched: Vec<_> =
            self.session.record.projects.iter().filter(|project| looked_for_suites(project, since)).collect();
        let is_searched = |id: &String| searched.iter().any(|project| project.id == *id);
        !searched.is_empty()
            && server.dialect.lists_every_suite()
            && !self.suites(server).await.iter().any(|(project, _)| is_searched(project))
    }

    /// The suites that sbt has compiled so far, each with its project.
    async fn suites(&self, server: &Server) -> Vec<(String, String)> {
        let mut suites = Vec::new();
        for project in &self.session.record.projects {
            let Ok(names) = server.completions(&format!("{}/testOnly ", project.id)).await else { break };
            let names =
                names.into_iter().flatten().filter(|name| name.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
            suites.extend(names.map(|name| (project.id.clone(), name)));
        }
        // Those of the project that was asked for come first.
        let asked = command::project_names(&self.run.command);
        suites.sort_by_key(|(project, name)| (!asked.contains(project), name.clone()));
        suites
    }

    pub fn explain_failure(&self, server: &Server, step: &Step, had_output: bool) {
        let ids = || self.session.record.projects.iter().map(|project| project.id.as_str());
        for name in command::project_names(&step.line) {
            let near = nearest(&name, ids());
            if !near.is_empty() && !SCOPES.contains(&&*name) && !ids().any(|id| id == name) {
                self.run.note(format!("There is no project {name}; nearest: {}.", near.join(", ")));
            }
        }
        if step.line.starts_with("sbt ") {
            self.run.note("Leave out the leading `sbt`: `command` is what one types inside the sbt shell.");
        }
        if !had_output && self.hides_text(server) {
            self.run
                .note("sbt gave no reason. On this server a mistyped command is explained only in sbt's own terminal.");
        }
    }

    pub fn hides_text(&self, server: &Server) -> bool {
        !server.dialect.has_console() || self.session.record.survey.as_ref().is_some_and(|survey| survey.mute)
    }

    pub fn note_server_state(&self) {
        let (root, record) = (&self.session.root, &self.session.record);
        if let Some(version) = &record.switched_scala {
            self.run.note(format!("sbt is on Scala {version}, not the build's default. `reload` goes back."));
        }
        let is_root = |id: &String| record.projects.iter().any(|project| project.id == *id && project.base == *root);
        if let Some(project) = self.project.as_ref().filter(|id| !is_root(id)) {
            self.run.note(format!("sbt's current project is {project}, not the root. `project /` goes back."));
        }
        match self.session.server.as_deref().filter(|server| self.hides_text(server)) {
            Some(server) if server.dialect.has_console() => self.run.note(
                "This sbt keeps println output from its clients, as when started with CI=true. \
                 Restart it with -Dsbt.io.virtual=true to get all output.",
            ),
            Some(server) => self
                .run
                .note(format!("sbt {} sends only log messages; println output stays in its terminal.", server.version)),
            None => {}
        }
    }
}

/// Each suite as `name (in project)`.
fn locate(names: &[&str], suites: &[(String, String)]) -> String {
    let found = names.iter().filter_map(|name| suites.iter().find(|(_, suite)| suite == name));
    found.map(|(project, suite)| format!("{suite} (in {project})")).collect::<Vec<_>>().join(", ")
}

/// `*` is the only wildcard that `testOnly` has.
fn matches_glob(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix));
    middle.split('*').fold(inner, |inner, part| Some(inner?.split_once(part)?.1)).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches_glob;

    #[test]
    fn globs_match_as_in_test_only() {
        assert!(
            ["a.CartSuite", "*Suite", "a.*", "*Cart*", "a*r*S*e", "*"]
                .iter()
                .all(|glob| matches_glob(glob, "a.CartSuite"))
        );
        assert!(!["CartSuite", "*Cart", "*Suite*Cart*"].iter().any(|glob| matches_glob(glob, "a.CartSuite")));
    }
}
