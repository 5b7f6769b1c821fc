//! Writes, or checks, the tool list that the server publishes.

use std::fs;

use anyhow::{Result, ensure};
use harness::repository;

const FILE: &str = "schema/generated/tools.json";

pub fn run(check: bool) -> Result<()> {
    let derived = serde_json::to_string_pretty(&sbt_mcp::tools::catalog::derive())? + "\n";
    if fs::read_to_string(repository(FILE)).is_ok_and(|current| current == derived) {
        println!("{FILE} is up to date");
        return Ok(());
    }
    ensure!(!check, "{FILE} does not match schema/tool. Run `cargo xtask regen` and commit the result.");
    fs::write(repository(FILE), derived)?;
    println!("Wrote {FILE}");
    Ok(())
}
