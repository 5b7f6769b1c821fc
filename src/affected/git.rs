//! The files that a branch has changed since it parted from a git revision.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Output, Stdio},
};

use tokio::process::Command;

use crate::log::clip;

/// Committed, uncommitted and untracked, but not ignored. A renamed file counts under both names.
/// The error tells the caller what to do.
pub async fn changed_since(checkout: &Path, revision: &str) -> Result<Vec<PathBuf>, String> {
    let no_commit = format!(
        "`changed_since` is {:?}, which names no commit here that shares history with HEAD. \
         Give a revision such as HEAD, HEAD~1 or a branch.",
        clip(revision, 80)
    );
    if revision.starts_with(['-', '^']) || revision.contains('\0') || revision.len() > 1000 {
        return Err(no_commit);
    }
    // What others have added to that branch since is no change of ours.
    let tracked = async {
        let base = git(checkout, &["merge-base", revision, "HEAD"]).await?;
        if !base.status.success() {
            return Err(format!("{no_commit} {}", complaint(&base)));
        }
        let base = String::from_utf8_lossy(base.stdout.trim_ascii());
        git(checkout, &["diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", &base, "--"]).await
    };
    let untracked = git(checkout, &["ls-files", "--others", "--exclude-standard", "-z"]);
    let mut files = Vec::new();
    for listing in <[_; 2]>::from(tokio::try_join!(tracked, untracked)?) {
        if !listing.status.success() {
            return Err(failure(complaint(&listing)));
        }
        let names = listing.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        files.extend(names.map(|name| checkout.join(OsStr::from_bytes(name))));
    }
    Ok(files)
}

async fn git(checkout: &Path, arguments: &[&str]) -> Result<Output, String> {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(checkout).stdin(Stdio::null()).kill_on_drop(true);
    // The user's own git must never find the index locked, and a hook that started us must not redirect this one.
    command
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    command.output().await.map_err(|error| failure(error.to_string()))
}

fn complaint(output: &Output) -> String {
    clip(String::from_utf8_lossy(&output.stderr).trim(), 300)
}

fn failure(why: String) -> String {
    format!("`changed_since` needs git, which failed: {why}. Leave it out to run every project.")
}
