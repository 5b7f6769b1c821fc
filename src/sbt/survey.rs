//! Facts that `sbt/setting` cannot give: the commands that print them, and how to read what they print. No I/O.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    command::{Aliases, TestTask},
    dialect::Dialect,
    discovery::file_path,
};
use crate::{
    project::Project,
    project::graph::{Node, Part, Unit},
};

pub const CURRENT_PROJECT: &str = "project";
/// Goes back to the Scala version from before the last `+`, which sbt does by itself only after a success.
pub const UNDO_CROSS_BUILD: &str = "+-";

/// What holds for one evaluation of the build's settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    pub aliases: Aliases,
    /// The server keeps `println`, and so its aliases, from its clients.
    pub hides_text: bool,
    /// It is new with each good load, and survives `set` and `++`.
    pub load_id: Option<String>,
    pub auto_reload: Option<bool>,
}

impl Survey {
    /// Keys of `Global` are the only ones that do not aggregate.
    pub fn command(dialect: Dialect) -> String {
        let mut parts = vec!["show Global/loadedBuild"];
        if dialect.has_console() {
            parts.splice(..0, ["alias", "print Global/sbtVersion"]);
        }
        if dialect.can_auto_reload() {
            parts.push("show Global/onChangedBuildSource");
        }
        parts.join("; ")
    }

    pub fn read(lines: &[String], version: &str) -> Self {
        let printed_version = lines.iter().position(|line| line == version);
        Self {
            aliases: aliases(&lines[..printed_version.unwrap_or(0)]),
            hides_text: printed_version.is_none(),
            load_id: shown(lines).find(|text| text.contains("LoadedBuild@")).map(String::from),
            auto_reload: shown(lines)
                .find(|text| text.ends_with("SourceChanges"))
                .map(|text| text.starts_with("Reload")),
        }
    }
}

pub fn current_project(lines: &[String]) -> Option<String> {
    shown(lines).find_map(|text| Some(text.split_once(" (in build ")?.0.to_owned()))
}

/// `++` also sets `scalaHome` in each project that it switches, which a build all but never does.
pub fn switch_command(project: &str) -> String {
    format!("inspect {project}/scalaHome")
}

pub fn is_switched(lines: &[String]) -> bool {
    section(lines, "Provided by:").next().is_some_and(|scope| scope.starts_with("ProjectRef("))
}

/// It aggregates as the test task does.
pub fn suites_command(task: &TestTask) -> String {
    task.scopes().fold("show".into(), |line, scope| format!("{line} {scope}definedTestNames"))
}

/// Where a key's value comes from, as `inspect` shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The project and the configuration, if it is defined for one.
    pub scope: Option<(String, String)>,
    /// Neither the build nor a plugin has a hand in it.
    pub is_stock: bool,
}

pub fn origin(lines: &[String]) -> Option<Origin> {
    let provider = section(lines, "Provided by:").next()?;
    let scope = provider
        .rsplit_once("\") / ")
        .and_then(|(project, key)| Some((project.rsplit('"').next()?.to_owned(), key.split_once(" / ")?.0.to_owned())));
    // The lines may describe several keys.
    let mut places = lines.split(|line| line.ends_with("Provided by:")).flat_map(|key| section(key, "Defined at:"));
    let is_stock = places.all(|place| place.contains("Defaults.scala") || place.starts_with("(sbt."));
    Some(Origin { scope, is_stock })
}

/// The tasks through which builds and plugins add their own work to a compile.
pub fn compile_hooks(unit: &Unit) -> [String; 4] {
    ["compile", "compile/compileInputs", "sources", "unmanagedSources"].map(|key| format!("{unit}/{key}"))
}

/// It aggregates as a task in that scope does.
pub fn outline_command(scope: &str) -> String {
    format!("show {scope}thisProject")
}

/// Each project that is described, without its folders. `None` is one of another build.
pub fn nodes(lines: &[String], root: &Path, projects: &[Project]) -> Vec<Option<(String, Node)>> {
    let mut descriptions: Vec<_> = shown(lines).filter_map(|text| text.strip_prefix("Project(id ")).collect();
    descriptions.sort_unstable();
    descriptions.dedup();
    let read = |description: &str| {
        let (id, rest) = description.split_once(", base: ")?;
        let (outline, plugins) = rest.rsplit_once(", configurations: ")?;
        let (outline, dependencies) = outline.split_once(", dependencies: ").unwrap_or((outline, ""));
        let (base, aggregate) = outline.split_once(", aggregate: ").unwrap_or((outline, ""));
        let base = Path::new(base).canonicalize().unwrap_or(base.into());
        projects.iter().find(|project| project.id == id && project.base == base)?;
        let mut node = Node { base, is_aggregate: !aggregate.is_empty(), plugins: plugins.into(), ..Node::default() };
        for dependency in dependencies.split("ProjectRef(").skip(1) {
            let (reference, mapping) = dependency.rsplit_once("),Some(").or(dependency.rsplit_once("),None"))?;
            let (build, project) = reference.rsplit_once(',')?;
            node.has_foreign_needs |=
                file_path(build).and_then(|build| build.canonicalize().ok()).as_deref() != Some(root);
            if projects.iter().any(|known| known.id == project) {
                let mapping = mapping.split(')').next().filter(|mapping| !mapping.is_empty()).unwrap_or("compile");
                node.needs.extend(mapping.split(';').map(|pair| need(pair, project)));
            }
        }
        Some((id.to_owned(), node))
    };
    descriptions.into_iter().map(read).collect()
}

/// Reads a pair such as `test->compile`. A configuration that we do not know counts as the one that reaches more.
fn need(pair: &str, project: &str) -> (Part, Unit) {
    let (from, to) = pair.split_once("->").unwrap_or((pair, "compile"));
    let part = if matches!(from.trim(), "test" | "test-internal") { Part::Test } else { Part::Main };
    (part, Unit::new(project, if matches!(to.trim(), "compile" | "runtime") { Part::Main } else { Part::Test }))
}

/// One project's suites are listed with bullets, and those of several as collections. `None` is any other form.
pub fn suites(lines: &[String]) -> Option<Vec<String>> {
    let mut lists = shown(lines).filter_map(|text| text.strip_prefix('*').or_else(|| elements(text))).peekable();
    lists.peek()?;
    Some(
        lists
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect(),
    )
}

fn elements(collection: &str) -> Option<&str> {
    let (class, elements) = collection.strip_suffix(')')?.split_once('(')?;
    class.chars().all(char::is_alphabetic).then_some(elements)
}

fn section<'a>(lines: &'a [String], title: &'static str) -> impl Iterator<Item = &'a str> {
    shown(lines).skip_while(move |text| *text != title).skip(1).take_while(|text| !text.ends_with(':'))
}

fn shown(lines: &[String]) -> impl Iterator<Item = &str> {
    lines.iter().filter_map(|line| line.strip_prefix("[info]")).map(str::trim)
}

/// `alias` prints a tab, the name, ` = ` and the expansion, which may go on for several lines.
fn aliases(lines: &[String]) -> Aliases {
    let mut aliases: Vec<(String, String)> = Vec::new();
    for line in lines.iter().filter(|line| !line.starts_with('[')) {
        let definition = line.strip_prefix('\t').and_then(|line| line.split_once(" = "));
        match (definition.filter(|(name, _)| !name.contains(char::is_whitespace)), aliases.last_mut()) {
            (Some((name, body)), _) => aliases.push((name.into(), body.into())),
            (None, Some((_, body))) => *body = format!("{body}\n{line}"),
            (None, None) => {}
        }
    }
    aliases.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(String::from).collect()
    }

    #[test]
    fn the_last_alias_ends_where_the_next_answer_begins() {
        let text = "\tzz = ;a\n  ;b\n1.13.0\n[info] sbt.internal.LoadedBuild@1f\n[info] ReloadOnSourceChanges";
        let expected = Survey {
            aliases: [("zz".into(), ";a\n  ;b".into())].into(),
            hides_text: false,
            load_id: Some("sbt.internal.LoadedBuild@1f".into()),
            auto_reload: Some(true),
        };
        assert_eq!(Survey::read(&lines(text), "1.13.0"), expected);
    }

    #[test]
    fn suites_are_read_in_both_forms_and_no_other() {
        for (text, expected) in [
            ("[info] * a.B\n[info] * a.C", Some(lines("a.B\na.C"))),
            ("[info] * ", Some(vec![])),
            ("[info] x / Test / definedTestNames\n[info] \tVector(a.B, a.C)\n[info] \tList()", Some(lines("a.B\na.C"))),
            ("[info] compiling 1 source (of 2)\n[info] [a.B]", None),
        ] {
            assert_eq!(suites(&lines(text)), expected, "{text}");
        }
    }
}
