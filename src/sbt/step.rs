//! The one parser of commands: what a part of a command line is, and which keys it names.

use std::fmt;

use super::{chain::first_word, dialect::Dialect};
use crate::project::Project;

const TEST_LABELS: [&str; 5] = ["test", "testOnly", "testQuick", "testFull", "testSelected"];

/// What goes to sbt as one exec.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    pub line: String,
    pub role: Role,
    /// The keys that it evaluates. The name of a command looks like a key, and is taken for one.
    pub keys: Vec<Key>,
    /// What follows the key.
    pub arguments: String,
    /// It runs once for each Scala version.
    pub is_cross: bool,
    /// It is a key and its arguments, with no `show`, `all`, `+` or `++` before it.
    pub is_bare: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Plain,
    Program,
    Repl,
    /// `project`, with its argument.
    Navigate(String),
    DefineAlias,
    /// `set`, which lasts until the next load.
    Set,
    /// `++version`, likewise. It holds the switch alone, without a command that follows it.
    SwitchScala(String),
    /// `session clear` and the like.
    ClearSettings,
    /// `reload`, with its argument.
    Load(String),
    Reboot,
    Shutdown,
}

/// A key such as `core/Test/testOnly`.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// All that comes before the label, such as `core/Test/` or `it:`.
    pub scope: String,
    pub label: String,
}

impl Step {
    pub fn parse(part: &str, dialect: Dialect) -> Self {
        // sbt 2.1 has a word for each sign. In sbt 1 those can only be a build's own commands.
        let after = |sign: &str, word: &str| {
            let rest = part.strip_prefix(if dialect.is_two() && part.starts_with(word) { word } else { sign })?;
            Some(without_verbose_flag(rest))
        };
        let with_role = |role| Self { role, ..Self::default() };
        let step = if let Some(rest) = after("++", "switch ") {
            let (version, command) = first_word(rest);
            Self {
                role: Role::SwitchScala(format!("++{version}")),
                ..Self::parse(without_verbose_flag(command), dialect)
            }
        } else if let Some(task) = after("+", "cross ") {
            Self { is_cross: true, ..Self::of_task(task) }
        } else {
            match first_word(part) {
                ("reload", target @ ("" | "plugins" | "return")) => with_role(Role::Load(target.into())),
                ("reboot", _) => with_role(Role::Reboot),
                ("shutdown", "") => with_role(Role::Shutdown),
                ("set", _) => with_role(Role::Set),
                ("session", action) if action.starts_with("clear") || action == "save" => {
                    with_role(Role::ClearSettings)
                }
                ("alias", definition) if definition.contains('=') => with_role(Role::DefineAlias),
                ("project", name) if !name.is_empty() => with_role(Role::Navigate(name.into())),
                ("show" | "print", task) => Self::of_task(task),
                ("all", tasks) => Self {
                    keys: tasks.replace(" / ", "/").split_whitespace().map(Key::parse).collect(),
                    ..Self::default()
                },
                _ => return Self { line: part.into(), is_bare: true, ..Self::of_task(part) },
            }
        };
        Self { line: part.into(), is_bare: false, ..step }
    }

    /// The key may be written with spaces: `core / Test / testOnly a.B`.
    fn of_task(task: &str) -> Self {
        let mut key = String::new();
        let mut rest = task;
        while !rest.is_empty() && (key.is_empty() || key.ends_with('/') || rest.starts_with("/ ")) {
            let (word, after) = first_word(rest);
            key += word;
            rest = after;
        }
        let key = Key::parse(&key);
        let role = match key.label.as_str() {
            "run" | "runMain" => Role::Program,
            "console" | "consoleQuick" | "consoleProject" => Role::Repl,
            _ => Role::Plain,
        };
        Self { role, keys: vec![key], arguments: rest.into(), ..Self::default() }
    }

    pub fn test_keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.is_test())
    }

    pub fn runs_tests(&self) -> bool {
        self.keys.iter().any(Key::is_test)
    }

    /// Whether the test framework gets arguments, which may select only some of a suite's tests.
    pub fn filters_tests(&self) -> bool {
        self.arguments.split_whitespace().skip_while(|word| *word != "--").count() > 1
    }

    /// The patterns that name suites to run.
    pub fn suite_patterns(&self) -> Vec<&str> {
        self.all_patterns().filter(|pattern| !pattern.starts_with('-')).collect()
    }

    pub fn selects(&self, suite: &str) -> bool {
        let included = self.suite_patterns();
        let mut excluded = self.all_patterns().filter_map(|pattern| pattern.strip_prefix('-'));
        (included.is_empty() || included.iter().any(|pattern| matches(pattern, suite)))
            && !excluded.any(|pattern| matches(pattern, suite))
    }

    fn all_patterns(&self) -> impl Iterator<Item = &str> {
        self.arguments.split_whitespace().take_while(|word| !word.starts_with("--")).map(|word| word.trim_matches('"'))
    }
}

impl Role {
    /// These are sent whatever state the build is in.
    pub fn is_lifecycle(&self) -> bool {
        matches!(self, Self::Load(_) | Self::Reboot | Self::Shutdown)
    }
}

impl Key {
    /// Takes a key as it is typed, or as sbt prints it.
    pub fn parse(text: &str) -> Self {
        let text = text.replace(' ', "");
        let (scope, label) = text.split_at(text.rfind(['/', ':']).map_or(0, |separator| separator + 1));
        Self { scope: scope.into(), label: label.into() }
    }

    pub fn is_test(&self) -> bool {
        TEST_LABELS.contains(&self.label.as_str())
    }

    /// The project that it names, if any, and the rest of its scope. Only the ids tell a project from a configuration.
    pub fn split_scope(&self, projects: &[Project]) -> (Option<&str>, &str) {
        match self.scope.split_once('/') {
            Some((id, rest)) if projects.iter().any(|project| project.id == id) => (Some(id), rest),
            _ => (None, &self.scope),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.scope, self.label)
    }
}

/// As `testOnly` matches a suite. The wildcard is `*`, and in sbt 2 also `...`.
pub fn matches(pattern: &str, suite: &str) -> bool {
    // In a glob, two stars mean something else.
    let pattern = pattern.replace("...", "*").replace("**", "*");
    glob::Pattern::new(&pattern).is_ok_and(|pattern| pattern.matches(suite))
}

fn without_verbose_flag(text: &str) -> &str {
    text.trim_start().trim_start_matches("-v ").trim_start()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn test_commands_are_known_in_every_spelling() {
        for part in
            ["test", "+ -v test", "core / Test / testOnly A", "it:testQuick", "all a/compile b / test", "show test"]
        {
            assert!(Step::parse(part, Dialect::Attached).runs_tests(), "{part}");
        }
        for part in
            ["test:compile", "Test/compile", "test/compile", "inspect test", "testOptions", "x /test", "cross test"]
        {
            let step = Step::parse(part, Dialect::Attached);
            assert!(step.role == Role::Plain && !step.runs_tests(), "{part}");
        }
        for (part, dialect) in [("++ 2.13.x! test", Dialect::Attached), ("switch 2.13.x! test", Dialect::Two)] {
            let step = Step::parse(part, dialect);
            assert!(step.role == Role::SwitchScala("++2.13.x!".into()) && step.runs_tests() && !step.is_bare);
        }
    }

    #[test]
    fn patterns_select_as_in_test_only() {
        let selects =
            |patterns: &str| Step::parse(&format!("testOnly {patterns}"), Dialect::Two).selects("a.CartSuite");
        for patterns in ["", "a.CartSuite", "x *Suite", "a.**", "a*r*S*e", "...CartSuite", "-*Spec", "* -- -z x"] {
            assert!(selects(patterns), "{patterns}");
        }
        for patterns in ["CartSuite", "*Cart", "*Suite*Cart*", "a.* -*Suite", "-a.CartSuite"] {
            assert!(!selects(patterns), "{patterns}");
        }
    }
}
