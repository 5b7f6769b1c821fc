//! Asks sbt whether a compile can write a source. Whatever we do not know to be harmless counts as a yes.
//!
//! Each answer is kept for the evaluation of the settings, so only the first vetting takes long, and one that a call
//! cuts short goes on from there.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use regex::regex;

use crate::{
    call::{Call, verdict::Verdict},
    sbt::{answer::Answer, description::Description, step::Key},
};

/// The tasks of a compile that plugins are seen to add their work to. The first is by far the commonest.
const PLUGIN_HOOKS: [&str; 7] = [
    "compile",
    "compile/compileInputs",
    "compileIncremental",
    "manipulateBytecode",
    "sources",
    "unmanagedSources",
    "managedSources",
];
/// The other tasks that a compile runs, but for those that only give options or generate sources.
const OTHER_HOOKS: &str = "compile/compileOptions compileIncSetup compileSplit compileScalaBackend compileEarly \
    compileJava compilers previousCompile dependencyClasspath internalDependencyClasspath externalDependencyClasspath \
    managedClasspath products exportedProducts copyResources resources unmanagedResources managedResources update";
/// Plugins that always hook into a compile, each with the setting without which it does nothing there.
const FORMATTERS: [(&str, &str); 5] = [
    ("org.scalafmt.sbt.ScalafmtPlugin", "scalafmtOnCompile"),
    ("scalafix.sbt.ScalafixPlugin", "scalafixOnCompile"),
    ("com.github.sbt.JavaFormatterPlugin", "javafmtOnCompile"),
    ("com.lightbend.sbt.JavaFormatterPlugin", "javafmtOnCompile"),
    ("com.typesafe.sbt.SbtScalariform", "scalariformAutoformat"),
];

/// Why compiling ahead does not go on.
pub enum Halt {
    /// A call, an edit or the server has ended it, and the next of those will start it again.
    Stopped,
    /// Something else has sbt or the checkout.
    Busy,
    /// With the reason. It lasts until the next load.
    Off(String),
}

/// What vetting has found a compile to be made of.
pub struct Vetted {
    pub projects: Vec<String>,
    pub source_folders: Vec<PathBuf>,
    pub has_generators: bool,
    /// The build's own code defines one, and not only a plugin.
    pub has_own_generators: bool,
}

pub async fn vet(call: &mut Call<'_>, keys: &[Key]) -> Result<Vetted, Halt> {
    // A string, a comment or a name.
    let token = regex!(r#""[^"\n]*"|//.*|(?-u:\w)+"#);
    let projects = compiled_projects(call, keys).await?;
    let code = call.read_definition()?.definition.code + &ask(call, "session list").await?.text;
    let names: HashSet<_> = token.find_iter(&code).map(|token| token.as_str()).collect();
    if let Some(hook) = ["triggeredBy", "runBefore"].into_iter().find(|hook| names.contains(hook)) {
        return Err(Halt::Off(format!("the build uses `{hook}`, and sbt does not tell what that sets off")));
    }
    let mut vetted = Vetted {
        projects: projects.keys().cloned().collect(),
        source_folders: Vec::new(),
        has_generators: false,
        has_own_generators: names.contains("sourceGenerators"),
    };
    let mut plugin_sets = HashSet::new();
    for project in projects.values() {
        check_options(call, project).await?;
        check_formatters(call, project, &names).await?;
        // `inspect` takes a second in a large build, so it is asked only where someone can have changed the key. The
        // build's code cannot without naming it, and a plugin does the same in each project that it is in.
        let has_plugins = project.plugins.split([' ', '(']).any(|name| name.contains('.') && !name.starts_with("sbt."));
        let by_plugins = if plugin_sets.insert(&project.plugins) { &PLUGIN_HOOKS } else { &PLUGIN_HOOKS[..1] };
        for key in PLUGIN_HOOKS.into_iter().chain(OTHER_HOOKS.split(' ')) {
            if names.contains(key.trim_start_matches("compile/")) || (has_plugins && by_plugins.contains(&key)) {
                check_hooks(call, project, key).await?;
            }
        }
        vetted.has_generators |= !show_lists(call, project, &["sourceGenerators"]).await?.is_empty();
        vetted.source_folders.extend(source_folders(call, &project.id).await?);
    }
    Ok(vetted)
}

/// Those that the keys aggregate, and all that they depend on.
async fn compiled_projects(call: &mut Call<'_>, keys: &[Key]) -> Result<BTreeMap<String, Description>, Halt> {
    let mut projects = BTreeMap::new();
    let mut scopes: Vec<_> = keys.iter().map(|key| key.scope.clone()).collect();
    while let Some(scope) = scopes.pop() {
        if projects.contains_key(scope.trim_end_matches('/')) {
            continue;
        }
        for project in call.describe(&scope).await?.ok_or(unanswered("thisProject"))? {
            for dependency in &project.dependencies {
                let foreign = || Halt::Off(format!("{} depends on a project of another build", project.id));
                scopes.push(format!("{}/", dependency.project.as_ref().ok_or_else(foreign)?));
            }
            projects.insert(project.id.clone(), project);
        }
    }
    Ok(projects)
}

async fn check_options(call: &mut Call<'_>, project: &Description) -> Result<(), Halt> {
    // Options of scalac and of Error Prone that write sources, and a file of further options, which may hold any.
    let rewriting_option = regex!(r"^(--?rewrite|--?quickfix|@)|IN_PLACE");
    let keys = ["scalacOptions", "compile/scalacOptions", "javacOptions", "compile/javacOptions"];
    let rewrites = |option: &&String| rewriting_option.is_match(option) && *option != "-quickfix:silent";
    match show_lists(call, project, &keys).await?.iter().find(rewrites) {
        Some(option) => Err(Halt::Off(format!("the option {option} may rewrite sources when {} compiles", project.id))),
        None => Ok(()),
    }
}

async fn check_formatters(call: &mut Call<'_>, project: &Description, names: &HashSet<&str>) -> Result<(), Halt> {
    for (plugin, switch) in FORMATTERS {
        let has_plugin = project.plugins.contains(plugin);
        if has_plugin || names.contains(switch) {
            // It fails where the key does not exist.
            let answer = call.ask_once(&show_command(project, &[switch])).await?.unwrap_or_default();
            let shows = |value| answer.shown().any(|line| line == value);
            if shows("true") || (has_plugin && !shows("false")) {
                return Err(Halt::Off(format!("{switch} may rewrite sources when {} compiles", project.id)));
            }
        }
    }
    Ok(())
}

async fn check_hooks(call: &mut Call<'_>, project: &Description, key: &str) -> Result<(), Halt> {
    for configuration in ["Compile", "Test"] {
        let key = format!("{}/{configuration}/{key}", project.id);
        let answer = ask(call, &format!("inspect {key}")).await?;
        let is_formatter =
            |place: &&str| FORMATTERS.iter().any(|(plugin, _)| place.starts_with(&format!("({plugin}.")));
        let places = answer.changes_to_sbts_definition().ok_or(unanswered(&key))?;
        if let Some(place) = places.into_iter().find(|place| !is_formatter(place)) {
            return Err(Halt::Off(format!("{key} is changed at {place}, and may write sources")));
        }
    }
    Ok(())
}

async fn source_folders(call: &mut Call<'_>, project: &str) -> Result<Vec<PathBuf>, Halt> {
    const KEY: &str = "unmanagedSourceDirectories";
    let find = async |call: &mut Call| {
        let [main, test] = ["Compile", "Test"].map(|configuration| call.client.folders(project, configuration, KEY));
        Ok(main.await.zip(test.await).map(|(main, test)| [main, test].concat()))
    };
    call.find_once(&format!("{project}/{KEY}"), find).await?.ok_or(unanswered(KEY))
}

/// The items of these keys, for main and test sources.
async fn show_lists(call: &mut Call<'_>, project: &Description, keys: &[&str]) -> Result<Vec<String>, Halt> {
    ask(call, &show_command(project, keys)).await?.items().ok_or(unanswered(keys[0]))
}

/// sbt 2 drops a task that its configuration only inherits, so the project's own is asked for too.
fn show_command(Description { id, .. }: &Description, keys: &[&str]) -> String {
    keys.iter().fold("show".into(), |line, key| format!("{line} {id}/{key} {id}/Compile/{key} {id}/Test/{key}"))
}

async fn ask(call: &mut Call<'_>, line: &str) -> Result<Answer, Halt> {
    call.ask_once(line).await?.ok_or(unanswered(line))
}

fn unanswered(topic: &str) -> Halt {
    Halt::Off(format!("sbt did not answer a question about `{topic}` in a form that sbt-mcp knows"))
}

impl From<Verdict> for Halt {
    fn from(_: Verdict) -> Self {
        Self::Stopped
    }
}
