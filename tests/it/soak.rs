//! Two thousand mixed calls on real sbt, with random cancels and timeouts, beside a second client.

use std::{fs, thread, time::Duration};

use harness::Client;
use serde_json::json;
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::support::*;

#[test]
#[ignore = "takes minutes: cargo xtask test --slow"]
fn nothing_goes_wrong_or_grows() {
    let served = Served::new(workbench("soak"));
    thread::scope(|scope| {
        let calls = scope.spawn(|| soak(&served));
        let mut other = served.client();
        while !calls.is_finished() {
            assert_eq!(output_lines(&other.sbt("complain foreign line")), ["[error] foreign line"]);
            thread::sleep(Duration::from_millis(500));
        }
    });
    served.assert_serves_another_client();
}

fn soak(served: &Served) {
    let mut client = served.client();
    let mut random = fastrand::Rng::with_seed(1);
    let mut samples = Vec::new();
    for n in 1..=2000 {
        call(&mut client, n, &mut random);
        if n % 500 == 0 {
            samples.push(Usage::of(&client, served));
        }
    }
    eprintln!("Every 500 calls: {samples:?}");
    let [early, .., late] = &samples[..] else { panic!("too few samples") };
    assert!(late.resident_kib <= early.resident_kib + 2048, "{samples:?}");
    assert!(late.descriptors <= early.descriptors + 2, "{samples:?}");
    assert!(late.log_files <= 110, "{samples:?}");
}

#[derive(Debug)]
struct Usage {
    resident_kib: u64,
    descriptors: usize,
    log_files: usize,
}

impl Usage {
    /// Fails where a figure cannot be had, since a zero would pass for one that does not grow.
    fn of(client: &Client, served: &Served) -> Self {
        let pid = Pid::from_u32(client.pid());
        let mut system = System::new();
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
        let process = system.process(pid).expect("the system lists sbt-mcp");
        let usage = Self {
            resident_kib: process.memory() / 1024,
            descriptors: process.open_files().expect("the system counts open files"),
            log_files: fs::read_dir(served.build.root.join("project/target/sbt-mcp")).unwrap().count(),
        };
        assert!(usage.resident_kib > 0 && usage.descriptors >= 3 && usage.log_files > 0, "{usage:?}");
        usage
    }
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
