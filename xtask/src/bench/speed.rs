//! Time and memory.

use std::{cell::RefCell, fs, path::Path, process::Stdio, thread, time::Duration, time::Instant};

use harness::{Bare, Build, Client};
use serde_json::json;

use super::timing::{mebibytes, median, race};

pub fn startup(binary: &Path) {
    let build = Build::new("none", &[]);
    let start = || {
        let began = Instant::now();
        let mut client = Client::start(&mut build.command(binary));
        client.request("tools/list", json!({}));
        (began.elapsed().as_secs_f64() * 1000.0, client)
    };
    println!("Spawn to tools/list: {:.1} ms (target 5)", median((0..100).map(|_| start().0).collect()));
    println!("Idle before any call: {}", idle(&start().1));
}

pub fn noop(binary: &Path) {
    let build = Build::new("bank", &["examples/bank"]).with_sbt();
    let shell = |program: &Path, arguments: &[&str]| {
        let output = build.command(program).args(arguments).stdin(Stdio::null()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let sbt = build.start_sbt(binary);
    let mut bare = Bare::connect(&build);
    let mut mcp = compiling_ahead(&build, binary);
    compare(&mut bare, &mut mcp, "compile", 100);
    let bare = RefCell::new(bare);
    let send = |line: &str| assert!(bare.borrow_mut().run(line).0);
    let [floor, ordered, ours] =
        race(399, [&mut || send("compile"), &mut || send("; compile"), &mut || succeed(&mut mcp, "compile")]);
    let [run] = race(50, [&mut || shell(binary, &["run", "compile"])]);
    let [thin] = race(7, [&mut || shell("sbt".as_ref(), &["--jvm-client", "compile"])]);
    let idle = idle(&mcp);
    drop((bare, mcp, sbt));
    let [batch] = race(3, [&mut || shell("sbt".as_ref(), &["-batch", "compile"])]);
    println!("No-op compile: bare socket {floor:.1} ms, sbt --jvm-client {thin:.0} ms, sbt -batch {batch:.0} ms");
    println!(
        "  MCP: {ours:.1} ms, {:.3} times bare (target 1.25), {:.0} times faster than --jvm-client (25)",
        ours / floor,
        thin / ours
    );
    println!(
        "  bare socket with the `; ` that keeps a failure's last lines: {ordered:.1} ms; MCP is {:.3} times that",
        ours / ordered
    );
    println!("  sbt-mcp run: {run:.1} ms, {:.0} times faster than --jvm-client (15)", thin / run);
    println!("Idle after 500 calls, connected: {idle}");
}

pub fn flood(binary: &Path) {
    let mut build = Build::new("bank", &["examples/bank"]).with_sbt();
    build.add_jvm_options("-Xmx4g");
    let _sbt = build.start_sbt(binary);
    let mut bare = Bare::connect(&build);
    let mut mcp = compiling_ahead(&build, binary);
    compare(&mut bare, &mut mcp, "flood 50000", 1);
    let [floor, ours] = compare(&mut bare, &mut mcp, "flood 200000", 6);
    let peak = mebibytes(mcp.memory("VmHWM"));
    println!(
        "200,000 lines: bare socket {floor:.0} ms, MCP {ours:.0} ms, {:.3} times bare (target 1.05), peak {peak}",
        ours / floor
    );
    drop(bare);
    let [tenfold] = race(1, [&mut || succeed(&mut mcp, "flood 2000000")]);
    println!("2,000,000 lines: {:.1} times as long, peak {}", tenfold / ours, mebibytes(mcp.memory("VmHWM")));
}

/// An sbt-mcp that compiles ahead although the benchmark has started sbt.
pub fn compiling_ahead(build: &Build, binary: &Path) -> Client {
    Client::start(build.command(binary).env("SBT_MCP_COMPILE_AHEAD", "1"))
}

fn compare(bare: &mut Bare, mcp: &mut Client, command: &str, rounds: usize) -> [f64; 2] {
    race(rounds, [&mut || assert!(bare.run(command).0), &mut || succeed(mcp, command)])
}

fn succeed(mcp: &mut Client, command: &str) {
    let result = mcp.complete(json!({"command": command, "timeout": 0}));
    assert_eq!(result["status"], "succeeded", "{result}");
}

/// Resident memory, and CPU time over ten quiet seconds.
pub fn idle(client: &Client) -> String {
    let nanoseconds = || {
        let threads = fs::read_dir(format!("/proc/{}/task", client.pid())).ok()?.flatten();
        threads
            .map(|thread| {
                fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<i64>().ok()
            })
            .sum::<Option<i64>>()
    };
    // Threads that read files end after ten idle seconds.
    thread::sleep(Duration::from_secs(11));
    let before = nanoseconds();
    thread::sleep(Duration::from_secs(10));
    let cpu = before
        .zip(nanoseconds())
        .map_or("unknown".into(), |(before, after)| format!("{:.2} ms", (after - before) as f64 / 1e6));
    format!("{} resident, CPU in 10 s: {cpu}", mebibytes(client.memory("VmRSS")))
}
