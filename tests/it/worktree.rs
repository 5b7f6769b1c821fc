//! `--warm` in a new git worktree: whatever differs from the main checkout, it ends as a cold one does.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    thread,
    time::SystemTime,
};

use harness::{Build, compiled_sources, repository, toolchain, wait_until};
use sbt_mcp::{
    ahead::fill_new_worktree,
    files::{changed_at, matching},
    log::store,
};
use serde_json::{Value, json};

use crate::support::*;

const FIXTURE: &str = "tests/builds/worktree";
const NOTE: &str = "started warm";

/// Each project, and how many sources it compiles in a warm worktree that has every difference. `None` if it fails.
const PROJECTS: [(&str, Option<u32>); 18] = [
    ("same", Some(0)),
    // The changed one, the one that depends on it, and the new one.
    ("edited", Some(3)),
    ("misses", None),
    ("emptied", Some(0)),
    ("resources", Some(0)),
    ("options", None),
    ("library", None),
    ("upgraded", Some(1)),
    // The one whose class holds its path.
    ("located", Some(1)),
    ("three", Some(1)),
    ("generated", Some(1)),
    ("semantic", Some(1)),
    ("processor", Some(0)),
    ("processed", Some(1)),
    ("packed", Some(1)),
    ("unpacking", None),
    ("upstream", Some(1)),
    ("downstream", Some(1)),
];

/// What the branch deletes. It also adds or changes the files of the fixture's `branch`.
const DELETED: [&str; 9] = [
    "edited/Deleted.scala",
    "emptied/Last.scala",
    "misses/Needed.scala",
    "resources/src/main/resources/deleted.txt",
    "library/build.sbt",
    "three/Deleted.scala",
    "processed/Deleted.java",
    "project/Deleted.scala",
    "dropped/Dropped.scala",
];

#[test]
fn a_warm_worktree_ends_as_a_cold_one() {
    let main = compiled_main("main", None);
    let tree = branch(&main, || true);
    let main_before = change_times(&main);
    let cold = outcome(&tree, &[]);
    git(&tree, "clean -xfdq");

    // A limit on the size of files stops the copy at the one large class: with a signal, or with an error.
    let killed = copy_with_small_files(&tree, "");
    let is_linux = cfg!(target_os = "linux");
    assert_eq!(killed.signal().is_some(), is_linux);
    assert!(copy_with_small_files(&tree, "trap '' XFSZ;").code().is_some());
    assert_eq!(tree.root.join("same/target/scala-2.13/classes").exists(), !is_linux);
    assert!(!store::folder(&tree.root).join("worktree").exists());

    let warm = outcome(&tree, &["--warm"]);
    assert_same(&warm, &cold);
    assert!(mentions(&warm.results[0]["notes"], NOTE) && !mentions(&cold.results[0], NOTE));
    assert!(!warm.results[1..].iter().any(|result| mentions(result, NOTE)));
    let compiled: Vec<_> = PROJECTS.iter().zip(&warm.results).map(|((id, _), result)| (*id, sources(result))).collect();
    assert_eq!(compiled, PROJECTS);
    assert_nothing_names(&main, &warm);
    assert!(!tree.root.join("dropped").exists() && !tree.root.join("untracked").exists());
    assert!(change_times(&main) == main_before);

    // What a `clean` has removed stays away.
    fs::remove_dir_all(tree.root.join("same/target")).unwrap();
    assert_eq!(fill_new_worktree(&tree.root), None);
    git(&tree, "clean -xfdq");
    tree.write("project/build.properties", "sbt.version=1.12.0\n");
    assert_eq!(fill_new_worktree(&tree.root), None);
    assert_eq!(fill_new_worktree(&main.root), None);
}

#[test]
#[ignore = "takes minutes: cargo xtask test --slow"]
fn any_mix_of_differences_ends_as_in_a_cold_worktree() {
    let main = compiled_main("my mäin 銀行", None);
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let tree = branch(&main, || random.bool());
        let cold = outcome(&tree, &[]);
        git(&tree, "clean -xfdq");
        let warm = if seed == 0 {
            // Only a part arrives, and no later start adds to it.
            copy_with_small_files(&tree, "trap '' XFSZ;");
            outcome(&tree, &[])
        } else {
            outcome(&tree, &["--warm"])
        };
        eprintln!("seed {seed}");
        assert_same(&warm, &cold);
        assert_nothing_names(&main, &warm);
    }
}

/// Zinc drops its analysis there, and before 1.10 it keeps the classes.
#[test]
#[ignore = "needs JDK 21: cargo xtask test --slow"]
fn another_jdk_finds_no_class_of_the_main_checkout() {
    for version in ["1.9.9", "1.13.0"] {
        let main = compiled_main("main", Some(version));
        let mut tree = branch(&main, || true);
        let home = toolchain::jdk(21).unwrap();
        tree.environment.push(("JAVA_HOME", home.clone().into()));
        let (_, path) = tree.environment.iter_mut().find(|(name, _)| *name == "PATH").unwrap();
        *path = format!("{}/bin:{}", home.display(), path.display()).into();
        let cold = outcome(&tree, &[]);
        git(&tree, "clean -xfdq");
        let warm = outcome(&tree, &["--warm"]);
        assert_same(&warm, &cold);
        assert!(mentions(&warm.results[0]["notes"], NOTE));
        assert_eq!(sources(&warm.results[0]), sources(&cold.results[0]), "the JDK is not another");
    }
}

#[test]
#[ignore = "takes a minute: cargo xtask test --slow"]
fn old_versions_start_warm_where_the_sources_are_the_same() {
    for (version, resources) in [("1.4.9", "docs"), ("1.9.9", "resources")] {
        let main = real_build("old", &[]);
        set_version(&main, version);
        main.write("src/main/scala/Same.scala", "class Same");
        main.write(format!("src/main/{resources}/größe 1.txt"), "");
        main.write("src/test/scala/Changed.scala", "class Old");
        commit_all(&main);
        assert_has(&client(&main, &["--autostart"]).sbt("Test/products"), "succeeded", &[]);
        let tree = main.add_worktree();
        tree.write("src/test/scala/Changed.scala", "class New");
        let result = client(&tree, &["--autostart", "--warm"]).sbt("Test/products");
        assert_has(&result, "succeeded", &[NOTE]);
        assert_eq!(sources(&result), Some(1), "{result:#}");
        assert_eq!(matching(&tree.root, "target/*/test-classes/*").count(), 1);
    }
}

#[test]
fn output_that_is_being_written_or_cleaned_arrives_whole_or_not_at_all() {
    let main = real_build("busy", &[]);
    main.write("build.sbt", "scalaVersion := \"3.3.6\"");
    (0..40).for_each(|n| main.write(format!("C{n}.scala"), format!("class C{n}; object C{n}")));
    commit_all(&main);
    let tree = main.add_worktree();
    let mut client = client(&main, &["--autostart"]);
    assert_has(&client.sbt("compile"), "succeeded", &[]);
    let whole = contents(&main.root, "target/*/classes/**/*");
    let rebuilding = thread::spawn(move || ["clean; compile"; 4].map(|line| client.sbt(line)));
    let mut was_refused = false;
    while !rebuilding.is_finished() {
        git(&tree, "clean -xfdq");
        let has_copied = fill_new_worktree(&tree.root).is_some();
        let arrived = contents(&tree.root, "target/*/classes/**/*");
        assert!(if has_copied { arrived == whole } else { arrived.is_empty() }, "{:?}", arrived.keys());
        was_refused |= !has_copied;
    }
    rebuilding.join().unwrap().iter().for_each(|result| assert_has(result, "succeeded", &[]));
    assert!(was_refused);
    wait_until("a quiet checkout is copied", SOON, || {
        git(&tree, "clean -xfdq");
        fill_new_worktree(&tree.root).is_some()
    });
}

/// The result for each project, and then that of the tests. With them, the output of the projects that compiled.
struct Outcome {
    results: Vec<Value>,
    files: BTreeMap<PathBuf, Vec<u8>>,
}

fn outcome(build: &Build, flags: &[&str]) -> Outcome {
    let mut client = client(build, &[&["--autostart", "--no-compile-ahead"], flags].concat());
    let mut outcome = Outcome { results: Vec::new(), files: BTreeMap::new() };
    for (id, _) in PROJECTS {
        let result = client.complete(json!({"command": format!("{id}/Test/products"), "tail_lines": 100}));
        if result["status"] == "succeeded" {
            for folder in ["classes", "test-classes", "meta"] {
                outcome.files.extend(contents(&build.root, &format!("{id}/target/*/{folder}/**/*")));
            }
        }
        outcome.results.push(result);
    }
    outcome.results.push(client.sbt("same/test"));
    outcome.files.extend(contents(&build.root, "project/target/*/*/classes/**/*"));
    drop(client);
    wait_until("sbt has ended", SOON, || jvms(build).is_empty());
    outcome
}

#[track_caller]
fn assert_same(warm: &Outcome, cold: &Outcome) {
    let verdict = |result: &Value| {
        let errors = problems(result).iter().filter(|problem| problem["kind"] != "warning");
        json!([result["command"], result["status"], result["tests"], errors.collect::<Vec<_>>()])
    };
    for (warm, cold) in warm.results.iter().zip(&cold.results) {
        assert_eq!(verdict(warm), verdict(cold));
    }
    assert_eq!(cold.results.last().unwrap()["tests"]["failed"], 1);
    assert_eq!(warm.files.keys().collect::<Vec<_>>(), cold.files.keys().collect::<Vec<_>>());
    for (file, bytes) in &warm.files {
        assert!(*bytes == cold.files[file], "{} differs", file.display());
    }
}

#[track_caller]
fn assert_nothing_names(main: &Build, outcome: &Outcome) {
    // Its scratch folder, which unlike its name is spelled in one way only.
    let path = main.root.parent().unwrap().to_str().unwrap();
    assert!(!outcome.results.iter().any(|result| mentions(result, path)), "{:#}", json!(outcome.results));
    for (file, bytes) in &outcome.files {
        assert!(!String::from_utf8_lossy(bytes).contains(path), "{} names the main checkout", file.display());
    }
}

/// How many sources a command compiled, if it succeeded.
fn sources(result: &Value) -> Option<u32> {
    (result["status"] == "succeeded").then(|| compiled_sources(result["output"].as_str().unwrap_or_default()))
}

/// It has files that git does not know, and all of it compiles.
fn compiled_main(name: &str, version: Option<&str>) -> Build {
    let main = real_build(name, &[&format!("{FIXTURE}/main")]);
    version.inspect(|version| set_version(&main, version));
    main.write("same/Large.scala", format!("class Large {{ def text = \"{}\" }}", "x".repeat(60_000)));
    commit_all(&main);
    main.write("edited/Untracked.scala", "class Untracked");
    main.write("untracked/Untracked.scala", "class Untracked");
    main.write("resources/src/main/resources/untracked.txt", "");
    let ids = PROJECTS.map(|(id, _)| id).into_iter().chain(["dropped", "untracked"]);
    let command = ids.fold("all".into(), |line: String, id| format!("{line} {id}/Test/products"));
    assert_has(&client(&main, &["--autostart"]).sbt(&command), "succeeded", &[]);
    wait_until("sbt has ended", SOON, || jvms(&main).is_empty());
    main
}

/// A worktree with those differences that are `wanted`.
fn branch(main: &Build, mut wanted: impl FnMut() -> bool) -> Build {
    let tree = main.add_worktree();
    for (file, bytes) in contents(&repository(FIXTURE).join("branch"), "**/*").into_iter().filter(|_| wanted()) {
        tree.write(file, bytes);
    }
    DELETED.into_iter().filter(|_| wanted()).for_each(|file| git(&tree, &format!("rm -q {file}")));
    git(&tree, "add .");
    tree
}

/// Starts warm with files of at most 32 KiB, and with a launcher that exits at once.
fn copy_with_small_files(tree: &Build, traps: &str) -> std::process::ExitStatus {
    let script = format!("{traps} ulimit -c 0; ulimit -f 64; exec \"$0\" run --autostart --warm --sbt false compile");
    tree.command("sh").args(["-c", &script]).arg(binary()).output().unwrap().status
}

fn contents(root: &Path, pattern: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |file: PathBuf| Some((file.strip_prefix(root).unwrap().to_owned(), fs::read(file).ok()?));
    matching(root, pattern).filter_map(read).collect()
}

/// Git's own files are left out, since those of a worktree are among them.
fn change_times(build: &Build) -> BTreeMap<PathBuf, Option<SystemTime>> {
    let files = matching(&build.root, "**/*").filter(|file| !file.starts_with(build.root.join(".git")));
    files.map(|file| (file.clone(), changed_at(&file))).collect()
}
