//! sbt's own logs of the current and the previous command line, which hold what it tells no client: the commands
//! behind an alias, a command's exception, and a prompt in the user's terminal.

use std::{
    cmp::Reverse,
    env,
    fs::File,
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{dialect::Dialect, step::Key, transcript::is_library_frame};
use crate::{
    files::{born_at, changed_at, matching},
    log::lines::{PIECE_BYTES, plain},
};

const WINDOW_BYTES: u64 = 256 << 10;
/// Other servers may share the folder, and one that was killed leaves its files behind.
const SEARCHED_FILES: usize = 12;
const AFTER_EXCEPTION: &str = "[error] Use 'last' for the full log.";
const EXEC: &str = "> Exec(";

pub struct Logs {
    folders: Vec<PathBuf>,
    /// Up to 1.3 the logs are in the system's temporary folder, where the newest may be any server's.
    is_shared: bool,
}

/// The log of one command line. It stays readable after sbt has deleted it.
pub struct ExecLog {
    file: File,
}

pub enum LogLine {
    /// sbt begins a command, which may be part of a chain or of an alias.
    Command(String),
    /// That command evaluates these keys.
    Evaluating(Vec<Key>),
    /// As on the console.
    Text(String),
}

impl Logs {
    pub fn new(root: &Path, dialect: Dialect) -> Self {
        let is_shared = dialect.is_legacy();
        let folders =
            if is_shared { vec![env::temp_dir(), "/tmp".into()] } else { vec![root.join("target/global-logging")] };
        Self { folders, is_shared }
    }

    pub fn of_exec(&self, id: &str) -> Option<ExecLog> {
        let marks = [format!("{EXEC}sbtMapExec {id} "), format!(", Some({id}), Some(CommandSource(")];
        self.newest_first().into_iter().filter_map(|path| ExecLog::open(&path)).find(|log| {
            let head = log.window(0);
            marks.iter().any(|mark| head.contains(mark))
        })
    }

    /// If sbt is asking someone what to do about a failed load, the log that says so.
    pub fn open_load_prompt(&self) -> Option<ExecLog> {
        let log = self.current()?;
        let last = log.last_command()?;
        (last.starts_with("loadFailed") && !last.contains("Ignoring load failure")).then_some(log)
    }

    /// The first word of the command that sbt is at. The rest may be a secret, as in `set credentials`.
    pub fn current_command(&self) -> Option<String> {
        let commands = self.current()?.commands();
        let mut words =
            commands.iter().flat_map(|command| command.split(';')).filter_map(|part| part.split_whitespace().next());
        let is_ours =
            |word: &&str| word.starts_with("sbt") || matches!(*word, "resumeFromFailure" | "onFailure" | "reload");
        words.find(|word| !is_ours(word)).map(String::from)
    }

    /// Whether sbt is known to be at a command, or in a `~` watch.
    pub fn is_busy(&self) -> bool {
        self.current().and_then(|log| log.last_command()).is_some_and(|last| !last.starts_with("shell, "))
    }

    pub fn last_written(&self) -> Option<SystemTime> {
        self.current()?.file.metadata().ok()?.modified().ok()
    }

    /// When the command began that loaded the build without fault and was running at `moment`, if there is a log of it.
    pub fn good_load_around(&self, moment: SystemTime) -> Option<SystemTime> {
        self.newest_first().into_iter().filter(|path| changed_at(path) >= Some(moment)).find_map(|path| {
            let began = born_at(&path).filter(|began| *began <= moment)?;
            let commands = ExecLog::open(&path)?.commands();
            // `reload` names the command that is to follow a failure, and then loads.
            let load = commands.array_windows().rfind(|[_, load, _]| load.starts_with("loadp"));
            let [before, _, after] = load?;
            (before.starts_with("onFailure loadFailed") && !after.starts_with("loadFailed")).then_some(began)
        })
    }

    /// The log of what this server is doing now.
    fn current(&self) -> Option<ExecLog> {
        if self.is_shared { None } else { ExecLog::open(self.newest_first().first()?) }
    }

    fn newest_first(&self) -> Vec<PathBuf> {
        let files = self.folders.iter().flat_map(|folder| matching(folder, "sbt*.log"));
        let mut files: Vec<_> = files.filter(|path| path.is_file()).collect();
        files.sort_by_cached_key(|path| Reverse(changed_at(path)));
        files.truncate(SEARCHED_FILES);
        files
    }
}

impl ExecLog {
    fn open(path: &Path) -> Option<Self> {
        Some(Self { file: File::open(path).ok()? })
    }

    /// All but the debug messages that say nothing of commands.
    pub fn lines(&self) -> impl Iterator<Item = LogLine> {
        let mut reader = BufReader::new(&self.file);
        let _ = reader.rewind();
        let raw = std::iter::from_fn(move || {
            let mut line = Vec::new();
            reader.by_ref().take(2 * PIECE_BYTES as u64).read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
            Some(String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
        });
        // Most of a log is a copy of the traffic.
        raw.filter(|line| !line.contains("jsonRpc")).filter_map(|line| LogLine::parse(plain(&line)))
    }

    /// Whether the whole of the exec with this id succeeded, before any load that sbt added to it.
    pub fn is_complete(&self, id: &str) -> bool {
        let text = self.tail();
        let own = text.split(&format!("{EXEC}sbtReportResult {id}")).next().unwrap_or_default();
        own.contains(&format!("{EXEC}sbtCompleteExec {id}"))
    }

    /// Whether sbt has answered, and has not yet gone on to its prompt or its watch.
    pub fn is_wrapping_up(&self) -> bool {
        self.last_command().is_some_and(|last| last.starts_with("sbtReportResult"))
    }

    /// The errors near the end. If the client `saw_errors`, only a command's exception can still be news to it.
    pub fn errors(&self, saw_errors: bool) -> Vec<String> {
        let mut lines: Vec<_> = self.tail().lines().map(plain).collect();
        if saw_errors {
            let Some(end) = lines.iter().rposition(|line| line == AFTER_EXCEPTION) else { return Vec::new() };
            let start = lines[..end].iter().rposition(|line| line.contains(EXEC)).unwrap_or(0);
            lines = lines.drain(start..end).collect();
        }
        let is_telling = |text: &str| !is_library_frame(text.trim_start_matches(' '));
        lines.retain(|line| line.strip_prefix("[error]").is_some_and(is_telling) && line != AFTER_EXCEPTION);
        lines
    }

    fn commands(&self) -> Vec<String> {
        self.lines()
            .filter_map(|line| if let LogLine::Command(command) = line { Some(command) } else { None })
            .collect()
    }

    /// With all that was logged after it.
    fn last_command(&self) -> Option<String> {
        Some(self.tail().rsplit_once(EXEC)?.1.to_owned())
    }

    fn tail(&self) -> String {
        self.window(self.file.metadata().map_or(0, |file| file.len()).saturating_sub(WINDOW_BYTES))
    }

    fn window(&self, start: u64) -> String {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        let _ = file.seek(SeekFrom::Start(start)).and_then(|_| file.take(WINDOW_BYTES).read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl LogLine {
    fn parse(line: String) -> Option<Self> {
        let Some(debug) = line.strip_prefix("[debug] ") else { return Some(Self::Text(line)) };
        if let Some(keys) = debug.strip_prefix("Evaluating tasks: ") {
            return Some(Self::Evaluating(keys.split(", ").map(Key::parse).collect()));
        }
        // The command is followed by its id and its source.
        let command = debug.strip_prefix(EXEC)?.rsplitn(3, ", ").nth(2)?;
        Some(Self::Command(command.to_owned()))
    }
}
