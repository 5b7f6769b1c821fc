//! Reads the summary lines of sbt and of the test frameworks, for runs that leave no reports.

use super::Level;
use crate::digest::counts::Counts;

/// What the summaries add up to.
#[derive(Clone, Default)]
pub struct Tally {
    /// The summaries without failures. Only these can be true of a step that succeeded.
    pub passing: Option<Counts>,
    pub failing: Option<Counts>,
    pub said_unchanged: bool,
    pub said_no_tests: bool,
    /// Whether ZIO Test is listing its failures for the second time.
    pub is_recapping: bool,
    /// With several frameworks in a project, sbt names each before its summary, and then adds them up itself.
    next_is_partial: bool,
    /// ZIO Test's last summary, which comes before sbt names it.
    zio: Option<Counts>,
}

impl Tally {
    /// Returns whether the line was a summary.
    pub(super) fn line(&mut self, level: Level, text: &str) -> bool {
        const TOTALS: [&str; 6] =
            ["Passed: Total ", "Failed: Total ", "Error: Total ", "passed: total ", "failed: total ", "error: total "];
        if level == Level::Plain {
            self.is_recapping &= !text.starts_with("Executed in ");
        } else if TOTALS.iter().any(|opening| text.starts_with(opening))
            || (text.starts_with("Tests: ") && (text.contains("succeeded ") || text.contains(", Passed: ")))
        {
            if !std::mem::take(&mut self.next_is_partial) {
                self.add(text);
            }
            return true;
        } else if text.starts_with("No tests to run") {
            self.said_unchanged |= text.ends_with("testQuick");
            self.said_no_tests = true;
            return true;
        } else if matches!(text, "ScalaTest" | "ScalaCheck" | "utest") {
            self.next_is_partial = true;
            return true;
        } else if text == "ZIO Test" {
            self.take_back_zio();
            return true;
        }
        if text.ends_with(" tests ignored.") && text.contains(" tests passed. ") {
            self.is_recapping = true;
            // "12 tests passed. 1 tests failed." puts each number before its label.
            let parts: Vec<String> =
                text.split('.').map(|part| part.rsplit(' ').collect::<Vec<_>>().join(" ")).collect();
            self.zio = Some(self.add(&parts.join(",").replace(" tests", "")));
            return true;
        }
        false
    }

    /// Adds up a list such as `Failed 1, Errors 0, Passed: 3`.
    fn add(&mut self, list: &str) -> Counts {
        let (mut counts, mut cached) = (Counts::default(), 0);
        for item in list.split(',').take(12) {
            let mut words = item.split_whitespace().rev();
            let (Some(Ok(number)), Some(label)) = (words.next().map(str::parse::<u32>), words.next()) else { continue };
            *match label.trim_end_matches(':').to_ascii_lowercase().as_str() {
                "passed" | "succeeded" => &mut counts.passed,
                "failed" | "errors" => &mut counts.failed,
                "skipped" | "ignored" | "canceled" | "pending" => &mut counts.skipped,
                "cached" => &mut cached,
                _ => continue,
            } += u64::from(number);
        }
        self.said_unchanged |= cached > 0;
        counts.passed = counts.passed.saturating_sub(cached);
        let sum = self.sum_for(counts);
        *sum = Counts::sum(*sum, Some(counts));
        counts
    }

    fn take_back_zio(&mut self) {
        if let Some(zio) = self.zio.take()
            && let Some(sum) = self.sum_for(zio)
        {
            sum.passed -= zio.passed;
            sum.failed -= zio.failed;
            sum.skipped -= zio.skipped;
        }
    }

    fn sum_for(&mut self, counts: Counts) -> &mut Option<Counts> {
        if counts.failed == 0 { &mut self.passing } else { &mut self.failing }
    }
}
