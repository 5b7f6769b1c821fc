//! The first call of a session and of a new worktree, with `--warm` and without. Each turn boots an sbt.

use std::{
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::Result;
use harness::{Build, Client, compiled_sources};
use serde_json::json;

use super::{
    edits::succeed,
    subject::{OwnBuild, Subject},
    timing::{take_turns, time},
};

/// While the person types and the model reads.
const BEFORE_CALL: Duration = Duration::from_secs(40);
const AFTER_EDIT: Duration = Duration::from_secs(5);
const ROUNDS: usize = 3;
const FLAGS: [&[&str]; 2] = [&["--autostart"], &["--autostart", "--warm"]];

pub fn generated(binary: &Path, sizes: &[usize]) -> Result<()> {
    for &projects in sizes {
        println!("Projects: {projects}, Scala 2.13.16");
        let leaf = projects - 1;
        compare(binary, &Subject::generated(projects, 20, "2.13.16")?, &[format!("p{leaf}/testOnly p{leaf}.Suite")]);
    }
    Ok(())
}

pub fn own(binary: &Path, own: &OwnBuild) -> Result<()> {
    compare(binary, &Subject::own(own)?, &own.command);
    Ok(())
}

fn compare(binary: &Path, subject: &Subject, commands: &[String]) {
    let main = &subject.build;
    let session = |build: &Build, turn: usize| Client::start(build.command(binary).args(FLAGS[turn]));
    let first_call = |mut client: Client, build: &Build, command: &str| {
        let wait = time(|| succeed(&mut client, json!({"command": command, "timeout": 0})));
        drop(client);
        crate::await_no_process_in(&build.root);
        wait
    };
    first_call(session(main, 0), main, "Test/compile");

    let worktree = main.add_worktree();
    let mut compiled = [0, 0];
    let times = take_turns(ROUNDS, |turn| {
        crate::succeed(worktree.command("git").args(["clean", "-xfdq"])).unwrap();
        let wait = first_call(session(&worktree, turn), &worktree, "test");
        compiled[turn] = compiled_sources(&logs(&worktree));
        wait
    });
    report("`test` in a new worktree", times);
    println!("    sources compiled: {} without --warm, {} with it", compiled[0], compiled[1]);

    for command in commands {
        let times = take_turns(ROUNDS, |turn| {
            let began = Instant::now();
            let client = session(main, turn);
            // Without the flag, nothing happens in the pauses.
            let pause = |length| sleep(length * turn as u32);
            pause((BEFORE_CALL - AFTER_EDIT).saturating_sub(began.elapsed()));
            subject.edit();
            pause(AFTER_EDIT);
            first_call(client, main, command)
        });
        report(&format!("`{command}` after 40 s, and 5 s after an edit"), times);
        let times = take_turns(ROUNDS, |turn| {
            subject.edit();
            first_call(session(main, turn), main, command)
        });
        report("the same, sent at once", times);
    }
}

/// The output of all our runs there.
fn logs(build: &Build) -> String {
    let logs = sbt_mcp::files::matching(&sbt_mcp::log::store::folder(&build.root), "*.log");
    logs.flat_map(std::fs::read_to_string).collect()
}

fn report(call: &str, [cold, warm]: [f64; 2]) {
    println!("  {call}: {cold:.0} ms without --warm, {warm:.0} ms with it, {:.2} times sooner", cold / warm);
}
