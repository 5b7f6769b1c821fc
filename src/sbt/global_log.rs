//! sbt's own log of the current and the previous command line, which holds what it tells no client.
//!
//! When a command throws, as a failed load or a bad `++` does, sbt reports it after it has let go of the client's
//! console. From 1.4 on that log is under the build's root.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::transcript::is_library_frame;
use crate::log::lines::plain;

const WINDOW_BYTES: u64 = 256 << 10;
const AFTER_EXCEPTION: &str = "[error] Use 'last' for the full log.";
const EXEC: &str = "[debug] > Exec(";

/// The errors that ended the exec with this id. If it `showed_errors`, only an exception can still be missing.
pub fn unreported_errors(root: &Path, exec_id: &str, showed_errors: bool) -> Vec<String> {
    around_reply(root, exec_id).map(|(before, _)| errors(&before, showed_errors)).unwrap_or_default()
}

/// Whether sbt has answered the exec with this id, and has not yet gone on to its prompt or its watch.
pub fn is_wrapping_up(root: &Path, exec_id: &str) -> bool {
    around_reply(root, exec_id).is_some_and(|(_, after)| !after.contains("> Exec("))
}

/// Whether the exec with this id is provably the last that sbt ran, and left the current project alone.
pub fn kept_project_since(root: &Path, exec_id: &str) -> bool {
    let files = files(root);
    // File times are coarse. When the two newest are equal, the other file may be a later command's.
    let is_tie = files.get(1).is_some_and(|second| modified(second) == modified(&files[0]));
    let text = files.first().filter(|_| !is_tie).and_then(|path| window(path, true)).unwrap_or_default();
    let is_whole = text.contains(&format!("Exec(sbtMapExec {exec_id}"));
    let Some((before, after)) = text.split_once(&format!("Exec(sbtReportResult {exec_id}")) else { return false };
    is_whole && !before.contains("Exec(project ") && after.matches("> Exec(").count() <= 1
}

fn around_reply(root: &Path, exec_id: &str) -> Option<(String, String)> {
    let report = format!("Exec(sbtReportResult {exec_id}");
    let split = |text: String| text.split_once(&report).map(|(before, after)| (before.into(), after.into()));
    files(root).into_iter().filter_map(|path| window(&path, true)).find_map(split)
}

fn errors(log: &str, only_exception: bool) -> Vec<String> {
    let mut lines: Vec<_> = log.lines().map(plain).collect();
    if only_exception {
        let Some(end) = lines.iter().rposition(|line| line == AFTER_EXCEPTION) else { return Vec::new() };
        let start = lines[..end].iter().rposition(|line| line.starts_with(EXEC)).unwrap_or(0);
        lines = lines.drain(start..end).collect();
    }
    let is_telling = |text: &str| !is_library_frame(text.trim_start_matches(' '));
    lines.retain(|line| line.strip_prefix("[error]").is_some_and(is_telling) && line != AFTER_EXCEPTION);
    lines
}

/// If sbt is asking someone what to do about a failed load, the errors of that load.
pub fn open_load_prompt(root: &Path) -> Option<Vec<String>> {
    let text = window(files(root).first()?, true)?;
    let (before, last_exec) = text.rsplit_once("> Exec(")?;
    (last_exec.starts_with("loadFailed") && !last_exec.contains("Ignoring load failure")).then(|| errors(before, false))
}

/// The first word of the command that sbt is at. The rest may be a secret, as in `set credentials`.
pub fn current_command(root: &Path) -> Option<String> {
    let text = window(files(root).first()?, false)?;
    let lines = text.lines().filter_map(|line| Some(plain(line).strip_prefix(EXEC)?.to_owned()));
    let words = lines.filter_map(|line| line.split([' ', ',', ';']).find(|word| !word.is_empty()).map(String::from));
    words.into_iter().find(|word| !matches!(&**word, "sbtStashOnFailure" | "sbtMapExec"))
}

/// The newest few, newest first. A server that was killed leaves its files behind.
fn files(root: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join("target/global-logging")).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort_by_cached_key(|path| Reverse(modified(path)));
    files.truncate(3);
    files
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok()?.modified().ok()
}

fn window(path: &Path, at_end: bool) -> Option<String> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    if at_end {
        file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(WINDOW_BYTES))).ok()?;
    }
    file.take(WINDOW_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
