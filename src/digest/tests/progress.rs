//! Series of runs, each compared with the tests that the earlier ones saw fail.

use super::*;

/// A suite's project and class, and its tests: `+name` passes, `-name` fails and `~name` is skipped.
type Suite<'a> = (&'a str, &'a str, &'a str);

impl Fixture {
    fn add_suites(&mut self, suites: &[Suite]) -> &mut Self {
        for (project, class, tests) in suites {
            let cases = tests.split(' ').map(|test| match test.split_at(1) {
                ("+", name) => format!("<testcase name='{name}'/>"),
                ("~", name) => format!("<testcase name='{name}'><skipped/></testcase>"),
                (_, name) => failed_case(name, "the same message"),
            });
            self.report_cases(project, class, &String::from_iter(cases));
        }
        self
    }

    fn run_tests(&mut self, suites: &[Suite]) -> Summary {
        self.next_run();
        self.begin_tests();
        self.add_suites(suites).failed()
    }
}

/// Fixed, new and still failing.
fn progress(summary: &Summary) -> Option<[u64; 3]> {
    summary.progress.as_ref().map(|progress| [progress.fixed, progress.new, progress.still_failing])
}

#[test]
fn only_a_test_that_ran_and_passed_is_fixed() {
    let runs: [(&[Suite], _); 8] = [
        (&[("core", "a.A", "-a -b -c"), ("api", "a.A", "-a")], None),
        (&[("core", "a.A", "+a")], Some([1, 0, 0])),
        (&[("core", "a.B", "+a")], None),
        // The suite fails as a whole.
        (&[("core", "a.A", "-")], None),
        (&[("core", "a.A", "+z -a -b ~c")], Some([1, 1, 1])),
        (&[("core", "a.A", "+a +b +c")], Some([3, 0, 0])),
        (&[("api", "a.A", "+a")], Some([1, 0, 0])),
        (&[("core", "a.A", "-a")], None),
    ];
    let mut build = Fixture::new();
    for (suites, expected) in runs {
        assert_eq!(progress(&build.run_tests(suites)), expected, "{suites:?}");
    }
}

#[test]
fn neither_a_cancelled_test_nor_another_scala_version_proves_anything() {
    let mut build = Fixture::new();
    build.run_tests(&[("core", "a.A", "-a -b")]);
    for (console, expected) in [
        ("[info] Setting Scala version to 3.3.7 on 2 projects.", None),
        ("[info] - a !!! CANCELED !!!", Some([1, 0, 0])),
    ] {
        build.next_run();
        build.begin_tests();
        assert_eq!(progress(&build.print(console).add_suites(&[("core", "a.A", "+a +b")]).succeeded()), expected);
    }
}

#[test]
fn a_new_failure_comes_first_and_apart_from_old_ones_like_it() {
    let mut build = Fixture::new();
    build.run_tests(&[("core", "a.A", "-a -b +z")]);
    let summary = build.run_tests(&[("core", "a.A", "-a -b -z")]);
    assert_eq!(fields(&summary, &["name", "new", "count"]), json!([["A: z", true, null], ["A: a", null, 2]]));
}

#[test]
fn one_command_repeats_the_suites_of_this_run_if_it_is_short_enough() {
    let core = ("core", "a.A", "-a");
    let api = ("api", "b.B", "-a");
    let mut build = Fixture::new();
    assert_eq!(build.run_tests(&[core]).rerun.unwrap(), "core/testOnly a.A");
    assert_eq!(build.run_tests(&[api]).rerun.unwrap(), "api/testOnly b.B");
    assert_eq!(build.run_tests(&[("core", "a.C", "+a")]).rerun, None);
    let long = ["x", "y", "z"].map(|letter| letter.repeat(350));
    assert_eq!(build.run_tests(&long.each_ref().map(|class| ("core", class.as_str(), "-a"))).rerun, None);

    let scope = |project: &str, configuration: &str| TestScope {
        project: Some(project.into()),
        configuration: Some(configuration.into()),
    };
    for (scopes, rerun) in [
        (vec![TestScope::default()], "testOnly a.A b.B"),
        (vec![scope("services", "E2e/")], "services/E2e/testOnly a.A b.B"),
        (vec![scope("core", "Test/"), scope("api", "it:")], "api/it:testOnly b.B; core/testOnly a.A"),
    ] {
        build.next_run();
        build.begin(|step| step.test_scopes = scopes);
        assert_eq!(build.add_suites(&[core, api]).so_far().rerun.unwrap(), rerun);
    }
}

#[test]
fn the_task_that_failed_tells_the_project_and_the_configuration() {
    let mut build = Fixture::new();
    build.begin(|step| step.current_project = Some("core".into()));
    let summary = build.add_suites(&[("core", "a.A", "-a")]).print("[error] (E2e / test) Tests unsuccessful").failed();
    assert_eq!(summary.rerun.as_deref(), Some("core/E2e/testOnly a.A"));
    assert_eq!(only(summary).rerun.unwrap(), "core/E2e/testOnly a.A");
}
