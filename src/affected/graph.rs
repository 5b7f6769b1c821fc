//! The build's projects, their folders and their dependencies, and which of them a changed file reaches. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{hosts, project::root::has_extension, sbt::description::Description};

/// sbt's output, and the folders of editors and build servers.
const TOOL_FOLDERS: [&str; 9] =
    ["target", ".bsp", ".idea", ".metals", ".bloop", ".vscode", ".zed", ".cursor", ".scala-build"];

/// What one run of the compiler covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unit {
    pub project: String,
    pub is_test: bool,
}

pub struct Graph {
    pub projects: BTreeMap<String, Description>,
    /// Each source or resource folder, and each file or folder that one reaches through a link.
    pub inputs: Vec<(PathBuf, Unit)>,
}

impl Graph {
    /// The units that have these files as inputs. The error is a file that is no input, and may matter to any project.
    pub fn holders<'a>(&self, checkout: &Path, changed: &'a [PathBuf]) -> Result<BTreeSet<Unit>, &'a PathBuf> {
        let mut units = BTreeSet::new();
        for path in changed {
            // A submodule or a deleted link can hold an input.
            let holds = |(input, _): &&(PathBuf, Unit)| path.starts_with(input) || input.starts_with(path);
            let mut holders = self.inputs.iter().filter(holds).peekable();
            if holders.peek().is_none() && !is_irrelevant(path.strip_prefix(checkout).unwrap_or(path)) {
                return Err(path);
            }
            units.extend(holders.map(|(_, unit)| unit.clone()));
        }
        Ok(units)
    }

    /// `units` and all that are compiled against them.
    pub fn with_dependants(&self, mut units: BTreeSet<Unit>) -> BTreeSet<Unit> {
        let all = self.projects.values().flat_map(|project| [(project, false), (project, true)]);
        loop {
            let known = units.len();
            for (project, is_test) in all.clone() {
                if needs_any(project, is_test, &units) {
                    units.insert(Unit::new(&project.id, is_test));
                }
            }
            if units.len() == known {
                return units;
            }
        }
    }
}

impl Unit {
    pub fn new(project: &str, is_test: bool) -> Self {
        Self { project: project.into(), is_test }
    }
}

/// In a mapping such as `test->compile`, a configuration that we do not know counts as the one that reaches more.
fn needs_any(project: &Description, is_test: bool, units: &BTreeSet<Unit>) -> bool {
    let needs_own_main = is_test && units.contains(&Unit::new(&project.id, false));
    needs_own_main
        || project.dependencies.iter().any(|dependency| {
            dependency.mapping.split(';').any(|pair| {
                let (from, to) = pair.split_once("->").unwrap_or((pair, "compile"));
                let is_needed = match &dependency.project {
                    Some(id) => units.contains(&Unit::new(id, !matches!(to.trim(), "compile" | "runtime"))),
                    // Another build's project may depend on any of ours.
                    None => !units.is_empty(),
                };
                is_needed && (is_test || !matches!(from.trim(), "test" | "test-internal"))
            })
        })
}

fn is_irrelevant(path: &Path) -> bool {
    has_extension(path, "md")
        || has_extension(path, "markdown")
        || path.iter().any(|name| TOOL_FOLDERS.iter().any(|folder| name == *folder))
        || hosts::project_files().any(|file| path.ends_with(file))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sbt::description::Dependency;

    #[test]
    fn a_file_reaches_its_units_and_those_that_need_them() {
        let mut graph = Graph { projects: BTreeMap::new(), inputs: Vec::new() };
        for (id, more, need) in [
            ("core", "shared", None),
            ("js", "shared", None),
            ("api", "sub/api", Some(("core", "compile"))),
            ("kit", "kit/gen", Some(("api", "test->test"))),
        ] {
            let need = need.map(|(id, mapping)| Dependency { project: Some(id.into()), mapping: mapping.into() });
            let project = Description { id: id.into(), dependencies: need.into_iter().collect(), ..Default::default() };
            graph.projects.insert(id.into(), project);
            let folders = [(format!("{id}/src/main"), false), (format!("{id}/src/test"), true), (more.into(), false)];
            graph.inputs.extend(folders.map(|(path, is_test)| (Path::new("/b").join(path), Unit::new(id, is_test))));
        }
        for (file, expected) in [
            ("core/src/test/A.scala", "core/Test"),
            ("core/src/main/target/A.java", "api api/Test core core/Test kit/Test"),
            ("api/src/test/golden.md", "api/Test kit/Test"),
            ("shared/S.scala", "api api/Test core core/Test js js/Test kit/Test"),
            ("sub", "api api/Test kit/Test"),
            ("kit/README.md", ""),
            ("kit/target/x", ""),
            (".mcp.json", ""),
            (".bsp/sbt.json", ""),
            ("kit/data.csv", "all"),
            ("data.csv", "all"),
        ] {
            let changed = [Path::new("/b").join(file)];
            let name = |unit: &Unit| format!("{}{}", unit.project, if unit.is_test { "/Test" } else { "" });
            let names = |units| graph.with_dependants(units).iter().map(name).collect::<Vec<_>>().join(" ");
            assert_eq!(graph.holders("/b".as_ref(), &changed).map_or("all".into(), names), expected, "{file}");
        }
    }
}
