//! Tests of finding reports and sources in real folders.

use std::time::Duration;

use tempfile::TempDir;

use super::*;
use crate::digest::{Locate, SourceName, Steps as Digest};
use crate::wire::tool::Status;

const REPORT: &str = r#"<?xml version='1.0' encoding='UTF-8'?>
<testsuite name="a.A"><properties><property name="x" value="y"/></properties>
<testcase name="passes"/><testcase name="later"><skipped/></testcase>
<testcase name="a &lt; b"><failure message="short">x &amp; &#233;<![CDATA[ <y>]]></failure></testcase>
<testcase name="bare"><error message="two
lines"/></testcase><system-out>printed</system-out></testsuite>"#;

struct Build(TempDir);

impl Build {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn project(&self, id: &str, target: Option<&str>) -> Project {
        let root = self.0.path();
        Project {
            module: None,
            id: id.to_owned(),
            base: root.join(id),
            test_target: target.map(|target| root.join(target)),
        }
    }

    fn scanner(&self, projects: &[Project]) -> ReportScanner {
        ReportScanner::new(self.0.path(), projects, SystemTime::UNIX_EPOCH)
    }
}

/// The `rerun` of each new report's first failure, which has its project and configuration.
fn harvest(scanner: &mut ReportScanner) -> Vec<String> {
    let mut reruns = Vec::new();
    let root = scanner.root.clone();
    scanner.harvest(&Arc::default(), |report| {
        let mut digest = Digest::new(&root);
        digest.report(report);
        let problems = digest.summary(Status::Failed, 5000, &mut Sources::new(&root, &[])).page.problems;
        reruns.push(problems.into_iter().find_map(|problem| problem.rerun).unwrap_or_default());
    });
    reruns
}

#[test]
fn a_report_gives_counts_names_and_messages() {
    let build = Build::new();
    let mut digest = Digest::new(build.0.path());
    digest.report(parse(REPORT.as_bytes(), Report::default()).unwrap());
    let summary = digest.summary(Status::Failed, 5000, &mut Sources::new(build.0.path(), &[]));
    assert_eq!(summary.tests.map(|tests| (tests.passed, tests.failed, tests.skipped)), Some((1, 2, 1)));
    let listed: Vec<_> =
        summary.page.problems.iter().map(|p| (p.name.as_deref().unwrap(), p.message.as_str())).collect();
    assert_eq!(listed, [("A: a < b", "x & é <y>"), ("A: bare", "two\nlines")]);
}

#[test]
fn no_part_of_a_report_and_no_other_xml_is_a_report() {
    assert!((0..REPORT.len()).all(|end| parse(&REPORT.as_bytes()[..end], Report::default()).is_none()));
    assert!(parse("<coverage/>".as_bytes(), Report::default()).is_none());
}

#[test]
fn an_old_report_is_not_read_even_if_dated_in_the_future() {
    let build = Build::new();
    let file = File::open(build.write("core/target/test-reports/TEST-a.A.xml", REPORT)).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    let since = change_time(&file.metadata().unwrap()) + Duration::from_nanos(1);
    assert!(harvest(&mut ReportScanner::new(build.0.path(), &[], since)).is_empty());
}

#[test]
fn a_report_is_returned_once_it_is_whole_and_again_when_it_changes() {
    let build = Build::new();
    let mut scanner = build.scanner(&[build.project("core", Some("elsewhere"))]);
    let mut read_twice = |text: &str| {
        build.write("elsewhere/test-reports/a.A.xml", text);
        (harvest(&mut scanner).len(), harvest(&mut scanner).len())
    };
    assert_eq!(read_twice(&REPORT[..200]), (0, 0));
    assert_eq!(read_twice(REPORT), (1, 0));
    assert_eq!(read_twice("<testsuite name='a.A'/>"), (1, 0));
}

#[test]
fn other_configurations_are_read_but_copies_are_not() {
    let build = Build::new();
    for path in ["copied-reports/TEST-a.A.xml", "test-reports/TEST-a.A.xml", "test-reports/own-name.xml"] {
        build.write(&format!("core/target/{path}"), REPORT);
    }
    build.write("core/target/it-reports/TEST-a.B.xml", &REPORT.replace("a.A", "a.B"));
    assert_eq!(
        harvest(&mut build.scanner(&[build.project("core", Some("core/target"))])),
        ["core/testOnly a.A", "core/it:testOnly a.B"]
    );
}

#[test]
fn sbt_2_keeps_reports_under_the_root() {
    let build = Build::new();
    build.write("target/out/jvm/scala-3.8.4/webapi/test-reports/TEST-a.A.xml", REPORT);
    assert_eq!(harvest(&mut build.scanner(&[build.project("webApi", None)])), ["webApi/testOnly a.A"]);
}

#[test]
fn a_walk_leaves_out_other_checkouts_and_dependencies() {
    let build = Build::new();
    for project in ["sales-reports", "worktree", "node_modules/x"] {
        build.write(&format!("{project}/target/test-reports/TEST-a.A.xml"), REPORT);
    }
    build.write("worktree/.git", "gitdir: elsewhere");
    assert_eq!(harvest(&mut build.scanner(&[])), ["testOnly a.A"]);
}

#[test]
fn an_oversized_report_is_refused_once() {
    let build = Build::new();
    let path = build.write("target/test-reports/TEST-a.A.xml", REPORT);
    File::options().write(true).open(&path).unwrap().set_len(MAX_REPORT_BYTES + 1).unwrap();
    let mut scanner = build.scanner(&[]);
    assert_eq!(scanner.harvest(&Arc::default(), drop), [path]);
    assert!(scanner.harvest(&Arc::default(), drop).is_empty());
}

#[test]
fn a_source_is_found_by_its_package_and_then_its_project() {
    let build = Build::new();
    build.write("api/src/main/scala/Util.scala", "// Licence\npackage shop\npackage util\n");
    build.write("core/src/main/scala/Util.scala", "package shop.util\n");
    build.write("core/src/main/java/classes/Util.scala", "package classes;\n");
    let mut sources = Sources::new(build.0.path(), &[build.project("api", None), build.project("core", None)]);
    let mut find = |package, project| {
        let found = sources.locate(SourceName { file: "Util.scala", package: Some(package), project })?;
        Some(format!("{} in {}", found.path, found.project?))
    };
    assert_eq!(find("shop.util", Some("api")).unwrap(), "api/src/main/scala/Util.scala in api");
    assert_eq!(find("shop.util", Some("core")).unwrap(), "core/src/main/scala/Util.scala in core");
    assert_eq!(find("classes", Some("api")).unwrap(), "core/src/main/java/classes/Util.scala in core");
    assert_eq!(find("some.library", None), None);
}

#[test]
fn a_source_with_crlf_and_a_byte_order_mark_reads_the_same_and_nothing_else_is_read() {
    let build = Build::new();
    build.write("root/src/A.scala", "\u{feff}package shop\r\n  class A\r\n");
    build.write("root/secret.txt", "no source");
    let outside = build.write("B.scala", "class B");
    let mut sources = Sources::new(&build.0.path().join("root"), &[]);
    let file = sources.locate(SourceName { file: "A.scala", package: Some("shop"), project: None }).unwrap();
    let lines = [1, 2, 3].map(|line| sources.line_at(&file.path, line));
    assert_eq!(lines, [Some("package shop".into()), Some("  class A".into()), None]);
    for path in ["secret.txt", "../B.scala", outside.to_str().unwrap()] {
        assert_eq!(sources.line_at(path, 1), None, "{path}");
    }
}

#[test]
fn an_unresolved_dependency_is_given_once_at_its_line() {
    let build = Build::new();
    build.write("build.sbt", "lazy val kit = project.in(file(\"kit\"))\n// \"org.x\" %% \"kit\" % \"9\"\n");
    build.write("project/Libraries.scala", "object Libraries {\n  val kit = \"org.x\" %% \"kit\" % kitVersion\n}");
    build.write("project/plugins.sbt", "addSbtPlugin(\"org.y\" % \"sbt-y\" % \"1\")");
    let cases = [
        ("Error downloading org.x:kit_2.13:9", Some("project/Libraries.scala:2")),
        ("unresolved dependency: org.x#kit_2.12;9: not found", Some("project/Libraries.scala:2")),
        ("Error downloading org.y:sbt-y;sbtVersion=1.0;scalaVersion=2.12:1", Some("project/plugins.sbt:1")),
        ("Error downloading org.x:kit-extras_2.13:9", None),
    ];
    for (message, at) in cases {
        let mut digest = Digest::new(build.0.path());
        for project in ["a", "b"] {
            digest.line(&format!("[error] ({project} / update) sbt.librarymanagement.ResolveException: {message}"));
        }
        let problems = digest.summary(Status::Failed, 5000, &mut Sources::new(build.0.path(), &[])).page.problems;
        let listed: Vec<_> = problems.iter().map(|p| (p.message.as_str(), p.at.as_deref(), p.count)).collect();
        assert_eq!(listed, [(message, at, None)]);
    }
}
