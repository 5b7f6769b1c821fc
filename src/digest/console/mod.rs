//! Sorts console lines into compiler messages, failed tests, failed tasks and the rest.
//!
//! A test can print anything, so this only collects. `step` decides what to believe.

mod compiler;
mod failed_test;
mod phrases;
mod recent;
mod tally;

use std::collections::HashSet;

use super::frame::Frame;
use super::grouping::Causes;
use super::rerun::TestId;
use super::tasks::FailedTask;
use super::text::{Excerpt, clip, fingerprint, start};
use super::trace::Trace;
use compiler::CompilerMessage;
use failed_test::FailedTest;
use phrases::{is_chatter, is_closing_remark, suppressed_trace};
use recent::Recent;
use tally::Tally;

const MAX_TASKS: usize = 40;
const MAX_SUITES: usize = 1000;
const MAX_INPUTS: usize = 200;
const MAX_FILES: usize = 20_000;

/// What one step's console has shown.
#[derive(Clone, Default)]
pub struct Console {
    /// Compiler messages, apart for each file.
    pub compiled: Causes,
    /// The files that have diagnostics, which makes the console's copy needless.
    diagnosed: HashSet<u64>,
    /// Failed tests, apart for each suite.
    pub failed_tests: Causes,
    /// The suites that sbt itself listed as failed.
    pub failed_suites: Vec<String>,
    /// What was seen of each forked test JVM that died.
    pub crashes: Vec<Trace>,
    pub failed_tasks: Vec<FailedTask>,
    /// The stack traces of tasks that threw, by task.
    pub thrown: Vec<(String, Trace)>,
    /// `[error]` lines that belong to nothing above.
    pub errors: Trace,
    /// `[warn]` lines that are not the compiler's.
    pub warnings: Excerpt,
    /// The last exception that ended a thread.
    pub uncaught: Trace,
    /// ScalaCheck's seeds and arguments, by property. Its reports lack the one, and after an exception the other.
    pub property_inputs: Vec<(String, String)>,
    pub tally: Tally,
    pub recent: Recent,
    /// Whether anything but sbt's own chatter was printed.
    pub has_foreign_output: bool,
    /// The last logged line that looked like a suite's heading.
    heading: String,
    block: Block,
}

/// The message that the next line may continue.
#[derive(Clone, Default)]
enum Block {
    #[default]
    None,
    Compiler(CompilerMessage),
    Test(Box<FailedTest>),
    SuiteList,
    Task,
    Thrown,
    Uncaught,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Error,
    Warn,
    Info,
    /// Printed rather than logged.
    Plain,
}

impl Console {
    pub fn line(&mut self, line: &str) {
        let Some((level, text)) = split_level(line) else { return };
        if !self.sbt_line(level, text) && !self.continue_block(level, text) {
            self.close_block();
            self.open_block(level, text);
        }
    }

    /// Ends the open message.
    pub fn close_block(&mut self) {
        match std::mem::take(&mut self.block) {
            Block::Compiler(message) if !self.is_diagnosed(message.file()) => {
                let file = message.file().to_owned();
                self.compiled.add_within(&file, message.into_cause());
            }
            Block::Test(test) => {
                if let Some(cause) = test.into_cause() {
                    let TestId { suite, name, .. } = cause.test.clone().unwrap_or_default();
                    for argument in cause.trace.text().lines().filter(|line| line.starts_with("> ARG_")) {
                        self.note_input(name.as_deref().unwrap_or_default(), argument);
                    }
                    self.failed_tests.add_within(&suite, cause);
                }
            }
            _ => {}
        }
    }

    pub fn mark_diagnosed(&mut self, file: &str) {
        if self.diagnosed.len() < MAX_FILES {
            self.diagnosed.insert(file_key(file));
        }
    }

    pub fn is_diagnosed(&self, file: &str) -> bool {
        self.diagnosed.contains(&file_key(file))
    }

    pub fn saw_failed_task(&self) -> bool {
        !self.failed_tasks.is_empty()
    }

    /// Takes the lines with which sbt sums up. They end any message.
    fn sbt_line(&mut self, level: Level, text: &str) -> bool {
        if self.tally.line(level, text) || (level != Level::Plain && is_closing_remark(text)) {
            self.close_block();
            return true;
        }
        if level != Level::Error {
            return false;
        }
        let in_source = matches!(self.block, Block::Compiler(_));
        let next = if text == "Failed tests:" || text == "Error during tests:" {
            Block::SuiteList
        } else if let Some(task) = suppressed_trace(text) {
            push_bounded(&mut self.thrown, (start(task, 200).to_owned(), Trace::default()));
            Block::Thrown
        } else if let Some(task) = FailedTask::parse(text).filter(|task| !in_source || task.name.contains('/')) {
            push_bounded(&mut self.failed_tasks, task);
            Block::Task
        } else {
            return false;
        };
        self.close_block();
        self.block = next;
        true
    }

    fn continue_block(&mut self, level: Level, text: &str) -> bool {
        let is_error = level == Level::Error;
        match &mut self.block {
            Block::Compiler(message) => return message.take(level, text),
            Block::Test(test) => return test.take(level, text),
            Block::SuiteList if is_error && text.starts_with(char::is_whitespace) => self.listed_suite(text.trim()),
            Block::Task if is_error => {
                self.failed_tasks.last_mut().into_iter().for_each(|task| task.message.push(text))
            }
            Block::Thrown if is_error => self.thrown.last_mut().into_iter().for_each(|(_, trace)| trace.push(text)),
            Block::Uncaught if level == Level::Plain && text.starts_with(['\t', ' ']) => self.uncaught.push(text),
            Block::Uncaught if text.starts_with("Caused by: ") => self.uncaught.push(text),
            _ => return false,
        }
        true
    }

    fn open_block(&mut self, level: Level, text: &str) {
        if let Some(message) = CompilerMessage::open(level, text) {
            self.block = Block::Compiler(message);
            return;
        }
        if text.trim_ascii().is_empty() || (level == Level::Info && is_chatter(text)) {
            return;
        }
        self.has_foreign_output |= level != Level::Warn;
        if level != Level::Warn && level != Level::Error {
            self.recent.push(text, level == Level::Plain);
        }
        if let Some(test) = FailedTest::open(level, text, &self.heading, self.tally.is_recapping) {
            self.block = Block::Test(Box::new(test));
            return;
        }
        match level {
            Level::Error => self.errors.push(text),
            Level::Warn if Frame::parse(text).is_none() => self.warnings.push(text),
            Level::Warn => {}
            Level::Info | Level::Plain => self.ordinary_line(level, text),
        }
    }

    fn ordinary_line(&mut self, level: Level, text: &str) {
        if let Some(suite) = failed_test::heading(text).filter(|_| level == Level::Info) {
            suite.clone_into(&mut self.heading);
        } else if text.starts_with("Exception in thread ") {
            self.uncaught = Trace::of(text);
            self.block = Block::Uncaught;
        } else if let Some((name, seed)) = text.strip_prefix("failing seed for ").and_then(|t| t.rsplit_once(" is ")) {
            self.note_input(name, &format!("Failing seed: {seed}"));
        }
    }

    fn note_input(&mut self, property: &str, line: &str) {
        if self.property_inputs.len() < MAX_INPUTS {
            self.property_inputs.push((start(property, 400).to_owned(), clip(line, 400).into_owned()));
        }
    }

    /// sbt lists a dead fork among the suites, under its whole command line.
    fn listed_suite(&mut self, entry: &str) {
        if !entry.starts_with("Running java with options") && !entry.starts_with("Forked test harness") {
            if self.failed_suites.len() < MAX_SUITES {
                self.failed_suites.push(start(entry, 400).to_owned());
            }
            return;
        }
        let how = entry.rfind("failed with exit code").map_or("failed", |at| start(&entry[at..], 60));
        let suite =
            if self.heading.is_empty() { String::new() } else { format!(" Last suite seen: {}.", self.heading) };
        let mut crash = Trace::of(&format!("The forked test JVM {how}.{suite}"));
        crash.append(self.last_words());
        push_bounded(&mut self.crashes, crash);
    }

    /// The best guess at why a process ended: an uncaught exception, and what it printed last.
    pub fn last_words(&self) -> Trace {
        let mut words = self.uncaught.clone();
        words.append(self.recent.trace(&self.uncaught.text()));
        words
    }
}

/// `None` for lines that never matter.
fn split_level(line: &str) -> Option<(Level, &str)> {
    const TAGS: [(&str, Level); 3] = [("[info]", Level::Info), ("[error]", Level::Error), ("[warn]", Level::Warn)];
    if line.starts_with("[success]") || line.starts_with("[debug]") {
        return None;
    }
    let tagged = TAGS.iter().find_map(|&(tag, level)| Some((level, line.strip_prefix(tag)?)));
    Some(tagged.map_or((Level::Plain, line), |(level, text)| (level, text.strip_prefix(' ').unwrap_or(text))))
}

/// The console and the diagnostics may spell the root differently, so only the end of the path is compared.
fn file_key(file: &str) -> u64 {
    fingerprint(file.rsplit('/').take_while(|part| !part.starts_with('$')).take(5).collect::<Vec<_>>())
}

/// When the list is full, the newest item replaces the one before it.
fn push_bounded<T>(items: &mut Vec<T>, item: T) {
    items.truncate(MAX_TASKS - 1);
    items.push(item);
}
