//! `sbt-mcp watch`: follows the run files that every sbt-mcp process writes for this build.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    mem,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use super::{follow::Follower, render};
use crate::{ahead, files::written_at, log::store, wire::tool::RunResult};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How much is shown of a run that began before we did.
const CATCH_UP_BYTES: i64 = 4000;

struct Watched {
    journal: PathBuf,
    heading: String,
    log: Follower,
}

#[derive(Default)]
struct Screen {
    /// The latest on screen.
    heading: String,
}

/// Runs until it is interrupted or its output is closed.
pub fn watch(root: &Path) -> io::Result<()> {
    let mut screen = Screen::default();
    let mut seen: HashSet<_> = store::journals(root).filter(|journal| !store::is_live(journal)).collect();
    screen.show("", render::note(&format!("Watching {} for sbt-mcp runs. Ctrl-C stops.", root.display())))?;
    let mut watched = Vec::new();
    let mut last_ahead = ahead::last_event(root);
    for round in 0_u64.. {
        for run in mem::take(&mut watched) {
            watched.extend(screen.follow(run)?);
        }
        let mut new: Vec<_> = store::journals(root).filter(|journal| !seen.contains(journal)).collect();
        new.sort_by_cached_key(|journal| written_at(journal));
        for journal in new {
            let Some(heading) = entries(&journal).first().map(render::heading) else { continue };
            let mut log = Follower::new(&journal.with_extension("log"));
            if round == 0 {
                log.skip_to_last(CATCH_UP_BYTES);
            }
            seen.insert(journal.clone());
            screen.turn_to(&heading)?;
            watched.extend(screen.follow(Watched { journal, heading, log })?);
        }
        if let Some(event) = ahead::last_event(root)
            && last_ahead.as_ref() != Some(&event)
        {
            screen.show("", render::note(&event.text))?;
            last_ahead = Some(event);
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl Screen {
    /// Shows what is new in a run, and gives it back if it goes on.
    fn follow(&mut self, mut run: Watched) -> io::Result<Option<Watched>> {
        // Asked first, so that the lines of a run that has ended are all in its file.
        let is_live = store::is_live(&run.journal);
        run.log.read(|line| self.show(&run.heading, render::output_line(line)))?;
        if is_live {
            return Ok(Some(run));
        }
        let ending = match entries(&run.journal).get(1) {
            Some(result) => render::result(result, false),
            None => render::note("No verdict: its sbt-mcp process ended, or the disk is full."),
        };
        self.show(&run.heading, ending)?;
        Ok(None)
    }

    /// What belongs to no run has an empty heading.
    fn show(&mut self, heading: &str, text: String) -> io::Result<()> {
        self.turn_to(heading)?;
        writeln!(anstream::stdout(), "{text}")
    }

    fn turn_to(&mut self, heading: &str) -> io::Result<()> {
        if self.heading != heading {
            self.heading = heading.into();
            write!(anstream::stdout(), "{heading}")?;
        }
        Ok(())
    }
}

fn entries(journal: &Path) -> Vec<RunResult> {
    fs::read_to_string(journal).unwrap_or_default().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}
