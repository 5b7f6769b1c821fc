//! `changed_since` on real sbt, beside the full `test` on generated graphs of projects.

use std::{collections::BTreeSet, fs};

use harness::{Build, Client};
use serde_json::{Value, json};

use crate::support::*;

crate::case::cases!("shortcuts": changed_after_setup, changed_generator_input, changed_symlinked_sources);

const PROJECTS: usize = 7;

fn since(client: &mut Client, command: &str, revision: &str) -> Value {
    client.complete(json!({"command": command, "changed_since": revision, "tail_lines": 0}))
}

/// Each project's code is `ok` only if its own files and all that it depends on are. Returns the files that matter.
fn generate(build: &Build, random: &mut fastrand::Rng) -> Vec<String> {
    let mut definition = "ThisBuild / scalaVersion := \"2.12.20\"\n".to_owned();
    definition += "ThisBuild / libraryDependencies += \"org.scalatest\" %% \"scalatest\" % \"3.2.19\" % Test\n";
    let mut files = Vec::new();
    let mut add = |path: String, text: String| {
        build.write(&path, text);
        files.push(path);
    };
    add("shared/Shared.scala".into(), "object Shared { def ok = true }".into());
    for id in 0..PROJECTS {
        let mut main = format!("J{id}.ok");
        let mut test = format!("M{id}.ok");
        let mut settings = String::new();
        for need in 0..id {
            let (mapping, code, used) = match random.u8(..9) {
                0 => ("compile", &mut main, "M"),
                1 => ("test", &mut test, "M"),
                2 => ("test->test", &mut test, "T"),
                3 => ("compile->compile;test->test", &mut test, "T"),
                _ => continue,
            };
            settings += &format!(".dependsOn(p{need} % \"{mapping}\")");
            *code += &format!(" && {used}{need}.ok");
        }
        if id % 3 == 1 {
            settings += ".settings(Compile / unmanagedSourceDirectories += baseDirectory.value / \"..\" / \"shared\")";
            main += " && Shared.ok";
        }
        // Ties that `dependsOn` does not show, to any project but the first two and the last.
        let other = random.usize(2..PROJECTS - 1);
        match random.u8(..6) {
            _ if other == id || id == PROJECTS - 1 => {}
            0 => {
                build.link(
                    &format!("p{id}/src/test/scala/linked"),
                    &format!("../../../../p{other}/src/main/scala/open"),
                );
                test += &format!(" && O{other}.ok");
            }
            1 => {
                build.link(
                    &format!("p{id}/src/main/scala/O.scala"),
                    &format!("../../../../p{other}/src/main/scala/open/O.scala"),
                );
                main += &format!(" && O{other}.ok");
            }
            way @ (2 | 3) => {
                let folder = if way == 2 {
                    format!("(LocalProject(\"p{other}\") / baseDirectory).value")
                } else {
                    format!("file(\"p{other}\")")
                };
                settings += &format!(
                    ".settings(Test / sourceGenerators += Def.task {{ val out = (Test / sourceManaged).value / \"G.scala\"; \
                     IO.write(out, \"object G{id} {{ def ok = \" + IO.read({folder} / \"src/main/resources/r{other}.md\") + \" }}\"); \
                     Seq(out) }}.taskValue)"
                );
                test += &format!(" && G{id}.ok");
            }
            _ => {}
        }
        add(format!("p{id}/src/main/scala/open/O.scala"), format!("object O{id} {{ def ok = true }}"));
        main += &format!(" && O{id}.ok");
        definition += &format!("lazy val p{id} = project{settings}\n");
        main += &format!(" && scala.io.Source.fromResource(\"r{id}.md\").mkString.toBoolean");
        add(format!("p{id}/src/main/resources/r{id}.md"), "true".into());
        add(format!("p{id}/src/main/java/J{id}.java"), format!("class J{id} {{ static boolean ok = true; }}"));
        add(format!("p{id}/src/main/scala/M{id}.scala"), format!("object M{id} {{ def ok = true && {main} }}"));
        add(format!("p{id}/src/test/scala/T{id}.scala"), format!("object T{id} {{ def ok = true && {test} }}"));
        let suite =
            format!("class S{id} extends org.scalatest.funsuite.AnyFunSuite {{ test(\"t\")(assert(T{id}.ok)) }}");
        build.write(format!("p{id}/src/test/scala/S{id}.scala"), suite);
    }
    let members: Vec<_> = (0..PROJECTS).map(|id| format!("p{id}")).collect();
    definition += &format!("lazy val root = project.in(file(\".\")).aggregate({})\n", members.join(", "));
    definition += "lazy val outside = project.dependsOn(p0)\n";
    build.write("outside/src/main/scala/Broken.scala", "no Scala");
    build.write("build.sbt", definition);
    build.write(".gitignore", "*.log\n.bsp\n");
    files
}

/// The last lines of a command name each task that failed.
fn failed_tasks(result: &Value) -> BTreeSet<String> {
    let tasks = output_lines(result).into_iter().filter_map(|line| line.strip_prefix("[error] (")?.split_once(')'));
    tasks.map(|(task, _)| task.to_owned()).collect()
}

/// Returns the server, with its checkout as it was committed.
fn compare_with_full_test(seed: u64, changes: usize) -> Served {
    let mut random = fastrand::Rng::with_seed(seed);
    let build = real_build("graph", &[]);
    let files = generate(&build, &mut random);
    let served = Served::new(build);
    let (build, mut client) = (&served.build, served.client());
    assert_has(&since(&mut client, "test", "HEAD"), "not_run", &["needs a git checkout"]);
    for command in ["init -q", "add -- . :!target :!*/target/*", "commit -qm first"] {
        git(build, command);
    }
    assert_eq!(client.sbt("test")["tests"]["passed"], PROJECTS);
    for change in 0..changes {
        // Every other change is to a file that a link or a generator may lead to.
        let is_open = |file: &&String| change % 2 == 0 || file.ends_with("O.scala") || file.ends_with(".md");
        let file = random.choice(files.iter().filter(is_open).collect::<Vec<_>>()).unwrap();
        match change % 4 {
            0 | 1 => build.write(file, build.read(file).replace("true", "false")),
            2 => build.remove(file),
            _ => git(build, &format!("mv {file} p{}/moved", random.usize(..PROJECTS))),
        }
        let narrowed = since(&mut client, full_test(), "HEAD");
        let full = client.complete(json!({"command": full_test(), "tail_lines": 0}));
        assert_has(&full, "failed", &[]);
        assert_has(&narrowed, "failed", &[]);
        assert_eq!(
            failed_tasks(&narrowed),
            failed_tasks(&full),
            "seed {seed}, change {change} of {file}: {narrowed:#}"
        );
        git(build, "reset -q --hard");
    }
    served
}

#[test]
fn only_what_a_change_reaches_runs_and_no_failure_is_missed() {
    let served = compare_with_full_test(1, 8);
    let (build, mut client) = (&served.build, served.client());
    for ignored in
        ["README.md", "p1/notes.md", "p1/debug.log", "p1/target/file", ".idea/misc.xml", ".codex/config.toml"]
    {
        build.write(ignored, "");
    }
    assert_has(&since(&mut client, "test", "HEAD"), "no_tests_ran", &["No change"]);
    assert_has(&since(&mut client, "compile", "HEAD"), "not_run", &["No change"]);
    for revision in ["nowhere", "--output=written", "HEAD; touch written", "$(touch written)", "HEAD..HEAD"] {
        assert_has(&since(&mut client, "test", revision), "not_run", &["names no commit", "HEAD~1"]);
    }
    assert!(!build.root.join("written").exists());
    for command in ["p1/test", "testOnly S1", "clean; test"] {
        assert_has(&since(&mut client, command, "HEAD"), "not_run", &["plain `test`"]);
    }

    build.write("p6/src/test/scala/größe.scala", "class Untracked");
    let leaf = since(&mut client, full_test(), "HEAD");
    assert_has(&leaf, "succeeded", &["reach: p6. Other projects, left out: 7"]);
    assert_eq!(leaf["tests"]["passed"], 1);
    assert_has(&since(&mut client, "compile", "HEAD"), "not_run", &["No change"]);
    git(build, "add p6/src");
    git(build, "commit -qm second");
    for command in ["Test / compile", "testQuick"] {
        assert_has(&since(&mut client, command, "HEAD~1"), "succeeded", &["reach: p6."]);
    }
    // What another branch has changed since the two parted is no change of ours.
    for command in
        ["checkout -qb other HEAD~1", "rm -q p1/src/test/scala/S1.scala", "commit -qm theirs", "checkout -q -"]
    {
        git(build, command);
    }
    assert_has(&since(&mut client, "test", "other"), "succeeded", &["reach: p6."]);
    let shell = build.command(binary()).args(["run", "--changed-since", "HEAD~1", "test"]).output().unwrap();
    assert!(shell.status.success() && String::from_utf8_lossy(&shell.stdout).contains("reach: p6."), "{shell:?}");

    // The root has sources of its own here, and must not aggregate for them. sbt 2 has no key that does not.
    build.write("src/test/scala/Top.scala", "class Top extends org.scalatest.funsuite.AnyFunSuite { test(\"t\") {} }");
    let with_root = since(&mut client, full_test(), "HEAD~1");
    assert_eq!(with_root["tests"]["passed"], if is_sbt_2() { PROJECTS + 1 } else { 2 }, "{with_root:#}");
    fs::remove_dir_all(build.root.join("src")).unwrap();
    build.write("p0/src/main/resources/data.csv", "");
    let dependants = since(&mut client, "compile", "HEAD");
    assert!(dependants["status"] == "succeeded" && !mentions(&dependants, "outside"), "{dependants:#}");
    build.write("p1/data.csv", "");
    let all = since(&mut client, full_test(), "HEAD");
    assert_has(&all, "succeeded", &["all projects, since p1/data.csv has changed"]);
    assert_eq!(all["tests"]["passed"], PROJECTS);

    // Nothing depends on p6 but for this.
    let borrowed = "(LocalProject(\"p6\") / Test / sources).value.filter(_.getName == \"Extra.scala\")";
    build.write("p0/reader.sbt", format!("Test / sources ++= {borrowed}"));
    git(build, "add p1/data.csv p0/src p0/reader.sbt");
    git(build, "commit -qm third");
    build.write("p6/src/test/scala/Extra.scala", "object Extra { val ok = J6.ok }");
    assert_has(&since(&mut client, "Test/compile", "HEAD"), "failed", &["changes reach p6", "not found: value J6"]);
    build.remove("p6/src/test/scala/Extra.scala");
}

#[test]
#[ignore = "takes minutes: cargo xtask test --slow"]
fn no_failure_is_missed_in_other_graphs() {
    for seed in 2..6 {
        compare_with_full_test(seed, 16);
    }
}
