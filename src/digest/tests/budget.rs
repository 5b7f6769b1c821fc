//! Grouping, cutting and bounds.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// A word of letters that no other number has.
fn word(number: i64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

fn accounted_for(summary: &Summary) -> u64 {
    summary.page.omitted + summary.page.problems.iter().map(|problem| problem.count.unwrap_or(1)).sum::<u64>()
}

#[test]
fn a_lone_error_survives_a_flood_of_different_ones() {
    let mut digest = digest("");
    for line in 0..20_000 {
        digest.diagnostics(&published("src/A.scala", line, 1, &format!("not found: value {}", word(line))));
    }
    digest.diagnostics(&published("src/B.scala", 0, 1, "illegal inheritance"));
    let summary = failed(digest);
    assert!(summary.page.problems.iter().any(|problem| problem.message == "illegal inheritance"));
    assert_eq!(accounted_for(&summary), 20_001);
}

#[test]
fn a_table_of_failures_is_one_problem_but_separate_assertions_are_not() {
    let problems = |line_of: fn(u32) -> u32| {
        let failure = |n| (format!("row {n}"), format!("{n} did not equal 0\n\tat a.A.run(A.scala:{})", line_of(n)));
        let mut digest = digest("");
        digest.report(report("a.A", 0, &(1..=6).map(failure).collect::<Vec<_>>()));
        failed(digest).page.problems
    };
    assert_eq!(problems(|_| 3).iter().map(|problem| problem.count).collect::<Vec<_>>(), [Some(6)]);
    assert_eq!(problems(|n| n).len(), 6);
}

#[test]
fn what_is_kept_is_bounded_however_many_causes_there_are() {
    let failures: Vec<_> = (0..5000).map(|n| (word(n), format!("{} {}", word(n), "long ".repeat(100)))).collect();
    let report = report("a.A", 0, &failures);
    assert!(report.failures.iter().map(cause::Cause::weight).sum::<usize>() < 2 << 20);
    let mut digest = digest("");
    digest.report(report);
    assert_eq!(accounted_for(&failed(digest)), 5000);
}

#[test]
fn a_huge_comparison_keeps_its_difference_and_its_cause() {
    let side = |middle| format!("List({}{middle}{})", "é, ".repeat(9000), ", è".repeat(9000));
    let text = format!("{} did not equal {}\n{}Caused by: root", side("LEFT"), side("RIGHT"), "more\n".repeat(9000));
    let mut digest = digest("");
    digest.report(report("a.A", 0, &[("x", text)]));
    let summary = failed(digest);
    assert!(summary.page.clipped);
    let message = only(summary).message;
    assert!(["LEFT", "RIGHT", "Caused by: root"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn pages_list_every_problem_once_and_can_start_anywhere() {
    let mut digest = digest("");
    for suite in 0..60 {
        let failures: Vec<_> = (0..5).map(|n| (word(n), format!("no {}", word(suite * 5 + n)))).collect();
        digest.report(report(&format!("a.Suite{}", word(suite)), 0, &failures));
    }
    digest.diagnostics(&published("src/A.scala", 0, 2, "Unused import"));
    let summary = failed(digest);
    assert_eq!(summary.failed_by_suite.values().sum::<u64>(), 300);
    assert!(json_size(&summary.failed_by_suite) < 800);

    let (mut all, mut next) = (Vec::new(), Some(1));
    while let Some(from) = next {
        let page = summary.listing.page(from, 5000);
        all.extend(page.problems.into_iter().map(|problem| problem.message));
        assert_eq!(page.omitted, 301 - all.len() as u64);
        next = page.next;
    }
    assert_eq!(all.iter().collect::<std::collections::HashSet<_>>().len(), 301);
    for from in [2, 17, 301] {
        assert_eq!(summary.listing.page(from, 5000).problems[0].message, all[from - 1]);
    }
    assert_eq!(summary.listing.page(302, 5000), Page::default());
}

#[test]
fn the_order_does_not_depend_on_which_suite_ends_first_and_an_echo_comes_last() {
    let reports = [
        report("a.A", 0, &[("x", "java.lang.NoClassDefFoundError: Could not initialize class a.Conf$")]),
        report("a.B", 0, &[("x", "java.lang.ExceptionInInitializerError")]),
        report("a.C", 0, &[("x", "the same")]),
        report("a.D", 0, &[("x", "the same")]),
    ];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
        let mut digest = digest("");
        order.iter().for_each(|&index| digest.report(reports[index].clone()));
        let names: Vec<_> = failed(digest).page.problems.into_iter().filter_map(|problem| problem.name).collect();
        assert_eq!(names, ["B: x", "C: x", "A: x"]);
    }
}

/// Lines made of the pieces that the parsers look for, among arbitrary text.
fn line() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "[error] ", "[warn] ", "[info] ", "/build/é.scala:3:4: ", "-- Error: /build/A.scala:1:4294967295", " | ", "^",
        "(a / Test / test) ", "Tests unsuccessful", "Compilation failed", "Failed tests:", "\ta.B", "\tat a.B.c(B.scala:1)",
        "- ", " *** FAILED ***", "==> X ", " 1ms", "X ", "! ", "Test a.B.c failed: ", "Caused by: ", "=> Obtained", "=> Diff",
        "Passed: Total 4294967295, Passed 4294967295", "1 tests passed. 1 tests failed. 0 tests ignored.", "ZIO Test",
        "stack trace is suppressed; run 'last a", "\tRunning java with options", " did not equal ", "\x1b[31m", "[0m",
        "\"\\\u{1}", "\u{a0}", "  ", "✗",
    ];
    let piece = prop_oneof![
        8 => proptest::sample::select(PIECES).prop_map(str::to_owned),
        2 => ".{0,12}",
        1 => (".{1,3}", 0..900_usize).prop_map(|(text, times)| text.repeat(times)),
    ];
    proptest::collection::vec(piece, 0..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_budget_holds_whatever_is_fed(
        events in proptest::collection::vec((0..16_u8, line(), line(), any::<i64>()), 0..40),
        budget in prop_oneof![200..400_usize, 400..6000_usize],
    ) {
        let mut digest = digest("");
        for (kind, a, b, number) in &events {
            match kind {
                0 => digest.diagnostics(&published(a, *number, number.rem_euclid(4), b)),
                1 => digest.report(report(a, 1, &[(b, format!("{a}\n{b}"))])),
                2 => {
                    let xml = format!("<testsuite name='a.B'><testcase><error>{a}\n{b}</error></testcase></testsuite>");
                    crate::digest::reports::parse(xml.as_bytes(), Report::default()).into_iter().for_each(|report| digest.report(report));
                }
                3 if number % 2 == 0 => digest.set_scala(a),
                3 => _ = digest.end_step(number % 3 == 0),
                _ => [a, b].into_iter().for_each(|line| digest.line(line)),
            }
        }
        digest.end_step(true);
        digest.line("[error] the cause");
        for status in [Status::Running, Status::Succeeded, Status::Failed] {
            let problems = digest.summary(status, budget, &mut Flat).page.problems;
            prop_assert!(serde_json::to_string(&problems).unwrap().len() <= budget);
            prop_assert!(status != Status::Failed || !problems.is_empty());
        }
    }
}
