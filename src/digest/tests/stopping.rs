//! Steps that hang, are interrupted or lose their fork, and programs whose threads die.

use super::*;

fn thread(frames: &[&str], suite: Option<&str>) -> Vec<StuckThread> {
    let frames = frames.iter().map(|frame| format!("at {frame}")).collect();
    vec![StuckThread { message: "Busy here.".into(), frames, suite: suite.map(String::from) }]
}

fn timed_out(build: &mut Fixture) -> Summary {
    build.end_step(false);
    build.summary(Status::TimedOut, BUDGET)
}

#[test]
fn a_stuck_thread_is_listed_at_its_innermost_own_frame_with_the_unfinished_suites() {
    let frames =
        ["lib.L.get(Lib.scala:1)", "a.Scan$.eol(Scan.scala:7)", "a.ScanSuite.$anonfun$new$1(ScanSuite.scala:4)"];
    let mut build = Fixture::testing();
    build.report("a.A", 1, &[("x", "no")]);
    assert_eq!(build.expect_suites(["a.A", "a.A", "a.ScanSuite"].map(String::from).into()), ["a.A", "a.ScanSuite"]);
    assert_eq!(frames.map(|frame| build.is_own_frame(&format!("at {frame}"))), [false, true, true]);
    build.set_stuck(thread(&[], None));
    build.set_stuck(thread(&frames, None));
    let summary = build.so_far();
    assert_eq!(summary.tests.as_ref().unwrap().unfinished_suites, Some(2));
    assert_eq!(summary.rerun.as_deref(), Some("testOnly a.A a.ScanSuite"));
    let message = "Busy here.\n  at Scan.eol(src/Scan.scala:7)\n  at ScanSuite.$anonfun$new$1(src/ScanSuite.scala:4)";
    let stuck = json!({
        "kind": "stuck", "name": "a.ScanSuite", "at": "src/Scan.scala:7", "message": message, "rerun": "testOnly a.ScanSuite"
    });
    assert_eq!((json!(problems(&summary)[0]), problems(&summary).len()), (stuck, 2));
    // It ends by itself after all.
    assert_eq!(only(build.failed()).kind, ProblemKind::Test);
}

#[test]
fn a_thread_without_frames_points_at_its_suite() {
    let mut build = Fixture::testing();
    build.write("src/Cart.scala", "class Cart");
    build.set_stuck(thread(&[], Some("Cart")));
    build.interrupt();
    assert_eq!(
        fields(&timed_out(&mut build), &["name", "at", "rerun"]),
        json!([["Cart", "src/Cart.scala", "testOnly Cart"]])
    );
}

#[test]
fn a_test_that_we_interrupted_has_not_failed_but_tells_where_it_was_stuck() {
    let mut build = Fixture::testing();
    build.write("src/Cart.scala", "class Cart {\n  test(\"never\")(promise.future)\n}");
    build.report("a.A", 0, &[("before", "java.lang.InterruptedException")]);
    build.set_stuck(thread(&["lib.L.await(Lib.scala:1)"], None));
    build.interrupt();
    let interrupted = "java.lang.InterruptedException\n\tat org.scalatest.Suite.run(Lib.scala:1)";
    build.report("Cart", 1, &[("real", "1 did not equal 2"), ("never", interrupted), ("later", "pool is closed")]);
    build.log("[info] - never *** FAILED ***\n[error] Failed: Total 5, Failed 4, Errors 0, Passed 1").log(UNSUCCESSFUL);
    let summary = timed_out(&mut build);
    assert_eq!(counts(&summary), Some((1, 2, 0)));
    assert_eq!(
        fields(&summary, &["kind", "name"]),
        json!([["stuck", "Cart: never"], ["test", "Cart: real"], ["test", "A: before"]])
    );
    assert_eq!(
        fields(&summary, &["at", "rerun"])[0],
        json!(["src/Cart.scala:2", "core/testOnly Cart -- -z \"never\""])
    );
    assert!(build.was_cut_short());
    assert_eq!(build.expect_suites(vec!["a.A".into(), "Cart".into()]), ["Cart"]);

    build.next_run();
    build.begin_tests();
    let progress =
        build.report_cases("core", "Cart", "<testcase name='real'/><testcase name='never'/>").succeeded().progress;
    assert_eq!(json!(progress), json!({"fixed": 1, "new": 0, "still_failing": 0}));
}

#[test]
fn a_failure_in_a_suite_that_never_reports_stays() {
    let mut build = Fixture::testing();
    build.print("[info] Cart:\n[info] - adds *** FAILED ***\n[info]   no (Cart.scala:4)").interrupt();
    build.print("[info] - waits *** FAILED ***\n[info]   java.lang.InterruptedException").end_step(false);
    build.expect_suites(vec!["shop.Cart".into()]);
    let summary = build.summary(Status::Cancelled, BUDGET);
    assert_eq!(fields(&summary, &["name", "at"]), json!([["shop.Cart", "src/Cart.scala:4"]]));
}

#[test]
fn a_dead_fork_cuts_the_tests_short_in_the_words_of_either_sbt() {
    let sbt_1 = "[error] Error during tests:\n[error] \tRunning java with options -cp a.jar failed with exit code 2";
    let sbt_2 = "[error] (core / Test / testQuick) java.lang.RuntimeException: Forked test process exited with code 2";
    for ending in [&format!("{sbt_1}\n{UNSUCCESSFUL}"), sbt_2] {
        let mut build = Fixture::testing();
        let problem = only(build.report("a.A", 1, &[]).print("[info] B:\nunknown option").print(ending).failed());
        assert!(problem.message.contains(" code 2") && problem.message.contains("unknown option"), "{problem:?}");
        assert!(build.was_cut_short());
        assert_eq!(build.expect_suites(["a.A", "a.B", "a.C"].map(String::from).into()), ["a.B", "a.C"]);
    }
    let mut build = Fixture::testing();
    build.report("a.A", 0, &[("x", "no")]).print(UNSUCCESSFUL).end_step(false);
    assert!(!build.was_cut_short());
}

#[test]
fn a_fork_that_sbt_still_waits_for_is_explained_by_its_last_words() {
    let mut build = Fixture::testing();
    build.print("# A fatal error has been detected\n#\n#  SIGSEGV (0xb)").print(&"# more\n".repeat(20)).fork_died();
    build.interrupt();
    let message = only(build.failed()).message;
    assert!(message.starts_with("The forked test JVM died.") && message.contains("SIGSEGV"), "{message}");
}

#[test]
fn suites_without_reports_have_finished_when_the_console_has_shown_them() {
    let expected = || ["a.A", "a.B", "a.C"].map(String::from).into();
    let mut build = Fixture::testing();
    assert_eq!(build.print("[info] A:\n[info] B:").expect_suites(expected()), ["a.B", "a.C"]);
    build.end_step(true);
    assert_eq!(build.expect_suites(expected()), ["a.C"]);
}

#[test]
fn compiles_and_finished_suites_are_progress_but_other_output_is_not() {
    let mut build = Fixture::testing();
    assert_eq!(build.print("spinning").last_progress(), None);
    let compiled = build.print("[info] done compiling").last_progress().unwrap();
    assert!(build.report("a.A", 1, &[]).last_progress().unwrap() > compiled);
}

#[test]
fn a_programs_uncaught_exception_is_a_problem_whatever_the_status() {
    let trace =
        ["Exception in thread \"pool-1\" java.net.BindException: in use", "\tat a.Db.open(Db.scala:4)", "next line"];
    let expected = json!([["src/Db.scala:4", trace[0]]]);
    for level in ["", "[error] "] {
        let console = trace.map(|line| format!("{level}{line}")).join("\n");
        assert_eq!(fields(&Fixture::new().print(&console).succeeded(), &["at", "message"]), expected);
        assert_eq!(problems(&Fixture::testing().print(&console).succeeded()), []);
        let mut build = Fixture::new();
        assert_eq!(fields(&build.print(&console).so_far(), &["at", "message"]), expected);
        build.interrupt();
        build.print("Exception in thread \"main\" java.lang.InterruptedException");
        assert_eq!(fields(&timed_out(&mut build), &["at", "message"]), expected);
    }
}
