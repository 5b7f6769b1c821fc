//! What a command compiles, as keys for `compile`. No I/O.

use crate::{
    project::Project,
    sbt::{
        plan::Plan,
        step::{Key, Step},
    },
};

/// Beside the test tasks.
const COMPILING_LABELS: [&str; 4] = ["compile", "run", "runMain", "console"];
/// The configurations that `vetting` looks at, as they can be typed. `changed_since` adds the task axis `run`.
const CONFIGURATIONS: [&str; 7] = ["", "Compile/", "compile:", "Compile/run/", "Test/", "test:", "Test/run/"];

/// The keys that do the compiling of a step and nothing else. There are none if it may switch Scala versions.
pub fn compile_keys(step: &Step, projects: &[Project]) -> Vec<Key> {
    let compile_key = |key: &Key| {
        let configuration = key.split_scope(projects).1;
        let implied = if configuration.is_empty() && key.is_test() { "Test/" } else { "" };
        let is_known = compiles(key) && CONFIGURATIONS.contains(&configuration) && !step.is_cross;
        is_known.then(|| Key { scope: format!("{}{implied}", key.scope), label: "compile".into() })
    };
    step.keys.iter().filter_map(compile_key).collect()
}

pub fn command_line(keys: &[Key]) -> String {
    let line = keys.iter().map(Key::to_string).collect::<Vec<_>>().join(" ");
    if keys.len() > 1 { format!("all {line}") } else { line }
}

/// Whether `call` begins by compiling all that `ahead` compiles, so that it loses nothing by waiting for that.
pub fn is_part_of(ahead: &Plan, call: &Plan) -> bool {
    let first_keys = |plan: &Plan| plan.preview().next().unwrap_or_default().keys;
    let has_tests = |key: &Key| key.is_test() || key.scope.contains("Test/") || key.scope.contains("test:");
    let covers = |wanted: &Key, key: &Key| {
        compiles(wanted) && key.scope.starts_with(&wanted.scope) && has_tests(wanted) >= has_tests(key)
    };
    first_keys(ahead).iter().all(|key| first_keys(call).iter().any(|wanted| covers(wanted, key)))
}

fn compiles(key: &Key) -> bool {
    key.is_test() || COMPILING_LABELS.contains(&key.label.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sbt::dialect::Dialect;

    #[test]
    fn a_command_compiles_its_own_scope_and_only_a_known_one() {
        let projects = [Project { id: "core".into(), ..Project::default() }];
        for (line, expected) in [
            ("test", "Test/compile"),
            ("core / testOnly a.B -- -z x", "core/Test/compile"),
            ("core/run 8080", "core/compile"),
            ("all core/Test/run/test Test/testQuick", "all core/Test/run/compile Test/compile"),
            ("E2e/test", ""),
            ("+test", ""),
            ("core/clean", ""),
        ] {
            assert_eq!(command_line(&compile_keys(&Step::parse(line, Dialect::Attached), &projects)), expected);
        }
    }

    #[test]
    fn a_call_waits_only_for_work_that_it_would_do_itself() {
        for (ahead, call, expected) in [
            ("core/Test/compile", "core/testOnly a.B", true),
            ("all a/Test/compile b/Test/compile", "test", true),
            ("core/compile", "core/test; clean", true),
            ("core/Test/compile", "core/compile", false),
            ("Test/compile", "core/test", false),
            ("compile", "clean; compile", false),
        ] {
            let plan = |line| Plan::new(line, false).unwrap();
            assert_eq!(is_part_of(&plan(ahead), &plan(call)), expected, "{ahead} in {call}");
        }
    }
}
