//! Adds up the summaries of sbt and of the test frameworks, which also cover projects that write no reports.

use regex::regex;

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

#[derive(Default)]
pub struct Tally {
    /// `None` stands for no summary at all, which is not the same as zero tests.
    pub counts: Option<Counts>,
    pub said_unchanged: bool,
    pub said_no_tests: bool,
    /// With several frameworks in a project, sbt names each before its summary, and then adds them up itself.
    next_is_partial: bool,
}

impl Tally {
    /// Takes a logged line, and returns whether it was part of a summary.
    pub fn add(&mut self, line: &str) -> bool {
        // The totals of sbt 1, sbt 2, ScalaTest and uTest.
        let summary = regex!(r"^((?i:passed|failed|error): [Tt]otal |Tests: (succeeded |\d+, Passed: ))");
        if summary.is_match(line) {
            if !std::mem::take(&mut self.next_is_partial) {
                self.add_items(&line.to_lowercase());
            }
        } else if line.starts_with("No tests to run") {
            self.said_unchanged |= line.ends_with("testQuick");
            self.said_no_tests = true;
        } else if matches!(line, "ScalaTest" | "ScalaCheck" | "utest") {
            self.next_is_partial = true;
        } else {
            return false;
        }
        true
    }

    fn add_items(&mut self, list: &str) {
        // One item of a list such as `Failed 1, Errors 0, Passed: 3`.
        let item = regex!(r"([a-z]+):? ([0-9]{1,9})");
        let counts = self.counts.get_or_insert_default();
        for (_, [label, number]) in item.captures_iter(list).map(|item| item.extract()) {
            let number: u64 = number.parse().unwrap_or(0);
            match label {
                "passed" | "succeeded" => counts.passed += number,
                "failed" | "errors" => counts.failed += number,
                "skipped" | "ignored" | "canceled" | "pending" => counts.skipped += number,
                // sbt 2 has counted these as passed, though they did not run.
                "cached" => {
                    counts.passed = counts.passed.saturating_sub(number);
                    self.said_unchanged |= number > 0;
                }
                _ => {}
            }
        }
    }
}
