//! Grouping, cutting and bounds.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::log::json_size;

/// A word of letters that no other number has.
fn word(number: i64) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'a')).collect()
}

fn accounted_for(summary: &Summary) -> u64 {
    let page = summary.page(1, BUDGET);
    page.omitted + page.problems.iter().map(|problem| problem.count.unwrap_or(1)).sum::<u64>()
}

fn all_problems(summary: &Summary) -> Vec<Problem> {
    let mut all = Vec::new();
    let mut next = Some(1);
    while let Some(from) = next {
        let page = summary.page(from, BUDGET);
        all.extend(page.problems);
        next = page.next;
    }
    all
}

#[test]
fn a_lone_error_survives_a_flood_of_different_ones() {
    let mut build = Fixture::new();
    for line in 0..20_000 {
        build.error("src/A.scala", line, &format!("not found: value {}", word(line)));
    }
    build.error("src/B.scala", 0, "illegal inheritance");
    let summary = build.failed();
    assert!(problems(&summary).iter().any(|problem| problem.message == "illegal inheritance"));
    assert_eq!(accounted_for(&summary), 20_001);
}

#[test]
fn every_file_is_named_before_any_gets_more_lines() {
    let mut build = Fixture::new();
    for (file, errors) in [("A", 3), ("B", 2), ("Worst", 200)] {
        (0..errors).for_each(|line| build.error(&format!("src/{file}.scala"), line, "no member fromJson"));
    }
    let summary = build.failed();
    let also = |budget| summary.page(1, budget).problems.remove(0).also;
    assert_eq!(also(173), ["src/Worst.scala:1,2", "src/A.scala:2,3", "src/B.scala:1"]);
    let lines = Vec::from_iter((1..=200).map(|line| line.to_string())).join(",");
    assert_eq!(also(BUDGET), [&format!("src/Worst.scala:{lines}"), "src/A.scala:2,3", "src/B.scala:1,2"]);
    assert!(summary.page(1, 173).clipped && !summary.page(1, BUDGET).clipped);
}

#[test]
fn a_table_of_failures_is_one_problem_but_separate_assertions_are_not() {
    let counts_with = |line_of: fn(u32) -> u32| {
        let row =
            |n| failed_case(&format!("row {n}"), &format!("{n} did not equal 0\n\tat a.A.run(A.scala:{})", line_of(n)));
        fields(
            &Fixture::testing().report_cases("core", "a.A", &String::from_iter((1..=6).map(row))).failed(),
            &["count"],
        )
    };
    assert_eq!(counts_with(|_| 3), json!([[6]]));
    assert_eq!(counts_with(|n| n), json!(vec![[Value::Null]; 6]));
}

#[test]
fn tests_of_different_suites_are_one_problem_only_if_they_share_an_own_frame() {
    let counts_with = |inner: &str, outer: &str| {
        let mut build = Fixture::testing();
        for suite in ["A", "B"] {
            build.report(
                &format!("a.{suite}"),
                0,
                &[("x", &format!("no{inner}\n\tat a.{suite}.x({suite}.scala:2){outer}"))],
            );
        }
        fields(&build.failed(), &["count"])
    };
    let helper = "\n\tat a.Db.open(Db.scala:5)";
    assert_eq!(counts_with(helper, ""), json!([[2]]));
    assert_eq!(counts_with("\n\tat lib.L.get(Lib.scala:1)", ""), json!([[null], [null]]));
    // This frame only runs the test.
    assert_eq!(counts_with("", helper), json!([[null], [null]]));
}

#[test]
fn what_is_kept_is_bounded_however_many_causes_there_are() {
    let cases = (0..5000).map(|n| failed_case(&word(n), &format!("{} {}", word(n), "long ".repeat(100))));
    let summary = Fixture::testing().report_cases("core", "a.A", &String::from_iter(cases)).failed();
    assert!(json_size(&all_problems(&summary)) < 1 << 20);
    assert_eq!(accounted_for(&summary), 5000);
}

#[test]
fn a_failure_on_the_console_survives_floods_before_and_after_it() {
    let flood = format!("{}\n", "working ".repeat(20)).repeat(8000);
    let failure = "[info] Off:\n[info] - adds *** FAILED ***\n[info]   1 did not equal 2 (Off.scala:4)";
    let console = format!("{flood}{failure}\n[error] Failed tests:\n[error] \tb.Off\n{flood}{UNSUCCESSFUL}");
    assert_eq!(only(Fixture::testing().print(&console).failed()).at.unwrap(), "src/Off.scala:4");
}

#[test]
fn a_huge_comparison_keeps_its_difference_and_its_cause() {
    let side = |middle| format!("List({}{middle}{})", "é, ".repeat(9000), ", è".repeat(9000));
    let text = format!("{} did not equal {}\n{}Caused by: root", side("LEFT"), side("RIGHT"), "more\n".repeat(9000));
    let summary = Fixture::testing().report("a.A", 0, &[("x", &text)]).failed();
    assert!(summary.page(1, BUDGET).clipped);
    let message = only(summary).message;
    assert!(["LEFT", "RIGHT", "Caused by: root"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn pages_list_every_problem_once_and_can_start_anywhere() {
    let mut build = Fixture::testing();
    for suite in 0..60 {
        let cases = (0..5).map(|n| failed_case(&word(n), &format!("no {}", word(suite * 5 + n))));
        build.report_cases("core", &format!("a.Suite{}", word(suite)), &String::from_iter(cases));
    }
    build.warning("src/A.scala", 0, "Unused import");
    let summary = build.failed();
    assert_eq!(summary.failed_by_suite.values().sum::<u64>(), 300);
    assert!(json_size(&summary.failed_by_suite) < 800);

    let all = all_problems(&summary);
    let distinct = std::collections::HashSet::<_>::from_iter(all.iter().map(|problem| &problem.message));
    assert_eq!((all.len(), distinct.len()), (301, 301));
    for from in [2, 17, 301] {
        let page = summary.page(from, BUDGET);
        assert_eq!(page.problems[0], all[from - 1]);
        assert_eq!(page.omitted as usize, 302 - from - page.problems.len());
    }
    assert_eq!(summary.page(302, BUDGET), Page::default());
}

#[test]
fn a_page_says_when_only_warnings_are_left() {
    let mut build = Fixture::new();
    (0..8).for_each(|line| build.warning("src/A.scala", line, &word(line)));
    let page = build.succeeded().page(1, BUDGET);
    assert_eq!((page.problems.len(), page.next, page.only_warnings_omitted), (5, Some(6), true));
}

#[test]
fn the_order_does_not_depend_on_which_suite_ends_first_and_an_echo_comes_last() {
    let shared = "the same\n\tat a.Db.open(Db.scala:5)";
    let reports = [
        ("a.A", "java.lang.NoClassDefFoundError: Could not initialize class a.Conf$"),
        ("a.B", "java.lang.ExceptionInInitializerError"),
        ("a.C", shared),
        ("a.D", shared),
    ];
    for order in [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]] {
        let mut build = Fixture::testing();
        for (suite, text) in order.map(|index| reports[index]) {
            build.report(suite, 0, &[("x", text)]).so_far();
        }
        assert_eq!(fields(&build.failed(), &["name"]), json!([["B: x"], ["C: x"], ["A: x"]]));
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
        let mut build = Fixture::testing();
        for (kind, a, b, number) in &events {
            match kind {
                0 => build.digest.diagnostics(&build.diagnostic(a, *number, number.rem_euclid(4), b)),
                1 => _ = build.report(a, 1, &[(b, &format!("{a}\n{b}"))]),
                2 if number % 2 == 0 => build.line("[info] Setting Scala version to 3.3.7 on 1 projects."),
                2 => build.set_stuck(vec![StuckThread { message: a.clone(), frames: vec![b.clone()], suite: None }]),
                3 if number % 4 == 0 => build.interrupt(),
                3 => {
                    build.end_step(number % 3 == 0);
                    build.expect_suites(vec![a.clone(), "a.B".into()]);
                    build.begin(|step| step.test_scopes = vec![TestScope::default(); number.rem_euclid(2) as usize]);
                }
                _ => [a, b].into_iter().for_each(|line| build.line(line)),
            }
        }
        build.end_step(true);
        build.line("[error] the cause");
        for status in [Status::Running, Status::Succeeded, Status::Failed] {
            let problems = build.summary(status, budget).page(1, budget).problems;
            prop_assert!(json_size(&problems) <= budget);
            prop_assert!(status != Status::Failed || !problems.is_empty());
        }
    }
}
