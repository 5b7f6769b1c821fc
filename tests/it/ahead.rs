//! Compiling ahead on real sbt: that it happens, and each rule that keeps it harmless.

use std::{
    fs,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use harness::{Bare, Build, Client, wait_until};
use sbt_mcp::{call::ahead::last_event, log::store};
use serde_json::json;

use crate::support::*;

crate::case::cases!("shortcuts": ahead_loses_an_edit);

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

/// A client whose watcher is known to be up.
fn watching_client(build: &Build, flags: &[&str], project: &str) -> Client {
    let mut client = client(build, flags);
    assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
    let (before, source) = (last_event(&build.root), format!("{project}/src/main/scala/{project}.scala"));
    wait_until("an edit is noticed", SOON, || {
        build.write(&source, build.read(&source));
        sleep(Duration::from_millis(700));
        last_event(&build.root) != before
    });
    // A call waits for what is still being compiled.
    assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
    take_trace(build);
    client
}

fn traced_build() -> Build {
    let build = real_build("ahead", &["tests/builds/ahead"]);
    for project in ["core", "api", "unused", "formatted", "rewriting"] {
        edit(&build, project, "");
    }
    build
}

#[test]
fn edits_are_compiled_before_the_call_and_nothing_else_changes() {
    let served = Served::new(traced_build());
    let build = &served.build;
    for flags in [&[][..], &["--no-compile-ahead"]] {
        let mut client = client(build, flags);
        assert_has(&client.sbt(if flags.is_empty() { "name" } else { "api/compile" }), "succeeded", &[]);
        sleep(Duration::from_secs(1));
        assert_stays_idle(build, || edit(build, "core", "val unseen = 1"));
    }
    let mut client = watching_client(build, &[], "api");
    it_compiles_what_edits_reach(build, &mut client);
    the_next_call_reports_what_it_found(build, &mut client);
    it_gives_way(&served, &mut client);
    drop(client);
    it_leaves_rewriting_builds_alone(build);

    let _resting = watching_client(build, &["--haste", "75"], "core");
    sleep(Duration::from_secs(8));
    assert_stays_idle(build, || edit(build, "core", "val late = 1"));
}

fn it_compiles_what_edits_reach(build: &Build, client: &mut Client) {
    let screen = build.root.join("target/watch");
    let mut watch = build.command(binary()).arg("watch").stdout(fs::File::create(&screen).unwrap()).spawn().unwrap();
    wait_until("watch has started", SOON, || build.read("target/watch").contains("Watching"));
    let runs = store::journals(&build.root).count();
    let burst = || (0..20).for_each(|n| edit(build, "core", &format!("val n = {n}")));
    let text = after(build, "api/Compile", burst);
    assert!(text.ends_with(": core/Compile, api/Compile."), "{text}");
    assert_eq!(take_trace(build).iter().filter(|project| *project != "core").collect::<Vec<_>>(), ["api"]);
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
    after(build, "api/Compile.", switch);
    assert_compiles_nothing(client);
    after(build, ": api/Compile.", || build.write("api/src/main/scala/new/_0.scala", "class Again"));
    assert_compiles_nothing(client);

    hold_compile(build, "target/gate", "api", "val stale: Int = \"\"");
    after(build, "api/Compile.", || {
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
    let write = |name: &str, text: &str| build.write(format!("api/src/main/scala/{name}.scala"), text);
    let break_both = || ["a", "b"].into_iter().for_each(|name| write(name, &format!("class {name} extends No")));
    after(build, "errors", break_both);
    assert_has(&client.sbt("api/compile"), "failed", &["a.scala", "b.scala"]);
    after(build, "errors", || write("a", ""));
    assert_eq!(problems(&client.sbt("api/compile")).len(), 1);
    after(build, "api/Compile.", || build.remove("api/src/main/scala/b.scala"));
    assert_has(&client.sbt("api/compile"), "succeeded", &[]);

    let half_written = || build.write("api/src/main/scala/api.scala", "object api { val a = ");
    after(build, "errors", half_written);
    assert_has(&client.sbt("api/compile"), "failed", &["api/src/main/scala/api.scala:1"]);
    after(build, "errors", half_written);

    let warned = "@deprecated(\"gone\", \"1\") def old = 1 }\nobject user { val n = api.old";
    after(build, "api/Compile.", || edit(build, "api", warned));
    let ahead = client.sbt("api/compile");
    assert_has(&ahead, "succeeded", &["deprecated"]);
    assert!(!mentions(&ahead, "compiling"), "{ahead:#}");
    assert_eq!(problems(&client.sbt("api/compile")).len(), 0);
    let itself = client.sbt("api/clean; api/compile");
    for field in ["kind", "at", "message"] {
        assert_eq!((problems(&ahead).len(), &ahead["problems"][0][field]), (1, &itself["problems"][0][field]));
    }

    after(build, "api/Compile.", || edit(build, "api", &format!("\n{warned}")));
    after(build, "api/Compile.", || edit(build, "api", "val mended = 1"));
    let mended = client.sbt("api/compile");
    assert!(mended["status"] == "succeeded" && !mentions(&mended, "deprecated"), "{mended:#}");
}

fn it_gives_way(served: &Served, client: &mut Client) {
    let build = &served.build;
    // The gate would hold the compile for ever.
    let mut other = served.client();
    for (n, client) in [&mut *client, &mut other].into_iter().enumerate() {
        hold_compile(build, "target/gate", "api", &format!("val held = {n}"));
        assert_has(&client.complete(json!({"command": "name", "timeout": 30})), "succeeded", &[]);
        after(build, "api/Compile.", || build.remove("target/gate"));
    }
    drop(other);

    // It ends with the call that waits for it, as that call's own compile would.
    hold_compile(build, "target/gate", "api", "val awaited = 1");
    assert_has(&client.complete(json!({"command": "api/compile", "timeout": 1})), "timed_out", &["latest edits"]);
    assert_stays_idle(build, || assert!(Bare::connect(build).run("name").0));
    build.remove("target/gate");

    build.write("target/held", "");
    served.enter("hold");
    sleep(Duration::from_secs(1));
    assert_stays_idle(build, || edit(build, "api", "val typing = 1"));
    after(build, "api/Compile.", || build.remove("target/held"));
    served.enter("~formatted/compile");
    served.wait_for_screen("Monitoring source files");
    assert_stays_idle(build, || edit(build, "api", "val watched = 1"));
    after(build, "api/Compile.", || served.sbt.type_keys("\r"));

    build.write("more.sbt", "");
    assert_stays_idle(build, || edit(build, "api", "val stale = 1"));
    assert_has(&client.sbt("api/compile"), "succeeded", &["Reloaded"]);

    let _second = watching_client(build, &[], "api");
    after(build, "api/Compile.", || edit(build, "api", "val shared = 1"));
    assert_compiles_nothing(client);
}

fn it_leaves_rewriting_builds_alone(build: &Build) {
    for (project, reason, rewrites) in [("formatted", "scalafmtOnCompile", 0), ("rewriting", "a source changed", 1)] {
        let mut client = client(build, &[]);
        assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
        sleep(LONG_ENOUGH);
        take_trace(build);
        after(build, reason, || edit(build, project, "val a = 1"));
        assert!(take_trace(build).len() <= rewrites);
        assert_has(&client.sbt(&format!("{project}/compile")), "succeeded", &[]);
        assert_stays_idle(build, || edit(build, project, "val b = 1"));
        let doctor = build.command(binary()).arg("doctor").stdin(Stdio::null()).output().unwrap();
        assert!(String::from_utf8_lossy(&doctor.stdout).contains(reason), "{doctor:?}");
    }
}

#[test]
fn an_endless_compile_ends_an_sbt_of_ours_and_is_named_in_the_users() {
    let (own, served) = (traced_build(), Served::new(traced_build()));
    let mut clients = [&own, &served.build].map(|build| watching_client(build, &["--autostart"], "core"));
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
    the_next_call_reports_what_it_found(&served.build, &mut watching_client(&served.build, &[], "api"));
}
