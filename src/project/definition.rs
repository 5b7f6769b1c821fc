//! Finds every file that a load may read: those that sbt takes by their place, and those that the build names.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    time::SystemTime,
};

use walkdir::WalkDir;

use super::{
    Project,
    fingerprint::{FILE_CLOCK_TICK, Fingerprint},
    paths::paths_in,
    root::{has_extension, has_sbt_file},
};
use crate::files::entries;

/// A larger file is known by its size and time alone.
const MAX_HASHED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Definition {
    pub fingerprint: Fingerprint,
    /// Its sources, for what sbt does not tell or cannot be asked safely.
    pub code: String,
    /// Those whose files count by their place, where a deleted one leaves its only trace.
    pub folders: BTreeSet<PathBuf>,
}

struct Scan<'a> {
    found: Definition,
    root: &'a Path,
    /// The folders that have been searched for named files.
    searched: HashSet<PathBuf>,
    should_stop: &'a dyn Fn() -> bool,
}

impl Definition {
    /// `globals` hold the user's global settings and plugins. Once `should_stop` says so, files are left out.
    pub fn scan(root: &Path, projects: &[Project], globals: &[PathBuf], should_stop: &dyn Fn() -> bool) -> Self {
        let mut scan = Scan { found: Self::default(), root, searched: HashSet::new(), should_stop };
        scan.found.fingerprint.taken = SystemTime::now() - FILE_CLOCK_TICK;
        let mut global_code = String::new();
        for global in globals {
            global_code += &scan.add_sbt_files(global);
            global_code += &scan.add_tree(&global.join("plugins")).1;
        }
        scan.add_build(root, projects.iter().map(|project| project.base.clone()).collect(), global_code);
        scan.found
    }
}

impl Scan<'_> {
    /// `bases` are the folders of its projects, if they are known.
    fn add_build(&mut self, root: &Path, mut bases: BTreeSet<PathBuf>, mut code: String) {
        if bases.is_empty() {
            bases.extend(likely_project_folders(root));
        }
        bases.insert(root.to_owned());
        for base in &bases {
            code += &self.add_sbt_files(base);
        }
        let meta_build = root.join("project");
        let (meta_settings, meta_code) = self.add_tree(&meta_build);
        code += &meta_code;
        self.found.code += &code;

        // A path is often joined from several strings in ways that we cannot follow, so inside the build each word
        // of any string may name a file. All text between two quotes counts, so that a stray quote hides nothing.
        let all_code = code + &meta_settings;
        let strings = all_code.split('"').filter(|text| !text.contains('\n') && !text.contains("://"));
        let words = strings.flat_map(|text| text.split('/')).collect();
        for base in &bases {
            self.add_named_in(base, &words);
        }
        for path in paths_in(&all_code).iter().filter(|path| path.starts_with("..") || path.is_absolute()) {
            self.add_named(&root.join(path), &words);
        }
        // A whole folder counts only if the meta-build spells out its path, as it does for more sources or a plugin.
        for path in paths_in(&meta_settings) {
            let Some(path) = [&meta_build, root].iter().find_map(|start| start.join(&path).canonicalize().ok()) else {
                continue;
            };
            self.add_named(&path, &words);
            let code = if !self.root.starts_with(&path) {
                self.add_tree(&path).1
            } else if path != self.root && has_sbt_file(&path) {
                // An example inside a plugin's checkout uses that plugin.
                self.add_tree(&path.join("src/main")).1
            } else {
                continue;
            };
            self.found.code += &code;
        }
    }

    /// Returns their text.
    fn add_sbt_files(&mut self, folder: &Path) -> String {
        self.found.folders.insert(folder.to_owned());
        entries(folder).filter(|path| has_extension(path, "sbt")).map(|path| self.add_file(&path)).collect()
    }

    /// Returns the text of its `.sbt` files, and that of its Scala files.
    fn add_tree(&mut self, folder: &Path) -> (String, String) {
        let mut texts = (String::new(), String::new());
        let should_stop = self.should_stop;
        let walk = WalkDir::new(folder).follow_links(true).into_iter();
        let walk = walk.filter_entry(|entry| entry.depth() == 0 || !is_clutter(entry.path()));
        for entry in walk.flatten().take_while(|_| !should_stop()) {
            let text = self.add_file(entry.path());
            if entry.file_type().is_dir() {
                self.found.folders.insert(entry.into_path());
            } else if has_extension(entry.path(), "sbt") {
                texts.0 += &text;
            } else if has_extension(entry.path(), "scala") {
                texts.1 += &text;
            }
        }
        texts
    }

    fn add_named_in(&mut self, folder: &Path, words: &HashSet<&str>) {
        if !self.searched.insert(folder.to_owned()) || (self.should_stop)() {
            return;
        }
        // A build names its outputs too, and a reload after every run of the tests would be a high price.
        let is_output = |path: &Path| path.ends_with("target") || has_extension(path, "log");
        // The folders beside the build are other people's.
        let is_above = self.root != folder && self.root.starts_with(folder);
        for path in entries(folder) {
            if words.contains(name(&path)) && !is_output(&path) && !(is_above && path.is_dir()) {
                self.add_named(&path, words);
            }
        }
    }

    /// A file, another build, or a folder in which files may be named.
    fn add_named(&mut self, path: &Path, words: &HashSet<&str>) {
        let Ok(path) = path.canonicalize() else { return };
        self.add_file(&path);
        if !self.found.folders.contains(&path) && has_sbt_file(&path) {
            self.add_build(&path, BTreeSet::new(), String::new());
        }
        self.add_named_in(&path, words);
    }

    /// Returns its text.
    fn add_file(&mut self, path: &Path) -> String {
        let Some(metadata) = path.metadata().ok().filter(fs::Metadata::is_file) else { return String::new() };
        let mut hasher = DefaultHasher::new();
        let mut content = Vec::new();
        match metadata.len() {
            // The files of /proc claim to be empty, and never read the same.
            0 => {}
            1..=MAX_HASHED_BYTES => content = fs::read(path).unwrap_or_default(),
            length => (length, metadata.modified().ok()).hash(&mut hasher),
        }
        content.hash(&mut hasher);
        self.found.fingerprint.hashes.insert(path.to_owned(), hasher.finish());
        String::from_utf8_lossy(&content).into_owned()
    }
}

/// For a build whose projects sbt has not listed. A folder with a `project` of its own is another build.
fn likely_project_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_likely = |path: &Path| {
        !is_clutter(path) && !matches!(name(path), "project" | "src" | "node_modules") && !path.join("project").exists()
    };
    let walk = WalkDir::new(root).min_depth(1).max_depth(3).into_iter();
    let folders = walk.filter_entry(move |entry| entry.file_type().is_dir() && is_likely(entry.path()));
    folders.flatten().map(|entry| entry.into_path())
}

/// Output, hidden files, and what editors and merges leave behind.
fn is_clutter(path: &Path) -> bool {
    let name = name(path);
    let endings = ["~", ".swp", ".bak", ".orig", ".tmp", "___jb_tmp___", "___jb_old___"];
    name == "target" || name.starts_with(['.', '#']) || endings.iter().any(|ending| name.ends_with(ending))
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `files` are paths from the build's parent, each with its text and whether it counts.
    #[track_caller]
    fn check(files: &[(&str, &str, bool)]) {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for (file, text, _) in files {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), text.replace("TOP", top.to_str().unwrap())).unwrap();
        }
        let found = Definition::scan(&top.join("b"), &[], &[top.join("global")], &|| false).fingerprint.hashes;
        let expected: BTreeSet<_> = files.iter().filter(|file| file.2).map(|file| top.join(file.0)).collect();
        assert_eq!(found.into_keys().collect::<BTreeSet<_>>(), expected);
    }

    #[test]
    fn files_count_by_their_place() {
        check(&[
            ("b/a.sbt", "", true),
            ("b/core/b.sbt", "", true),
            ("b/project/versions.conf", "", true),
            ("b/project/project/d.sbt", "", true),
            ("b/project/src/main/java/E.java", "", true),
            ("global/credentials.sbt", "", true),
            ("global/plugins/P.scala", "", true),
            ("global/plugins/target/x", "", false),
            ("b/F.scala", "", false),
            ("b/core/src/G.scala", "", false),
            ("b/project/target/H.scala", "", false),
            ("b/project/.bloop/b.json", "", false),
            ("b/project/C.scala~", "", false),
            ("b/project/#C.scala#", "", false),
        ]);
    }

    #[test]
    fn files_count_by_being_named() {
        let definition = "\u{feff}// 5\" disks\r\nread(file(\"conf\") / \"größe.txt\"); read(\"../VERSION\")\r\n\
            read(\"TOP/abs.txt\"); log(\"test.log\"); url(\"https://example.invalid/public\")";
        check(&[
            ("b/build.sbt", definition, true),
            ("b/project/Env.scala", "load(base / \".env\")", true),
            ("b/conf/größe.txt", "", true),
            ("b/core/.env", "", true),
            ("VERSION", "", true),
            ("abs.txt", "", true),
            ("b/conf/other.txt", "", false),
            ("b/test.log", "", false),
            ("b/public", "", false),
        ]);
    }

    #[test]
    fn neither_a_word_nor_the_way_up_brings_in_a_whole_folder() {
        let meta = r#"libraryDependencies += "com.typesafe" % "config" % "1.4.3"
            Compile / unmanagedSourceDirectories += baseDirectory.value / ".." / "versions"
            val up = baseDirectory.value / ".." / ".."; cache := file("TOP")"#;
        check(&[
            ("b/build.sbt", r#"lazy val c = project.in(file("config")); read(base / ".."); dependency("cats")"#, true),
            ("b/project/plugins.sbt", meta, true),
            ("b/versions/Versions.scala", "", true),
            ("b/config/src/main/scala/A.scala", "", false),
            ("b/src/main/scala/B.scala", "", false),
            ("notes.txt", "", false),
            ("versions/other.txt", "", false),
            ("cats/build.sbt", "", false),
        ]);
    }

    #[test]
    fn of_a_plugin_around_the_build_only_the_definition_and_the_sources_count() {
        check(&[
            ("b/project/plugins.sbt", r#"dependsOn(RootProject(file("../..")))"#, true),
            ("build.sbt", "", true),
            ("src/main/scala/Plugin.scala", "", true),
            ("b/src/main/scala/A.scala", "", false),
            ("docs/index.md", "", false),
        ]);
    }

    #[test]
    fn other_builds_count_and_a_plugins_sources_too() {
        check(&[
            ("b/build.sbt", r#"dependsOn(RootProject(file("../lib")))"#, true),
            ("b/project/plugins.sbt", r#"dependsOn(uri("file:../plugin")); dirs += base / "shared" / "code""#, true),
            ("lib/build.sbt", r#"read("v.txt"); RootProject(file("../b"))"#, true),
            ("lib/v.txt", "", true),
            ("lib/project/D.scala", "", true),
            ("plugin/build.sbt", "", true),
            ("plugin/src/main/scala/P.scala", "", true),
            ("b/shared/code/a/S.scala", "", true),
            ("lib/src/main/scala/L.scala", "", false),
            ("b/shared/README.md", "", false),
        ]);
    }
}
