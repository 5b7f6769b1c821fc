//! Finds the source file that a stack frame names, and reads lines of it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Project, walk};
use crate::digest::{Dependency, Locate, Position, SourceFile, SourceName};

/// Package clauses come within this many bytes, even after a licence.
const HEADER_BYTES: u64 = 16 << 10;
const SOURCE_BYTES: u64 = 4 << 20;

/// The build's source files. A folder is walked once, when a file is first sought in it.
pub struct Sources {
    root: PathBuf,
    projects: Vec<Project>,
    /// For each folder that has been walked, its files by name.
    walked: HashMap<PathBuf, HashMap<OsString, Vec<PathBuf>>>,
    packages: HashMap<PathBuf, String>,
    /// The file that was read last, and its text. Problems come in the order of their files.
    open: (PathBuf, String),
}

impl Sources {
    pub fn new(root: &Path, projects: &[Project]) -> Self {
        let (walked, packages, open) = Default::default();
        Self { root: root.to_owned(), projects: projects.to_vec(), walked, packages, open }
    }

    /// The numbered lines of a file. A path can come from what a test printed, so only the build's sources are read.
    fn lines(&mut self, path: &str) -> impl Iterator<Item = (u32, &str)> {
        let file = self.root.join(path);
        if self.open.0 != file {
            let mut folders = self.projects.iter().map(|project| &project.base).chain([&self.root]);
            let is_inside = folders.any(|folder| file.starts_with(folder)) && !file.iter().any(|part| part == "..");
            let text = if is_inside && walk::is_source(&file) { read(&file, SOURCE_BYTES) } else { String::new() };
            self.open = (file, text);
        }
        (1..).zip(self.open.1.lines())
    }

    fn relative(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy().into_owned()
    }

    /// The innermost project that holds the file, unless several share that folder.
    fn owner(&self, file: &Path) -> Option<&Project> {
        let holders = || self.projects.iter().filter(|project| file.starts_with(&project.base));
        let innermost = holders().max_by_key(|project| project.base.as_os_str().len())?;
        let is_alone = holders().filter(|project| project.base == innermost.base).count() == 1;
        // Sources that several projects share lie outside them all, and are not the root project's.
        let is_direct = file.strip_prefix(&innermost.base).is_ok_and(|inside| inside.starts_with("src"));
        (is_alone && (is_direct || innermost.base != self.root)).then_some(innermost)
    }

    fn named(&mut self, folder: &Path, file: &Path) -> Vec<PathBuf> {
        let by_name = self.walked.entry(folder.to_owned()).or_insert_with(|| {
            let mut by_name: HashMap<OsString, Vec<PathBuf>> = HashMap::new();
            for path in walk::source_files(folder) {
                by_name.entry(path.file_name().unwrap_or_default().to_owned()).or_default().push(path);
            }
            by_name
        });
        let same_name = file.file_name().and_then(|name| by_name.get(name));
        same_name.into_iter().flatten().filter(|path| path.ends_with(file)).cloned().collect()
    }

    /// The match that declares the most of the package, and then the one nearest the top.
    fn best_in(&mut self, folder: &Path, wanted: SourceName<'_>) -> Option<PathBuf> {
        // sbt compiles a `.sbt` file into a class of its own naming.
        let package = wanted.package.filter(|_| !wanted.file.ends_with(".sbt"));
        let ranked = self.named(folder, Path::new(wanted.file)).into_iter().filter_map(|path| {
            let declared = package.map_or(Some(0), |package| self.declares(&path, package))?;
            Some((Reverse(declared), path.components().count(), path))
        });
        ranked.min().map(|(.., path)| path)
    }

    /// How much of `package` the file declares. `None` if it declares another, as a library's namesake would.
    fn declares(&mut self, file: &Path, package: &str) -> Option<usize> {
        let declared = self.packages.entry(file.to_owned()).or_insert_with(|| declared_package(file));
        let rest = package.strip_prefix(declared.as_str())?;
        // Further packages may be opened inside the file, such as a package object.
        (rest.is_empty() || rest.starts_with('.')).then_some(declared.len())
    }
}

impl Locate for Sources {
    fn locate(&mut self, wanted: SourceName<'_>) -> Option<SourceFile> {
        // Most frames are in the test's own project, which is far quicker to walk than a large build.
        let own = self.projects.iter().filter(|project| Some(project.id.as_str()) == wanted.project);
        let outside =
            self.projects.iter().map(|project| project.base.clone()).filter(|base| !base.starts_with(&self.root));
        let folders: Vec<PathBuf> =
            own.map(|project| project.base.join("src")).chain([self.root.clone()]).chain(outside).collect();
        let path = folders.iter().find_map(|folder| self.best_in(folder, wanted))?;
        Some(SourceFile { project: self.owner(&path).map(|project| project.id.clone()), path: self.relative(&path) })
    }

    fn line_of(&mut self, file: &SourceFile, is_wanted: &dyn Fn(&str) -> bool) -> Option<u32> {
        Some(self.lines(&file.path).find(|(_, line)| is_wanted(line))?.0)
    }

    fn line_at(&mut self, path: &str, line: u32) -> Option<String> {
        Some(self.lines(path).find(|(number, _)| *number == line)?.1.to_owned())
    }

    fn asking_for(&mut self, dependency: &Dependency) -> Vec<Position> {
        let mut found = Vec::new();
        for file in walk::definition_files(&self.root) {
            let path = self.relative(&file);
            for (number, line) in self.lines(&path) {
                let likeness = dependency.likeness(line);
                if likeness > 0 {
                    found.push((Reverse(likeness), Position { path: path.clone(), line: Some(number), column: None }));
                }
            }
        }
        found.sort();
        let best = found.first().map(|(likeness, _)| *likeness);
        found.into_iter().filter(|(likeness, _)| Some(*likeness) == best).map(|(_, position)| position).collect()
    }
}

/// The start of a file, without a byte order mark. A file that cannot be read is empty.
fn read(file: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    // Opening a pipe would block.
    if file.is_file() {
        let _ = File::open(file).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned()
}

/// The file's leading package clauses, joined.
fn declared_package(file: &Path) -> String {
    let header = read(file, HEADER_BYTES).replace('`', "");
    let clauses = header.lines().filter_map(|line| line.strip_prefix("package "));
    let names = clauses.filter_map(|clause| clause.trim_start().split([' ', ';', ':', '{']).next());
    names.take_while(|name| *name != "object").collect::<Vec<_>>().join(".")
}
