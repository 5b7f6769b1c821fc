//! Runs the tests that hold on every sbt on one version, each in a process of its own, and prints what held.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use harness::{Build, repository, toolchain};

use super::{
    Options, TESTS_AT_ONCE,
    plan::{self, Action, Row},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Held,
    Skipped,
    Failed,
}

impl Outcome {
    fn word(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Skipped => "skipped",
            Self::Failed => "FAILED",
        }
    }
}

/// A line of the table.
struct Finding {
    outcome: Outcome,
    label: String,
    seconds: Option<u64>,
    reason: String,
}

struct Runner<'a> {
    /// The executable of `tests/it`.
    tests: PathBuf,
    version: &'a str,
    scratch: &'a Path,
}

pub fn run(version: &str, options: &Options, scratch: &Path) -> Result<()> {
    let tests = crate::executable(&["test", "--no-run", "--test", "it"], "it")?;
    let runner = Runner { tests, version, scratch };
    let rows = runner.select(options)?;
    if rows.iter().any(|row| matches!(row.action, Action::Run(_))) {
        install(version)?;
    }
    let mut findings = runner.carry_out_all(rows);
    findings.sort_by(|a, b| (a.outcome, &a.label).cmp(&(b.outcome, &b.label)));
    print_table(version, &findings);
    ensure!(findings.iter().all(|finding| finding.outcome != Outcome::Failed), "not all held on sbt {version}");
    Ok(())
}

/// Starts sbt once, so that no test's time goes into a download, and a version that cannot be had fails only once.
fn install(version: &str) -> Result<()> {
    println!("Starting sbt {version}");
    let build = Build::new("empty", &[]).with_sbt();
    build.write("project/build.properties", format!("sbt.version={version}\n"));
    build.write("build.sbt", "");
    let output = build.command(toolchain::sbt()?).args(["--server", "sbtVersion"]).stdin(Stdio::null()).output()?;
    let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.success(), "no test ran, as sbt {version} does not start:\n{out}{errors}");
    Ok(())
}

impl Runner<'_> {
    fn select(&self, options: &Options) -> Result<Vec<Row>> {
        let mut rows = plan::rows(&self.list(&[])?, self.version)?;
        let is_wanted = |name: &str| options.filters.iter().any(|filter| name.contains(filter));
        rows.retain(|Row { label, action }| {
            options.filters.is_empty()
                || is_wanted(label)
                || is_wanted(&label.replace('-', "_"))
                || matches!(action, Action::Run(test) if is_wanted(test))
        });
        ensure!(!rows.is_empty(), "no test that holds on every sbt matches {:?}", options.filters);
        let too_slow = if options.slow { Vec::new() } else { self.list(&["--ignored"])? };
        for row in &mut rows {
            if matches!(&row.action, Action::Run(test) if too_slow.contains(test)) {
                row.action = Action::Skip("It needs --slow.".into());
            }
        }
        Ok(rows)
    }

    fn list(&self, flags: &[&str]) -> Result<Vec<String>> {
        let output = Command::new(&self.tests).arg("--list").args(flags).output().context("cannot list the tests")?;
        ensure!(output.status.success(), "cannot list the tests: {output:?}");
        let text = String::from_utf8(output.stdout)?;
        Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
    }

    fn carry_out_all(&self, rows: Vec<Row>) -> Vec<Finding> {
        let rows = Mutex::new(rows.into_iter());
        let next = || rows.lock().unwrap().next();
        let work = || std::iter::from_fn(next).map(|row| self.carry_out(row)).collect::<Vec<_>>();
        thread::scope(|scope| {
            let workers = [(); TESTS_AT_ONCE].map(|()| scope.spawn(work));
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        })
    }

    fn carry_out(&self, Row { label, action }: Row) -> Finding {
        let began = Instant::now();
        let test = match action {
            Action::Run(test) => test,
            Action::Skip(reason) => return Finding { outcome: Outcome::Skipped, label, seconds: None, reason },
            Action::Fail(reason) => return Finding { outcome: Outcome::Failed, label, seconds: None, reason },
        };
        println!("Running {label}");
        let (outcome, reason) = match self.run_test(&test) {
            Ok(()) => (Outcome::Held, String::new()),
            Err(error) => {
                let output = format!("{error:#}");
                println!("{label} failed:\n{output}");
                (Outcome::Failed, first_complaint(&output))
            }
        };
        Finding { outcome, label, seconds: Some(began.elapsed().as_secs()), reason }
    }

    /// The error is the test's output.
    fn run_test(&self, test: &str) -> Result<()> {
        let mut command = Command::new(&self.tests);
        command.args(["--exact", "--include-ignored", test]).current_dir(repository("")).stdin(Stdio::null());
        // A file, since a pipe would stay open for as long as any process that the test left behind.
        let log = tempfile::NamedTempFile::new_in(self.scratch)?;
        command.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?);
        let status = command.env("SBT_MCP_TEST_VERSION", self.version).env("TMPDIR", self.scratch).status()?;
        let output = String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned();
        ensure!(status.success() && output.contains("test result: ok. 1 passed"), "{}\n{status}", output.trim());
        Ok(())
    }
}

/// The place of the first panic and the start of its message, else how the test ended.
fn first_complaint(output: &str) -> String {
    let complaint = match output.split_once(" panicked at ") {
        Some((_, rest)) => rest.lines().take(2).collect::<Vec<_>>().join(" "),
        None => output.lines().last().unwrap_or_default().to_owned(),
    };
    complaint.chars().take(120).collect()
}

fn print_table(version: &str, findings: &[Finding]) {
    let width = findings.iter().map(|finding| finding.label.len()).max().unwrap_or_default();
    let print_line = |outcome: &str, seconds: &str, label: &str, reason: &str| {
        println!("{}", format!("{outcome:7}  {seconds:>7}  {label:width$}  {reason}").trim_end());
    };
    println!();
    print_line("Result", "Seconds", "Test", "Reason");
    for Finding { outcome, label, seconds, reason } in findings {
        print_line(outcome.word(), &seconds.map(|seconds| seconds.to_string()).unwrap_or_default(), label, reason);
    }
    let [held, failed, skipped] = [Outcome::Held, Outcome::Failed, Outcome::Skipped]
        .map(|outcome| findings.iter().filter(|finding| finding.outcome == outcome).count());
    println!("\nOn sbt {version}: {held} held, {failed} failed, {skipped} skipped.");
}
