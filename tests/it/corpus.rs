//! The builds that fail on purpose, on real sbt: the first reply, with default arguments, must hold each cause.
//!
//! Each build is one test, because it needs a server of its own and most of the time goes into compiling it.

use std::{fs, path::PathBuf};

use harness::Client;
use sbt_mcp::files::matching;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Served, assert_has, is_sbt_2, mentions, problems, real_build};

const MAX_BYTES: usize = 8000;
/// These first runs compile, and say so. The benchmark measures warm ones.
const MAX_MEDIAN_BYTES: usize = 2000;

#[test]
fn every_failure_is_explained_by_its_first_reply() {
    let served = Served::new(real_build("failures", &["tests/builds/failures"]));
    let mut client = served.client();
    let results = check_cases(&served, &mut client, 30);
    check_reruns(&mut client, &results);

    let unresolved = client.sbt("unresolved/compile");
    assert_eq!(problems(&unresolved).len(), 1);
    assert!(mentions(&unresolved["problems"][0]["source"], r#""cats-core" % "2.31.0""#), "{unresolved:#}");

    // The failing suite's report from the runs above is still there.
    let report = reports(&served, "stAssert").into_iter().find(|report| report.ends_with("TEST-cart.CartSuite.xml"));
    assert!(fs::read_to_string(report.unwrap()).unwrap().contains("<failure"));
    let result = client.sbt("stAssert/testOnly cart.ShippingSuite");
    assert_has(&result, "succeeded", &[]);
    assert_eq!((&result["tests"], result.get("problems")), (&json!({"passed": 12, "failed": 0, "skipped": 0}), None));
}

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn failures_of_other_shapes_are_explained_too() {
    let served = Served::new(real_build("surprises", &["tests/builds/surprises"]));
    let mut client = served.client();

    let results = check_cases(&served, &mut client, 10);
    check_reruns(&mut client, &results);

    // The cases are about a moved target and missing reports only while the build really has those.
    let has_reports = |folder: &str| !reports(&served, folder).is_empty();
    assert!(has_reports("elsewhere"));
    assert!(!["moved", "unreported", "homemade"].into_iter().any(has_reports));
}

/// Those below any folder of that name, as sbt 1 has them in `NAME/target`, and sbt 2 in `target/out/*/*/NAME`.
fn reports(served: &Served, folder: &str) -> Vec<PathBuf> {
    matching(&served.build.root, &format!("**/{folder}/**/test-reports/*.xml")).collect()
}

/// An entry of `cases.json`.
#[derive(Deserialize)]
struct Case {
    name: String,
    command: String,
    verdict: String,
    must_contain: Vec<String>,
    tests: Option<Value>,
    #[serde(default)]
    repeats_suites: bool,
}

/// Runs all of the build's cases, and returns their results.
fn check_cases(served: &Served, client: &mut Client, expected: usize) -> Vec<Value> {
    let cases: Vec<Case> = serde_json::from_str(&served.build.read("cases.json")).unwrap();
    assert_eq!(cases.len(), expected);
    let results: Vec<Value> = cases.iter().map(|case| client.sbt(&case.command)).collect();

    let mut faults = String::new();
    for (case, result) in cases.iter().zip(&results) {
        let found = faults_of(served, case, result);
        if !found.is_empty() {
            faults += &format!("{}: {}\n{result:#}\n", case.name, found.join(", "));
        }
    }
    assert!(faults.is_empty(), "{faults}");

    let mut sizes: Vec<usize> = results.iter().map(|result| result.to_string().len()).collect();
    sizes.sort_unstable();
    let (median, largest) = (sizes[expected / 2], sizes[expected - 1]);
    eprintln!("{expected} results: median {median} bytes, largest {largest}");
    assert!(median <= MAX_MEDIAN_BYTES && largest <= MAX_BYTES, "{sizes:?}");
    results
}

fn faults_of(served: &Served, case: &Case, result: &Value) -> Vec<String> {
    let (status, evidence) = match case.verdict.as_str() {
        "passed" => ("succeeded", &result["problems"]),
        "nothing-ran" => ("no_tests_ran", &result["output"]),
        _ => ("failed", &result["problems"]),
    };
    let missing = case.must_contain.iter().filter(|text| !mentions(evidence, text));
    let mut faults: Vec<String> = missing.map(|text| format!("no {text:?}")).collect();
    if result["status"] != status {
        faults.push(format!("not {status}"));
    }
    // The `test` of sbt 2 leaves out the suites that passed in an earlier case.
    let counts = if case.repeats_suites && is_sbt_2() { &["failed"][..] } else { &["passed", "failed"] };
    if let Some(tests) = &case.tests
        && counts.iter().any(|count| tests[count] != result["tests"][count])
    {
        faults.push(format!("not {tests}"));
    }
    if case.must_contain.is_empty() && !problems(result).is_empty() {
        faults.push("a false alarm".to_owned());
    }
    for at in problems(result).iter().filter_map(|problem| problem["at"].as_str()) {
        if at.starts_with('/') || !served.build.root.join(at.split(':').next().unwrap()).is_file() {
            faults.push(format!("no file at {at}"));
        }
    }
    faults
}

/// Every failed test must have a `rerun` that fails at the same place, and that runs no passing test if it selects.
fn check_reruns(client: &mut Client, results: &[Value]) {
    let mut failures: Vec<&Value> = results.iter().flat_map(problems).filter(|p| p["kind"] == "test").collect();
    // A `++` stays in force, so those go last.
    failures.sort_by_key(|problem| (problem.get("scala").is_some(), problem["rerun"].as_str()));
    failures.dedup_by_key(|problem| problem["rerun"].clone());
    for failure in failures {
        let rerun = failure["rerun"].as_str().unwrap_or_else(|| panic!("no rerun in {failure:#}"));
        let result = client.sbt(rerun);
        assert_has(&result, "failed", &[]);
        let is_same = |problem: &Value| problem["name"] == failure["name"] && problem["at"] == failure["at"];
        assert!(problems(&result).iter().any(is_same), "{failure:#} did not repeat in {result:#}");
        assert!(!rerun.contains(" -- ") || result["tests"]["passed"] == 0, "too much was selected: {result:#}");
    }
}
