//! The tool `sbt` on real sbt: verdicts, output, filters and stopping.

use serde_json::json;

use crate::support::*;

#[test]
fn output_has_each_line_once_from_every_source() {
    let served = shared();
    let mut client = served.client();
    let result = client.sbt("chatty");
    let expected = [
        "[info] via task logger",
        "[warn] via task logger, as a warning",
        "[info] via state logger",
        "via stdout: größe 値 ✓",
        "via stderr",
    ];
    assert_eq!(output_lines(&result), expected);
    assert_eq!((&result["status"], &result["lines"]), (&json!("succeeded"), &json!({"shown": 5, "total": 5})));
    assert_eq!(result["directory"], json!(served.build.root));
    assert_eq!(client.sbt("nothing").get("output"), None);
    assert_has(&client.sbt("run 0 0"), "succeeded", &["forked stdout", "forked stderr"]);
    assert_has(&client.sbt("run 0 3"), "failed", &["forked stderr", "exit code"]);
}

#[test]
fn a_failure_keeps_its_last_line_every_time() {
    let served = shared();
    let mut client = served.client();
    for _ in 0..20 {
        let result = client.sbt("lastWords");
        assert_has(&result, "failed", &["the last words", "build.sbt:"]);
        assert_eq!(output_lines(&result).last(), Some(&"[error] (lastWords) it broke"));
    }
}

#[test]
fn chains_aliases_and_typos_get_true_verdicts() {
    let served = shared();
    let mut client = served.client();
    for (command, status, text) in [
        ("; nothing; say both;", "succeeded", "both"),
        ("fine; say \"a; b\"", "succeeded", "a; b"),
        ("zz", "succeeded", "the last alias"),
        ("complain only words", "succeeded", "[error] only words"),
        ("say a}b", "succeeded", "a}b"),
        ("lastWords; touch never", "failed", "it broke"),
        ("check", "failed", "-15 did not equal 10"),
        ("typo", "failed", "Not a valid key: nothingg"),
        ("say \"unclosed", "failed", "Expected"),
        ("cor/compile", "failed", "nearest: core"),
        ("sbt compile", "failed", "Leave out the leading `sbt`"),
        ("++9.9.9", "failed", "Switch failed"),
        ("set name := SettingKey[String](\"nowhere\").value", "failed", "Reference to undefined setting"),
        ("~compile", "not_run", "would never end"),
        ("watching", "not_run", "would never end"),
    ] {
        assert_has(&client.sbt(command), status, &[text]);
    }
    assert!(!served.build.root.join("never").exists());
}

#[test]
fn a_test_command_that_runs_nothing_is_no_pass() {
    let served = shared();
    let mut client = served.client();
    assert_eq!(
        client.sbt("core/testOnly *; core/testOnly *")["tests"],
        json!({"passed": 2, "failed": 0, "skipped": 0})
    );
    assert_has(&client.sbt("core/testOnly *LedgerSuit"), "no_tests_ran", &["nearest: ledger.LedgerSuite"]);
    for command in [
        "empty/test",
        "hollow",
        "core/testOnly * -- -z nomatch",
        "core/testQuick Nope",
        "core/test; empty/test",
        "say noise; empty/test",
    ] {
        assert_has(&client.sbt(command), "no_tests_ran", &["ran no test"]);
    }
    assert_has(&client.sbt("core/test"), "succeeded", &[]);
    assert_has(&client.sbt("core/testQuick"), "succeeded", &["passed before"]);
    assert_eq!(client.sbt("core/testOnly *; core/clean")["tests"]["passed"], 1);
}

#[test]
fn filters_shape_the_output_alone() {
    let served = shared();
    let mut client = served.client();
    let tail = client.sbt("flood 100");
    assert_eq!((output_lines(&tail)[0], &tail["lines"]), ("line 81 of the flood", &json!({"shown": 20, "total": 100})));
    let all = client.complete(json!({"command": "flood 100", "tail_lines": "0"}));
    assert_eq!(output_lines(&all).len(), 100);
    let some = client
        .complete(json!({"command": "flood 100", "grep_pattern": "LINE [0-9]7", "head_lines": 2.0, "tail_lines": 1}));
    assert_eq!(output_lines(&some), ["line 17 of the flood", "line 27 of the flood"]);
    let none = client.complete(json!({"command": "lastWords", "grep_pattern": r"x\|y"}));
    assert_has(&none, "failed", &["literal bar", "it broke"]);
    let cut = client.complete(json!({"command": "flood 5000", "tail_lines": 0}));
    assert!(cut.to_string().len() <= 40_000);
    assert_has(&cut, "succeeded", &["did not fit", "line 5000 of"]);
    assert_eq!(std::fs::read_to_string(cut["log"].as_str().unwrap()).unwrap().lines().count(), 5000);
    let long = client.sbt("longLine 300");
    assert_eq!((long["lines"]["total"].as_u64(), long.to_string().len() <= 8000), (Some(1), true));
    assert_has(&long, "succeeded", &["startxxx", "bytes cut", "xxxend"]);
}

#[test]
fn a_timeout_or_a_cancel_stops_the_command() {
    let served = shared();
    let mut client = served.client();
    assert_has(&client.sbt("compile"), "succeeded", &[]);
    assert_has(
        &client.complete(json!({"command": "slow 600", "timeout": 2})),
        "timed_out",
        &["tick 1", "Stopped after 2 s"],
    );
    assert_eq!(output_lines(&client.sbt("say next")), ["[info] next"]);

    let id = client.begin_call("sbt", json!({"command": "run 600 0; touch never"}));
    client.call("sbt_output", json!({"wait_for": "forked stderr"}));
    client.notify("notifications/cancelled", json!({"requestId": id}));
    assert_has(&client.call("sbt_output", json!({})), "cancelled", &["forked stdout"]);
    assert_has(&client.sbt("say next"), "succeeded", &["next"]);
    harness::wait_until("the fork has ended", SOON, || jvms(&served.build).len() == 1);
    assert!(client.unclaimed.is_empty(), "a cancelled call gets no response: {:?}", client.unclaimed);
    assert!(!served.build.root.join("never").exists());
}

#[test]
fn calls_to_one_build_run_in_order() {
    let served = shared();
    let mut client = served.client();
    let ids: Vec<_> =
        (0..5).map(|n| client.begin_call("sbt", json!({"command": format!("nap n{n} {}", 200 - n * 50)}))).collect();
    for (n, id) in ids.into_iter().enumerate() {
        let first = client.claim(|_| true);
        assert_eq!(first["id"], id);
        assert_eq!(output_lines(&first["result"]["structuredContent"]), [format!("n{n} begins"), format!("n{n} ends")]);
    }
}

#[test]
fn a_question_is_shown_and_never_answered() {
    let served = shared();
    let mut client = served.client();
    for _ in 0..2 {
        assert_has(&client.sbt("ask"), "failed", &["What is your name?", "asked for input"]);
    }
    assert_has(&client.sbt("confirm"), "failed", &["Really?"]);
    assert!(!served.build.root.join("confirmed").exists());
    assert_has(&client.sbt("empty/console"), "not_run", &["REPL"]);
    assert_has(&client.sbt("sneakyConsole"), "failed", &["asked for input"]);
    served.assert_serves_another_client();
}

#[test]
fn wait_for_never_presses_enter_for_a_command_that_is_no_program() {
    let served = shared();
    let mut client = served.client();
    client.call("sbt", json!({"command": "confirm", "wait_for": "Really", "timeout": 2}));
    assert_has(&wait_for_end(&mut client), "failed", &["asked for input"]);
    served.assert_serves_another_client();
    assert!(!served.build.root.join("confirmed").exists());
}

#[test]
fn a_long_run_outlives_its_call() {
    let served = shared();
    let mut client = client(&served.build, &["--reply-within", "3"]);
    let running = client.call("sbt", json!({"command": "flood 6; hold gate; empty/clean"}));
    assert_has(&running, "running", &["sbt_output"]);
    harness::wait_until("the command holds", SOON, || {
        mentions(&client.call("sbt_output", json!({"wait": 0, "tail_lines": 5})), "holding")
    });
    let id =
        client.begin("tools/call", json!({"name": "sbt_output", "arguments": {}, "_meta": {"progressToken": "p"}}));
    let progress = client.claim(|message| message["method"] == "notifications/progress");
    crate::wire::MCP.assert_message(&progress);
    assert!(progress["params"]["progressToken"] == "p" && mentions(&progress, "holding"), "{progress}");
    assert_has(&client.result(id), "running", &["`timeout` ends it in"]);
    served.build.write("gate", "");
    assert_has(&wait_for_end(&mut client), "succeeded", &[]);
    assert_has(&client.sbt("clean"), "succeeded", &[]);

    let mut read = |filters: serde_json::Value| {
        let mut arguments = filters;
        arguments["run"] = running["run"].clone();
        client.call("sbt_output", arguments)
    };
    assert_eq!(
        output_lines(&read(json!({"from_line": 2, "tail_lines": 2}))),
        ["line 2 of the flood", "line 3 of the flood"]
    );
    assert_eq!(
        output_lines(&read(json!({"grep_pattern": "5", "context": 1}))),
        [4, 5, 6].map(|n| format!("line {n} of the flood"))
    );
    served.build.remove(&format!("project/target/sbt-mcp/{}.log", running["run"].as_str().unwrap()));
    assert_has(&read(json!({})), "succeeded", &["pruned or deleted"]);

    let early = client.call("sbt", json!({"command": "slow 600", "timeout": 2, "wait_for": "tick"}));
    assert!(early["status"] == "running" || early["status"] == "timed_out", "{early}");
    served.assert_serves_another_client();
    let timed_out = wait_for_end(&mut client);
    assert!(timed_out["status"] == "timed_out" && problems(&timed_out).iter().all(|found| found["kind"] == "stuck"));
}

#[test]
fn any_folder_of_the_build_leads_to_its_server() {
    let served = shared();
    let link = served.build.root.with_file_name("link");
    std::os::unix::fs::symlink(&served.build.root, &link).unwrap();
    let mut client = served.client();
    for directory in [json!("core/src"), json!("project"), json!(link), json!(link.join("core"))] {
        let result = client.complete(json!({"command": "nothing", "directory": directory}));
        assert_eq!((&result["status"], &result["directory"]), (&json!("succeeded"), &json!(served.build.root)));
    }
}

#[test]
fn a_copied_or_nested_checkout_never_uses_the_original_server() {
    let served = shared();
    let mut client = served.client();
    served.build.write(".git/worktrees/tree/HEAD", "");
    served.build.write("tree/.git", "gitdir: ../.git/worktrees/tree\n");
    served.build.write("tree/build.sbt", "");
    let nested = client.complete(json!({"command": "touch never", "directory": "tree"}));
    served.build.write("tree/project/target/active.json", served.build.read("project/target/active.json"));
    let copied = client.complete(json!({"command": "touch never", "directory": "tree"}));
    let unnamed = client.sbt("nothing");
    ["tree", ".git"].iter().for_each(|folder| std::fs::remove_dir_all(served.build.root.join(folder)).unwrap());
    assert_has(&nested, "not_run", &["sbt server is not running", "/tree' && sbt"]);
    assert_has(&copied, "not_run", &["sbt server is not running", "copied from"]);
    assert_has(&unnamed, "succeeded", &["other worktrees"]);
    assert!(!served.build.root.join("never").exists());
}
