//! A scripted server, for faults and for sbt 2.
//!
//! As sbt 1 it sends the messages that `wire` recorded from a real one. As sbt 2 it follows that version's source:
//! `SettingQuery`, `NetworkChannel`, `MainLoop`, `Cross`, `Aggregation`, `Project` and sjson-new's form of a file.

use std::{
    fs,
    io::{BufReader, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
    thread,
    time::SystemTime,
};

use harness::{Build, Client, wait_until};
use sbt_mcp::files::{changed_at, entries};
use serde_json::{Value, json};

use crate::{
    support::{SOON, client},
    wire::{SBT, frame, read_frame},
};

const RECORDING: &str = include_str!("snapshots/it__wire__from_sbt.snap");
pub const LOG: &str = "target/global-logging/sbt-global-log1.log";
const DEFAULT_SCALA: &str = "3.7.3";

pub struct StandIn {
    pub build: Build,
    world: Arc<Mutex<World>>,
}

/// The server's state.
#[derive(Default)]
pub struct World {
    /// Each project's id, module name and suites. The first is the root, and the others are in folders of their id.
    pub projects: Vec<(&'static str, &'static str, Vec<&'static str>)>,
    /// Pairs of a project and one that it depends on.
    pub dependencies: Vec<(&'static str, &'static str)>,
    /// Answers every question about the build in a form that no version of sbt has.
    pub is_strange: bool,
    /// Never answers a completion of `testOnly`.
    pub hides_suites: bool,
    pub switched_scala: Option<String>,
    loads: u32,
    evaluations: u32,
    received: Vec<Value>,
}

/// The stand-in's end of one connection, during one exec.
pub struct Peer {
    pub root: PathBuf,
    pub exec: Value,
    version: &'static str,
    stream: BufReader<UnixStream>,
    world: Arc<Mutex<World>>,
}

impl StandIn {
    /// `script` plays each command, which it gets without the leading `; `. Our own questions are answered for it.
    pub fn start(version: &'static str, script: impl Fn(&mut Peer, &str) + Send + Sync + 'static) -> Self {
        let build = Build::new("build", &[]);
        // An earlier sbt 1 left this, which must not be taken for the time of sbt 2's load.
        if version.starts_with('2') {
            build.write("project/target/streams/runtime/fullClasspath/_global/streams/export", "");
        }
        build.write("project/build.properties", format!("sbt.version={version}\n"));
        build.write("build.sbt", "");
        let socket = build.root.with_file_name("sock");
        let (listener, script) = (UnixListener::bind(&socket).unwrap(), Arc::new(script));
        // The files must be older than the server.
        await_file_clock(&build.root);
        let mut world = World { projects: vec![("root", "root", Vec::new())], ..World::default() };
        world.evaluate(&build.root);
        build.write("project/target/active.json", json!({"uri": format!("local://{}", socket.display())}).to_string());
        let stand_in = Self { build, world: Arc::new(world.into()) };
        let (root, world) = (stand_in.build.root.clone(), stand_in.world.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten().map(BufReader::new) {
                let peer = Peer { root: root.clone(), exec: Value::Null, version, stream, world: world.clone() };
                let script = script.clone();
                thread::spawn(move || peer.serve(&*script));
            }
        });
        stand_in
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub fn client(&self) -> Client {
        client(&self.build, &[])
    }

    /// The params of each message with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.world()
            .received
            .iter()
            .filter(|sent| sent["method"] == method)
            .map(|sent| sent["params"].clone())
            .collect()
    }

    pub fn count_execs(&self, line: &str) -> usize {
        self.received("sbt/exec").iter().filter(|params| params["commandLine"] == line).count()
    }
}

impl World {
    /// What `set` and `++` do.
    pub fn evaluate(&mut self, root: &Path) {
        let earlier = self.temporary_folder(root);
        self.evaluations += 1;
        fs::create_dir_all(self.temporary_folder(root)).unwrap();
        let _ = fs::remove_dir(earlier);
    }

    pub fn load(&mut self, root: &Path) {
        self.loads += 1;
        self.switched_scala = None;
        self.evaluate(root);
    }

    fn temporary_folder(&self, root: &Path) -> PathBuf {
        root.join(format!("target/task-temp-directory/sbt_{}", self.evaluations))
    }
}

impl Peer {
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    fn serve(mut self, script: &dyn Fn(&mut Peer, &str)) {
        while let Some(request) = self.next() {
            let (id, params) = (&request["id"], &request["params"]);
            let text = |field: &str| params[field].as_str().unwrap();
            match request["method"].as_str().unwrap_or_default() {
                "initialize" => self.send(recorded("capabilities", id)),
                "sbt/attach" => self.send(json!({"id": id, "result": ""})),
                "sbt/setting" => self.send(match self.setting(text("setting")) {
                    Some(value) => json!({"id": id, "result": {"value": value, "contentType": "java.lang.Object"}}),
                    None => json!({"id": id, "error": {"code": -32602, "message": "Not a valid key"}}),
                }),
                "sbt/completion" if self.world().hides_suites && text("query").contains("testOnly") => {}
                "sbt/completion" => self.send(json!({"id": id, "result": self.completions(text("query"))})),
                "sbt/exec" => {
                    self.exec = id.clone();
                    let parts = text("commandLine").replace("iflast {; reload }", "");
                    let is_real = |part: &&str| !matches!(*part, "" | "resumeFromFailure" | "onFailure");
                    let parts: Vec<_> = parts.split(';').map(str::trim).filter(is_real).collect();
                    match parts.iter().map(|part| self.answer(part)).collect::<Option<String>>() {
                        Some(_) if self.world().is_strange => {
                            self.start().print("[error] Not a valid key\n").end(false)
                        }
                        Some(text) => self.start().print(&text).end(true),
                        None => script(&mut self, &parts.join("; ")),
                    }
                }
                _ => {}
            }
        }
    }

    fn setting(&self, query: &str) -> Option<Value> {
        let (world, is_two) = (self.world(), self.version.starts_with('2'));
        let file = |path: &Path| match format!("file://{}/", path.display()) {
            uri if is_two => json!({"first": uri, "second": 0}),
            uri => json!(uri),
        };
        let (id, key) = query.split_once('/')?;
        let index = if id == "{.}" { 0 } else { world.projects.iter().position(|project| project.0 == id)? };
        let base = if index == 0 { self.root.clone() } else { self.root.join(id) };
        Some(match key {
            "baseDirectory" if id == "{.}" => file(&base),
            _ if world.is_strange => json!([{"new": true}]),
            "baseDirectory" => file(&base),
            "sbtVersion" => json!(self.version),
            "taskTemporaryDirectory" => file(&world.temporary_folder(&self.root)),
            "scalaVersion" => json!(world.switched_scala.as_deref().unwrap_or(DEFAULT_SCALA)),
            "test:target" if !is_two => file(&base.join("target")),
            // ProjectMatrix.scala and Defaults.scala: `target` is `rootOutputDirectory / outputPath`.
            "Test/target" if is_two => {
                file(&self.root.join(format!("target/out/jvm/scala-3.7.3/{}", world.projects[index].1)))
            }
            "Compile/unmanagedSourceDirectories" => json!([file(&base.join("src/main/scala"))]),
            "Test/unmanagedSourceDirectories" => json!([file(&base.join("src/test/scala"))]),
            "Compile/unmanagedResourceDirectories" => json!([file(&base.join("src/main/resources"))]),
            "Test/unmanagedResourceDirectories" => json!([file(&base.join("src/test/resources"))]),
            _ => return None,
        })
    }

    /// A project's `toString`. The root aggregates the others.
    fn describe(&self, world: &World, id: &str) -> String {
        let reference = |id: &str| format!("ProjectRef(file:{}/,{id})", self.root.display());
        let field = |label: &str, items: Vec<String>| match items.is_empty() {
            true => String::new(),
            false => format!("{label}: List({}), ", items.join(", ")),
        };
        let is_root = id == world.projects[0].0;
        let members = world.projects[1..].iter().filter(|_| is_root).map(|project| reference(project.0));
        let needs = world.dependencies.iter().filter(|pair| pair.0 == id);
        let needs = needs.map(|pair| format!("ResolvedClasspathDependency({},None)", reference(pair.1)));
        format!(
            "Project(id {id}, base: {}, {}{}configurations: List(compile, test), plugins: List(<none>))",
            if is_root { self.root.clone() } else { self.root.join(id) }.display(),
            field("aggregate", members.collect()),
            field("dependencies", needs.collect()),
        )
    }

    fn completions(&self, query: &str) -> Value {
        let world = self.world();
        let words: Vec<&str> = match query.strip_suffix("testOnly ").map(|scope| scope.trim_end_matches('/')) {
            _ if world.is_strange => return json!({"completions": 1}),
            Some(id) => world
                .projects
                .iter()
                .filter(|project| project.0 == id || id.is_empty())
                .flat_map(|p| p.2.clone())
                .chain(["--"])
                .collect(),
            None => world.projects.iter().map(|project| project.0).chain(["/", "{file:/build/}"]).collect(),
        };
        json!({"items": words.iter().map(|word| format!("{query}{word}")).collect::<Vec<_>>()})
    }

    /// What sbt prints for one of our questions.
    fn answer(&self, command: &str) -> Option<String> {
        let world = self.world();
        let policy = if self.version.starts_with('2') { "ReloadOnSourceChanges" } else { "WarnOnSourceChanges" };
        let suites = |id: &str| world.projects.iter().find(|project| project.0 == id).map(|project| &project.2);
        Some(match command.split([' ', '/']).collect::<Vec<_>>()[..] {
            ["alias"] => String::new(),
            ["print", "Global", "sbtVersion"] => format!("{}\n", self.version),
            ["show", "Global", "loadedBuild"] => format!("[info] sbt.internal.LoadedBuild@{:x}\n", world.loads),
            ["show", "Global", "onChangedBuildSource"] => format!("[info] {policy}\n"),
            ["project"] => "[info] root (in build file:/build/)\n".into(),
            ["inspect", id, "scalaHome"] if world.switched_scala.is_some() => {
                // Project.scala, `details`: the key is shown relative to the current project.
                format!("[info] Provided by:\n[info] \t{id} / scalaHome\n")
            }
            ["inspect", _, "scalaHome"] => "[info] Provided by:\n[info] \tGlobal / scalaHome\n".into(),
            ["show", "root" | "Test" | "Compile", .., "thisProject"] => (world.projects.iter())
                .map(|(id, ..)| format!("[info] {id} / thisProject\n[info] \t{}\n", self.describe(&world, id)))
                .collect(),
            ["show", id, "definedTestNames"] => format!("[info] * {}\n", suites(id)?.join("\n[info] * ")),
            ["show", "definedTestNames"] => (world.projects.iter())
                .map(|(id, _, suites)| several(&format!("{id} / Test / definedTestNames"), suites))
                .collect(),
            ["show", .., "thisProject"] => {
                format!("[info] {}\n", self.describe(&world, command.split([' ', '/']).nth(1)?))
            }
            ["session", "list"] => "[info] No session settings defined.\n".into(),
            ["show", .., "javacOptions" | "sourceGenerators"] => {
                command.split(' ').skip(1).map(|key| several(key, &[])).collect()
            }
            _ => return None,
        })
    }

    pub fn next(&mut self) -> Option<Value> {
        let message = read_frame(&mut self.stream)?;
        SBT.assert_message(&message);
        self.world().received.push(message.clone());
        Some(message)
    }

    /// Returns once a file written now is newer than the client's note of when the command started.
    pub fn await_client(&mut self) -> &mut Self {
        let mark = format!("[info] compiling {}", self.exec);
        self.print(&format!("{mark}\n"));
        let has_mark = |log: PathBuf| fs::read_to_string(log).is_ok_and(|text| text.contains(&mark));
        wait_until("the client has logged", SOON, || entries(&self.root.join("project/target/sbt-mcp")).any(has_mark));
        await_file_clock(&self.root);
        self
    }

    pub fn expect(&mut self, method: &str) -> &mut Self {
        while self.next().is_some_and(|message| message["method"] != method) {}
        self
    }

    pub fn start(&mut self) -> &mut Self {
        self.send(recorded("Processing", &Value::Null));
        self
    }

    pub fn print(&mut self, text: &str) -> &mut Self {
        self.notify("sbt/systemOut", text.bytes().map(u8::cast_signed).collect())
    }

    /// Writes sbt's own log of the current command line.
    pub fn log(&self, text: &str) {
        let file = self.root.join(LOG);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) -> &mut Self {
        self.send(json!({"method": method, "params": params}));
        self
    }

    pub fn end(&mut self, succeeded: bool) {
        let reply = recorded(if succeeded { "Done" } else { "-33000" }, &self.exec);
        self.start().send(reply);
    }

    /// Any reply to the exec.
    pub fn reply(&mut self, mut reply: Value) {
        reply["id"] = self.exec.clone();
        self.send(reply);
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        SBT.assert_message(&message);
        self.raw(&frame(&message));
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        let _ = self.stream.get_mut().write_all(bytes);
        self
    }

    pub fn close(&mut self) {
        let _ = self.stream.get_mut().shutdown(Shutdown::Both);
    }
}

/// One of several keys' lists, as `printSettings` in sbt 2's Aggregation.scala shows it.
fn several(key: &str, items: &[&str]) -> String {
    let lines: String = items.iter().map(|item| format!("[info] \t* {item}\n")).collect();
    format!("[info] {key}\n{}", if items.is_empty() { "[info] \t(empty)\n" } else { &lines })
}

/// File times are coarse, and lag behind the clock.
pub fn await_file_clock(root: &Path) {
    let (now, probe) = (SystemTime::now(), root.with_file_name("clock"));
    wait_until("file times have caught up", SOON, || fs::write(&probe, "x").is_ok() && changed_at(&probe) > Some(now));
}

/// The first recorded message that contains `text`, with its id replaced.
fn recorded(text: &str, id: &Value) -> Value {
    let line = RECORDING.lines().find(|line| line.starts_with('{') && line.contains(text)).unwrap();
    serde_json::from_str(&line.replace("\"ID\"", &id.to_string())).unwrap()
}
