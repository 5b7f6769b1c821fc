//! Compile errors, warnings, failed loads and failed tasks.

use super::*;

const TYPE_ERROR: &str = "\
[error] /build/src/A.scala:7:12: type mismatch;
[error]  found   : Int
[error]   (a) + 1
[error]   ^
[error] one error found
[error] (core / Compile / compileIncremental) Compilation failed";

#[test]
fn an_error_counts_once_in_whichever_order_it_is_repeated() {
    let message = "type mismatch;\n found   : \x1b[31mInt\x1b[0m";
    for (before, after) in [(TYPE_ERROR, ""), ("", TYPE_ERROR)] {
        let mut build = Fixture::new();
        build.print(before).error("src/A.scala", 6, message);
        build.print(after).error("src/A.scala", 6, message);
        let expected = json!([["src/A.scala:7:5", null, "type mismatch;\n found   : Int"]]);
        assert_eq!(fields(&build.failed(), &["at", "count", "message"]), expected);
    }
}

#[test]
fn a_replayed_error_of_sbt_2_gets_a_real_path() {
    let summary = Fixture::new().print(&TYPE_ERROR.replace("/build", "${BASE}")).failed();
    assert_eq!(fields(&summary, &["at", "message"]), json!([["src/A.scala:7:12", "type mismatch;\n found   : Int"]]));
}

#[test]
fn an_escaped_uri_becomes_a_path() {
    let mut build = Fixture::new();
    build.error("my%20src/%C3%84.scala", 0, "no");
    assert_eq!(only(build.failed()).at.unwrap(), "my src/Ä.scala:1:5");
}

#[test]
fn a_forked_javac_keeps_the_details_that_its_diagnostics_lack() {
    let mut build = Fixture::new();
    build.error("src/J.java", 2, " error: cannot find symbol");
    build.print(
        "[error] /build/src/J.java:3:11:  error: cannot find symbol
[error]   return l.sizes();
[error]           ^  symbol:   method sizes()
[error]   location: variable l of type List<String>
[error] 1 error
[error]           ^
[warn] javac exited with exit code 1
[error] (Compile / compileIncremental) javac returned non-zero exit code",
    );
    let message = "cannot find symbol\n  symbol:   method sizes()\n  location: variable l of type List<String>";
    assert_eq!(fields(&build.failed(), &["at", "message"]), json!([["src/J.java:3:11", message]]));
}

#[test]
fn a_note_says_when_one_compile_reached_the_limit_of_errors() {
    for (errors, has_note) in [([100, 16], true), ([50, 50], false), ([125, 0], false)] {
        let mut build = Fixture::new();
        for (file, count) in ["core/A.scala", "api/B.scala"].into_iter().zip(errors) {
            (0..count).for_each(|line| build.error(file, line, "no"));
        }
        assert_eq!(build.failed().notes.concat().contains("-Xmaxerrs"), has_note, "{errors:?}");
    }
}

#[test]
fn a_compiler_crash_is_at_the_file_that_it_names() {
    let cases = [
        ("[error]      while compiling: /build/src/B.scala", Some("src/B.scala")),
        ("  unhandled exception while running erasure on /build/src/B.scala", Some("src/B.scala")),
        ("  Exception while compiling /build/src/A.scala, /build/src/B.scala", None),
    ];
    for (line, at) in cases {
        let task = "[error] (Compile / compileIncremental) java.lang.AssertionError: no symbol";
        let problem = only(Fixture::new().print(line).print(task).failed());
        assert_eq!((problem.kind, problem.at.as_deref()), (ProblemKind::Compile, at));
        assert!(problem.message.contains("no symbol"), "{problem:?}");
    }
}

#[test]
fn a_warning_is_given_once_in_a_run_and_after_the_errors() {
    let mut build = Fixture::new();
    build.warning("core/A.scala", 1, "Unused import");
    build.end_step(true);
    build.begin(|_| {});
    build.warning("core/A.scala", 1, "Unused import");
    build.error("api/B.scala", 1, "not found: value b");
    assert_eq!(fields(&build.failed(), &["kind", "count"]), json!([["compile", null], ["warning", null]]));
}

#[test]
fn warnings_are_listed_for_good_compiles_of_this_run_and_else_counted() {
    let mut build = Fixture::new();
    build.warning("core/A.scala", 1, "compiled");
    for message in ["compiled", "only repeated"] {
        let whole_list = PublishDiagnostics { reset: Some(true), ..build.diagnostic("core/A.scala", 1, 2, message) };
        build.diagnostics(&whole_list);
    }
    build.warning("api/B.scala", 1, "beside an error");
    build.error("api/C.scala", 1, "the error");
    let summary = build.failed();
    assert_eq!((fields(&summary, &["message"]), summary.old_warnings), (json!([["the error"], ["compiled"]]), 2));
}

#[test]
fn fatal_warnings_are_all_listed() {
    let mut build = Fixture::new();
    build.print(
        "[error] No warnings can be incurred under -Werror\n[error] (Compile / compileIncremental) Compilation failed",
    );
    for (line, name) in (0..).zip('a'..='h') {
        build.warning("src/A.scala", line, &format!("value {name} is never used"));
    }
    let page = build.failed().page(1, BUDGET);
    assert_eq!(page.problems[0].message, "No warnings can be incurred under -Werror");
    assert_eq!((page.problems.len(), page.omitted), (9, 0));
}

#[test]
fn what_a_successful_step_printed_is_no_problem() {
    let mut build = Fixture::new();
    build.print(TYPE_ERROR).end_step(true);
    build.print("[error] Not a valid command: tets");
    assert_eq!(fields(&build.failed(), &["kind", "message"]), json!([["task", "Not a valid command: tets"]]));
}

#[test]
fn load_errors_have_their_own_kind() {
    let cases = [
        ("/build/build.sbt:3: error: not found: value nme\nnme := 1\n^", Some("build.sbt:3"), "not found: value nme"),
        (
            "[error] [/build/build.sbt]:9: illegal start\n[warn] Project loading failed",
            Some("build.sbt:9"),
            "illegal start",
        ),
        (
            "-- [E006] Not Found Error: /build/build.sbt:2:0 ---\n2 |nme\n  |^^^\n  |Not found: nme",
            Some("build.sbt:2:1"),
            "Not found",
        ),
        ("<set>:1: error: not found: value nme\nnme := 1\n^\n[error] Type error in expression", None, "not found"),
        ("[error] no name\n[error] Use 'last' for the full log.", None, "no name"),
        ("Error: Could not create the Java Virtual Machine.", None, "Could not create"),
    ];
    for (console, at, message) in cases {
        let mut build = Fixture::new();
        build.begin(|step| step.is_load = true);
        let problem = only(build.print(console).failed());
        assert_eq!((problem.kind, problem.at.as_deref()), (ProblemKind::Load, at));
        assert!(problem.message.contains(message), "{problem:?}");
    }
}

#[test]
fn each_task_gets_its_own_stack_trace() {
    let console = "[error] stack trace is suppressed; run 'last a / gen' for the full output
[error] java.io.IOException: no disk
[error] \tat lib.Files.write(Lib.scala:5)
[error] \tat Gen$.run(Gen.scala:4)
[error] stack trace is suppressed; run last b / gen for the full output
[error] java.lang.IllegalStateException: no schema
[error] \tat Gen$.run(Gen.scala:8)
[error] (a / gen) java.io.IOException: no disk
[error] (b / gen) java.lang.IllegalStateException: no schema";
    assert_eq!(
        fields(&Fixture::new().print(console).failed(), &["name", "at", "message"]),
        json!([
            ["a/gen", "src/Gen.scala:4", "java.io.IOException: no disk"],
            ["b/gen", "src/Gen.scala:8", "java.lang.IllegalStateException: no schema"],
        ])
    );
}

#[test]
fn an_exit_code_is_explained_by_an_alarming_line_far_above() {
    let noise = "working\n".repeat(500);
    let console = format!("{noise}fatal: no such branch\n  release/9\n{noise}[error] (publish) Nonzero exit value: 1");
    assert!(only(Fixture::new().print(&console).failed()).message.contains("fatal: no such branch\n  release/9"));
}

#[test]
fn an_unresolved_dependency_is_one_problem_at_its_line() {
    let cases = [
        ("Error downloading org.x:kit_2.13:9", Some("project/Libraries.scala:2")),
        ("unresolved dependency: org.x#kit_2.12;9: not found", Some("project/Libraries.scala:2")),
        ("Error downloading org.y:sbt-y;sbtVersion=1.0;scalaVersion=2.12:1", Some("project/plugins.sbt:1")),
        ("Error downloading org.x:kit-extras_2.13:9", None),
    ];
    for (message, at) in cases {
        let mut build = Fixture::new();
        build.write("build.sbt", "lazy val kit = project.in(file(\"kit\"))\n// \"org.x\" %% \"kit\" % \"9\"\n");
        build.write("project/Libraries.scala", "object Libraries {\n  val kit = \"org.x\" %% \"kit\" % kitVersion\n}");
        build.write("project/plugins.sbt", "addSbtPlugin(\"org.y\" % \"sbt-y\" % \"1\")");
        for project in ["a", "b"] {
            build.line(&format!("[error] ({project} / update) sbt.librarymanagement.ResolveException: {message}"));
        }
        let expected = json!([[format!("{message}\nAlso fails: b/update"), at, null]]);
        assert_eq!(fields(&build.failed(), &["message", "at", "also"]), expected);
    }
}
