//! How many causes a reply holds, and in how many bytes, beside the raw output and its last 20 lines.

use std::path::Path;

use anyhow::{Context, Result};
use harness::{Bare, Build, Client};
use sbt_mcp::log::lines::plain;
use serde_json::Value;

use super::timing::median;

pub fn run(binary: &Path) -> Result<()> {
    let build = Build::new("failures", &["tests/builds/failures"]).with_sbt();
    let cases: Vec<Value> = serde_json::from_str(&build.read("cases.json"))?;
    let _sbt = build.start_sbt(binary);
    let mut bare = Bare::connect(&build);
    let mut mcp = Client::start(&mut build.command(binary));
    let mut tallies = ["raw output", "tail -20", "sbt-mcp"].map(|name| (name, 0, Vec::new()));
    let mut failures = 0;
    for case in &cases {
        let command = case["command"].as_str().context("a case has no command")?;
        // The first run compiles, and would make whoever has it look wordier.
        bare.run(&format!("; {command}"));
        let lines: Vec<_> = bare.run(&format!("; {command}")).1.lines().map(plain).collect();
        let raw = lines.join("\n");
        let tail = lines[lines.len().saturating_sub(20)..].join("\n");
        let result = mcp.sbt(command);
        let is_failure = case["verdict"] == "failed";
        failures += usize::from(is_failure);
        let replies = [(raw.len(), raw), (tail.len(), tail), (result.to_string().len(), strings(&result))];
        for ((_, found, sizes), (size, text)) in tallies.iter_mut().zip(replies) {
            let mut causes = case["must_contain"].as_array().into_iter().flatten().filter_map(Value::as_str);
            *found += usize::from(is_failure && causes.all(|cause| text.contains(cause)));
            sizes.push(size as f64);
        }
    }
    println!("The corpus of {} cases:", cases.len());
    for (name, found, sizes) in tallies {
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let total: f64 = sizes.iter().sum();
        println!(
            "  {name}: the cause in {found} of {failures} failures; bytes: median {:.0}, largest {largest}, total {total}",
            median(sizes)
        );
    }
    Ok(())
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}
