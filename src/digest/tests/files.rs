//! Finding and reading reports and sources.

use std::fs::File;
use std::time::Duration;

use super::*;
use crate::digest::junit::parse;
use crate::digest::sources::Sources;

const REPORT: &str = r#"<?xml version='1.0' encoding='UTF-8'?>
<testsuite name="a.A"><properties><property name="x" value="y"/></properties>
<testcase name="passes"/><testcase name="later"><skipped/></testcase>
<testcase name="a &lt; b"><failure message="short">x &amp; &#233;<![CDATA[ <y>]]></failure></testcase>
<testcase name="bare"><error message="two
lines"/></testcase><system-out>printed</system-out></testsuite>"#;
const REPORT_PATH: &str = "core/target/test-reports/TEST-a.A.xml";

#[test]
fn a_report_gives_counts_names_and_messages() {
    let mut build = Fixture::testing();
    build.write_now(REPORT_PATH, REPORT);
    let summary = build.failed();
    assert_eq!(counts(&summary), Some((1, 2, 1)));
    assert_eq!(fields(&summary, &["name", "message"]), json!([["A: a < b", "x & é <y>"], ["A: bare", "two\nlines"]]));
}

#[test]
fn no_part_of_a_report_and_no_other_xml_is_a_report() {
    assert!((0..REPORT.len()).all(|end| parse(&REPORT.as_bytes()[..end]).is_none()));
    assert!(parse("<coverage/>".as_bytes()).is_none());
}

#[test]
fn an_old_report_is_not_read_whatever_is_done_to_its_times() {
    for is_dated_ahead in [false, true] {
        let mut build = Fixture::new();
        let file = File::open(build.write(REPORT_PATH, REPORT)).unwrap();
        if is_dated_ahead {
            file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
        }
        build.begin_tests();
        build.write_now("clock", "");
        file.set_permissions(file.metadata().unwrap().permissions()).unwrap();
        assert_eq!(build.end_step(true), TestActivity::NoSign);
    }
}

#[test]
fn a_report_is_read_once_it_is_whole_and_again_when_it_changes() {
    let mut build = Fixture::testing();
    for (text, passed) in
        [(&REPORT[..200], None), (REPORT, Some(1)), ("<testsuite name='a.A'><testcase/></testsuite>", Some(2))]
    {
        build.write_now(REPORT_PATH, text);
        assert_eq!([(); 2].map(|()| build.so_far().tests.map(|tests| tests.passed)), [passed; 2]);
    }
}

#[test]
fn other_configurations_are_read_but_copies_are_not() {
    let mut build = Fixture::testing();
    for path in ["copied-reports/TEST-a.A.xml", "test-reports/TEST-a.A.xml", "test-reports/own-name.xml"] {
        build.write_now(&format!("core/target/{path}"), REPORT);
    }
    build.write_now("core/target/it-reports/TEST-a.B.xml", &REPORT.replace("a.A", "a.B"));
    let summary = build.print(&UNSUCCESSFUL.replace("Test /", "IntegrationTest /")).print(UNSUCCESSFUL).failed();
    assert_eq!(counts(&summary), Some((2, 4, 2)));
    assert_eq!(summary.rerun.unwrap(), "core/testOnly a.A; core/IntegrationTest/testOnly a.B");
}

#[test]
fn rows_of_a_matrix_are_told_apart_by_their_targets() {
    let mut build = Fixture::new();
    let rows = [("core3", "scala-3.8.4"), ("core2_13", "scala-2.13.16")];
    let projects = rows.map(|(id, scala)| build.project(id, Some(&format!("target/out/jvm/{scala}/core"))));
    build.begin(|step| step.projects = projects.into());
    build.expect_tests();
    build.write_now("target/out/jvm/scala-2.13.16/core/test-reports/TEST-a.A.xml", REPORT);
    assert_eq!(build.failed().rerun.unwrap(), "core2_13/testOnly a.A");
}

#[test]
fn without_a_target_the_tree_is_walked_but_not_other_checkouts_and_dependencies() {
    let mut build = Fixture::new();
    build.begin(|step| step.projects[0].test_target = None);
    build.expect_tests();
    for project in ["sales-reports", "worktree", "node_modules/x"] {
        build.write_now(&format!("{project}/target/test-reports/TEST-a.A.xml"), REPORT);
    }
    build.write("worktree/.git", "gitdir: elsewhere");
    assert_eq!(counts(&build.failed()), Some((1, 2, 1)));
}

#[test]
fn an_oversized_report_is_refused_with_a_note() {
    let mut build = Fixture::testing();
    File::options().write(true).open(build.write_now(REPORT_PATH, REPORT)).unwrap().set_len(17 << 20).unwrap();
    let summary = build.failed();
    assert_eq!(summary.notes, [format!("{REPORT_PATH} is over 16 MiB and was not read, so `tests` may be too low.")]);
    assert_eq!(counts(&summary), None);
}

#[test]
fn a_source_is_found_by_its_package_and_then_its_project() {
    let build = Fixture::new();
    build.write("api/src/main/scala/Util.scala", "// Licence\npackage shop\npackage util\n");
    build.write("core/src/main/scala/Util.scala", "package shop.util\n");
    build.write("core/src/main/java/classes/Util.scala", "package classes;\n");
    let sources = Sources::new(build.folder.path(), &[build.project("api", None), build.project("core", None)]);
    let find = |package, project| sources.locate("Util.scala", Some(package), project);
    assert_eq!(find("shop.util", Some("api")).unwrap(), "api/src/main/scala/Util.scala");
    assert_eq!(find("shop.util", Some("core")).unwrap(), "core/src/main/scala/Util.scala");
    assert_eq!(find("classes", Some("api")).unwrap(), "core/src/main/java/classes/Util.scala");
    assert_eq!(find("some.library", None), None);
}

#[test]
fn a_source_with_crlf_and_a_byte_order_mark_reads_the_same_and_nothing_else_is_read() {
    let build = Fixture::new();
    build.write("root/src/A.scala", "\u{feff}package shop\r\n  class A\r\n");
    build.write("root/secret.txt", "no source");
    let outside = build.write("B.scala", "class B");
    let sources = Sources::new(&build.folder.path().join("root"), &[]);
    assert_eq!(sources.locate("A.scala", Some("other"), None), None);
    let path = sources.locate("A.scala", Some("shop"), None).unwrap();
    assert_eq!(Vec::from_iter(sources.read(path).lines()), ["package shop", "  class A"]);
    for path in ["secret.txt", "../B.scala", outside.to_str().unwrap()] {
        assert_eq!(sources.read(path), "", "{path}");
    }
}

#[test]
fn a_failure_without_a_frame_is_at_its_name_in_whatever_file() {
    let cases = [
        ("a.Second", "empty", "core/src/test/Tests.scala:4"),
        ("a.First", "A store should keep a value", "core/src/test/Shared.scala:2"),
        ("a.First", "row 7", "core/src/test/Tests.scala"),
    ];
    for (suite, test, at) in cases {
        let mut build = Fixture::testing();
        let method = "  @Test def empty(): Unit = ()";
        build.write("core/src/test/Tests.scala", &format!("class First {{\n{method}}}\nclass Second {{\n{method}}}"));
        build.write("core/src/test/Shared.scala", "trait Shared {\n  it should \"keep a value\" in {}\n}");
        assert_eq!(only(build.report(suite, 0, &[(test, "no")]).failed()).at.unwrap(), at);
    }
}
