//! Two thousand mixed calls on real sbt, with random cancels and timeouts, beside a second client.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use harness::Client;
use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "takes minutes: cargo xtask test --slow"]
fn nothing_goes_wrong_or_grows() {
    let (served, finished) = (Served::new(workbench("soak")), AtomicBool::new(false));
    thread::scope(|scope| {
        let calls = scope.spawn(|| soak(&served));
        let mut other = served.client();
        while !finished.fetch_or(calls.is_finished(), Relaxed) {
            assert_eq!(output_lines(&other.sbt("complain foreign line")), ["[error] foreign line"]);
            thread::sleep(Duration::from_millis(500));
        }
    });
    served.assert_serves_another_client();
}

fn soak(served: &Served) {
    let (mut client, mut random, mut usage) = (served.client(), fastrand::Rng::with_seed(1), Vec::new());
    for n in 1..=2000 {
        call(&mut client, n, &mut random);
        if n % 500 == 0 {
            let count = |folder: String| fs::read_dir(folder).map_or(0, Iterator::count);
            let logs = count(format!("{}/project/target/sbt-mcp", served.build.root.display()));
            usage.push((client.memory("VmRSS").unwrap_or(0), count(format!("/proc/{}/fd", client.pid())), logs));
        }
    }
    eprintln!("KiB resident, descriptors and log files, every 500 calls: {usage:?}");
    let (early, late) = (usage[0], usage[3]);
    assert!(late.0 <= early.0 + 2048 && late.1 <= early.1 + 2 && late.2 <= 110, "{usage:?}");
}

fn call(client: &mut Client, n: u32, random: &mut fastrand::Rng) {
    let nap = [format!("n{n} begins"), format!("n{n} ends")];
    match random.u32(..100) {
        0..40 => {
            let result = client.sbt(&format!("say n{n}"));
            assert_eq!(
                (result["status"].as_str(), result["output"].as_str()),
                (Some("succeeded"), Some(&*format!("[info] n{n}")))
            );
        }
        40..55 => {
            let result = client.sbt(&format!("say n{n}; lastWords"));
            let lines = output_lines(&result);
            assert!(result["status"] == "failed" && !mentions(&result, "foreign"), "{result}");
            assert_eq!((lines[0], lines[lines.len() - 1]), (&*format!("[info] n{n}"), "[error] (lastWords) it broke"));
        }
        55..70 => {
            let count = random.u32(1..300);
            let result = client.complete(json!({"command": format!("flood {count}"), "tail_lines": 0}));
            assert_eq!(
                output_lines(&result),
                (1..=count).map(|n| format!("line {n} of the flood")).collect::<Vec<_>>()
            );
        }
        70..73 => assert_eq!(client.sbt("core/test")["tests"], json!({"passed": 1, "failed": 0, "skipped": 0})),
        73..76 => assert_has(&client.sbt("core/testOnly Nope"), "no_tests_ran", &[]),
        76..78 => {
            assert_has(&client.complete(json!({"command": format!("nap n{n} 60000"), "timeout": 1})), "timed_out", &[])
        }
        _ => {
            let id = client.begin_call("sbt", json!({"command": format!("nap n{n} {}", random.u32(..80))}));
            thread::sleep(Duration::from_millis(random.u64(..120)));
            client.notify("notifications/cancelled", json!({"requestId": id}));
            let result = wait_for_end(client);
            client.unclaimed.clear();
            // sbt's own word on the cancel can land in the middle of a line.
            let text = result["output"].as_str().unwrap_or_default().replace("[warn] Canceling execution...", "");
            let own: Vec<_> = text.lines().filter(|line| line.starts_with('n')).collect();
            let is_true = if result["status"] == "succeeded" { own == nap } else { result["status"] == "cancelled" };
            assert!(
                is_true
                    && own.iter().all(|line| nap.contains(&line.to_string()))
                    && !mentions(&result["output"], "foreign"),
                "{result}"
            );
        }
    }
}
