//! Compiling ahead on real sbt: that it happens, and each rule that keeps it harmless.

use std::{
    fs,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use harness::{Bare, Build, Client, wait_until};
use sbt_mcp::{ahead::last_event, files::matching, log::store};
use serde_json::json;

use crate::support::*;

crate::case::cases!("shortcuts": ahead_generator_in_src, ahead_loses_an_edit);

/// Many times the pause after which it starts.
const LONG_ENOUGH: Duration = Duration::from_secs(2);

fn edit(build: &Build, project: &str, body: &str) {
    build.write(format!("{project}/src/main/scala/{project}.scala"), format!("object {project} {{ {body} }}\n"));
}

/// The projects whose compile has begun since the last look.
fn take_trace(build: &Build) -> Vec<String> {
    let trace = fs::read_to_string(build.root.join("target/trace")).unwrap_or_default();
    build.write("target/trace", "");
    trace.lines().map(String::from).collect()
}

/// Returns once an edit is being compiled, which lasts while the file `gate` exists.
#[track_caller]
fn hold_compile(build: &Build, gate: &str, project: &str, body: &str) {
    build.write(gate, "");
    take_trace(build);
    edit(build, project, body);
    wait_until("a compile has begun", SOON, || !build.read("target/trace").is_empty());
}

/// Does `action`, and returns the first thing that compiling ahead then says with `text` in it.
#[track_caller]
fn after(build: &Build, text: &str, action: impl FnOnce()) -> String {
    let before = last_event(&build.root);
    action();
    let latest = || last_event(&build.root).filter(|event| Some(event) != before.as_ref() && event.text.contains(text));
    let deadline = Instant::now() + SOON;
    wait_until(text, SOON * 2, || {
        assert!(Instant::now() < deadline, "no {text:?} after {:?}", last_event(&build.root).map(|event| event.text));
        latest().is_some()
    });
    latest().unwrap().text
}

#[track_caller]
fn assert_stays_idle(build: &Build, action: impl FnOnce()) {
    take_trace(build);
    action();
    sleep(LONG_ENOUGH);
    assert_eq!(take_trace(build), [""; 0]);
}

/// A client that is known to compile ahead.
fn watching_client(build: &Build, flags: &[&str], project: &str) -> Client {
    let mut client = client(build, flags);
    assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
    let source = format!("{project}/src/main/scala/{project}.scala");
    after(build, "Compiled ahead", || build.write(&source, build.read(&source)));
    take_trace(build);
    client
}

fn traced_build() -> Build {
    let build = real_build("ahead", &["tests/builds/ahead"]);
    for project in ["core", "api", "unused"] {
        edit(&build, project, "");
    }
    build
}

#[test]
fn edits_are_compiled_before_the_call_and_nothing_else_changes() {
    let served = Served::new(traced_build());
    let build = &served.build;
    // The same calls and edits are compiled ahead below, with only the flags changed.
    for (flags, command) in [
        (&[][..], "api/compile"),
        (&["--compile-ahead", "--no-compile-ahead"], "api/compile"),
        (&["--compile-ahead"], "name"),
    ] {
        let mut client = client(build, flags);
        assert_has(&client.sbt(command), "succeeded", &[]);
        assert_stays_idle(build, || edit(build, "core", "val unseen = 1"));
    }
    let mut client = watching_client(build, &["--compile-ahead"], "api");
    it_compiles_what_edits_reach(build, &mut client);
    the_next_call_reports_what_it_found(build, &mut client);
    it_gives_way(&served, &mut client);
    drop(client);
    it_leaves_rewriting_builds_alone(build);

    let _resting = watching_client(build, &["--compile-ahead", "--haste", "75"], "core");
    sleep(Duration::from_secs(8));
    assert_stays_idle(build, || edit(build, "core", "val late = 1"));
}

#[test]
fn on_an_sbt_of_ours_it_is_on_by_default_and_survives_cleaning() {
    let build = traced_build();
    commit_all(&build);
    let mut client = watching_client(&build, &["--autostart"], "api");
    wait_until("target is gone", SOON, || fs::remove_dir_all(build.root.join("target")).is_ok());
    after(&build, "`api/compile`.", || edit(&build, "core", "val cleaned = 1"));
    assert_compiles_nothing(&mut client);

    // This `git clean` waits for an answer, and so runs for as long as the test likes.
    after(&build, "`api/compile`.", || build.write("api/src/main/scala/Untracked.scala", "class Untracked"));
    let mut git = build.command("git");
    let mut cleaning = git.args(["clean", "-dxi"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    assert_stays_idle(&build, || edit(&build, "core", "val during = 1"));
    after(&build, "`api/compile`.", || cleaning.kill().and_then(|()| cleaning.wait()).map(drop).unwrap());

    crate::support::git(&build, "clean -qfdx");
    sleep(LONG_ENOUGH);
    assert_eq!(Vec::from_iter(matching(&build.root, "**/target")), [] as [std::path::PathBuf; 0]);
}

#[test]
fn ordinary_generators_and_idle_formatters_keep_it_on() {
    let build = real_build("plugins", &["tests/builds/plugins"]);
    edit(&build, "generated", "");
    edit(&build, "headed", "");
    let mut client = watching_client(&build, &["--autostart"], "generated");
    let uses_all = "val all = (buildinfo.BuildInfo.name, html.hello(\"you\"), order.Order(1))";
    after(&build, "`generated/compile`.", || edit(&build, "generated", uses_all));
    let result = client.sbt("generated/compile");
    assert!(result["status"] == "succeeded" && !mentions(&result, "compiling"), "{result:#}");

    after(&build, "AutomateHeaderPlugin", || assert_has(&client.sbt("headed/compile"), "succeeded", &[]));
    build.write("more.sbt", "ThisBuild / scalafmtOnCompile := true");
    after(&build, "scalafmtOnCompile", || drop(client.sbt("generated/compile")));
}

fn it_compiles_what_edits_reach(build: &Build, client: &mut Client) {
    let screen = build.root.join("target/watch");
    let mut watch = build.command(binary()).arg("watch").stdout(fs::File::create(&screen).unwrap()).spawn().unwrap();
    wait_until("watch has started", SOON, || build.read("target/watch").contains("Watching"));
    let runs = store::journals(&build.root).count();
    let burst = || (0..20).for_each(|n| edit(build, "core", &format!("val n = {n}")));
    after(build, "`api/compile`.", burst);
    let mut compiled = take_trace(build);
    compiled.sort();
    assert_eq!(compiled, ["api", "core"]);
    wait_until("watch shows it", SOON, || build.read("target/watch").contains("Compiled ahead"));
    watch.kill().and_then(|()| watch.wait()).unwrap();
    assert_eq!(store::journals(&build.root).count(), runs);
    assert_eq!(client.call("sbt_output", json!({}))["command"], "api/compile");
    assert_compiles_nothing(client);

    // As a branch switch does it.
    let switch = || {
        fs::remove_dir_all(build.root.join("api/src/main/scala")).unwrap();
        edit(build, "core", "val branch = 2");
        edit(build, "api", "val uses = core.branch");
        (0..50).for_each(|n| build.write(format!("api/src/main/scala/new/_{n}.scala"), format!("class C{n}")));
    };
    after(build, "`api/compile`.", switch);
    assert_compiles_nothing(client);
    after(build, "`api/compile`.", || build.write("api/src/main/scala/new/_0.scala", "class Again"));
    assert_compiles_nothing(client);

    hold_compile(build, "target/gate", "api", "val stale: Int = \"\"");
    after(build, "`api/compile`.", || {
        edit(build, "api", "val during = 1");
        build.remove("target/gate");
    });
    assert_compiles_nothing(client);
}

#[track_caller]
fn assert_compiles_nothing(client: &mut Client) {
    let result = client.sbt("api/compile");
    assert!(result["status"] == "succeeded" && !mentions(&result, "compiling"), "{result:#}");
}

fn the_next_call_reports_what_it_found(build: &Build, client: &mut Client) {
    let half_written = || build.write("api/src/main/scala/api.scala", "object api { val a = ");
    after(build, "errors", half_written);
    assert_has(&client.sbt("api/compile"), "failed", &["api/src/main/scala/api.scala:1"]);
    after(build, "errors", half_written);

    let warned = "@deprecated(\"gone\", \"1\") def old = 1 }\nobject user { val n = api.old";
    after(build, "`api/compile`.", || edit(build, "api", warned));
    let ahead = client.sbt("api/compile");
    assert_has(&ahead, "succeeded", &["deprecated"]);
    assert!(!mentions(&ahead, "compiling"), "{ahead:#}");
    assert_eq!(problems(&client.sbt("api/compile")).len(), 0);
    // A new option makes every sbt compile again. After `clean`, sbt 2 would take the classes from its cache.
    build.write("target/api.options", "-feature");
    let itself = client.sbt("api/compile");
    assert_has(&itself, "succeeded", &["compiling"]);
    for field in ["kind", "at", "message"] {
        assert_eq!((problems(&ahead).len(), &ahead["problems"][0][field]), (1, &itself["problems"][0][field]));
    }

    after(build, "`api/compile`.", || edit(build, "api", &format!("\n{warned}")));
    after(build, "`api/compile`.", || edit(build, "api", "val mended = 1"));
    let mended = client.sbt("api/compile");
    assert!(mended["status"] == "succeeded" && !mentions(&mended, "deprecated"), "{mended:#}");
}

fn it_gives_way(served: &Served, client: &mut Client) {
    let build = &served.build;
    // The gate would hold the compile for ever.
    hold_compile(build, "target/gate", "api", "val held = 1");
    assert_has(&client.complete(json!({"command": "name", "timeout": 30})), "succeeded", &[]);
    after(build, "`api/compile`.", || build.remove("target/gate"));

    // It ends with the call that waits for it, as that call's own compile would.
    hold_compile(build, "target/gate", "api", "val awaited = 1");
    assert_has(&client.complete(json!({"command": "api/compile", "timeout": 1})), "timed_out", &["latest edits"]);
    assert_stays_idle(build, || assert!(Bare::connect(build).run("name").0));
    build.remove("target/gate");

    build.write("target/held", "");
    served.enter("hold");
    sleep(Duration::from_secs(1));
    assert_stays_idle(build, || edit(build, "api", "val typing = 1"));
    after(build, "`api/compile`.", || build.remove("target/held"));
    served.enter("~formatted/name");
    served.wait_for_screen("Monitoring source files");
    assert_stays_idle(build, || edit(build, "api", "val watched = 1"));
    after(build, "`api/compile`.", || served.sbt.type_keys("\r"));

    build.write("more.sbt", "");
    assert_stays_idle(build, || edit(build, "api", "val stale = 1"));
    assert_has(&client.sbt("api/compile"), "succeeded", &["Reloaded"]);

    let _second = watching_client(build, &["--compile-ahead"], "api");
    after(build, "`api/compile`.", || edit(build, "api", "val shared = 1"));
    assert_compiles_nothing(client);
}

fn it_leaves_rewriting_builds_alone(build: &Build) {
    for (project, reason) in [
        ("formatted", "scalafmtOnCompile"),
        ("hooked", "hooked/Compile/compile is changed at"),
        ("downstream", "hooked/Compile/compile is changed at"),
        ("hidden", "compileIncSetup is changed at"),
        ("fixing", "-quickfix:any"),
        ("generating", "a generator wrote"),
    ] {
        let mut client = client(build, &["--compile-ahead"]);
        edit(build, project, "");
        after(build, reason, || assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]));
        assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
        edit(build, project, "class Saved");
        sleep(LONG_ENOUGH);
        assert!(build.read(&format!("{project}/src/main/scala/{project}.scala")).ends_with('\n'), "{project}");
        let has_class = |name| matching(&build.root, &format!("**/{project}/**/classes/{name}.class")).count() > 0;
        assert!(has_class(project) && !has_class("*Saved"), "{project}");
    }
    let doctor = build.command(binary()).arg("doctor").stdin(Stdio::null()).output().unwrap();
    assert!(String::from_utf8_lossy(&doctor.stdout).contains("Compiling ahead is off: "), "{doctor:?}");
}

#[test]
fn an_endless_compile_ends_an_sbt_of_ours_and_is_named_in_the_users() {
    let own = traced_build();
    let served = Served::new(traced_build());
    let mut clients =
        [&own, &served.build].map(|build| watching_client(build, &["--autostart", "--compile-ahead"], "core"));
    for (build, client) in [&own, &served.build].into_iter().zip(&mut clients) {
        hold_compile(build, "target/endless", "core", "val endless = 1");
        // sbt does not wait for the task if the cancel comes in its first moments.
        sleep(LONG_ENOUGH);
        assert_has(&client.complete(json!({"command": "name", "timeout": 1})), "timed_out", &["never started"]);
    }
    let [ours, users] = &mut clients;
    assert_has(&users.call("sbt", json!({"command": "name"})), "running", &["would not stop", "needs a restart"]);
    assert_has(&ours.sbt("name"), "succeeded", &["Started sbt"]);
    assert_eq!(jvms(&own).len(), 1);
    served.build.remove("target/endless");
    assert_has(&wait_for_end(users), "succeeded", &[]);
}

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn the_oldest_version_that_compiles_ahead_reports_the_same() {
    let build = traced_build();
    set_version(&build, "1.4.9");
    let served = Served::new(build);
    the_next_call_reports_what_it_found(
        &served.build,
        &mut watching_client(&served.build, &["--compile-ahead"], "api"),
    );
}
