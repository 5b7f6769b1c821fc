//! Tells whether a build's code reads a project's files or tasks, as for a generator or a compiler plugin.
//!
//! sbt tells only of `dependsOn`, so this goes by the text, and takes what it cannot follow for a read.

use std::{
    collections::HashSet,
    path::{Component, Path, PathBuf},
};

use regex::regex;

use crate::project::{Project, paths::paths_in};

/// With these, the code can reach any project.
const WIDE_WORDS: [&str; 2] = ["buildDependencies", "ScopeFilter"];

/// The first of the `reached` projects that the code may read. `changed` are the files that reach them.
pub fn first_read<'a>(
    code: &str,
    root: &Path,
    all: &[Project],
    reached: &[&'a Project],
    changed: &[PathBuf],
) -> Option<&'a Project> {
    // A name that the code binds, unless it is a key's or a configuration's.
    let variable = regex!(
        r"(?-u)\bval\s+\w+[\w\s:\[\]]*=\s*(?:\w*Key|config)\b|\b(?:val|def)\s+(\w+)|(\w+)\s*(?::\s*[A-Z]|=>|<-)"
    );
    // What stands for a project: `core / key`, `key in core`, `core.base`, `key := Seq(core)`, `LocalProject("core")`.
    // Comments and strings match too, so that nothing inside them does.
    let project_use = regex!(
        r#"(?x-u)
        (?: Project\( | ProjectRef\( (?u:.*?) , ) \s* " (?<id> [\w.-]+ ) " \s* \) \s* /
        | (?:^|\s) // (?u:.*) | (?:^|(?u:[^s])) " (?u:[^"\n]*) "
        | (?<axis> [\w.`-]+ ) \s* / \s* [A-Za-z]
        | \b in [\s(]+ (?: LocalProject\(" )? (?<infix> [\w.`-]+ )
        | (?<based> [\w.`-]+ ) \.base \b
        | [:+]= \s* (?: Seq | List ) [\[\]\w]* \( (?<list> [\w\s.`,-]+ ) \)"#
    );
    // Where a project is made, as in `.in(file("core"))` and `Project("core", file("core"))`.
    let declaration = regex!(r#"(?-u:\bin[\s(]+|Project\(\s*[\w\s="$-]+,[\w\s=]*)file\([^)]*\)"#);
    let code = declaration.replace_all(code, " ");
    let variables: HashSet<_> =
        variable.captures_iter(&code).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).collect();
    let mut names = HashSet::new();
    let mut may_read_any = WIDE_WORDS.iter().any(|word| code.contains(word));
    for found in project_use.captures_iter(&code) {
        let lists = ["id", "axis", "infix", "based", "list"].into_iter().filter_map(|group| found.name(group));
        names.extend(lists.flat_map(|list| list.as_str().split(',')).map(letters));
        if let Some(axis) = found.name("axis").or(found.name("infix")).map(|axis| axis.as_str()) {
            // It may hold any project. In `a.value / b` it holds a file.
            let is_variable = axis == "_" || axis.split('.').any(|name| variables.contains(name));
            may_read_any |=
                is_variable && !axis.ends_with(".value") && !all.iter().any(|p| letters(&p.id) == letters(axis));
        }
    }
    let paths = paths_in(&code);
    reached.iter().copied().find(|project| {
        let is_root = project.base == root;
        may_read_any
            || names.contains(&letters(&project.id))
            || (is_root && code.contains("LocalRootProject"))
            || paths.iter().any(|path| leads_to(path, root, changed) || (!is_root && leads_into(path, &project.base)))
    })
}

/// Whether the path has the name of the folder `base` in it, and then goes on to something that is there.
fn leads_into(path: &Path, base: &Path) -> bool {
    let mut names = path.iter().skip_while(|name| Some(*name) != base.file_name());
    names.next().is_some() && names.next().is_none_or(|next| base.join(next).exists())
}

/// Whether the path, taken from the root, is a changed file or a folder above one.
fn leads_to(path: &Path, root: &Path, changed: &[PathBuf]) -> bool {
    let path: PathBuf =
        path.components().filter(|part| !matches!(part, Component::CurDir | Component::ParentDir)).collect();
    root.join(&path) != root && changed.iter().any(|file| file.starts_with(root.join(&path)))
}

/// The same for `web.js` and its id `webJS`, and for `apiClient` and `api-client`.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_is_read_under_any_key_by_any_path_and_through_any_variable() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let projects = [("api-client", "modules/client"), ("core", "core"), ("webJS", "web/js")]
            .map(|(id, folder)| Project { id: id.into(), base: root.join(folder), ..Project::default() });
        projects.iter().for_each(|project| std::fs::create_dir_all(project.base.join("src")).unwrap());
        let all = "api-client core webJS";
        for (code, expected) in [
            (r#"scalacOptions += s"-Xplugin:${(core / Compile / packageBin).value}""#, "core"),
            ("(web.js/Compile/fastLinkJS).taskValue; a.dependsOn(b / c,\r\n core / test)", "core webJS"),
            (r#"(LocalProject("api-client") / run).toTask(""); (`core` / sources).value"#, "api-client core"),
            ("(packageBin in (apiClient, Compile)).value; (sources in Test in core).value", "api-client core"),
            ("scalaJSProjects := Seq(web.js, core)", "core webJS"),
            (r#"(core / baseDirectory).value / "idl""#, "core"),
            (r#"read(core.base / "idl")"#, "core"),
            (r#"read(baseDirectory.value / ".." / "client" / "src"); list(file("core"))"#, "api-client core"),
            (r#"IO.read(new File("web/js/src/a.txt"))"#, "webJS"),
            (r#"(file("modules") ** "*.proto").get"#, "api-client"),
            ("def generated(from: Project) = (from / Compile / sources).value", all),
            (r#"val client = Project("api-client", file("modules/client")); (client / run).evaluated"#, all),
            ("members.map(_ / Compile / sources)", all),
            ("Global / buildDependencies ~= rewire", all),
            (r#"name := "core"; addCommandAlias("t", "core/test") // größe in core"#, ""),
            (r#"val core = project.in(file("core")).dependsOn(web.js % Test, apiClient).aggregate(core)"#, ""),
            (r#"val pack = taskKey[Unit](""); val It = config("it"); pack / fork := true; It / fork := true"#, ""),
            (r#"def at(name: String) = (Compile / sourceManaged).value / name; ThisBuild / version := "1""#, ""),
        ] {
            let is_read = |project: &&Project| {
                first_read(code, root, &projects, &[project], &[project.base.join("src/A.scala")]).is_some()
            };
            let read: Vec<_> = projects.iter().filter(is_read).map(|project| project.id.as_str()).collect();
            assert_eq!(read.join(" "), expected, "{code}");
        }
    }
}
