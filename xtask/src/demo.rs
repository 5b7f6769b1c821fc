//! Shows the main job: an MCP client calls `sbt`, on a server that sbt-mcp starts and ends.

use std::time::Instant;

use anyhow::{Result, ensure};
use harness::{Build, Client, toolchain};
use serde_json::json;

pub fn run() -> Result<()> {
    toolchain::sbt()?;
    let binary = crate::debug_binary()?;
    let build = Build::new("bank", &["examples/bank"]).with_sbt();
    println!("Starting `sbt-mcp --autostart` on a copy of examples/bank. The first run downloads sbt and Scala.");
    let mut client = Client::start(build.command(binary).args(["--autostart", "--autostart-timeout", "900"]));
    let calls = [
        ("Cold: sbt has to start", "compile", "succeeded"),
        ("Warm: the same server", "compile", "succeeded"),
        ("A failing test, whose cause is not in the last lines", "test", "failed"),
    ];
    for (title, command, expected) in calls {
        let arguments = json!({"command": command, "tail_lines": 3});
        println!("\n{title}\n> sbt {arguments}");
        let began = Instant::now();
        let result = client.complete(arguments);
        println!("{result:#}\n({} ms)", began.elapsed().as_millis());
        ensure!(result["status"] == expected, "expected the status {expected}. sbt's own output:\n{}", client.stderr());
    }
    client.close_stdin();
    client.wait_for_exit();
    println!("\nsbt-mcp has exited, and its sbt with it.");
    Ok(())
}
