//! sbt 2 as its source describes it, on a stand-in. None of this has run against a real sbt 2.

use std::{fs, time::SystemTime};

use harness::wait_until;
use sbt_mcp::{process::scan::working_in, project::Project, sbt::disk::suite_of_cut_fork};
use serde_json::json;

use crate::{
    standin::{LOG, StandIn, await_file_clock},
    support::*,
};

const VERSION: &str = "2.0.12";
const SOURCE: &str = "core/src/main/scala/A.scala";

#[test]
fn a_client_job_is_run_by_us_and_its_exit_code_decides() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        let (root, arguments) = (peer.root.display().to_string(), line.split(' ').skip(1).collect::<Vec<_>>());
        let jvm = json!({
            "args": arguments, "mainClass": "ex.Main",
            "classpath": [{"path": "file:///a%20b.jar", "digest": ""}, {"path": "file:/c.jar", "digest": ""}],
            "javaHome": format!("file://{root}/jdk/"), "jvmOptions": ["-Xmx1g"], "environmentVariables": {"K": "v"},
        });
        peer.start().notify("sbt/clientJob", json!({"runInfo": {"jvm": true, "jvmRunInfo": jvm}})).end(true);
    });
    // A child that leaves the program's session must end with it too, which only Linux allows.
    let detach = if cfg!(target_os = "linux") { "setsid sleep 600 >/dev/null 2>&1 &" } else { "" };
    sbt.build.write(
        "jdk/bin/java",
        format!("#!/bin/sh\n{detach}\necho \"$K|$*\"; echo to stderr >&2; sleep \"$5\"; exit \"$6\"\n"),
    );
    fs::set_permissions(sbt.build.root.join("jdk/bin/java"), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let mut client = sbt.client();
    assert_has(&client.sbt("run 0 0"), "succeeded", &["v|-Xmx1g -classpath /a b.jar:/c.jar ex.Main 0 0", "to stderr"]);
    assert_has(&client.sbt("run 0 3; compile"), "failed", &["nonzero exit code returned from runner: 3"]);
    assert_eq!(sbt.count_execs("; compile"), 0);
    assert_has(&client.sbt("console"), "not_run", &["REPL"]);
    assert_has(&client.complete(json!({"command": "run 600 0", "timeout": 1})), "timed_out", &["to stderr"]);
    assert_eq!(sbt.received("initialize")[0]["initializationOptions"]["subscribeToAll"], false);

    assert_has(&client.call("sbt", json!({"command": "run 600 0", "wait_for": "stderr"})), "running", &[]);
    assert_has(&client.sbt("run 0 0"), "succeeded", &[]);
    signal(client.pid().into(), nix::sys::signal::Signal::SIGKILL);
    client.wait_for_exit();
    wait_until("the program has ended", SOON, || working_in(&sbt.build.root).is_empty());
}

#[test]
fn a_console_job_is_evaluated_with_the_jars_that_it_names() {
    let real = shared().client().complete(json!({"command": "print empty/scalaInstance", "tail_lines": 1}));
    let jars = real["output"].as_str().unwrap().split([' ', ',']).filter(|word| word.ends_with(".jar"));
    let jars: Vec<_> = jars.map(|jar| format!("file://{jar}")).collect();
    let sbt = StandIn::start(VERSION, |peer, _| {
        let jvm = json!({"mainClass": "sbt.internal.worker1.WorkerMain", "args": [format!("@{}/params", peer.root.display())]});
        peer.start().notify("sbt/clientJob", json!({"runInfo": {"jvm": true, "jvmRunInfo": jvm}})).end(true);
    });
    let mut client = sbt.client();
    let mut evaluate = || client.complete(json!({"command": "console", "input": "six * 7"}));
    assert_has(&evaluate(), "failed", &["does not know"]);
    // Compiler.scala, `forkedConsoleTask`, and ConsoleInfo.java.
    let info = json!({
        "toolsJars": jars, "bridgeJars": [], "products": [], "classpathJars": [], "scalacOptions": [],
        "initialCommands": "val six = 6", "cleanupCommands": "",
    });
    let config = json!({"jsonrpc": "2.0", "id": 1, "method": "console", "params": info});
    sbt.build.write("params", config.to_string());
    assert_has(&evaluate(), "succeeded", &["42"]);
}

#[test]
fn cached_tests_succeed_with_a_note_and_reports_are_found_under_out() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        peer.start();
        if line != "testFull" {
            return peer.print("[info] Passed: Total 0, Failed 0, Errors 0, Passed 0\n[info] No tests to run for Test / testQuick\n").end(true);
        }
        peer.await_client();
        let reports = peer.root.join("target/out/jvm/scala-3.7.3/core/it-reports");
        let cases = r#"<testcase classname="a.S" name="ok"/><testcase classname="a.S" name="no"><failure message="1 is not 2"/></testcase>"#;
        fs::create_dir_all(&reports).unwrap();
        fs::write(
            reports.join("TEST-a.S.xml"),
            format!(r#"<testsuite name="a.S" tests="2" failures="1">{cases}</testsuite>"#),
        )
        .unwrap();
        peer.print("[error] (core / It / testFull) sbt.TestsFailedException: Tests unsuccessful\n").end(false);
    });
    sbt.world().projects.extend([("core", "core", vec!["a.S"]), ("empty", "empty", vec![])]);
    let mut client = sbt.client();
    let full = client.sbt("testFull");
    assert_has(&full, "failed", &["1 is not 2", "core/It/testOnly a.S"]);
    assert_eq!(full["tests"], json!({"passed": 1, "failed": 1, "skipped": 0}));
    let cached = client.sbt("test");
    assert_has(&cached, "succeeded", &["`testFull`"]);
    assert_eq!(cached.get("problems"), None);

    // sbt 2 words an empty result the same, whatever made it empty.
    assert_has(&client.sbt("core/test ...S"), "succeeded", &["`testFull`"]);
    assert_has(&client.sbt("test a.Z"), "no_tests_ran", &["a.S (in core)"]);
    for command in ["empty/test", "test ...Nope", "test a.S -- -z typo"] {
        assert_has(&client.sbt(command), "no_tests_ran", &["ran no test"]);
    }
}

/// A root that aggregates three projects, in a clean git checkout. Each command passes, for the keys that `keeps`.
fn three_projects(keeps: fn(&str) -> bool) -> StandIn {
    let sbt = StandIn::start(VERSION, move |peer, line| {
        // Act.scala: `getValue` drops a key that its scope only inherits, and `evaluate` logs the others.
        let keys = line.trim_start_matches("all ").split(' ').filter(|key| !key.contains("/run/") && keeps(key));
        let keys = keys.collect::<Vec<_>>().join(", ").replace('/', " / ");
        let start = format!("sbtMapExec {} __1", peer.exec.as_str().unwrap());
        peer.log(&format!("{}[debug] Evaluating tasks: {keys}\n{}", execs(&[&start, line]), execs(&["shell"])));
        peer.start().print("[info] Passed: Total 1, Failed 0, Errors 0, Passed 1\n").end(true);
    });
    sbt.world().projects.extend(["api", "core", "other"].map(|id| (id, id, vec!["a.S"])));
    sbt.world().dependencies.extend([("api", "core"), ("root", "api")]);
    sbt.build.write(SOURCE, "");
    commit_all(&sbt.build);
    sbt
}

/// As MainLoop.scala logs the start of each command.
fn execs(commands: &[&str]) -> String {
    commands.iter().map(|command| format!("[debug] > Exec({command}, None, None)\n")).collect()
}

#[test]
fn edits_are_compiled_ahead_after_a_test_only_without_a_scope() {
    let sbt = three_projects(|_| true);
    let mut client = client(&sbt.build, &["--compile-ahead"]);
    assert_has(&client.sbt("testOnly a.S"), "succeeded", &[]);
    wait_until("an edit is compiled", SOON, || {
        sbt.build.write(SOURCE, "class A");
        std::thread::sleep(SOON / 100);
        sbt.count_execs("; Test/compile") > 0
    });
}

#[test]
fn changes_select_their_projects_by_plain_keys() {
    let sbt = three_projects(|_| true);
    sbt.build.write(SOURCE, "class A");
    for task in ["test", "testFull"] {
        let narrowed = sbt.client().complete(json!({"command": task, "changed_since": "HEAD"}));
        assert_has(&narrowed, "succeeded", &["reach: api, core, root. Other projects, left out: 1"]);
        assert_eq!(sbt.count_execs(&format!("; all api/Test/{task} core/Test/{task} root/Test/{task}")), 1);
    }
}

#[test]
fn a_narrowed_command_that_skips_a_project_runs_again_in_all() {
    let sbt = three_projects(|key| !key.starts_with("api/"));
    sbt.build.write(SOURCE, "class A");
    let narrowed = sbt.client().complete(json!({"command": "test", "changed_since": "HEAD"}));
    assert_has(&narrowed, "succeeded", &["Ran again in all projects"]);
    assert_eq!(sbt.count_execs("; test"), 1);
}

#[test]
fn a_fork_that_exits_with_0_before_its_suites_end_has_failed() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        peer.start().await_client();
        // ForkTestMain.java logs these, and `notifyExit` in ForkTests.scala passes the run.
        let mut log = "[debug] Runner for a.Framework produced 2 initial tasks for 2 tests.\n".to_owned();
        for suite in ["a.First", "a.Second"] {
            log += &format!("[debug]   Running TaskDef({suite}, a.Fingerprint@1, false, [SuiteSelector])\n");
            if suite == "a.First" || line == "testFull" {
                log += "[debug]     Produced 0 nested tasks (events streamed).\n";
            }
        }
        let streams = peer.root.join("target/out/jvm/scala-3.7.3/root/streams/test/testQuick/_global/streams");
        fs::create_dir_all(&streams).unwrap();
        fs::write(streams.join("out"), log).unwrap();
        peer.print("[info] Passed: Total 1, Failed 0, Errors 0, Passed 1\n").end(true);
    });
    // A third suite is cached or filtered out, and so is not the fork's.
    sbt.world().projects[0].2 = vec!["a.First", "a.Second", "a.Third"];
    assert_has(&sbt.client().sbt("test"), "failed", &["a.Second"]);
    assert_has(&sbt.client().sbt("testFull"), "succeeded", &[]);
}

/// Both versions' forks log their tasks alike, so sbt 1 can judge how we read them.
#[test]
fn the_log_of_a_real_fork_shows_whether_it_was_cut() {
    let served = Served::new(real_build("cut", &["tests/cases/causes/fork-exits"]));
    let mut client = served.client();
    let projects = [Project { test_target: Some(served.build.root.join("target")), ..Project::default() }];
    for (command, cut) in [("testOnly p.ASuite p.CSuite", None), ("test", Some("p.BSuite"))] {
        let began = SystemTime::now();
        assert_has(&client.sbt(command), "failed", &[]);
        assert_eq!(suite_of_cut_fork(&projects, began).as_deref(), cut, "{command}");
    }
}

#[test]
fn a_good_load_of_the_users_is_not_repeated() {
    let sbt = StandIn::start(VERSION, |peer, _| peer.start().end(true));
    let mut client = sbt.client();
    assert_has(&client.sbt("compile"), "succeeded", &[]);
    sbt.build.write("build.sbt", "edited");
    await_file_clock(&sbt.build.root);
    // Main.scala, `loadProjectCommands`.
    let load = ["reload", "sbtStashOnFailure", "onFailure loadFailed", "loadp", "resumeFromFailure", "sbtPopOnFailure"];
    sbt.build.write(LOG, execs(&load[..4]));
    await_file_clock(&sbt.build.root);
    sbt.world().load(&sbt.build.root);
    sbt.build.write(LOG, execs(&load) + &execs(&["shell"]));
    assert_has(&client.sbt("compile"), "succeeded", &[]);
    assert_eq!(sbt.count_execs("; reload"), 0);
}

#[test]
fn a_replayed_compile_failure_has_its_real_path_whichever_error_code_ends_it() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        peer.start().print("[error] ${BASE}/src/A.scala:4:37: Not found: x\n[error] sbt.util.CachedCompileFailure$$anon$1: Compilation failed\n");
        match line {
            "compile" => peer.end(false),
            _ => peer.reply(
                json!({"error": {"code": -32603, "message": "(Compile / compileIncremental) Compilation failed"}}),
            ),
        }
    });
    sbt.build.write("src/A.scala", "");
    for command in ["compile", "newer/compile"] {
        let result = sbt.client().sbt(command);
        assert_has(&result, "failed", &["Not found: x"]);
        assert_eq!(result["problems"][0]["at"], "src/A.scala:4:37");
    }
}

#[test]
fn a_queued_command_names_what_it_waits_for() {
    let sbt = StandIn::start(VERSION, |peer, _| {
        peer.notify("sbt/exec", json!({"status": "Queued", "commandQueue": [], "message": "waiting for: core/test"}));
    });
    assert_has(
        &sbt.client().complete(json!({"command": "compile", "timeout": 1})),
        "timed_out",
        &["never started", "`core/test`"],
    );
}

#[test]
fn a_failed_reload_is_answered_and_not_believed() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        peer.start();
        if line == "reload" && !fs::read(peer.root.join("build.sbt")).unwrap().is_empty() {
            peer.print("[error] build.sbt:1: Not found: oops\n[warn] Project loading failed: (r)etry, (q)uit, (l)ast, or (i)gnore? (default: r)\n");
            peer.notify("sbt/readSystemIn", json!("")).expect("sbt/systemIn");
        }
        peer.end(true);
    });
    let mut client = sbt.client();
    assert_has(&client.sbt("compile"), "succeeded", &[]);
    sbt.build.write("build.sbt", "oops");
    for _ in 0..2 {
        assert_has(&client.sbt("compile"), "not_run", &["Not found: oops"]);
    }
    sbt.build.write("build.sbt", "");
    assert_has(&client.sbt("compile"), "succeeded", &["Reloaded"]);
    assert_eq!((sbt.received("sbt/systemIn"), sbt.count_execs("; compile")), (vec![json!(105); 2], 2));
}

#[test]
fn a_switch_is_seen_and_survives_our_reload() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        let mut world = peer.world();
        match line.strip_prefix("switch ").or(line.strip_prefix("++")) {
            Some(version) => {
                world.switched_scala = Some(version.into());
                world.evaluate(&peer.root);
            }
            None if line == "reload" => world.load(&peer.root),
            None => {}
        }
        drop(world);
        peer.start().end(true);
    });
    sbt.world().projects.push(("core", "core", vec![]));
    await_file_clock(&sbt.build.root);
    assert!(harness::Bare::connect(&sbt.build).run("++2.13.16").0);
    let mut client = sbt.client();
    assert_has(&client.sbt("compile"), "succeeded", &["on Scala 2.13.16"]);
    assert_has(&client.sbt("switch 3.3.6"), "succeeded", &[]);
    assert_eq!(sbt.count_execs("; reload"), 0);
    sbt.build.write("core/build.sbt", "");
    assert_has(
        &client.sbt("compile"),
        "succeeded",
        &["core/build.sbt changed", "Repeated `++3.3.6`", "on Scala 3.3.6"],
    );
    assert_eq!(sbt.world().switched_scala.as_deref(), Some("3.3.6"));
}

#[test]
fn the_reply_of_a_reload_under_our_id_is_not_the_commands() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        let id = peer.exec.as_str().unwrap().to_owned();
        let (complete, report) = (format!("sbtCompleteExec {id}"), format!("sbtReportResult {id}"));
        let own_end = if line == "passing" { &complete } else { "resumeFromFailure" };
        peer.log(&execs(&[&format!("sbtMapExec {id} __1"), line, own_end, &report, "loadp", &complete, &report]));
        peer.start().print("[info] Reloading sbt...\n");
        peer.reply(json!({"result": {"status": "Done", "exitCode": 0, "commandQueue": [report, "shell"]}}));
    });
    let mut client = sbt.client();
    assert_has(&client.sbt("failing"), "failed", &[]);
    assert_has(&client.sbt("passing"), "succeeded", &[]);
}

#[test]
fn answers_in_an_unknown_form_stop_no_command_and_pass_no_test() {
    let sbt = StandIn::start(VERSION, |peer, line| {
        let text = if line == "test" { "[info] No tests to run for Test / testQuick\n" } else { "[info] done\n" };
        peer.start().print(text).end(true);
    });
    sbt.world().is_strange = true;
    let mut client = sbt.client();
    assert_has(&client.sbt("compile"), "succeeded", &["done", "the build's projects", "its aliases"]);
    assert_has(&client.sbt("test"), "no_tests_ran", &["did not say which suites"]);
    sbt.build.write("build.sbt", "edited");
    assert_has(&client.sbt("compile"), "succeeded", &["Reloaded"]);
}
