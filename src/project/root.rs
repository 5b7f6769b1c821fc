//! Finds the root of the build that a folder belongs to.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::anyhow;

use crate::files::entries;

/// The nearest folder with `project/build.properties`, else the topmost with a `.sbt` file, inside the git checkout.
pub fn find(directory: &Path) -> anyhow::Result<PathBuf> {
    let start = fs::canonicalize(directory).map_err(|error| {
        anyhow!("`directory` {} cannot be opened: {error}. Give the folder that holds build.sbt.", directory.display())
    })?;
    let top = checkout(&start);
    let folders = || start.ancestors().take_while(|folder| top.is_none_or(|top| folder.starts_with(top)));
    // Editors leave a `project/project/build.properties`, which does not make `project` a build of its own.
    let is_meta_build = |folder: &Path| folder.ends_with("project") && folder.join("build.properties").is_file();
    let nearest = folders().find(|folder| has_properties(folder) && !is_meta_build(folder));
    let root = nearest.or_else(|| folders().filter(|folder| has_sbt_file(folder)).last());
    root.map(Path::to_owned).ok_or_else(|| {
        anyhow!(
            "No sbt build at or above {}: its checkout has no project/build.properties or .sbt file there. \
             Set `directory` (or --directory) to the folder that holds build.sbt.{}",
            start.display(),
            builds_below(&start)
        )
    })
}

/// Whether a call that names no directory could have meant another checkout of this repository.
pub fn has_other_worktrees(root: &Path) -> bool {
    let Some(git) = checkout(root).map(|top| top.join(".git")) else { return false };
    let is_linked = fs::read_to_string(&git).is_ok_and(|link| link.contains("/worktrees/"));
    is_linked || entries(&git.join("worktrees")).next().is_some()
}

/// The top of the git checkout that holds `folder`.
pub fn checkout(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

fn has_properties(folder: &Path) -> bool {
    super::properties_file(folder).is_file()
}

pub(super) fn has_sbt_file(folder: &Path) -> bool {
    entries(folder).any(|path| has_extension(&path, "sbt") && path.is_file())
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension() == Some(extension.as_ref())
}

fn builds_below(folder: &Path) -> String {
    let builds = entries(folder).filter(|path| has_properties(path)).take(3);
    builds.map(|path| format!(" There is one in {}.", path.display())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn root_of(start: &str, files: &[&str]) -> Option<String> {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for file in files.iter().chain(&[".git/HEAD"]).map(|file| top.join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        Some(find(&top.join(start)).ok()?.strip_prefix(&top).unwrap().display().to_string())
    }

    #[test]
    fn a_subproject_or_the_project_folder_belongs_to_the_build_above() {
        let files = ["a/project/build.properties", "a/project/project/build.properties", "a/core/build.sbt"];
        assert_eq!(root_of("a/core", &files).unwrap(), "a");
        assert_eq!(root_of("a/project", &files).unwrap(), "a");
        assert_eq!(root_of("a/core", &["a/build.sbt", "a/core/build.sbt", ".sbt/boot"]).unwrap(), "a");
    }

    #[test]
    fn a_worktree_never_takes_the_build_of_the_checkout_around_it() {
        assert_eq!(root_of("tree", &["project/build.properties", "tree/.git", "tree/build.sbt"]).unwrap(), "tree");
        assert_eq!(root_of("tree", &["project/build.properties", "tree/.git"]), None);
    }
}
