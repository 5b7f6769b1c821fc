//! Builds on which it is easy to give a wrong cause.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

crate::case::cases!(
    "causes": cause_on_another_thread,
    fork_exits,
    own_frames,
    parentheses_in_name,
    phantom_suite,
    report_without_message,
    same_suite_twice,
    two_reports,
);

crate::case::cases!(
    "replies": custom_configuration_rerun,
    error_cap,
    nested_suites,
    same_message_two_bugs,
    scalacheck_gave_up,
    stale_rerun,
);

const NAMES: usize = 8;

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn a_rerun_repeats_its_failure_whatever_the_test_is_called() {
    let build = real_build("names", &["tests/builds/names"]);
    let names = generated_names();
    build.write("names.txt", names.join("\0"));
    let tests = names.iter().zip('a'..).map(|(name, letter)| {
        format!("test({}) {{ sys.error(\"failure of uTest {letter}.\") }}\n", Value::from(name.as_str()))
    });
    let tests: String = tests.collect();
    let suite = format!(
        "package names\nimport utest._\nobject InUTest extends TestSuite {{ val tests = Tests {{\n{tests}}} }}"
    );
    build.write("scalas/src/test/scala/InUTest.scala", suite);
    let served = Served::new(build);
    let mut client = served.client();

    let first = client.sbt("test");
    let failures = all_problems(&mut client, &first);
    let messages: BTreeSet<_> = failures.iter().map(unique_message).collect();
    assert_eq!(messages.len(), 10 * NAMES + 5, "{failures:#?}");

    let mut reruns: Vec<_> = failures.iter().map(|failure| (failure["rerun"].as_str().unwrap(), failure)).collect();
    reruns.sort_by_key(|(rerun, _)| *rerun);
    let selective = reruns.iter().filter(|(rerun, _)| rerun.contains(" -- ")).count();
    assert!(selective * 2 > reruns.len(), "only {selective} select a test");
    let mut faults = String::new();
    for same in reruns.chunk_by(|a, b| a.0 == b.0) {
        let result = client.sbt(same[0].0);
        let repeated = all_problems(&mut client, &result);
        for (rerun, failure) in same {
            if !repeated.iter().any(|problem| mentions(problem, unique_message(failure))) {
                faults += &format!("{rerun} gives {}, and not {}\n", result["status"], failure["name"]);
            }
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Words among the characters that are special to sbt's parser, to XML, or to some framework's selector.
fn generated_names() -> Vec<String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "(", ")", "()", "[", "]", "{", "}", "\"", "'", "\\", "\\d", ";", ",", ".", ":", "::", " - ", "-", "--x", "*",
        "+", "?", "|", "^", "$", "%s", "#", "=", "<", "&", "/", "`", "!", "@", "~", "_", " ", " ", "  ", "\t", "\n",
        "größer", "日本", "😀", "1", "adds", "it", "List",
    ];
    let seed = std::env::var("SBT_MCP_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let name = |index| {
        let mut pieces: Vec<String> =
            (0..random.usize(1..6)).map(|_| PIECES[random.usize(..PIECES.len())].into()).collect();
        pieces.insert(random.usize(..=pieces.len()), format!("n{index}"));
        pieces.concat()
    };
    (0..NAMES).map(name).collect()
}

fn unique_message(problem: &Value) -> &str {
    let message = problem["message"].as_str().unwrap();
    let from = &message[message.find("failure of ").unwrap_or_else(|| panic!("no cause in {problem:#}"))..];
    from.split_inclusive('.').next().unwrap()
}
