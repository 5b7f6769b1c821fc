//! What one step has shown under one Scala version, and what that says about its tests.

use std::collections::HashMap;

use super::{
    console::scrollback::{Level, Line, Scrollback},
    console::tally::{Counts, Tally},
    diagnostics::Diagnostics,
    failing::Comparison,
    fallback::named_suites,
    results::Results,
    text::without_colours,
};

/// What a step did about tests, from the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestActivity {
    /// Nothing but compiling and resolving, which is what `test` leaves in a project without tests.
    NoSign,
    /// No report and no known summary, but output that may be an unknown framework's.
    Unknown,
    /// The filters selected nothing in any project.
    NoneMatched,
    /// Tests were skipped because nothing that they depend on changed, and none ran.
    Unchanged,
    Ran,
    /// A test failed, even if the build chose to ignore that.
    Failed,
}

#[derive(Default)]
pub struct Evidence {
    /// The Scala version, if the run has switched to it.
    pub switched_to: Option<String>,
    pub scrollback: Scrollback,
    pub diagnostics: Diagnostics,
    pub results: Results,
    /// The summaries on the console, where a test may have printed some.
    shown: Tally,
    /// The summaries in sbt's log, once anything has been logged.
    logged: Option<Tally>,
    /// Whether there was any output but sbt's own chatter and warnings.
    has_output: bool,
}

/// What one test command's lines in sbt's own log show, with no reports.
pub fn activity_of<'a>(logged_lines: impl Iterator<Item = &'a str>) -> TestActivity {
    let mut evidence = Evidence::default();
    logged_lines.for_each(|line| evidence.line(line));
    evidence.activity()
}

impl Evidence {
    pub fn new(switched_to: Option<String>, comparison: Comparison) -> Self {
        Self { switched_to, results: Results { comparison, ..Results::default() }, ..Self::default() }
    }

    pub fn line(&mut self, line: &str) {
        let Some(line) = Line::parse(line) else { return };
        if line.level == Level::Plain || !self.shown.add(&line.text) {
            self.has_output |= line.level != Level::Warn && !line.text.is_empty();
            self.scrollback.push(line);
        }
    }

    pub fn logged(&mut self, message: &str) {
        let tally = self.logged.get_or_insert_default();
        for line in message.lines() {
            tally.add(&without_colours(line));
        }
    }

    /// Summaries also cover projects without reports, and tell cancelled tests from passed ones. Reports also cover
    /// aborted suites and unknown frameworks.
    pub fn counts(&self) -> Option<Counts> {
        let Some(reported) = self.results.counts else { return self.tally().counts };
        match self.logged.as_ref().and_then(|tally| tally.counts) {
            Some(said) if said.passed + said.skipped >= reported.passed + reported.skipped => {
                Some(Counts { failed: said.failed.max(reported.failed), ..said })
            }
            _ => Some(reported),
        }
    }

    pub fn activity(&self) -> TestActivity {
        match self.counts() {
            Some(counts) if counts.failed > 0 => TestActivity::Failed,
            Some(counts) if counts.passed > 0 => TestActivity::Ran,
            _ if self.tally().said_unchanged => TestActivity::Unchanged,
            counts if counts.is_some() || self.tally().said_no_tests => TestActivity::NoneMatched,
            _ if self.has_output => TestActivity::Unknown,
            _ => TestActivity::NoSign,
        }
    }

    /// The ends of the names of the tests that ScalaTest cancelled.
    pub fn cancelled_tests(&self) -> Vec<&str> {
        let names = self.scrollback.lines().into_iter().filter_map(|line| line.text.split_once(" !!! CANCELED !!!"));
        names.map(|(name, _)| name.trim_start_matches([' ', '-'])).collect()
    }

    /// Those of `expected` that have given no result. A suite is in it once for each project that has it.
    pub fn unfinished(&self, expected: &[String], has_run_to_its_end: bool) -> Vec<String> {
        let mut results: HashMap<&str, usize> = HashMap::new();
        for (suite, result) in &self.results.suites {
            *results.entry(&suite.class).or_default() += usize::from(result.has_finished);
        }
        // Without a report, a suite has had its turn once the console has gone on to another.
        let mut named = Vec::from_iter(named_suites(&self.scrollback.lines(), expected).into_iter().flatten());
        if !(has_run_to_its_end && results.is_empty()) {
            let last = named.last().copied();
            named.retain(|suite| Some(*suite) != last);
        }
        for suite in named {
            results.entry(suite).or_insert(1);
        }
        let mut unfinished = Vec::new();
        for suite in expected {
            match results.get_mut(suite.as_str()) {
                Some(left @ 1..) => *left -= 1,
                _ => unfinished.push(suite.clone()),
            }
        }
        unfinished
    }

    fn tally(&self) -> &Tally {
        self.logged.as_ref().unwrap_or(&self.shown)
    }
}
