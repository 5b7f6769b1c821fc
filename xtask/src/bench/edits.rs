//! The wait for a verdict after an edit, beside a bare socket that gets the same edit and the same pause.

use std::{fs, path::Path, thread::sleep, time::Duration};

use anyhow::Result;
use harness::{Bare, Client, DEADLINE, UserSbt, wait_until};
use serde_json::{Value, json};

use super::{
    speed::{compiling_ahead, idle},
    subject::{OwnBuild, Subject},
    timing::{take_turns, time},
};

/// How long a model thinks between saving a file and its next call.
const PAUSE: Duration = Duration::from_secs(3);
/// Before each edit, for the work that sbt's JVM does after a command.
const SETTLING: Duration = Duration::from_millis(500);
/// With no command for this long, a new process has asked sbt all that it will.
const QUIET: Duration = Duration::from_secs(1);

/// With fewer, sbt's JVM is still getting faster from round to round.
const WARM_UP_EDITS: u32 = 40;
const ROUNDS: usize = 7;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Rhythm {
    /// One edit, and the call at once
    NoPause,
    /// Ten edits 200 ms apart, and the call at once
    Burst,
    /// One edit, and the call after 3 s
    Pause,
}

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    Bare,
    /// The pause without the edit: what the command takes with nothing to compile.
    BareUnedited,
    Mcp,
    Shell,
}

struct Bench<'a> {
    _sbt: UserSbt,
    subject: Subject,
    binary: &'a Path,
    rhythms: &'a [Rhythm],
    rounds: usize,
}

pub fn small(binary: &Path, rhythms: &[Rhythm]) -> Result<()> {
    for (projects, scala) in [(1, "2.13.16"), (1, "3.3.6"), (16, "2.13.16")] {
        println!("Projects: {projects}, Scala {scala}");
        let bench = Bench::new(binary, rhythms, Subject::generated(projects, 20, scala)?);
        let leaf = projects - 1;
        bench.compare(&format!("p{leaf}/test"), None);
        if projects > 1 {
            bench.compare("test", Some("HEAD"));
        }
    }
    Ok(())
}

pub fn large(binary: &Path, rhythms: &[Rhythm]) -> Result<()> {
    println!("Projects: 100, with 20,000 files, Scala 2.13.16");
    let mut bench = Bench::new(binary, rhythms, Subject::generated(100, 198, "2.13.16")?);
    bench.compare("p99/testOnly p99.Suite", None);
    bench.rounds = 3;
    bench.compare("test", Some("HEAD"));
    let mut mcp = compiling_ahead(&bench.subject.build, binary);
    let mut bare = Bare::connect(&bench.subject.build);
    succeed(&mut mcp, json!({"command": "p99/compile"}));
    let [floor, ours] = take_turns(ROUNDS, |turn| match turn {
        0 => time(|| assert!(bare.run("; compile").0)),
        _ => time(|| succeed(&mut mcp, json!({"command": "compile"}))),
    });
    println!("  No-op compile: bare socket {floor:.0} ms, MCP {ours:.0} ms, {:.2} times bare", ours / floor);
    bench.await_quiet_sbt();
    println!("  Idle, watching: {}", idle(&mcp));
    Ok(())
}

pub fn own(binary: &Path, rhythms: &[Rhythm], own: &OwnBuild) -> Result<()> {
    let bench = Bench::new(binary, rhythms, Subject::own(own)?);
    for command in &own.command {
        bench.compare(command, (command == "test").then_some("HEAD"));
    }
    Ok(())
}

impl<'a> Bench<'a> {
    fn new(binary: &'a Path, rhythms: &'a [Rhythm], subject: Subject) -> Self {
        Self { _sbt: subject.build.start_sbt(binary), subject, binary, rhythms, rounds: ROUNDS }
    }

    /// The bare socket always gets the command alone.
    fn compare(&self, command: &str, changed_since: Option<&str>) {
        let mut bare = Bare::connect(&self.subject.build);
        let call = json!({"command": command, "changed_since": changed_since, "timeout": 0});
        let mut shell = self.subject.build.command(self.binary);
        shell
            .args(["run", "--timeout", "0", command])
            .args(changed_since.map(|since| format!("--changed-since={since}")));
        assert!(bare.run(command).0);
        let is_warm = self.subject.edits.get() > 0;
        for _ in 0..if is_warm { WARM_UP_EDITS / 4 } else { WARM_UP_EDITS } {
            self.subject.edit();
            assert!(shell.output().unwrap().status.success());
        }
        println!("  {command}{}", changed_since.map_or("", |_| ", with changed_since"));
        let mut take_turn = |contender, rhythm| {
            // It lives for its own turn only, or it would compile ahead for the others.
            let mut mcp = (contender == Contender::Mcp).then(|| self.ready_client(&call));
            if contender == Contender::BareUnedited {
                sleep(PAUSE);
            } else {
                sleep(SETTLING);
                self.edit_in(rhythm);
            }
            time(|| match &mut mcp {
                Some(mcp) => succeed(mcp, call.clone()),
                None if contender == Contender::Shell => assert!(shell.output().unwrap().status.success()),
                None => assert!(bare.run(command).0),
            })
        };
        let report = |name: &str, floor: f64, ours: f64| {
            println!("    {name}: bare socket {floor:.0} ms, sbt-mcp {ours:.0} ms, {:.2} times sooner", floor / ours);
        };
        let is_narrowed = changed_since.is_some();
        for &rhythm in self.rhythms {
            let mut take = |turn: usize, third| take_turn([Contender::Bare, Contender::Mcp, third][turn], rhythm);
            match rhythm {
                Rhythm::NoPause => {
                    let [floor, ours, run] = take_turns(self.rounds, |turn| take(turn, Contender::Shell));
                    report("no pause", floor, ours);
                    report("no pause, through `sbt-mcp run`", floor, run);
                }
                Rhythm::Pause if !is_narrowed => {
                    let [floor, ours, unedited] = take_turns(self.rounds, |turn| take(turn, Contender::BareUnedited));
                    report("3 s pause", floor, ours);
                    println!(
                        "    no edit: bare socket {unedited:.0} ms. After the pause sbt-mcp takes {:.2} times that (target 1.1)",
                        ours / unedited
                    );
                }
                Rhythm::Burst if is_narrowed => {}
                Rhythm::Pause | Rhythm::Burst => {
                    let [floor, ours] = take_turns(self.rounds, |turn| take(turn, Contender::Bare));
                    report(if rhythm == Rhythm::Burst { "burst" } else { "3 s pause" }, floor, ours);
                }
            }
        }
    }

    /// A new process that has made its first call.
    fn ready_client(&self, call: &Value) -> Client {
        let mut mcp = compiling_ahead(&self.subject.build, self.binary);
        succeed(&mut mcp, call.clone());
        // It now asks sbt whether the build allows compiling ahead.
        self.await_quiet_sbt();
        mcp
    }

    /// sbt logs each command line that it runs, whoever sent it.
    fn await_quiet_sbt(&self) {
        let logged = || -> u64 {
            let logs = fs::read_dir(self.subject.build.root.join("target/global-logging")).unwrap();
            logs.flatten().flat_map(|log| log.metadata()).map(|log| log.len()).sum()
        };
        wait_until("sbt is quiet", DEADLINE, || {
            let before = logged();
            sleep(QUIET);
            logged() == before
        });
    }

    fn edit_in(&self, rhythm: Rhythm) {
        self.subject.edit();
        match rhythm {
            Rhythm::NoPause => {}
            Rhythm::Pause => sleep(PAUSE),
            Rhythm::Burst => {
                for _ in 1..10 {
                    sleep(Duration::from_millis(200));
                    self.subject.edit();
                }
            }
        }
    }
}

pub fn succeed(mcp: &mut Client, call: Value) {
    let result = mcp.complete(call);
    assert_eq!(result["status"], "succeeded", "{result}");
}
