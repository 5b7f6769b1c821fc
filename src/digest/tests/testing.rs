//! Failed tests, their counts and their `rerun` commands.

use super::*;

#[test]
fn printed_failures_change_nothing_that_reports_give() {
    let mut build = Fixture::testing();
    build.print(
        "[error] /build/src/Fake.scala:1:1: not found: value x
[info] Passing:
[info] - fake *** FAILED ***
[error] Failed: Total 9, Failed 7, Errors 0, Passed 2
[error] Failed tests:
[error] \ta.Real",
    );
    let summary = build.print(UNSUCCESSFUL).report("a.Real", 2, &[("real", "1 did not equal 2")]).failed();
    assert_eq!(counts(&summary), Some((2, 1, 0)));
    assert_eq!(only(summary).name.unwrap(), "Real: real");
}

#[test]
fn nothing_is_evidence_of_tests_in_a_step_that_runs_none() {
    for line in
        ["[error] Failed: Total 12, Failed 2, Errors 0, Passed 10", "[info] No tests to run on Sundays", UNSUCCESSFUL]
    {
        let mut build = Fixture::new();
        assert_eq!(build.log(line).report("a.A", 0, &[("x", "no")]).end_step(true), TestActivity::NoSign);
        let summary = build.summary(Status::Succeeded, BUDGET);
        assert_eq!((counts(&summary), problems(&summary), summary.rerun), (None, vec![], None));
    }
}

#[test]
fn a_suite_without_a_report_is_read_from_the_console() {
    let mut build = Fixture::testing();
    build.log(
        "[info] On:
[info] - only printed *** FAILED ***
[info] Off:
[info] - adds *** FAILED ***
[info]   1 did not equal 2 (Off.scala:4)
[info] - ships
[info] Tests: succeeded 1, failed 1, canceled 0, ignored 0, pending 0
[error] Failed tests:
[error] \tb.Off
[info] Passed: Total 3, Failed 0, Errors 0, Passed 3",
    );
    let summary = build.print(UNSUCCESSFUL).report("a.On", 3, &[]).failed();
    assert_eq!(counts(&summary), Some((4, 1, 0)));
    assert_eq!(
        fields(&summary, &["name", "at", "message", "rerun"]),
        json!([["b.Off", "src/Off.scala:4", "- adds *** FAILED ***\n  1 did not equal 2", "core/testOnly b.Off"]])
    );
}

#[test]
fn a_failure_without_a_message_gets_the_lines_after_its_name() {
    let none = "No Exception or message provided";
    let mut build = Fixture::testing();
    build.print(
        "[info] ! Laws.rare twice: Falsified.
[info] ! Laws.rare: Gave up.
[info] + Laws.often: OK
[info] - town 62ms
[error] - town 62ms
[error]   Values not equal: (src/B.scala:5)
[error]
[error]   [oslo]  |  [bern]",
    );
    build.report("a.Laws", 1, &[("rare", none)]).report("b.B", 0, &[("town", none)]);
    assert_eq!(
        fields(&build.failed(), &["at", "message"]),
        json!([
            [null, "! Laws.rare: Gave up."],
            ["src/B.scala:5", "- town 62ms\n  Values not equal:\n  [oslo]  |  [bern]"]
        ])
    );
}

#[test]
fn a_fatal_error_is_given_for_its_suite_and_not_again_for_the_task() {
    let console = "[info] Totals
[info] a.A *** ABORTED ***
[info]   java.lang.LinkageError: no
[info]   at a.A.run(A.scala:3)
[error] (api / Test / executeTests) java.lang.LinkageError: no";
    let summary = Fixture::testing().print(console).failed();
    assert_eq!(fields(&summary, &["name", "at", "rerun"]), json!([["a.A", "src/A.scala:3", "api/testOnly a.A"]]));
}

#[test]
fn a_timeout_gets_the_exception_that_another_thread_printed() {
    let mut build = Fixture::testing();
    build.print(
        "java.lang.Error: in mine\n\tat a.A.run(A.scala:3)\njava.lang.Error: in another\n\tat a.B.run(B.scala:3)",
    );
    let problem = only(build.report("a.A", 0, &[("x", "test timed out")]).failed());
    assert_eq!(problem.message, "test timed out\nPrinted during the run:\njava.lang.Error: in mine");
}

#[test]
fn a_project_without_reports_is_counted_but_not_what_its_tests_print() {
    let mut build = Fixture::testing();
    build.print("[info] Passed: Total 7, Failed 0, Errors 0, Passed 7");
    build.log("[info] Passed: Total 2, Failed 0, Errors 0, Passed 2\n[info] Tests: 3, Passed: 3, Failed: 0");
    assert_eq!(counts(&build.report("a.A", 2, &[]).succeeded()), Some((5, 0, 0)));
}

#[test]
fn a_stack_overflow_shows_the_frames_that_repeat_wherever_it_ends() {
    let cycle = "\tat a.P.atom(P.scala:9)\n\tat a.P.term(P.scala:5)\n\tat lib.L.map(Lib.scala:2)\n".repeat(300);
    let text = format!("java.lang.StackOverflowError\n\tat a.P.peek(P.scala:1)\n{cycle}");
    let message = only(Fixture::testing().report("a.A", 0, &[("x", &text)]).failed()).message;
    assert_eq!(message, "java.lang.StackOverflowError\n  at src/P.scala:5 (repeats)\n  at src/P.scala:9 (repeats)");
}

#[test]
fn cancelled_tests_are_skipped_although_reports_pass_them() {
    let mut build = Fixture::testing();
    build.log("[info] Tests: succeeded 2, failed 0, canceled 1, ignored 0, pending 0");
    assert_eq!(counts(&build.report("a.A", 3, &[]).succeeded()), Some((2, 0, 1)));
}

#[test]
fn several_frameworks_in_one_project_are_not_added_twice() {
    let console = "[info] ScalaTest
[info] Tests: succeeded 3, failed 0, canceled 0, ignored 0, pending 0
[info] ZIO Test
[info] Completed tests
[info] Passed: Total 5, Failed 0, Errors 0, Passed 5, Ignored 1";
    assert_eq!(counts(&Fixture::testing().log(console).succeeded()), Some((5, 0, 1)));
}

#[test]
fn activity_says_whether_tests_ran() {
    use TestActivity::*;
    let none = "[info] No tests to run for root / Test / testOnly";
    let cases = [
        ("[info] compiling 1 Scala source to /build/target ...\n[warn] hm\n[info] done compiling", NoSign),
        ("12 checks were fine", Unknown),
        (none, NoneMatched),
        (&format!("{none}\n[info] Passed: Total 2, Failed 0, Errors 0, Passed 2"), Ran),
        (
            "[info] Passed: Total 0, Failed 0, Errors 0, Passed 0\n[info] No tests to run for Test / testQuick",
            Unchanged,
        ),
        ("[info] passed: total 4, failed 0, errors 0, passed 4, cached 4", Unchanged),
        ("[info] passed: total 4, failed 0, errors 0, passed 4, cached 3", Ran),
        ("[error] Failed: Total 2, Failed 1, Errors 0, Passed 1", Failed),
    ];
    for (console, activity) in cases {
        assert_eq!(Fixture::testing().log(console).end_step(true), activity, "{console}");
        assert_eq!(activity_of(console.lines()), activity, "{console}");
    }
    let mut filtered = Fixture::testing();
    filtered.print("[info] Passed: Total 2, Failed 0, Errors 0, Passed 2").report("a.A", 0, &[]);
    assert_eq!(filtered.end_step(true), NoneMatched);
}

#[test]
fn a_cross_build_adds_up_and_names_the_version_even_if_its_tests_are_known_late() {
    let mut build = Fixture::new();
    build.print("[info] Forcing Scala version to 2.13.16 on all projects.").report("a.A", 2, &[]);
    build.print("[info] Setting Scala version to 3.3.7 on 2 projects.").report("a.A", 1, &[("x", "no")]);
    build.print("[info] - Setting Scala version to 3.4.0 on 2 projects.").expect_tests();
    let summary = build.failed();
    assert_eq!(counts(&summary), Some((3, 1, 0)));
    assert_eq!(fields(&summary, &["scala", "rerun"]), json!([["3.3.7", "++3.3.7; core/testOnly a.A"]]));
}

#[test]
fn a_switch_lasts_into_the_next_step_unless_sbt_switches_back() {
    for (is_cross, scala) in [(false, Some("3.3.7")), (true, None)] {
        let mut build = Fixture::new();
        build.begin(|step| step.is_cross = is_cross);
        build.print("[info] Setting Scala version to 3.3.7 on 2 projects.").end_step(true);
        build.begin_tests();
        assert_eq!(only(build.report("a.A", 0, &[("x", "no")]).failed()).scala.as_deref(), scala);
    }
}

#[test]
fn a_trace_keeps_every_cause_and_only_own_frames_from_the_fork_of_either_sbt() {
    let sbt_2 = "sbt.internal.worker1.ForkTestMain$ForkError: sbt.internal.worker1.PersistedException: ";
    for wrapper in ["sbt.ForkMain$ForkError: ", sbt_2] {
        let text = format!(
            "{wrapper}java.lang.IllegalStateException: outer
\tat lib.Pool.take(Lib.scala:1)
\tat org.scalatest.Assertions.fail$(Assertions.scala:9)
\tat a.A.fail(A.scala:2)
\tat a.Db.open(Db.scala:5)
\tat a.A.$anonfun$new$1(A.scala:7)
Caused by: {wrapper}java.io.IOException: inner [5m]
\tat java.base/java.io.File.open(Lib.scala:3)
\tat app//a.Db.read(Db.scala:9)
\t... 12 more"
        );
        let problem = only(Fixture::testing().report("a.A", 0, &[("x", &text)]).failed());
        assert_eq!(problem.at.unwrap(), "src/A.scala:7");
        assert_eq!(
            problem.message,
            "java.lang.IllegalStateException: outer\n  at src/Db.scala:5\n\
             Caused by: java.io.IOException: inner [5m]\n  at src/Db.scala:9"
        );
    }
}

#[test]
fn a_property_gets_the_inputs_that_its_report_lacks() {
    let mut build = Fixture::testing();
    build.print("failing seed for P.div is abc=\n[info] ! P.div: Exception raised.\n[info] > ARG_0: 0");
    build.report("a.P-0", 0, &[("P.div", "/ by zero\n\tat org.scalacheck.Prop$.secure(Prop.scala:4)")]);
    let problem = only(build.print(UNSUCCESSFUL).failed());
    assert_eq!(problem.message, "/ by zero\n! P.div: Exception raised.\n> ARG_0: 0\nFailing seed: abc=");
    assert_eq!(problem.rerun.unwrap(), r#"core/testOnly a.P -- -f "P.div""#);
}

#[test]
fn a_property_is_not_given_twice_what_its_report_has() {
    let mut build = Fixture::testing();
    build.print("[info] ! P.sum: Falsified.\n[info] > Labels: \n[info] > ARG_0: 0");
    build.report(
        "a.P-0",
        0,
        &[(
            "P.sum",
            "java.lang.Exception: Falsified.\n> Labels: \n> ARG_0: 0\n\tat org.scalacheck.Prop.run(Lib.scala:4)",
        )],
    );
    assert_eq!(only(build.failed()).message, "Falsified.\n> Labels:\n> ARG_0: 0");
}

#[test]
fn a_test_of_a_nested_suite_is_repeated_with_its_outer_suite() {
    let case =
        "<testcase classname='a.B' name='x'><failure>no\nat org.scalatest.Suite.run(Lib.scala:1)</failure></testcase>";
    assert_eq!(only(Fixture::testing().report_cases("core", "a.A", case).failed()).rerun.unwrap(), "core/testOnly a.A");
}

#[test]
fn rerun_selects_what_the_framework_can() {
    let cases = [
        ("org.scalatest.Suite", r#"-a "b"; c\d"#, r#" -- -z "a \"b\"; c\\d""#),
        ("org.scalatest.Suite", "(It is not a test it is a sbt.testing.SuiteSelector)", ""),
        ("munit.Suite", "a, (b)", r#" -- "--tests=a. .*""#),
        ("munit.Suite", "reads Config@5f2b81", ""),
        ("munit.Suite", "beforeAll(a.A)", ""),
        ("zio.test.Runner", "outer - inner", r#" -- -t "inner""#),
        ("org.junit.runners.Runner", "adds[0]", r#" -- "--tests=adds.0.""#),
        ("org.junit.jupiter.Runner", "adds(int):2", r#" -- "*.adds*""#),
        ("org.specs2.Runner", "A cart should::add", r#" -- ex "add""#),
        ("a.A", "List::map", ""),
        ("org.junit.runners.Runner", "adds[f(1)]", ""),
        ("utest.Runner", "List.map", ""),
        ("other.Runner", "adds", ""),
    ];
    for (class, name, selector) in cases {
        let text = format!("no\n\tat {class}.run(Lib.scala:1)");
        let problem = only(Fixture::testing().report("a.A", 0, &[(name, &text)]).failed());
        assert_eq!(problem.rerun, Some(format!("core/testOnly a.A{selector}")));
    }
}
