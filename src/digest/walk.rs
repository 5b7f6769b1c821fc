//! Walks a build's tree, leaving out the large folders that hold neither sources nor reports.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

/// The files and folders under `root`, generated sources included.
pub fn walk(root: &Path) -> impl Iterator<Item = PathBuf> {
    let is_searched = |entry: &DirEntry| entry.depth() == 0 || !entry.file_type().is_dir() || !is_barren(entry);
    WalkDir::new(root).into_iter().filter_entry(is_searched).flatten().map(DirEntry::into_path)
}

/// Compiler output, tools' caches and other checkouts.
fn is_barren(folder: &DirEntry) -> bool {
    // A package may have any name, and holds no checkout.
    if folder.path().iter().rev().take(folder.depth()).any(|parent| parent == "src") {
        return false;
    }
    let name = folder.file_name().to_string_lossy();
    // sbt-crossproject keeps its projects in hidden folders.
    let is_hidden = name.starts_with('.') && !matches!(&*name, ".jvm" | ".js" | ".native");
    let is_output = name.ends_with("classes") || matches!(&*name, "node_modules" | "streams" | "zinc" | "test-zinc");
    is_hidden || is_output || folder.path().join(".git").exists()
}
