//! The binary, the builds, and the one real sbt that most tests share.

use std::{
    env,
    ops::Deref,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use harness::{Build, Client, UserSbt, wait_until};
use sbt_mcp::{log::lines::plain, sbt::dialect::Dialect};
use serde_json::Value;

/// Tests are short-lived, and these cut the JVM's start-up work to a third.
const QUICK_JVM: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC";
const PROPERTIES: &str = "project/build.properties";
/// For things that take a moment on an idle machine.
pub const SOON: Duration = Duration::from_secs(60);

pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_sbt-mcp"))
}

/// The version that `cargo xtask test --sbt-version` names, if any.
fn chosen_version() -> Option<String> {
    env::var("SBT_MCP_TEST_VERSION").ok()
}

/// The chosen version, else the example's.
pub fn sbt_version() -> String {
    chosen_version().unwrap_or_else(|| {
        let properties = std::fs::read_to_string(harness::repository("examples/bank").join(PROPERTIES)).unwrap();
        properties.trim().strip_prefix("sbt.version=").unwrap().to_owned()
    })
}

pub fn is_sbt_2() -> bool {
    Dialect::of(&sbt_version()).is_two()
}

/// The task that runs all suites, even those that passed before.
pub fn full_test() -> &'static str {
    if is_sbt_2() { "testFull" } else { "test" }
}

/// A scratch copy of `layers` for real sbt, on `sbt_version`.
pub fn real_build(name: &str, layers: &[&str]) -> Build {
    let mut build = Build::new(name, layers).with_sbt();
    build.add_jvm_options(QUICK_JVM);
    build.write(PROPERTIES, format!("sbt.version={}\n", sbt_version()));
    if is_sbt_2() {
        // With the machine's cache, it would skip the compiles and suites that any earlier test has run.
        build.add_jvm_options(&format!("-Dsbt.global.localcache={}", build.root.with_file_name("cache").display()));
    }
    build
}

/// examples/bank with two more projects and tasks that misbehave.
pub fn workbench(name: &str) -> Build {
    real_build(name, &["examples/bank", "tests/builds/extras"])
}

pub fn set_version(build: &Build, version: &str) {
    assert_eq!(chosen_version(), None, "this test pins sbt {version}, so xtask/src/test/plan.rs must leave it out");
    build.write(PROPERTIES, format!("sbt.version={version}\n"));
}

/// An MCP client of a new sbt-mcp in the build's root.
pub fn client(build: &Build, flags: &[&str]) -> Client {
    Client::start(build.command(binary()).args(flags))
}

/// A build and the sbt that its user has open. The server ends first.
pub struct Served {
    pub sbt: UserSbt,
    pub build: Build,
}

impl Served {
    pub fn new(build: Build) -> Self {
        Self { sbt: build.start_sbt(binary()), build }
    }

    pub fn client(&self) -> Client {
        client(&self.build, &[])
    }

    /// What every test of a fault ends with.
    #[track_caller]
    pub fn assert_serves_another_client(&self) {
        let result = self.client().complete(serde_json::json!({"command": "say still serving", "timeout": 60}));
        assert_has(&result, "succeeded", &["still serving"]);
    }

    /// Types a command at the user's prompt.
    pub fn enter(&self, command: &str) {
        let is_at_prompt = || self.screen().lines().last().is_some_and(|line| line.starts_with("sbt:"));
        wait_until("the shell prompts", SOON, is_at_prompt);
        self.sbt.type_keys(&format!("{command}\r"));
    }

    #[track_caller]
    pub fn wait_for_screen(&self, text: &str) {
        let deadline = Instant::now() + SOON;
        wait_until(text, SOON * 2, || {
            assert!(Instant::now() < deadline, "the user does not see {text:?} in:\n{}", self.screen());
            self.screen().contains(text)
        });
    }

    fn screen(&self) -> String {
        self.sbt.screen().lines().map(plain).filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
    }
}

/// One test's turn at the shared server, which it must leave as it found it.
pub struct Shared(MutexGuard<'static, Option<Served>>);

/// Its folder's name has a space and another script, so every test covers those.
pub fn shared() -> Shared {
    static SERVED: Mutex<Option<Served>> = Mutex::new(None);
    let mut served = SERVED.lock().unwrap_or_else(PoisonError::into_inner);
    served.get_or_insert_with(|| Served::new(workbench("my bänk 銀行")));
    Shared(served)
}

impl Deref for Shared {
    type Target = Served;

    fn deref(&self) -> &Served {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Shared {
    /// A test that failed may have left the server in any state.
    fn drop(&mut self) {
        if std::thread::panicking() {
            *self.0 = None;
        }
    }
}

/// Checks the status, and that each text is in some string of the result.
#[track_caller]
pub fn assert_has(result: &Value, status: &str, texts: &[&str]) {
    assert_eq!(result["status"], status, "{result:#}");
    for text in texts {
        assert!(mentions(result, text), "no {text:?} in {result:#}");
    }
}

/// The echo of the command does not count.
pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.iter().any(|(name, field)| name != "command" && mentions(field, text)),
        _ => false,
    }
}

/// The result of the latest run, however long it takes.
pub fn wait_for_end(client: &mut Client) -> Value {
    loop {
        let result = client.call("sbt_output", serde_json::json!({}));
        if result["status"] != "running" {
            return result;
        }
    }
}

pub fn problems(result: &Value) -> &[Value] {
    result["problems"].as_array().map_or(&[], Vec::as_slice)
}

/// The problems of a result and of its further pages.
pub fn all_problems(client: &mut Client, first: &Value) -> Vec<Value> {
    let (mut all, mut page) = (problems(first).to_vec(), first.clone());
    while mentions(&page["notes"], &format!("`from_problem` {} ", all.len() + 1)) {
        page = client.call("sbt_output", serde_json::json!({"run": first["run"], "from_problem": all.len() + 1}));
        all.extend_from_slice(problems(&page));
    }
    all
}

pub fn output_lines(result: &Value) -> Vec<&str> {
    result["output"].as_str().unwrap_or_default().lines().collect()
}

/// The ids of the JVMs that work in the build's root.
pub fn jvms(build: &Build) -> Vec<i32> {
    let processes = sbt_mcp::process::scan::working_in(&build.root).into_iter();
    let is_java = |command: &[String]| command.first().is_some_and(|name| Path::new(name).ends_with("java"));
    processes.filter(|process| is_java(&process.command)).map(|process| process.pid).collect()
}

/// A negative `pid` is a process group.
pub fn signal(pid: i64, signal: nix::sys::signal::Signal) {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.try_into().unwrap()), signal).unwrap();
}

pub fn git(build: &Build, arguments: &str) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    let output = build.command("git").args(identity).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// Makes the build a git checkout with one commit, in which only `target` is ignored.
pub fn commit_all(build: &Build) {
    build.write(".gitignore", "target\n");
    for command in ["init -q", "add .", "commit -qm first"] {
        git(build, command);
    }
}
