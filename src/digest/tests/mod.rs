//! Tests of the digest through its public interface, and what they share.

mod budget;
mod compiling;
mod progress;
mod recorded;
mod testing;

use std::path::Path;

use serde_json::json;

use super::{Steps as Digest, *};
use crate::wire::tool::{Problem, ProblemKind};

/// A build in which every file lies in `src`, except the library `Lib.scala`.
struct Flat;

impl Locate for Flat {
    fn locate(&mut self, wanted: SourceName<'_>) -> Option<SourceFile> {
        (wanted.file != "Lib.scala").then(|| SourceFile { path: format!("src/{}", wanted.file), project: None })
    }

    /// Every file declares the class `Cart` in its first line.
    fn line_of(&mut self, _: &SourceFile, is_wanted: &dyn Fn(&str) -> bool) -> Option<u32> {
        is_wanted("class Cart {").then_some(1)
    }

    fn line_at(&mut self, _: &str, _: u32) -> Option<String> {
        None
    }

    fn asking_for(&mut self, _: &Dependency) -> Vec<Position> {
        Vec::new()
    }
}

fn digest(console: &str) -> Digest {
    let mut digest = Digest::new(Path::new("/build"));
    feed(&mut digest, console);
    digest
}

fn feed(digest: &mut Digest, console: &str) {
    console.lines().for_each(|line| digest.line(line));
}

/// As `feed`, for lines that are in sbt's log too.
fn log(digest: &mut Digest, console: &str) {
    for line in console.lines() {
        digest.line(line);
        digest.logged(line.split_once("] ").map_or(line, |(_, message)| message));
    }
}

fn failed(mut digest: Digest) -> Summary {
    digest.end_step(false);
    digest.summary(Status::Failed, 5000, &mut Flat)
}

fn only(summary: Summary) -> Problem {
    assert_eq!(summary.page.problems.len(), 1, "{summary:#?}");
    summary.page.problems.into_iter().next().unwrap()
}

fn counts(summary: &Summary) -> Option<(u64, u64, u64)> {
    summary.tests.as_ref().map(|tests| (tests.passed, tests.failed, tests.skipped))
}

/// `line` counts from 0, as on the wire.
fn published(file: &str, line: i64, severity: i64, message: &str) -> PublishDiagnostics {
    let position = json!({"line": line, "character": 4});
    let diagnostic = json!({"range": {"start": position, "end": position}, "severity": severity, "message": message});
    let uri = format!("file:///build/{file}");
    serde_json::from_value(json!({"textDocument": {"uri": uri}, "diagnostics": [diagnostic]})).unwrap()
}

/// A report of the project `core`, with a name and a text for each failure.
fn report<N: AsRef<str>, T: AsRef<str>>(suite: &str, passed: u64, failures: &[(N, T)]) -> Report {
    let mut report = Report::new(Some("core"), None, Arc::default());
    report.set_title(suite);
    (0..passed).for_each(|_| report.add_passed("passes"));
    for (name, text) in failures {
        let mut failure = report.failure(name.as_ref());
        text.as_ref().lines().for_each(|line| failure.line(line));
        report.add_failed(failure);
    }
    report
}

fn passing(suite: &str, passed: u64) -> Report {
    report::<&str, &str>(suite, passed, &[])
}

#[test]
fn a_scala_switch_is_recognised() {
    assert_eq!(scala_switch("[info] Setting Scala version to 3.3.7 on 2 projects."), Some("3.3.7"));
    assert_eq!(scala_switch("[info] Forcing Scala version to 2.13.16 on all projects."), Some("2.13.16"));
    assert_eq!(scala_switch("[info] - Setting Scala version to 3.3.7 on 2 projects."), None);
}

#[test]
fn nearest_names_allow_for_globs_packages_and_suffixes() {
    let suites = ["com.shop.cart.CartSuite", "com.shop.cart.ShippingSuite", "com.shop.tax.TaxSuite"];
    for wanted in ["*CartSuit", "CartSuite", "com.shop.CartSuite", "com.shop.cart.CartSpec", "cartsiute", "*Cart*"] {
        assert_eq!(nearest(wanted, suites), ["com.shop.cart.CartSuite"], "{wanted}");
    }
    assert_eq!(nearest("com.shop.cart.Nothing", suites), [""; 0]);
    assert_eq!(nearest("croe", ["api", "core", "root"]), ["core"]);
    assert_eq!(nearest("mod", ["mod1", "mod2", "mod3", "mod4"]).len(), 3);
}
