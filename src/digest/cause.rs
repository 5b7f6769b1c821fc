//! One cause with every place that it shows in: a problem before it is fitted into a page.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    place::{Place, split_class},
    rerun::{Suite, TestId},
    sources::Sources,
    text::fingerprint,
    trace::Trace,
};
use crate::{
    log::clip,
    wire::tool::{Problem, ProblemKind},
};

pub const MAX_MESSAGE: usize = 3000;
const MAX_NAME: usize = 240;
const MAX_OTHER_NAMES: usize = 4;
const MAX_FILES: usize = 300;
const MAX_LINES_IN_FILE: usize = 300;

#[derive(Clone)]
pub struct Cause {
    pub kind: ProblemKind,
    /// The test or the task.
    pub name: Option<String>,
    pub test: Option<TestId>,
    pub at: Option<Place>,
    pub message: String,
    /// Stands for where it was thrown: the innermost own frame outside the suite, or else the suite.
    pub origin: u64,
    /// Whether this test was not known to fail, while others were.
    pub is_new: bool,
    pub count: u64,
    /// Whether the messages of the group differ in their values.
    pub varies: bool,
    pub source: Option<String>,
    pub rerun: Option<String>,
    pub scala: Option<String>,
    /// The other places, as the lines of each file.
    also: BTreeMap<String, BTreeSet<u32>>,
    /// Some of the other tests or tasks that failed the same way.
    other_names: BTreeSet<String>,
}

impl Cause {
    /// `text` may hold stack traces. Without a `stated` place, it is at the test's own frame or else the innermost.
    pub fn new(
        kind: ProblemKind,
        mut test: Option<TestId>,
        stated: Option<Place>,
        text: &str,
        sources: &Sources,
    ) -> Self {
        let suite = test.as_ref().map_or_else(Suite::default, |test| test.suite.clone());
        let trace = Trace::read(text, &suite, sources);
        // Where a thread is stuck matters more than which test led it there.
        let is_stuck = kind == ProblemKind::Stuck;
        let frame = trace.frames().find(|frame| frame.is_in_suite || is_stuck).or(trace.frames().next());
        let at = stated.or(frame.map(|frame| frame.place.clone()));
        if let Some(test) = &mut test {
            test.framework = test.framework.max(trace.framework);
        }
        let origin = trace.frames().find(|frame| !frame.is_in_suite);
        Self {
            kind,
            name: test.as_ref().map(title),
            message: clip(&sources.without_root(&trace.message(at.as_ref(), is_stuck)), MAX_MESSAGE),
            origin: origin.map_or(fingerprint(&suite), |frame| fingerprint(&frame.place)),
            test,
            at,
            is_new: false,
            count: 1,
            varies: false,
            source: None,
            rerun: None,
            scala: None,
            also: BTreeMap::new(),
            other_names: BTreeSet::new(),
        }
    }

    pub fn suite(&self) -> Option<&Suite> {
        self.test.as_ref().map(|test| &test.suite)
    }

    /// Whether this says that the compiler's warnings are what failed.
    pub fn blames_warnings(&self) -> bool {
        self.test.is_none()
            && ["No warnings can be incurred", "-Werror"].iter().any(|words| self.message.contains(words))
    }

    /// An order that does not depend on which project or suite happened to end first.
    pub fn rank(&self) -> impl Ord + use<> {
        let follows_failed_initializer = self.message.contains("Could not initialize class ");

        (
            self.kind,
            !self.is_new,
            follows_failed_initializer,
            self.suite().cloned(),
            self.at.is_none(),
            self.at.clone(),
            self.name.clone(),
        )
    }

    /// The member that ranks first stands for the group.
    pub fn merge(&mut self, mut other: Self) {
        if other.rank() < self.rank() {
            std::mem::swap(self, &mut other);
        }
        self.count += other.count;
        self.varies |= other.varies;
        for (path, lines) in other.also {
            lines.into_iter().for_each(|line| self.add_place(Place::new(&path, Some(line))));
        }
        other.at.into_iter().for_each(|place| self.add_place(place));
        for name in other.name.into_iter().chain(other.other_names) {
            if self.other_names.len() < MAX_OTHER_NAMES && self.name.as_ref() != Some(&name) {
                self.other_names.insert(name);
            }
        }
    }

    pub fn add_place(&mut self, Place { path, line, .. }: Place) {
        let is_at = self.at.as_ref().is_some_and(|at| at.path == path && at.line == line);
        let has_room = self.also.len() < MAX_FILES || self.also.contains_key(&path);
        if let Some(line) = line
            && has_room
            && !is_at
        {
            let lines = self.also.entry(path).or_default();
            lines.insert(line);
            if lines.len() > MAX_LINES_IN_FILE {
                lines.pop_last();
            }
        }
    }

    /// Whether the log has more about this than `shown`.
    pub fn is_cut_in(&self, shown: &Problem) -> bool {
        let listed: usize = shown.also.iter().map(|file| file.split(',').count()).sum();
        shown.message.contains("bytes cut]")
            || self.varies
            || self.count > 1 + listed.max(self.other_names.len()) as u64
    }

    /// The problem, with about `length` bytes of message and at most `places` other places.
    pub fn problem(&self, length: usize, places: usize) -> Problem {
        let mut message = clip(&self.message, length);
        if !self.other_names.is_empty() {
            let names = Vec::from_iter(self.other_names.iter().cloned()).join("; ");
            message += &format!("\nAlso fails: {}", clip(&names, length / 2));
        }
        if self.varies {
            message += "\n(The others differ in their values.)";
        }
        Problem {
            kind: self.kind,
            new: self.is_new.then_some(true),
            name: self.name.clone(),
            at: self.at.as_ref().map(Place::to_string),
            source: self.source.clone().filter(|line| !message.contains(line)),
            message,
            count: (self.count > 1).then_some(self.count),
            also: self.list_places(places),
            rerun: self.rerun.clone(),
            scala: self.scala.clone(),
        }
    }

    /// Each file once, as in `A.scala:3,9`, the worst first. Every file is named before any gets a second line.
    fn list_places(&self, limit: usize) -> Vec<String> {
        let mut files = Vec::from_iter(&self.also);
        files.sort_by_key(|(_, lines)| Reverse(lines.len()));
        let mut turns = Vec::new();
        for (file, (_, lines)) in files.iter().enumerate() {
            turns.extend(lines.iter().enumerate().map(|(turn, line)| (turn, file, line)));
        }
        turns.sort_unstable();
        let mut listed: Vec<String> = Vec::new();
        for (_, file, line) in turns.into_iter().take(limit) {
            match listed.get_mut(file) {
                Some(entry) => *entry += &format!(",{line}"),
                None => listed.push(format!("{}:{line}", files[file].0)),
            }
        }
        listed
    }
}

fn title(test: &TestId) -> String {
    let class = &test.suite.class;
    let title = test.name.as_ref().map_or(class.clone(), |name| format!("{}: {name}", split_class(class).1));
    clip(&title, MAX_NAME)
}
