//! Tests and suites, and the sbt commands that repeat them.

use regex::regex;

/// A test with a longer name is repeated with its whole suite.
const MAX_SELECTED_NAME: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Suite {
    pub project: Option<String>,

    pub class: String,
    /// Whether its report lies elsewhere than in `test-reports`, which suggests another configuration than `Test`.
    pub has_custom_folder: bool,
}

/// A test, with what is needed to select it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TestId {
    pub suite: Suite,
    /// `None` when the suite failed as a whole, or the test is not known.
    pub name: Option<String>,
    pub framework: Option<Framework>,
}

/// Later ones win when a trace has frames of several, because they build on or call the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Framework {
    JUnit4,
    JUnit5,
    ScalaCheck,
    UTest,
    Specs2,
    ZioTest,
    MUnit,
    ScalaTest,
    /// No selector is sure to reach the test, whatever frames its trace has.
    Other,
}

impl Framework {
    pub fn of_class(class: &str) -> Option<Self> {
        const PACKAGES: [(&str, Framework); 12] = [
            ("org.scalatest.", Framework::ScalaTest),
            ("munit.", Framework::MUnit),
            ("zio.test.", Framework::ZioTest),
            ("org.specs2.", Framework::Specs2),
            ("utest.", Framework::UTest),
            ("org.scalacheck.", Framework::ScalaCheck),
            ("org.junit.jupiter.", Framework::JUnit5),
            ("minitest.", Framework::Other),
            ("org.scalatestplus.junit", Framework::Other),
            ("org.testng.", Framework::Other),
            ("org.junit.runners.", Framework::JUnit4),
            ("com.novocode.junit.", Framework::JUnit4),
        ];
        PACKAGES.iter().find(|(package, _)| class.starts_with(package)).map(|&(_, framework)| framework)
    }
}

impl TestId {
    pub fn whole_suite(project: Option<String>, class: &str) -> Self {
        Self { suite: Suite { project, class: class.to_owned(), has_custom_folder: false }, ..Self::default() }
    }

    /// The arguments with which the framework runs this test, if some are sure to. `source` is the text of its file.
    pub fn selector(&self, source: &str) -> Option<String> {
        // A name with an address, a time or a random id will be another in the next run.
        let varying = regex!(r"@[0-9a-f]{4}|[0-9a-f]{8}|\d\d:\d\d:\d\d");
        let name = self.name.as_deref()?;
        if name.len() > MAX_SELECTED_NAME || is_fixture(name) || varying.is_match(name) {
            return None;
        }
        let is_in_source = |part: &str| !part.is_empty() && source.contains(&format!("\"{part}\""));
        // specs2 leaves none of its own frames in a trace. It joins the names of blocks and examples with `::`.
        let block = name.split("::").next()?.trim_end_matches(" should").trim_end_matches(" can");
        let example = name.rsplit("::").next()?;
        let is_specs2 = example != name && (is_in_source(block) || is_in_source(example));
        Some(match self.framework.or(is_specs2.then_some(Framework::Specs2))? {
            Framework::ScalaTest => format!("-z {}", quote(substring(name)?)),
            Framework::ZioTest => format!("-t {}", quote(substring(name.rsplit(" - ").next()?)?)),
            // Its filter would take the group of a parameter that has a parenthesis for a test.
            Framework::JUnit4 if name.contains('(') => return None,
            // The filter sees a name only up to its first parenthesis.
            Framework::MUnit | Framework::JUnit4 => quote(&format!("--tests={}", pattern(name, &['\\', '('])?)),
            Framework::Specs2 => format!("ex {}", quote(&pattern(example, &['\\'])?)),
            Framework::ScalaCheck => format!("-f {}", quote(&pattern(name, &['\\'])?)),
            Framework::JUnit5 => {
                let (method, _) = name.split_once('(')?;
                method.chars().all(|c| c.is_alphanumeric() || c == '_').then(|| quote(&format!("*.{method}*")))?
            }
            // A dot may part two levels or belong to a name, and uTest refuses a path that it lacks.
            Framework::UTest if name.contains(['"', '\\']) || !name.split('.').all(is_in_source) => return None,
            Framework::UTest => quote(&format!("{}.\"{}\"", self.suite.class, name.replace('.', "\".\""))),
            Framework::Other => return None,
        })
    }
}

/// The command that runs some suites. `scope` goes before the task, and `scala` is a version to switch to.
pub fn test_only<'a>(scala: &Option<String>, scope: &str, classes: impl IntoIterator<Item = &'a String>) -> String {
    let mut command = scala.as_ref().map(|version| format!("++{version}; ")).unwrap_or_default() + scope + "testOnly";
    for class in classes {
        // `testOnly` takes globs, and cannot quote.
        command += &format!(" {}", class.replace(|c: char| !c.is_alphanumeric() && !"._$-".contains(c), "*"));
    }
    command
}

/// JUnit and MUnit report these as tests, but cannot select them.
pub fn is_fixture(name: &str) -> bool {
    let method = name.split('(').next();
    matches!(method, Some("initializationError" | "beforeAll" | "afterAll" | "beforeEach" | "afterEach"))
}

/// A part of the name that no framework takes for an option, and that XML has not changed.
fn substring(name: &str) -> Option<&str> {
    let first_line = name.trim_start_matches(['-', ' ']).split(char::is_control).next()?;
    Some(first_line.trim()).filter(|part| !part.is_empty())
}

/// A regular expression for the name up to the first of `ends`. A dot stands for each special character, and for the
/// comma that parts patterns. A report may have escapes written out, so nothing after a backslash is certain.
fn pattern(name: &str, ends: &[char]) -> Option<String> {
    // No dot matches a line break.
    if name.contains(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']) {
        return None;
    }
    let kept = name.split(ends).next()?;
    let pattern = kept.replace(|c: char| !c.is_alphanumeric() && c != ' ' && c != '_', ".");
    Some(if kept == name { pattern } else { pattern + ".*" })
}

/// One argument, as sbt's parser reads it.
fn quote(argument: &str) -> String {
    format!("\"{}\"", argument.replace('\\', "\\\\").replace('"', "\\\""))
}
