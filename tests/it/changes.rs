//! A build that changes under a real sbt.

use harness::Bare;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

crate::case::cases!("shortcuts": parent_folder_is_read, reload_at_each_edit);

const AUTO_RELOAD: &str = "Global / onChangedBuildSource := ReloadOnSourceChanges\n";
const PROMPT: &str = "(r)etry";

fn set_edition(served: &Served, edition: &str) {
    served.build.write("edition.sbt", format!("description := \"{edition}\"\n"));
}

/// A load of this waits for `open_gate`.
fn slow_edition(served: &Served, value: &str) {
    served.build.write("../closed", "");
    let wait = "while (new File(baseDirectory.value.getParentFile, \"closed\").exists) Thread.sleep(20)";
    served.build.write("edition.sbt", format!("description := {{ {wait}; {value} }}\n"));
}

fn open_gate(served: &Served) {
    served.build.remove("../closed");
}

#[test]
fn an_edit_is_in_force_for_the_next_call() {
    let served = Served::new(workbench("edits"));
    let mut first = served.client();
    served.enter("++2.12.19!");
    served.wait_for_screen("Forcing Scala version");
    let unchanged = first.sbt("nothing");
    assert_has(&unchanged, "succeeded", &["on Scala 2.12.19"]);
    assert!(!mentions(&unchanged, "Reloaded"), "{unchanged}");
    drop(first);

    // A `set` after the edit makes sbt's traces look new, though it loads nothing.
    served.build.remove("project/target/sbt-mcp/build.json");
    set_edition(&served, "before attaching");
    served.enter("set version := \"users-own\"; version");
    served.wait_for_screen("[info] users-own");
    let mut client = served.client();
    assert_has(&client.sbt("description"), "succeeded", &["before attaching", "Reloaded the build first: edition.sbt"]);

    assert_has(&client.sbt("++2.12.19!; project core; set version := \"kept\"; project /"), "succeeded", &[]);
    served.build.write("core/build.sbt", "description := \"in a subproject\"\n");
    let result = client.sbt("core/description; core/version; core/scalaVersion; version");
    assert_eq!(
        output_lines(&result),
        ["[info] in a subproject", "[info] kept", "[info] 2.12.19", "[info] 0.1.0-SNAPSHOT"]
    );
    assert_has(&result, "succeeded", &["Repeated `++2.12.19!`, `set version"]);

    // The load outlasts both the call and its process, and the next process still owes the replay.
    slow_edition(&served, "\"slow\"");
    assert_has(
        &served.client().complete(json!({"command": "touch never", "timeout": 1})),
        "timed_out",
        &["never started"],
    );
    open_gate(&served);
    let result = served.client().sbt("description; core/version; core/scalaVersion");
    assert_eq!(output_lines(&result), ["[info] slow", "[info] kept", "[info] 2.12.19"]);
    assert!(mentions(&result, "Repeated") && !mentions(&result, "Reloaded"), "{result}");
    set_edition(&served, "before attaching");
    assert_has(&client.sbt("nothing"), "succeeded", &["Reloaded"]);

    set_edition(&served, "before attaching");
    assert!(!mentions(&served.client().sbt("nothing"), "Reloaded"), "the same content is no change");
    assert_has(&client.sbt("refresh; core/version"), "succeeded", &["refreshed", "0.1.0-SNAPSHOT"]);
    served.build.remove("edition.sbt");
    assert_has(
        &crate::support::client(&served.build, &["--no-reload"]).sbt("description"),
        "succeeded",
        &["before attaching", "--no-reload"],
    );
    assert!(!output_lines(&client.sbt("description"))[0].contains("before attaching"));

    a_slow_switch_is_repeated_once_however_short_the_calls(&served);
    an_edited_version_needs_a_reboot(served);
}

/// The load outlasts one call and the repeated `++` another, in one process or in several.
fn a_slow_switch_is_repeated_once_however_short_the_calls(served: &Served) {
    let call = json!({"command": "core/scalaVersion", "timeout": 1});
    for (round, is_one_process) in [true, false].into_iter().enumerate() {
        let mut client = served.client();
        assert_has(&client.sbt("++2.12.19!"), "succeeded", &[]);
        served.build.write("edition.sbt", format!("description := {{ Thread.sleep(2000); \"{round}\" }}\n"));
        harness::wait_until("a short call gets through", SOON * 2, || {
            let result =
                if is_one_process { client.complete(call.clone()) } else { served.client().complete(call.clone()) };
            assert!(result["status"] == "timed_out" || output_lines(&result) == ["[info] 2.12.19"], "{result:#}");
            result["status"] == "succeeded"
        });
    }
    served.build.remove("edition.sbt");
}

fn an_edited_version_needs_a_reboot(mut served: Served) {
    let mut client = served.client();
    set_version(&served.build, "1.9.9");
    assert_has(&client.sbt("nothing"), "not_run", &["asks for sbt 1.9.9", "`reboot`"]);
    assert_has(
        &client.complete(json!({"command": "reboot; Global/sbtVersion", "timeout": 120})),
        "succeeded",
        &["[info] 1.9.9"],
    );
    assert_has(&client.sbt("shutdown"), "succeeded", &["has shut down"]);
    harness::wait_until("sbt has exited", SOON, || !served.sbt.is_running());
    assert_has(&client.sbt("nothing"), "not_run", &["sbt server is not running"]);
}

#[test]
fn a_broken_build_fails_every_call_and_never_leaves_a_prompt() {
    let served = Served::new(workbench("broken"));
    a_failed_reload_of_the_users_is_not_taken_for_a_load(&served);
    let mut client = served.client();
    for setting in ["", AUTO_RELOAD] {
        served.build.write("policy.sbt", setting);
        assert_has(&client.sbt("nothing"), "succeeded", &[]);
        served.build.write("edition.sbt", "description := oops\n");
        for command in ["touch never", "refresh"] {
            let result = client.sbt(command);
            assert_has(&result, "not_run", &["does not load"]);
            let problem = &result["problems"][0];
            assert!(
                problem["kind"] == "load" && mentions(problem, "oops") && mentions(&problem["at"], "edition.sbt:1"),
                "{result:#}"
            );
        }
        for command in ["reload", "reload; touch never", "reboot"] {
            assert_has(&client.sbt(command), "failed", &["oops"]);
        }
        set_edition(&served, "mended");
        assert_has(&client.sbt("description"), "succeeded", &["mended"]);
    }
    a_load_that_is_cut_short_leaves_no_prompt(&served);
    assert_eq!(served.sbt.screen().matches(PROMPT).count(), 1, "only the user's own reload prompted");
    assert!(!served.build.root.join("never").exists());
}

/// The failed load deletes a folder whose birth dates the last good one, and the test run makes it again.
fn a_failed_reload_of_the_users_is_not_taken_for_a_load(served: &Served) {
    served.build.write("edition.sbt", "description := oops\n");
    served.enter("reload");
    served.wait_for_screen(PROMPT);
    assert_has(&served.client().sbt("touch never"), "not_run", &["ask the user to press r"]);
    served.sbt.type_keys("i");
    served.wait_for_screen("Ignoring load failure");
    served.build.remove("project/target/sbt-mcp/build.json");
    assert_has(&client(&served.build, &["--no-reload"]).sbt("core/test"), "succeeded", &["--no-reload"]);
    served.build.remove("project/target/sbt-mcp/build.json");
    assert_has(&served.client().sbt("touch never"), "not_run", &["oops"]);

    // A `set` or `++` leaves the same traces as a good load.
    for setting in ["set version := \"1\"", "++2.12.19!"] {
        set_edition(served, "mended");
        let mut client = served.client();
        assert_has(&client.sbt("nothing"), "succeeded", &[]);
        served.build.write("edition.sbt", "description := oops\n");
        let mut other = Bare::connect(&served.build);
        assert!(!other.run("; loadp").0 && other.run(setting).0);
        assert_has(&client.sbt("touch never"), "not_run", &["oops"]);
        served.build.remove("project/target/sbt-mcp/build.json");
        assert_has(&served.client().sbt("touch never"), "not_run", &["oops"]);
    }

    // A good one of the user's needs none of ours.
    set_edition(served, "the user's");
    served.enter("reload");
    served.enter("description");
    served.wait_for_screen("[info] the user's");
    assert_eq!(served.client().sbt("nothing").get("notes"), None);
    set_edition(served, "mended");
}

fn a_load_that_is_cut_short_leaves_no_prompt(served: &Served) {
    let break_slowly = |n: u32| slow_edition(served, &format!("sys.error(\"slow {n}\")"));
    let mut client = served.client();
    break_slowly(1);
    assert_has(&client.complete(json!({"command": "touch never", "timeout": 1})), "timed_out", &["never started"]);
    open_gate(served);
    assert_has(&client.sbt("touch never"), "not_run", &["slow 1"]);

    for (n, ending) in [(2, None), (3, Some(Signal::SIGKILL))] {
        let mut doomed = served.client();
        // Any disconnect sets off the automatic reload, so an earlier one must be over before the next edit.
        set_edition(served, "mended");
        assert_has(&doomed.sbt("nothing"), "succeeded", &[]);
        break_slowly(n);
        doomed.call("sbt", json!({"command": "reload", "wait_for": "loading project definition"}));
        match ending {
            Some(ending) => signal(doomed.pid().into(), ending),
            None => doomed.close_stdin(),
        }
        doomed.wait_for_exit();
        open_gate(served);
        assert_has(&client.sbt("touch never"), "not_run", &[&format!("slow {n}")]);
    }

    // Our mere disconnect would set off sbt's automatic reload.
    set_edition(served, "mended again");
    assert_has(&client.sbt("nothing"), "succeeded", &[]);
    break_slowly(4);
    drop(client);
    open_gate(served);
    assert_has(&served.client().complete(json!({"command": "touch never", "timeout": 40})), "not_run", &["slow 4"]);
    served.build.remove("edition.sbt");
    served.assert_serves_another_client();
}

#[test]
fn a_reload_hidden_in_a_custom_command_is_answered_and_fails() {
    let served = shared();
    let mut client = served.client();
    let result = client.sbt("touch broken.sbt; sneakyReload");
    served.build.remove("broken.sbt");
    assert_has(&result, "failed", &["not found: value ran", "does not load"]);
    served.assert_serves_another_client();
}

#[test]
fn everything_that_a_load_reads_is_watched() {
    let mut build = real_build("main", &["examples/bank"]);
    build.add_jvm_options(&format!("-Dsbt.global.base={}", build.root.with_file_name("global").display()));
    let parts = [
        ("../global/mine.sbt", "organization := \"VALUE\"", "organization"),
        ("../global/plugins/P.scala", "object P { val text = \"VALUE\" }", "description"),
        ("project/version.conf", "VALUE", "version"),
        ("../lib/build.sbt", "version := \"VALUE\"", "organizationName"),
    ];
    let definition = r#"
        val lib = RootProject(file("../lib"))
        description := P.text
        version := IO.read(file("project") / ("version" + ".conf"))
        organizationName := (lib / version).value
        lazy val root = project.in(file(".")).dependsOn(lib)"#;
    build.write("build.sbt", definition);
    for (file, text, _) in parts {
        build.write(file, text.replace("VALUE", "first"));
    }
    let served = Served::new(build);
    let mut client = served.client();
    assert_eq!(client.sbt("version").get("notes"), None);
    for (file, text, key) in parts {
        served.build.write(file, text.replace("VALUE", "second"));
        assert_has(&client.sbt(key), "succeeded", &["[info] second", "Reloaded"]);
    }
}

#[test]
fn a_build_broken_during_a_command_changes_no_verdict() {
    let mut build = workbench("during");
    build.add_jvm_options("-Dsbt.build.onchange=reload");
    let served = Served::new(build);
    let mut client = served.client();
    let mut edit_during = |command: &str, text: &str| {
        set_edition(&served, "mended");
        assert_has(&client.call("sbt", json!({"command": command, "wait_for": "holding"})), "running", &[]);
        served.build.write("edition.sbt", text);
        // sbt learns of an edit through a watcher of its own.
        std::thread::sleep(std::time::Duration::from_millis(500));
        served.build.write("gate", "");
        (wait_for_end(&mut client), client.complete(json!({"command": "description", "timeout": 60})))
    };
    let (result, next) = edit_during("hold gate; say second part", "oops");
    assert_has(&result, "succeeded", &["second part"]);
    assert_has(&next, "not_run", &["oops"]);
    assert_has(&edit_during("hold gate; lastWords", "oops").0, "failed", &["it broke"]);
    assert_has(&edit_during("hold gate", "description := \"edited\"").1, "succeeded", &["edited"]);
    assert!(!served.sbt.screen().contains(PROMPT));

    // Nothing of ours can come between the commands that a build's own command queues.
    let (result, next) = edit_during("sneakyHold", "oops");
    assert_has(&result, "failed", &["oops", "ask the user to press r"]);
    assert_has(&next, "not_run", &["ask the user to press r"]);
}
