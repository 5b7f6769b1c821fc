//! `sbt-mcp watch`: follows the run files that every sbt-mcp process writes for this build.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{follow::Follower, render};
use crate::{ahead, log::store, wire::tool::RunResult};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much is shown of a run that began before we did.
const CATCH_UP_BYTES: u32 = 4000;

struct Watched {
    journal: PathBuf,
    start: RunResult,
    log: Follower,
    announced: bool,
}

struct Screen<W> {
    out: W,
    /// The run whose heading is the latest on screen.
    current: Option<PathBuf>,
}

/// Runs until it is interrupted or its output is closed.
pub fn watch(root: &Path) -> io::Result<()> {
    let mut screen = Screen { out: anstream::stdout(), current: None };
    let mut seen: HashSet<_> = store::journals(root).filter(|journal| !store::is_live(journal)).collect();
    writeln!(screen.out, "{}", render::note(&format!("Watching {} for sbt-mcp runs. Ctrl-C stops.", root.display())))?;
    let mut watched: Vec<Watched> = Vec::new();
    let mut last_ahead = ahead::last_event(root);
    for round in 0_u64.. {
        let journals: HashSet<_> = store::journals(root).collect();
        seen.retain(|journal| journals.contains(journal));
        let mut new: Vec<_> = journals.difference(&seen).cloned().collect();
        new.sort_by_key(|journal| fs::metadata(journal).and_then(|file| file.created().or(file.modified())).ok());
        for journal in new {
            let Some(start) = entries(&journal).into_iter().next() else { continue };
            let mut log = Follower::new(&journal.with_extension("log"));
            if round == 0 {
                log.skip_to_last(CATCH_UP_BYTES);
            }
            seen.insert(journal.clone());
            watched.push(Watched { journal, start, log, announced: false });
        }
        let latest = ahead::last_event(root);
        if let Some(event) = latest.as_ref().filter(|_| latest != last_ahead) {
            screen.current = None;
            writeln!(screen.out, "{}", render::note(&event.text))?;
            last_ahead = latest;
        }
        let mut going_on = Vec::new();
        for mut run in watched {
            if screen.show(&mut run)? {
                going_on.push(run);
            }
        }
        watched = going_on;
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl<W: Write> Screen<W> {
    /// Shows what is new in a run, and says whether it goes on.
    fn show(&mut self, run: &mut Watched) -> io::Result<bool> {
        // Asked first, so that the lines of a run that has ended are all in its file.
        let is_live = store::is_live(&run.journal);
        let Watched { journal, start, log, announced } = run;
        if !std::mem::replace(announced, true) {
            self.turn_to(journal, start)?;
        }
        log.read(|piece| self.turn_to(journal, start).and_then(|()| write!(self.out, "{}", render::piece(&piece))))?;
        if !is_live {
            self.turn_to(journal, start)?;
            match entries(journal).get(1) {
                Some(result) => write!(self.out, "{}", render::result(result, false))?,
                None => writeln!(
                    self.out,
                    "{}",
                    render::note("No verdict: its sbt-mcp process ended, or the disk is full.")
                )?,
            }
        }
        Ok(is_live)
    }

    fn turn_to(&mut self, journal: &Path, start: &RunResult) -> io::Result<()> {
        if self.current.as_deref() != Some(journal) {
            self.current = Some(journal.to_owned());
            writeln!(self.out, "\n{}", render::heading(start))?;
        }
        Ok(())
    }
}

fn entries(journal: &Path) -> Vec<RunResult> {
    fs::read_to_string(journal).unwrap_or_default().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
