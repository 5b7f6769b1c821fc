//! The sbt command that repeats one failed test.

use super::text::start;

/// A longer name is selected by its start.
const MAX_SELECTOR: usize = 120;

/// A test, with what is needed to select it.
#[derive(Clone, Debug, Default)]
pub struct TestId {
    /// The class. The console may give only its simple name, or nothing.
    pub suite: String,
    /// `None` when the suite failed as a whole.
    pub name: Option<String>,
    pub framework: Option<Framework>,
    pub project: Option<String>,
    /// What goes between the project and the task, such as `it:` or `IntegrationTest/`.
    pub configuration: Option<String>,
}

/// Later ones win when a trace has frames of several, because they build on or call the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Framework {
    JUnit4,
    /// One that cannot select a single test, or whose way of doing so is not known.
    Other,
    ScalaCheck,
    UTest,
    Specs2,
    ZioTest,
    MUnit,
    ScalaTest,
}

impl Framework {
    pub fn of_class(class: &str) -> Option<Self> {
        const PACKAGES: [(&str, Framework); 11] = [
            ("org.scalatest.", Framework::ScalaTest),
            ("munit.", Framework::MUnit),
            ("zio.test.", Framework::ZioTest),
            ("org.specs2.", Framework::Specs2),
            ("utest.", Framework::UTest),
            ("org.scalacheck.", Framework::ScalaCheck),
            ("org.junit.jupiter.", Framework::Other),
            ("org.junit.platform.", Framework::Other),
            ("org.testng.", Framework::Other),
            ("org.junit.runners.", Framework::JUnit4),
            ("com.novocode.junit.", Framework::JUnit4),
        ];
        PACKAGES.iter().find(|(package, _)| class.starts_with(package)).map(|&(_, framework)| framework)
    }
}

impl TestId {
    /// `project` and `scala` say where and on which version the test failed, when that is known.
    pub fn rerun(&self, project: Option<&str>, scala: Option<&str>) -> Option<String> {
        if self.suite.is_empty() {
            return None;
        }
        let switch = scala.map(|version| format!("++{version}; ")).unwrap_or_default();
        let project = project.map(|id| format!("{id}/")).unwrap_or_default();
        let configuration = self.configuration.as_deref().unwrap_or_default();
        // `testOnly` takes globs, and cannot quote.
        let suite = self.suite.replace(|c: char| !c.is_alphanumeric() && !"._$*-".contains(c), "*");
        let selector = self.selector().map(|arguments| format!(" -- {arguments}")).unwrap_or_default();
        Some(format!("{switch}{project}{configuration}testOnly {suite}{selector}"))
    }

    fn selector(&self) -> Option<String> {
        let name = self.name.as_deref()?;
        // specs2 leaves none of its own frames in a trace, but only it joins names this way.
        let framework = self.framework.or(name.contains("::").then_some(Framework::Specs2))?;
        Some(match framework {
            Framework::ScalaTest => format!("-z {}", quote(substring(name)?)),
            Framework::ZioTest => format!("-t {}", quote(substring(name.rsplit(" - ").next()?)?)),
            Framework::MUnit | Framework::JUnit4 if name == "initializationError" => return None,
            Framework::MUnit | Framework::JUnit4 => quote(&format!("--tests={}", pattern(name))),
            Framework::Specs2 => format!("ex {}", quote(&pattern(name.rsplit("::").next()?))),
            Framework::ScalaCheck => format!("-f {}", quote(&pattern(name))),
            // A dot may part two levels or belong to a name, and uTest refuses a path that it lacks.
            Framework::UTest if name.contains(['.', '"', '\\']) || name.len() > MAX_SELECTOR => return None,
            Framework::UTest => quote(&format!("{}.\"{name}\"", self.suite)),
            Framework::Other => return None,
        })
    }
}

/// A part of the name that no framework takes for an option, and that XML has not changed.
fn substring(name: &str) -> Option<&str> {
    let first_line = name.trim_start_matches(['-', ' ']).split(char::is_control).next()?;
    Some(start(first_line, MAX_SELECTOR).trim()).filter(|part| !part.is_empty())
}

/// A regular expression for the name. A dot stands for each special character, and for the comma that parts patterns.
fn pattern(name: &str) -> String {
    let kept = start(name, MAX_SELECTOR);
    let pattern = kept.replace(|c: char| !c.is_alphanumeric() && c != ' ' && c != '_', ".");
    if kept.len() < name.len() { pattern + ".*" } else { pattern }
}

/// One argument, as sbt's parser reads it.
fn quote(argument: &str) -> String {
    format!("\"{}\"", argument.replace('\\', "\\\\").replace('"', "\\\""))
}
