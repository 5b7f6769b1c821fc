//! Walks a build's tree, leaving out the large folders that cannot hold what is sought.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The folders of test reports under `root`.
pub fn report_folders(root: &Path) -> Vec<PathBuf> {
    let is_searched = |entry: &DirEntry| {
        entry.depth() == 0 || (entry.file_type().is_dir() && entry.file_name() != "src" && !is_barren(entry))
    };
    let folders = WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
    folders.map(DirEntry::into_path).filter(|path| super::configuration(path).is_some()).collect()
}

/// The source files under `root`, generated ones included.
pub fn source_files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &DirEntry| entry.depth() == 0 || !entry.file_type().is_dir() || !is_barren(entry);
    let files = WalkDir::new(root).into_iter().filter_entry(is_searched).flatten();
    files.map(DirEntry::into_path).filter(|path| is_source(path))
}

/// The sources that define the build.
pub fn definition_files(root: &Path) -> Vec<PathBuf> {
    let meta_build = root.join("project");
    source_files(root)
        .filter(|path| path.starts_with(&meta_build) || path.extension() == Some("sbt".as_ref()))
        .collect()
}

pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|kind| ["scala", "java", "sbt", "kt"].iter().any(|source| kind == *source))
}

/// Compiler output, tools' caches and other checkouts.
fn is_barren(folder: &DirEntry) -> bool {
    let name = folder.file_name().to_string_lossy();
    let parents = || folder.path().iter().rev().skip(1).take(folder.depth());
    // A package may have any name, and holds no checkout.
    if parents().any(|parent| parent == "src") {
        return false;
    }
    // sbt-crossproject keeps its projects in hidden folders.
    let is_hidden = name.starts_with('.') && !matches!(&*name, ".jvm" | ".js" | ".native");
    let is_output = name.ends_with("classes") || matches!(&*name, "node_modules" | "streams" | "zinc" | "test-zinc");
    is_hidden || is_output || folder.path().join(".git").exists()
}
