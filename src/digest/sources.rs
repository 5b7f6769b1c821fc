//! The build's own source files, which stack frames give only by name.

use std::{
    cell::OnceCell,
    cmp::Reverse,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    place::{Frame, Place, split_class},
    rerun::TestId,
    text::has_words,
    walk::walk,
};
use crate::project::Project;

const MAX_SOURCE_BYTES: u64 = 4 << 20;

/// The tree is walked once, when a file is first sought in it.
pub struct Sources {
    pub root: PathBuf,
    pub projects: Vec<Project>,
    by_name: OnceCell<BTreeMap<String, Vec<SourceFile>>>,
}

struct SourceFile {
    /// As in a [`Place`].
    path: String,
    package: OnceCell<String>,
}

impl Sources {
    pub fn new(root: &Path, projects: &[Project]) -> Self {
        Self { root: root.to_owned(), projects: projects.to_vec(), by_name: OnceCell::new() }
    }

    /// The text with every path in it made relative to the root. sbt 2 writes the root as `${BASE}`.
    pub fn without_root(&self, text: &str) -> String {
        let text = text.replace("${BASE}/", "").replace("${OUT}/", "target/out/");
        let root = format!("{}/", self.root.display());
        text.replace(&format!("file://{root}"), "").replace(&root, "")
    }

    /// The text of a file. A path can come from what a test printed, so anything but a source of the build is empty.
    pub fn read(&self, path: &str) -> String {
        let file = self.root.join(path);
        let is_own = is_source(&file) && !path.contains("../") && self.folders().any(|folder| file.starts_with(folder));
        // Opening a pipe would block.
        if !is_own || !fs::metadata(&file).is_ok_and(|found| found.is_file() && found.len() <= MAX_SOURCE_BYTES) {
            return String::new();
        }
        String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).replace('\u{feff}', "")
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.by_name().values().flatten().map(|file| file.path.as_str())
    }

    /// `None` if the frame is a library's. No frame is judged by its package alone.
    pub fn place_of(&self, frame: &Frame, project: Option<&str>) -> Option<Place> {
        let (file, line) = frame.source.split_once(':')?;
        // sbt compiles a `.sbt` file into a class of its own naming.
        let package = (!file.ends_with(".sbt")).then_some(split_class(frame.class).0);
        Some(Place::new(self.locate(file, package, project)?, line.parse().ok()))
    }

    /// The file that `wanted`, a name or a path, most likely means. Among equals, the one in `project` wins.
    pub fn locate(&self, wanted: &str, package: Option<&str>, project: Option<&str>) -> Option<&str> {
        let namesakes = self.by_name().get(wanted.rsplit('/').next()?)?;
        let ranked = namesakes.iter().filter_map(|file| {
            let declared = package.map_or(Some(0), |package| self.declared_part(file, package))?;
            let same_parts = file.path.rsplit('/').zip(wanted.rsplit('/')).take_while(|(a, b)| a == b).count();
            Some((same_parts, declared, self.is_in(&file.path, project), Reverse((file.path.len(), &*file.path))))
        });
        ranked.max().map(|(.., Reverse((_, path)))| path)
    }

    /// Where a test's name is written, or else its suite's file. With `searches_all`, any test source may be the one.
    pub fn declaration(&self, TestId { suite, name, .. }: &TestId, searches_all: bool) -> Option<Place> {
        let project = suite.project.as_deref();
        let (package, class) = split_class(&suite.class);
        let named_file =
            ["scala", "java"].iter().find_map(|kind| self.locate(&format!("{class}.{kind}"), Some(package), project));
        let others = self.paths().filter(|path| searches_all && !path.contains("src/main/"));
        let spellings = name.as_deref().map(spellings).unwrap_or_default();
        let mut candidates = Vec::new();
        for path in named_file.into_iter().chain(others) {
            let text = self.read(path);
            let declares = |line| ["class", "object"].iter().any(|word| has_words(line, &format!("{word} {class}")));
            let suite_line = text.lines().position(declares);
            // A file can hold several suites, with tests of one name.
            let line_with = |spelling| {
                let mut lines = (1..).zip(text.lines()).skip(suite_line.unwrap_or(0));
                lines.find(|(_, line)| line.contains(spelling)).map(|(number, _)| number)
            };
            let found = spellings.iter().find_map(|spelling| Some((spelling.len(), line_with(spelling)?)));
            let place = Place::new(path, found.map(|(_, line)| line));
            if Some(path) == named_file && (found.is_some() || name.is_none()) {
                return Some(place);
            }
            if found.is_some() || suite_line.is_some() {
                let length = found.map(|(length, _)| length);
                candidates.push((length, suite_line.is_some(), self.is_in(path, project), place));
            }
        }
        candidates.into_iter().max().map(|(.., place)| place)
    }

    fn is_in(&self, path: &str, project: Option<&str>) -> bool {
        let project = self.projects.iter().find(|known| Some(known.id.as_str()) == project);
        project.is_some_and(|project| self.root.join(path).starts_with(project.base.join("src")))
    }

    /// The root, and the projects that lie outside it.
    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        let bases = self.projects.iter().map(|project| &project.base);
        bases.filter(|base| !base.starts_with(&self.root)).chain([&self.root])
    }

    fn by_name(&self) -> &BTreeMap<String, Vec<SourceFile>> {
        self.by_name.get_or_init(|| {
            let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for file in self.folders().flat_map(|folder| walk(folder)).filter(|file| is_source(file)) {
                let name = file.file_name().unwrap_or_default().display().to_string();
                let path = file.strip_prefix(&self.root).unwrap_or(&file).display().to_string();
                by_name.entry(name).or_default().push(SourceFile { path, package: OnceCell::new() });
            }
            by_name
        })
    }

    /// How many bytes of `package` the file declares. `None` if it declares another, as a library's namesake would.
    fn declared_part(&self, file: &SourceFile, package: &str) -> Option<usize> {
        let declared = file.package.get_or_init(|| {
            let text = self.read(&file.path).replace('`', "");
            let clauses = text.lines().filter_map(|line| line.strip_prefix("package "));
            let names = clauses.filter_map(|clause| clause.trim_start().split([' ', ';', ':', '{']).next());
            names.take_while(|name| *name != "object").collect::<Vec<_>>().join(".")
        });
        // Further packages may be opened inside the file, such as a package object.
        let rest = package.strip_prefix(declared)?;
        (rest.is_empty() || rest.starts_with('.')).then_some(declared.len())
    }
}

/// How a test's name may stand in its source, longest first: as a string, without the names around it, or as a method.
fn spellings(test: &str) -> Vec<String> {
    let endings = test.match_indices(['.', ':', ' ']).map(|(at, _)| &test[at + 1..]);
    let names = [test].into_iter().chain(endings).filter(|name| !name.is_empty());
    let methods = test.split(['(', '[']).next().into_iter().filter(|name| !name.is_empty());
    let definitions =
        methods.flat_map(|name| [format!("def {name}("), format!("def {name}:"), format!("void {name}(")]);
    names.map(|name| format!("\"{name}\"")).chain(definitions).collect()
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|kind| ["scala", "java", "sbt", "kt"].iter().any(|source| kind == *source))
}
