//! Which tests run on a given sbt version, and why the others of their kind do not.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use harness::repository;
use sbt_mcp::files::matching;
use serde_json::Value;

/// Beside the cases, how the names start of the tests that expect nothing of one version. The longest come first, so
/// that none is left to run alone at the end. The other modules are about sbt 1's words and wire, or need no sbt.
const PORTABLE: [&str; 7] =
    ["narrowing::", "corpus::", "programs::", "ahead::", "causes::", "hangs::a_silent_command", "portable::"];

/// A test, the versions that it cannot run on, and why. A case says that in its `case.json`.
const EXCEPTIONS: [(&str, &str, &str); 3] = [
    ("ahead::the_oldest_version_that_compiles_ahead_reports_the_same", "*", "It is about sbt 1.4.9."),
    (
        "ahead::ordinary_generators_and_idle_formatters_keep_it_on",
        "2",
        "Its releases of sbt-protoc, sbt-twirl and sbt-header are for sbt 1 only.",
    ),
    (
        "programs::an_sbt_of_ours_is_replaced_when_a_stopped_program_lives_on_in_it",
        "2",
        "sbt 2 hands the program over, so nothing of it lives in sbt.",
    ),
];

pub enum Action {
    /// The test's name.
    Run(String),
    Skip(String),
    /// A case that no test runs, or that cannot be read.
    Fail(String),
}

pub struct Row {
    /// The folder of a case, else the test's name.
    pub label: String,
    pub action: Action,
}

/// `tests` are the names of all tests in `tests/it`.
pub fn rows(tests: &[String], version: &str) -> Result<Vec<Row>> {
    let cases_folder = repository("tests/cases");
    let mut others: Vec<&String> = tests.iter().collect();
    let mut cases = Vec::new();
    for folder in matching(&cases_folder, "*/*").filter(|path| path.is_dir()) {
        let ending = format!("::{}", folder.file_name().unwrap_or_default().to_string_lossy().replace('-', "_"));
        let own: Vec<_> = others.extract_if(.., |test| test.ends_with(&ending)).collect();
        let action = match (own.as_slice(), reason_to_skip(&folder, version)) {
            (_, Err(error)) => Action::Fail(format!("{error:#}")),
            ([_], Ok(Some(reason))) => Action::Skip(reason),
            ([test], Ok(None)) => Action::Run(test.to_string()),
            _ => Action::Fail(format!("It needs one test of its name in a `cases!`, and has {}.", own.len())),
        };
        cases.push(Row { label: format!("cases/{}", folder.strip_prefix(&cases_folder)?.display()), action });
    }

    for start in PORTABLE.into_iter().chain(EXCEPTIONS.map(|(test, ..)| test)) {
        ensure!(others.iter().any(|test| test.starts_with(start)), "{} names {start}, which no test has", file!());
    }
    let portable = PORTABLE.iter().flat_map(|start| others.iter().filter(move |test| test.starts_with(start)));
    let row = |test: &&String| {
        let exception = EXCEPTIONS.iter().find(|(name, versions, _)| name == test && covers(versions, version));
        let action = exception.map_or(Action::Run(test.to_string()), |(.., reason)| Action::Skip(reason.to_string()));
        Row { label: test.to_string(), action }
    };
    Ok(portable.map(row).chain(cases).collect())
}

fn reason_to_skip(case: &Path, version: &str) -> Result<Option<String>> {
    let text = fs::read(case.join("case.json")).context("cannot read case.json")?;
    let case: Value = serde_json::from_slice(&text).context("case.json")?;
    let skip = case["skip"].as_object().into_iter().flatten().find(|(versions, _)| covers(versions, version));
    skip.map(|(_, reason)| reason.as_str().map(String::from).context("`skip` needs a reason")).transpose()
}

/// `versions` is `*`, or the first numbers of a version, as in `2` and `1.9`.
fn covers(versions: &str, version: &str) -> bool {
    versions == "*" || version.strip_prefix(versions).is_some_and(|rest| !rest.starts_with(|c: char| c.is_numeric()))
}
