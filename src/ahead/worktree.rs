//! Gives a new git worktree the main checkout's compiler output.
//!
//! Zinc knows sources and classes by their content, so it compiles whatever differs or is left out. The danger is a
//! file that it does not know, which would stay on the classpath for good. A folder that has one is not copied.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use reflink_copy::reflink_or_copy;
use walkdir::WalkDir;

use super::output::Output;
use crate::{
    digest::walk,
    files::{changed_at, matching, written_at},
    log::store,
    project::{
        declared_version,
        fingerprint::FILE_CLOCK_TICK,
        root::{checkout, has_extension},
    },
    sbt::dialect::Dialect,
};

/// What is not copied by then is compiled.
const COPY_LIMIT: Duration = Duration::from_secs(20);

/// The same build in two checkouts.
struct Transfer<'a> {
    from: PathBuf,
    to: &'a Path,
    /// How the main checkout's path starts, up to any character that a URI or a class file may spell otherwise.
    trace: &'a str,
    /// Before 1.10, Zinc forgets its analysis on another JDK, but keeps the classes.
    may_keep_old_classes: bool,
    began: SystemTime,
}

/// Returns a note if anything was copied. No sbt may be running in `root`.
pub fn fill_new_worktree(root: &Path) -> Option<&'static str> {
    let top = checkout(root)?;
    let main = main_checkout(top)?;
    let from = main.join(root.strip_prefix(top).ok()?);
    let version = declared_version(root)?;
    // A load leaves this folder and `clean` does not remove it, so we never undo a `clean`.
    let is_new = !root.join("project/target/streams").exists();
    if !is_new || Dialect::of(&version) != Dialect::Attached || declared_version(&from)? != version {
        return None;
    }
    let transfer = Transfer {
        from,
        to: root,
        trace: main.to_str()?.split(|c: char| !c.is_ascii_alphanumeric() && !"/._-".contains(c)).next()?,
        may_keep_old_classes: version.split('.').nth(1)?.parse::<u32>().ok()? < 10,
        began: SystemTime::now() - FILE_CLOCK_TICK,
    };
    let in_time = |_: &PathBuf| transfer.began.elapsed().unwrap_or_default() < COPY_LIMIT;
    let folders = walk(&transfer.from).take_while(in_time).filter(|folder| folder.iter().any(|name| name == "target"));
    let staging = store::folder(root).join("worktree");
    let mut has_copied = false;
    for classes in folders.flat_map(|folder| matching(&folder, "*classes")) {
        // A copy that was killed has left one.
        let _ = fs::remove_dir_all(&staging);
        has_copied |= transfer.copy(classes, &staging).is_some();
    }
    let _ = fs::remove_dir_all(staging);
    has_copied.then_some("This worktree started warm, with the main checkout's compiler output.")
}

/// `None` for a checkout that is no linked worktree, or one of a bare repository.
fn main_checkout(top: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(top.join(".git")).ok()?;
    let own_state = top.join(link.strip_prefix("gitdir:")?.trim()).canonicalize().ok()?;
    own_state.ancestors().nth(3).filter(|main| own_state.starts_with(main.join(".git/worktrees"))).map(Path::to_owned)
}

impl Transfer<'_> {
    fn copy(&self, classes: PathBuf, staging: &Path) -> Option<()> {
        let output = Output::read(&self.from, classes).filter(|output| self.suits(output) && is_whole(output))?;
        let stage = |file: &Path| {
            let staged = self.in_place_of(file, staging)?;
            fs::create_dir_all(staged.parent()?).and_then(|()| reflink_or_copy(file, &staged)).ok()
        };
        stage(&output.analysis)?;
        for class in &output.products {
            let files = [class.clone(), class.with_extension("tasty")];
            // A macro may have recorded its file's path.
            if !files.iter().flat_map(fs::read).any(|bytes| String::from_utf8_lossy(&bytes).contains(self.trace)) {
                files.iter().filter(|file| file.exists()).try_for_each(|file| stage(file).map(drop))?;
            }
        }
        let mut originals = WalkDir::new(&output.classes).into_iter().chain(WalkDir::new(&output.analysis));
        if !originals.all(|entry| entry.is_ok_and(|entry| changed_at(entry.path()) < Some(self.began))) {
            return None;
        }
        // An analysis without its classes is harmless, so it goes first. A folder that is there already stays.
        for folder in [output.analysis.parent()?, &output.classes] {
            let place = self.in_place_of(folder, self.to)?;
            fs::create_dir_all(place.parent()?).ok()?;
            fs::rename(self.in_place_of(folder, staging)?, place).ok()?;
        }
        Some(())
    }

    fn suits(&self, output: &Output) -> bool {
        // Build code may list folders, so none is made for a project that the worktree lacks.
        let has_project = output.sources.iter().any(|source| self.to.join(source).exists())
            || self.in_place_of(&output.classes, self.to).is_some_and(|place| {
                place
                    .ancestors()
                    .find(|folder| folder.ends_with("target"))
                    .and_then(Path::parent)
                    .is_some_and(Path::exists)
            });
        let is_as_compiled = |source: &PathBuf| {
            let original = self.from.join(source);
            written_at(&original) <= written_at(&output.analysis)
                && fs::read(original).is_ok_and(|text| fs::read(self.to.join(source)).ok() == Some(text))
        };
        has_project && (!self.may_keep_old_classes || output.sources.iter().all(is_as_compiled))
    }

    fn in_place_of(&self, original: &Path, root: &Path) -> Option<PathBuf> {
        Some(root.join(original.strip_prefix(&self.from).ok()?))
    }
}

/// Whether the folder has all that Zinc wrote, and nothing else but resources. A compile or a `clean` that is under way
/// has removed some, and an annotation processor may have added some that only a compile would bring back.
fn is_whole(output: &Output) -> bool {
    let files = matching(&output.classes, "**/*").filter(|file| !file.is_dir() && !output.resources.contains(file));
    let class_of = |file: PathBuf| if has_extension(&file, "tasty") { file.with_extension("class") } else { file };
    !output.products.is_empty() && files.map(class_of).collect::<BTreeSet<_>>() == output.products
}
