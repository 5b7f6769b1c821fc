//! Tests of the digest through its public interface, and what they share.

mod budget;
mod compiling;
mod files;
mod progress;
mod recorded;
mod stopping;
mod testing;

use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use quick_xml::escape::escape;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::project::Project;
use crate::wire::sbt::PublishDiagnostics;
use crate::wire::tool::{Problem, ProblemKind, Status};

const BUDGET: usize = 5000;
const UNSUCCESSFUL: &str = "[error] (core / Test / test) sbt.TestsFailedException: Tests unsuccessful";

/// A digest of a build in a folder of its own, with the projects `core` and `api`.
///
/// The sources that frames name lie in `src`. `Lib.scala` is not among them, and so is a library's.
struct Fixture {
    folder: TempDir,
    digest: Digest,
    failing: FailingTests,
}

impl Fixture {
    /// In a step that runs no tests.
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let mut fixture = Self { digest: Digest::new(folder.path()), folder, failing: FailingTests::default() };
        for name in ["A", "B", "Cart", "Db", "Off", "P", "Scan", "ScanSuite"] {
            fixture.write(&format!("src/{name}.scala"), "package a");
        }
        fixture.write("src/Gen.scala", "");
        fixture.begin(|_| {});
        fixture
    }

    /// In a step that runs `test`.
    fn testing() -> Self {
        let mut fixture = Self::new();
        fixture.begin_tests();
        fixture
    }

    fn begin(&mut self, adjust: impl FnOnce(&mut StepContext)) {
        let projects = ["core", "api"].map(|id| self.project(id, Some(&format!("{id}/target")))).into();
        let mut step =
            StepContext { projects, scala: "2.13".into(), failing: self.failing.clone(), ..StepContext::default() };
        adjust(&mut step);
        self.digest.begin_step(step);
    }

    fn begin_tests(&mut self) {
        self.begin(|step| step.test_scopes = vec![TestScope::default()]);
    }

    fn next_run(&mut self) {
        self.digest = Digest::new(self.folder.path());
    }

    fn project(&self, id: &str, target: Option<&str>) -> Project {
        let root = self.folder.path();
        let test_target = target.map(|target| root.join(target));
        Project { id: id.into(), base: root.join(id), test_target, ..Project::default() }
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes until the file's time, which comes from a coarser clock, has caught up with the step's start.
    fn write_now(&self, path: &str, text: &str) -> PathBuf {
        let now = SystemTime::now();
        loop {
            let path = self.write(path, text);
            if fs::metadata(&path).unwrap().modified().unwrap() >= now {
                return path;
            }
        }
    }

    /// Feeds console lines, in which `/build` stands for the root.
    fn print(&mut self, console: &str) -> &mut Self {
        let console = console.replace("/build/", &format!("{}/", self.folder.path().display()));
        console.lines().for_each(|line| self.digest.line(line));
        self
    }

    /// As `print`, for lines that are in sbt's log too.
    fn log(&mut self, console: &str) -> &mut Self {
        for line in console.lines() {
            self.digest.logged(line.split_once("] ").map_or(line, |(_, message)| message));
        }
        self.print(console)
    }

    /// A diagnostic as the compiler has just given it. `line` counts from 0, as on the wire.
    fn diagnostic(&self, file: &str, line: i64, severity: i64, message: &str) -> PublishDiagnostics {
        let position = json!({"line": line, "character": 4});
        let diagnostic =
            json!({"range": {"start": position, "end": position}, "severity": severity, "message": message});
        let uri = format!("file://{}/{file}", self.folder.path().display());
        let target = json!({"uri": file.split('/').next()});
        let published = json!({"textDocument": {"uri": uri}, "buildTarget": target, "diagnostics": [diagnostic]});
        serde_json::from_value(published).unwrap()
    }

    fn error(&mut self, file: &str, line: i64, message: &str) {
        self.digest.diagnostics(&self.diagnostic(file, line, 1, message));
    }

    fn warning(&mut self, file: &str, line: i64, message: &str) {
        self.digest.diagnostics(&self.diagnostic(file, line, 2, message));
    }

    /// Writes a report of the project `core`, with a name and a text for each failure.
    fn report(&mut self, suite: &str, passed: usize, failures: &[(&str, &str)]) -> &mut Self {
        let failures = failures.iter().map(|(name, text)| failed_case(name, text));
        self.report_cases("core", suite, &("<testcase name='passes'/>".repeat(passed) + &failures.collect::<String>()))
    }

    fn report_cases(&mut self, project: &str, suite: &str, cases: &str) -> &mut Self {
        let path = format!("{project}/target/test-reports/TEST-{}.xml", fingerprint(suite));
        self.write_now(&path, &format!("<testsuite name='{}'>{cases}</testsuite>", escape(suite)));
        self
    }

    fn so_far(&mut self) -> Summary {
        self.summary(Status::Running, BUDGET)
    }

    fn failed(&mut self) -> Summary {
        self.end_step(false);
        self.summary(Status::Failed, BUDGET)
    }

    fn succeeded(&mut self) -> Summary {
        self.end_step(true);
        self.summary(Status::Succeeded, BUDGET)
    }
}

impl Deref for Fixture {
    type Target = Digest;

    fn deref(&self) -> &Digest {
        &self.digest
    }
}

impl DerefMut for Fixture {
    fn deref_mut(&mut self) -> &mut Digest {
        &mut self.digest
    }
}

fn failed_case(name: &str, text: &str) -> String {
    format!("<testcase name='{}'><failure>{}</failure></testcase>", escape(name), escape(text))
}

fn problems(summary: &Summary) -> Vec<Problem> {
    summary.page(1, BUDGET).problems
}

fn only(summary: Summary) -> Problem {
    let mut problems = problems(&summary);
    assert_eq!(problems.len(), 1, "{problems:#?}");
    problems.remove(0)
}

/// Some fields of each problem.
fn fields(summary: &Summary, names: &[&str]) -> Value {
    problems(summary)
        .iter()
        .map(|problem| Value::from_iter(names.iter().map(|name| json!(problem)[name].clone())))
        .collect()
}

fn counts(summary: &Summary) -> Option<(u64, u64, u64)> {
    summary.tests.as_ref().map(|tests| (tests.passed, tests.failed, tests.skipped))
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
