//! Runs a folder of `tests/cases` on real sbt.

use std::{
    collections::BTreeMap,
    fs,
    process::Command,
    thread::sleep,
    time::{Duration, Instant},
};

use harness::{Bare, Build, Client, repository};
use sbt_mcp::files::matching;
use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

/// One test for each named folder of `tests/cases/GROUP`, with `_` for `-`.
macro_rules! cases {
    ($group:literal: $($name:ident),+ $(,)?) => {
        $(#[test]
        fn $name() {
            crate::case::check($group, &stringify!($name).replace('_', "-"));
        })+
    };
}
pub(crate) use cases;

#[derive(Deserialize)]
struct Case {
    /// `cargo xtask test --sbt-version` acts on it.
    #[serde(default)]
    skip: BTreeMap<String, String>,
    #[serde(default)]
    autostart: bool,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    sbt: Option<Value>,
    status: Value,
    first_reply: bool,
    has: Vec<String>,
    lacks: Vec<String>,
    problems_have: Vec<String>,
    rerun: Option<String>,
    within: Option<u64>,
    write: BTreeMap<String, String>,
    link: BTreeMap<String, String>,
    remove: Option<String>,
    other_client: Option<String>,
    commit: bool,
    pause: u64,
    files: BTreeMap<String, Value>,
}

pub fn check(group: &str, name: &str) {
    let build = real_build(name, &[&format!("tests/cases/{group}/{name}")]);
    let case: Case = serde_json::from_str(&build.read("case.json")).unwrap();
    let _users_sbt = (!case.autostart).then(|| build.start_sbt(binary()));
    let mut client = client(&build, if case.autostart { &["--autostart"] } else { &[] });
    for step in case.steps {
        step.take(&build, &mut client);
    }
}

#[test]
fn every_folder_is_a_case_with_a_test() {
    let list = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let tests = String::from_utf8(list.stdout).unwrap();
    let folders: Vec<_> = matching(&repository("tests/cases"), "*/*").filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap().replace('-', "_");
        assert_eq!(tests.matches(&format!("::{name}: test")).count(), 1, "one `cases!` must name {name}");
        let case: Case = serde_json::from_slice(&fs::read(folder.join("case.json")).expect(&name)).expect(&name);
        for (versions, reason) in case.skip {
            let is_version = versions.split('.').all(|number| number.parse::<u32>().is_ok());
            assert!(is_version && !reason.is_empty(), "`skip` of {name} needs a version and a reason");
        }
    }
}

impl Step {
    fn take(self, build: &Build, client: &mut Client) {
        for (path, content) in &self.write {
            build.write(path, content);
        }
        for (path, target) in &self.link {
            build.link(path, target);
        }
        if self.commit {
            commit_all(build);
        }
        if let Some(folder) = &self.remove {
            // sbt may be writing its log there.
            harness::wait_until("the folder is gone", SOON, || fs::remove_dir_all(build.root.join(folder)).is_ok());
        }
        if let Some(command) = &self.other_client {
            assert!(Bare::connect(build).run(command).0, "{command}");
        }
        // What must not happen has no condition to wait for.
        sleep(Duration::from_secs(self.pause));
        for (path, allowed) in &self.files {
            let text = build.read(path);
            assert!(one_or_more(allowed).contains(&text.as_str().into()), "{path} is {text:?}, not {allowed}");
        }
        let Some(arguments) = self.sbt else { return };
        let began = Instant::now();
        let result = if self.first_reply { client.call("sbt", arguments) } else { client.complete(arguments) };
        assert!(self.within.is_none_or(|limit| began.elapsed().as_secs() < limit), "too late: {result:#}");
        let allowed = one_or_more(&self.status);
        assert!(allowed.contains(&result["status"]), "not {allowed:?}: {result:#}");
        for (texts, part, wanted) in [
            (&self.has, &result, true),
            (&self.lacks, &result, false),
            (&self.problems_have, &result["problems"], true),
        ] {
            for text in texts {
                assert_eq!(part.to_string().contains(text), wanted, "{text:?} in {result:#}");
            }
        }
        if let Some(status) = self.rerun {
            let problems = result["problems"].as_array().unwrap().iter();
            let reruns: Vec<_> = problems.filter_map(|problem| problem["rerun"].as_str()).collect();
            assert!(!reruns.is_empty(), "no rerun in {result:#}");
            for rerun in reruns {
                assert_has(&client.sbt(rerun), &status, &[]);
            }
        }
    }
}

fn one_or_more(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
