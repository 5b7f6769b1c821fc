//! The rules for imports in `src/`: they run one way, and the runtime does not know the features.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    sync::LazyLock,
};

use harness::repository;
use regex::Regex;
use walkdir::WalkDir;

const FEATURES: [&str; 4] = ["ahead", "affected", "programs", "stuck"];
/// The folders that connect the features to the runtime.
const WIRING: [&str; 4] = ["tools", "engine", "call", "cli"];

/// Comments, strings and characters.
static PROSE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r##"(?s)//[^\n]*|r#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*"|'\\?.'"##).unwrap());
static INLINE_TESTS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"#\[cfg\(test\)\]\s*(pub\S* )?mod \w+ \{").unwrap());
static USE_ITEM: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\buse ([^;]+);").unwrap());
static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+(::\w+)+").unwrap());
static INNERMOST_BRACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap());

/// Each module's source by its path, such as `log::file`.
type Sources = BTreeMap<String, String>;
type Graph = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_import_runs_in_a_cycle_between_files() {
    assert_eq!(cycles(&imports(&product())), [""; 0]);
}

#[test]
fn no_import_runs_in_a_cycle_between_folders() {
    assert_eq!(cycles(&by_folder(&imports(&product()))), [""; 0]);
}

#[test]
fn only_the_wiring_names_a_feature() {
    let imports = imports(&product());
    let mut offences = Vec::new();
    for feature in FEATURES {
        assert!(imports.contains_key(feature), "there is no src/{feature}");
        for (module, targets) in &imports {
            let may_name_it = folder(module) == feature || WIRING.contains(&folder(module));
            if !may_name_it && targets.iter().any(|target| folder(target) == feature) {
                offences.push(format!("{module} names {feature}"));
            }
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn each_way_to_import_is_seen() {
    let sources = [
        ("a", "mod b; mod c; pub use self::c::{Thing, other as renamed}; fn own() { b::f() }"),
        ("a::b", "use super::{own, renamed};"),
        ("a::c", "// crate::a::b\nconst TEXT: &str = \"crate::a::b\";\n#[cfg(test)]\nmod tests { use crate::a::b; }"),
        ("d", "fn f() { crate::a::Thing::new(); }"),
        ("e", "use crate::{a::{self, b::*}, d};"),
    ];
    let imports = imports(&sources.map(|(module, text)| (module.to_owned(), text.to_owned())).into());
    let listed: Vec<_> = imports.iter().map(|(module, targets)| format!("{module} {targets:?}")).collect();
    assert_eq!(
        listed,
        [r#"a {"a::b", "a::c"}"#, r#"a::b {"a", "a::c"}"#, "a::c {}", r#"d {"a::c"}"#, r#"e {"a", "a::b", "d"}"#]
    );
    assert_eq!(cycles(&imports), ["a -> a::b -> a"]);
}

/// All of `src/` but its tests and its two roots.
fn product() -> Sources {
    let src = repository("src");
    let mut sources = Sources::new();
    for entry in WalkDir::new(&src).into_iter().map(Result::unwrap) {
        let Some(path) = entry.path().strip_prefix(&src).unwrap().to_str().unwrap().strip_suffix(".rs") else {
            continue;
        };
        if !path.split('/').any(|name| ["tests", "fixture"].contains(&name)) && !["lib", "main"].contains(&path) {
            let module = path.trim_end_matches("/mod").replace('/', "::");
            sources.insert(module, fs::read_to_string(entry.path()).unwrap());
        }
    }
    sources
}

/// For each module, the other modules that define what it names.
fn imports(sources: &Sources) -> Graph {
    let names: BTreeMap<_, _> = sources.iter().map(|(module, text)| (&**module, Names::read(module, text))).collect();
    let targets = |module: &str| {
        let targets = names[module].paths.iter().filter_map(|path| defining_module(path, &names));
        targets.filter(|target| target != module).collect()
    };
    sources.keys().map(|module| (module.clone(), targets(module))).collect()
}

/// Follows re-exports, so that a `mod.rs` which only passes a name on does not count.
fn defining_module(path: &str, names: &BTreeMap<&str, Names>) -> Option<String> {
    let module = owner(path, names)?;
    let item = folder(path[module.len()..].trim_start_matches("::"));
    match names[module].imported.get(item) {
        // Only a name from another module can be followed further.
        Some(origin) if owner(origin, names) != Some(module) => defining_module(origin, names),
        _ => Some(module.to_owned()),
    }
}

/// The innermost module on a path.
fn owner<'a>(path: &str, names: &BTreeMap<&'a str, Names>) -> Option<&'a str> {
    names.keys().copied().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")))
}

/// What one file names, by paths from the crate's root.
#[derive(Default)]
struct Names {
    paths: Vec<String>,
    /// Where each name in its `use` items comes from.
    imported: BTreeMap<String, String>,
}

impl Names {
    fn read(module: &str, text: &str) -> Self {
        let code = PROSE.replace_all(text, "");
        let code = INLINE_TESTS.split(&code).next().unwrap();
        let mut names = Self::default();
        for tree in USE_ITEM.captures_iter(code).flat_map(|item| flatten(&item[1])) {
            let (path, alias) = tree.split_once(" as ").unwrap_or((&tree, ""));
            let path = from_root(module, path.trim_end_matches("::self"));
            let name = if alias.is_empty() { path.rsplit("::").next().unwrap() } else { alias };
            names.imported.insert(name.to_owned(), path.clone());
            names.paths.push(path);
        }
        let rest = USE_ITEM.replace_all(code, "");
        names.paths.extend(PATH.find_iter(&rest).map(|path| from_root(module, path.as_str())));
        names
    }
}

/// Spells out the braces of a `use` item.
fn flatten(tree: &str) -> Vec<String> {
    let mut tree = tree.to_owned();
    while let Some(group) = INNERMOST_BRACES.captures(&tree) {
        let members = group[2].split(',').map(str::trim).filter(|member| !member.is_empty());
        let members: Vec<_> = members.map(|member| format!("{}{member}", &group[1])).collect();
        tree.replace_range(group.get(0).unwrap().range(), &members.join(","));
    }
    tree.split(',').map(String::from).collect()
}

/// A path into another crate comes out as one below `module`, and so leads nowhere else.
fn from_root(module: &str, path: &str) -> String {
    let mut whole: Vec<_> = module.split("::").collect();
    for segment in path.split("::") {
        match segment {
            "crate" => whole.clear(),
            "super" => drop(whole.pop()),
            "self" => {}
            name => whole.push(name),
        }
    }
    whole.join("::")
}

fn folder(module: &str) -> &str {
    module.split("::").next().unwrap()
}

fn by_folder(imports: &Graph) -> Graph {
    let mut folders = Graph::new();
    for (module, targets) in imports {
        let others = targets.iter().map(|target| folder(target)).filter(|target| *target != folder(module));
        folders.entry(folder(module).to_owned()).or_default().extend(others.map(String::from));
    }
    folders
}

/// One cycle for each import that leads back.
fn cycles(graph: &Graph) -> Vec<String> {
    fn visit<'a>(graph: &'a Graph, trail: Vec<&'a str>, seen: &mut BTreeSet<&'a str>, found: &mut Vec<String>) {
        let (&node, before) = trail.split_last().unwrap();
        if let Some(start) = before.iter().position(|earlier| *earlier == node) {
            found.push(trail[start..].join(" -> "));
        } else if seen.insert(node) {
            for next in &graph[node] {
                visit(graph, [&trail[..], &[next]].concat(), seen, found);
            }
        }
    }
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    for start in graph.keys() {
        visit(graph, vec![start], &mut seen, &mut found);
    }
    found
}
