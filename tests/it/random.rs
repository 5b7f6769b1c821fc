//! Random edits, pauses, calls and cancels from two processes on real sbt, each result held against what the edits imply.
//!
//! `SBT_MCP_TEST_SEED` picks another sequence. A failure prints the steps that led to it.

use std::{collections::BTreeSet, env, thread::sleep, time::Duration};

use fastrand::Rng;
use harness::{Build, Client};
use serde_json::{Value, json};

use crate::support::*;

const PROJECTS: [&str; 4] = ["core", "api", "app", "util"];
/// For each project, itself and all that it depends on.
const UPSTREAM: [&[usize]; 4] = [&[0], &[0, 1], &[0, 1, 2], &[3]];
const TESTS_PER_SUITE: usize = 3;

#[test]
fn results_follow_from_the_edits() {
    walk(30);
}

#[test]
#[ignore = "takes ten minutes: cargo xtask test --slow"]
fn results_follow_from_the_edits_for_long() {
    walk(300);
}

fn walk(rounds: usize) {
    let seed = env::var("SBT_MCP_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    eprintln!("SBT_MCP_TEST_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let mut checkout = Checkout::new();
    // The first owns the server, and so compiles ahead. The second only attaches, and ends first.
    let mut owner = client(&checkout.build, &["--autostart"]);
    let mut guest = client(&checkout.build, &[]);
    let everything = Call { task: Task::Test, scope: Scope::All };
    checkout.judge(&everything, &owner.complete(everything.arguments()), None);

    for _ in 0..rounds {
        for _ in 0..random.choice([0, 1, 1, 1, 2]).unwrap() {
            checkout.edit(&mut random);
            pause(&mut random);
        }
        if random.usize(..5) == 0 {
            checkout.commit();
        }
        let mut clients = [("owner", &mut owner), ("guest", &mut guest)];
        random.shuffle(&mut clients);
        let callers = if random.usize(..5) == 0 { 2 } else { 1 };
        let sent: Vec<_> =
            clients[..callers].iter_mut().map(|(name, client)| send(name, client, &mut random)).collect();
        for ((_, client), sent) in clients.iter_mut().zip(sent) {
            let mut result = sent.finish(client);
            // On a busy machine scalac has crashed at its start, which no edit implies. It must not last.
            if mentions(&result["problems"], "Exception when compiling") {
                eprintln!("the compiler crashed, so the call is repeated: {result}");
                result = client.complete(sent.call.arguments());
            }
            checkout.judge(&sent.call, &result, sent.stop.status());
        }
    }
    checkout.judge(&everything, &guest.complete(everything.arguments()), None);
}

/// No time, less than compiling ahead waits for, into its compile, or past its end.
fn pause(random: &mut Rng) {
    let milliseconds = random.choice([0, 0, 100, 300, 450, 700, 1500]).unwrap();
    eprintln!("pause for {milliseconds} ms");
    sleep(Duration::from_millis(milliseconds));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    Compile,
    CompileTests,
    Test,
    /// The suite of this project.
    TestOnly(usize),
}

#[derive(Clone, Copy, Debug)]
enum Scope {
    All,
    Project(usize),
    ChangedSinceHead,
}

#[derive(Debug)]
struct Call {
    task: Task,
    scope: Scope,
}

impl Call {
    fn random(random: &mut Rng) -> Self {
        let project = random.usize(..PROJECTS.len());
        let suite = if random.bool() { project } else { random.usize(..PROJECTS.len()) };
        let tasks = [Task::Compile, Task::CompileTests, Task::Test, Task::Test, Task::TestOnly(suite)];
        let task = random.choice(tasks).unwrap();
        let scope = match random.usize(..3) {
            0 => Scope::Project(project),
            1 if matches!(task, Task::Test | Task::CompileTests) => Scope::ChangedSinceHead,
            _ => Scope::All,
        };
        Self { task, scope }
    }

    fn arguments(&self) -> Value {
        let task = match self.task {
            Task::Compile => "compile".to_owned(),
            Task::CompileTests => "Test/compile".to_owned(),
            Task::Test => "test".to_owned(),
            Task::TestOnly(suite) => format!("testOnly {}Suite", PROJECTS[suite]),
        };
        match self.scope {
            Scope::All => json!({"command": task}),
            Scope::Project(project) => json!({"command": format!("{}/{task}", PROJECTS[project])}),
            Scope::ChangedSinceHead => json!({"command": task, "changed_since": "HEAD"}),
        }
    }
}

/// What tries to stop a call before its end.
#[derive(Clone, Copy, Debug)]
enum Stop {
    Nothing,
    Timeout,
    CancelTool,
    CancelNotification,
}

impl Stop {
    /// The status that the call has if the stop comes in time.
    fn status(self) -> Option<&'static str> {
        match self {
            Self::Nothing => None,
            Self::Timeout => Some("timed_out"),
            Self::CancelTool | Self::CancelNotification => Some("cancelled"),
        }
    }
}

struct Sent {
    call: Call,
    request: u64,
    stop: Stop,
    cancel_after: Duration,
}

fn send(name: &str, client: &mut Client, random: &mut Rng) -> Sent {
    let call = Call::random(random);
    let stop = match random.usize(..12) {
        0 => Stop::Timeout,
        1 => Stop::CancelTool,
        2 => Stop::CancelNotification,
        _ => Stop::Nothing,
    };
    let mut arguments = call.arguments();
    if matches!(stop, Stop::Timeout) {
        arguments["timeout"] = 1.into();
    }
    let cancel_after = Duration::from_millis(random.u64(50..800));
    eprintln!("{name} sends {arguments}, to be stopped by {stop:?}");
    Sent { call, request: client.begin_call("sbt", arguments), stop, cancel_after }
}

impl Sent {
    fn finish(&self, client: &mut Client) -> Value {
        match self.stop {
            Stop::Nothing | Stop::Timeout => {}
            Stop::CancelTool => {
                sleep(self.cancel_after);
                client.call("sbt_cancel", json!({}));
            }
            Stop::CancelNotification => {
                sleep(self.cancel_after);
                client.notify("notifications/cancelled", json!({"requestId": self.request}));
                return wait_for_end(client);
            }
        }
        let result = client.result(self.request);
        if result["status"] == "running" { wait_for_end(client) } else { result }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Health {
    #[default]
    Sound,
    /// It compiles, and fails every test that depends on it.
    Wrong,
    /// It does not compile.
    Broken,
}

const HEALTHS: [Health; 3] = [Health::Broken, Health::Wrong, Health::Sound];

/// The state of one file, from which its text follows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Source {
    health: Health,
    /// Empty lines at its top, so that a place from an earlier text is a wrong place.
    padding: usize,
    /// Different in each text, so that every edit has to be compiled.
    revision: usize,
}

#[derive(Clone, Copy, Default)]
struct Sources {
    mains: [Source; 4],
    suites: [Source; 4],
    /// A part of the build's definition.
    mode: Source,
}

#[derive(Clone, Copy, Debug)]
enum File {
    Main(usize),
    Suite(usize),
    Mode,
}

impl File {
    fn all() -> impl Iterator<Item = Self> {
        (0..PROJECTS.len()).flat_map(|project| [Self::Main(project), Self::Suite(project)]).chain([Self::Mode])
    }

    fn path(self) -> String {
        match self {
            Self::Main(project) => format!("{0}/src/main/scala/{0}Main.scala", PROJECTS[project]),
            Self::Suite(project) => format!("{0}/src/test/scala/{0}Suite.scala", PROJECTS[project]),
            Self::Mode => "mode.sbt".to_owned(),
        }
    }

    /// The second line holds the file's own fault. A suite tests its project on the third, and the definition on the fourth.
    fn text(self, source: Source) -> String {
        let revision = source.revision;
        let is_sound = match source.health {
            Health::Sound => "true".to_owned(),
            Health::Wrong => "false".to_owned(),
            Health::Broken => format!("missing{revision}"),
        };
        let code = match self {
            Self::Main(project) => {
                let name = PROJECTS[project];
                let others = UPSTREAM[project].iter().filter(|other| **other != project);
                let others: String = others.map(|other| format!(" && {}Main.isSound", PROJECTS[*other])).collect();
                format!(
                    "object {name}Main {{ def revision = {revision}\n  def isSound: Boolean = {is_sound}{others}\n}}"
                )
            }
            Self::Suite(project) => {
                let name = PROJECTS[project];
                format!(
                    r#"class {name}Suite extends org.scalatest.funsuite.AnyFunSuite {{ def revision = {revision}
  test("itself") {{ Thread.sleep(100); val isSound: Boolean = {is_sound}; assert(isSound, "suite of {name}") }}
  test("the code") {{ assert({name}Main.isSound, "code of {name}") }}
  test("the build") {{ assert(sys.props("mode") == "true", "build of {name}") }}
}}"#
                )
            }
            Self::Mode => format!(
                "// Revision {revision}\n\
                 Global / testOptions += Tests.Setup(() => sys.props(\"mode\") = String.valueOf({is_sound}: Boolean))"
            ),
        };
        format!("{}{code}\n", "\n".repeat(source.padding))
    }
}

impl Sources {
    fn of(&mut self, file: File) -> &mut Source {
        match file {
            File::Main(project) => &mut self.mains[project],
            File::Suite(project) => &mut self.suites[project],
            File::Mode => &mut self.mode,
        }
    }

    fn any_upstream(&self, project: usize, health: Health) -> bool {
        UPSTREAM[project].iter().any(|other| self.mains[*other].health == health)
    }
}

/// What a result must say.
#[derive(Debug, Default, PartialEq)]
struct Verdict {
    status: String,
    passed: usize,
    failed: usize,
    /// Each problem's kind, file and line.
    places: BTreeSet<String>,
}

impl Verdict {
    fn read(result: &Value) -> Self {
        let count = |name: &str| result["tests"][name].as_u64().unwrap_or(0) as usize;
        let mut places = BTreeSet::new();
        for problem in problems(result) {
            let at: Vec<_> = problem["at"].as_str().unwrap_or("nowhere").split(':').take(2).collect();
            places.insert(format!("{} {}", problem["kind"].as_str().unwrap(), at.join(":")));
        }
        let status = result["status"].as_str().unwrap().to_owned();
        Self { status, passed: count("passed"), failed: count("failed"), places }
    }

    fn add_place(&mut self, kind: &str, file: File, source: Source, line: usize) {
        self.places.insert(format!("{kind} {}:{}", file.path(), source.padding + line));
    }
}

/// The build on disk, and what we know of it.
struct Checkout {
    build: Build,
    current: Sources,
    committed: Sources,
    edits: usize,
}

impl Checkout {
    fn new() -> Self {
        let build = real_build("random", &["tests/builds/random"]);
        build.write(".gitignore", "target\n.bsp\n");
        for file in File::all() {
            build.write(file.path(), file.text(Source::default()));
        }
        git(&build, "init -q");
        let mut checkout = Self { build, current: Sources::default(), committed: Sources::default(), edits: 0 };
        checkout.commit();
        checkout
    }

    fn commit(&mut self) {
        eprintln!("commit");
        git(&self.build, "add -A");
        git(&self.build, "commit -q --allow-empty -m edits");
        self.committed = self.current;
    }

    /// Mends as often as it breaks, so that most calls get as far as their tests.
    fn edit(&mut self, random: &mut Rng) {
        let faulty: Vec<_> = File::all().filter(|file| self.current.of(*file).health != Health::Sound).collect();
        let project = random.usize(..PROJECTS.len());
        let any_health = random.choice(HEALTHS).unwrap();
        let (file, health) = match random.usize(..20) {
            // By count, so that even a short walk meets each state of the definition.
            _ if self.edits % 8 == 4 => (File::Mode, HEALTHS[self.edits / 8 % HEALTHS.len()]),
            0..12 if self.current.mode.health == Health::Broken => (File::Mode, Health::Sound),
            0..8 if !faulty.is_empty() => (random.choice(faulty).unwrap(), Health::Sound),
            choice if choice % 3 == 0 => (File::Suite(project), any_health),
            _ => (File::Main(project), any_health),
        };
        self.edits += 1;
        let source = Source { health, padding: random.usize(..5), revision: self.edits };
        eprintln!("write {}: {source:?}", file.path());
        self.build.write(file.path(), file.text(source));
        *self.current.of(file) = source;
    }

    /// `stopped` is the one other status that the call may have.
    #[track_caller]
    fn judge(&self, call: &Call, result: &Value, stopped: Option<&str>) {
        eprintln!("  {} is {} after {} s", result["command"], result["status"], result["seconds"]);
        assert_eq!(result["command"], call.arguments()["command"], "{result:#}");
        let actual = Verdict::read(result);
        if Some(actual.status.as_str()) != stopped {
            assert_eq!(actual, self.expected(call), "{result:#}");
        }
    }

    fn expected(&self, call: &Call) -> Verdict {
        let mut verdict = Verdict::default();
        if self.current.mode.health == Health::Broken {
            verdict.add_place("load", File::Mode, self.current.mode, 2);
            return Verdict { status: "not_run".to_owned(), ..verdict };
        }
        let selected: Vec<_> = (0..PROJECTS.len()).filter(|project| self.selects(call.scope, *project)).collect();
        for project in &selected {
            self.expect_of_project(call.task, *project, &mut verdict);
        }
        let wants_tests = matches!(call.task, Task::Test | Task::TestOnly(_));
        let status = if !verdict.places.is_empty() {
            "failed"
        } else if wants_tests && verdict.passed == 0 {
            "no_tests_ran"
        } else if selected.is_empty() {
            "not_run"
        } else {
            "succeeded"
        };
        Verdict { status: status.to_owned(), ..verdict }
    }

    fn selects(&self, scope: Scope, project: usize) -> bool {
        let Self { current, committed, .. } = self;
        match scope {
            Scope::All => true,
            Scope::Project(named) => named == project,
            Scope::ChangedSinceHead => {
                current.mode != committed.mode
                    || current.suites[project] != committed.suites[project]
                    || UPSTREAM[project].iter().any(|other| current.mains[*other] != committed.mains[*other])
            }
        }
    }

    /// Adds what `task` finds in one project. sbt goes on past a failure with all that does not depend on it.
    fn expect_of_project(&self, task: Task, project: usize, verdict: &mut Verdict) {
        let Sources { mains, suites, mode } = self.current;
        if let Some(&first) = UPSTREAM[project].iter().find(|other| mains[**other].health == Health::Broken) {
            return verdict.add_place("compile", File::Main(first), mains[first], 2);
        }
        let suite = suites[project];
        if task != Task::Compile && suite.health == Health::Broken {
            return verdict.add_place("compile", File::Suite(project), suite, 2);
        }
        if task != Task::Test && task != Task::TestOnly(project) {
            return;
        }
        let fails: [bool; TESTS_PER_SUITE] = [
            suite.health == Health::Wrong,
            self.current.any_upstream(project, Health::Wrong),
            mode.health == Health::Wrong,
        ];
        for (line, fails) in (2..).zip(fails) {
            if fails {
                verdict.failed += 1;
                verdict.add_place("test", File::Suite(project), suite, line);
            } else {
                verdict.passed += 1;
            }
        }
    }
}
