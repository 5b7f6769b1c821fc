//! `--warm`: a session's sbt boots and compiles before the first call.

use std::{thread::sleep, time::Duration};

use harness::{Build, DEADLINE, wait_until};
use sbt_mcp::{
    ahead::last_event,
    files::{entries, matching, written_at},
};
use serde_json::json;

use crate::support::*;

const WARM: [&str; 2] = ["--autostart", "--warm"];
/// Twice the pause after which it starts.
const LONG_ENOUGH: Duration = Duration::from_secs(4);

fn await_compile(build: &Build, action: impl FnOnce()) {
    let before = last_event(&build.root);
    action();
    wait_until("it has compiled ahead", DEADLINE, || last_event(&build.root) != before);
    assert!(!last_event(&build.root).unwrap().is_off);
}

#[test]
fn sessions_share_one_sbt_that_has_compiled_before_any_call() {
    let build = real_build("warm", &["examples/bank"]);
    let mut clients = Vec::new();
    await_compile(&build, || clients.extend([client(&build, &WARM), client(&build, &WARM)]));
    assert_eq!(jvms(&build).len(), 1);
    await_compile(&build, || build.write("src/test/scala/Early.scala", "class Early"));
    assert_eq!(matching(&build.root, "target/*/test-classes/Early.class").count(), 1);
    assert_eq!(matching(&build.root, "target/test-reports/*").count(), 0, "no test runs unasked");
    let tests = clients[1].sbt("test");
    assert_has(&tests, "failed", &["-15 did not equal 10"]);
    assert!(!mentions(&tests, "compiling"), "{tests:#}");
    clients.clear();
    wait_until("sbt has ended", SOON, || jvms(&build).is_empty());

    // With nothing to compile, the compiler still runs, and every class is there afterwards.
    let classes = || matching(&build.root, "target/*/*classes/**/*.class").collect::<Vec<_>>();
    let newest = || classes().iter().map(|class| written_at(class)).max();
    // No compile would bring this one back.
    let folder = matching(&build.root, "target/*/classes").next().unwrap();
    std::fs::copy(&classes()[0], folder.join("Foreign.class")).unwrap();
    let (all, newest_before) = (classes(), newest());
    await_compile(&build, || clients.push(client(&build, &WARM)));
    assert!(classes() == all && newest() > newest_before);
    clients.clear();
    wait_until("sbt has ended", SOON, || jvms(&build).is_empty());

    let _unused = client(&build, &[&WARM[..], &["--haste", "120"]].concat());
    wait_until("sbt has started", SOON, || !jvms(&build).is_empty());
    wait_until("an sbt that no call has used has ended", DEADLINE, || jvms(&build).is_empty());
}

#[test]
fn the_users_sbt_and_its_classes_are_left_alone() {
    let served = shared();
    assert_has(&served.client().sbt("Test/compile"), "succeeded", &[]);
    let state = || {
        let classes = matching(&served.build.root, "**/*classes/**/*.class");
        (classes.map(|class| written_at(&class)).collect::<Vec<_>>(), last_event(&served.build.root))
    };
    let before = state();
    let _session = client(&served.build, &[&WARM[..], &["--compile-ahead"]].concat());
    sleep(LONG_ENOUGH * 2);
    assert!(state() == before);
}

#[test]
fn nothing_starts_for_a_list_of_tools_or_without_autostart_or_a_build() {
    let build = real_build("listed", &["examples/bank"]);
    let empty = Build::new("empty", &[]);
    let mut listing = client(&build, &WARM);
    listing.request("tools/list", json!({}));
    listing.close_stdin();
    listing.wait_for_exit();
    let _waiting = [client(&build, &["--warm"]), client(&empty, &WARM)];
    sleep(LONG_ENOUGH);
    assert!(jvms(&build).is_empty() && !build.root.join("project/target").exists());
    assert_eq!(entries(&empty.root).count(), 0);
}
