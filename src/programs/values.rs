//! Reads the values that sbt 1 prints for what a JVM is started with. No I/O.
//!
//! Only a task has them, and sbt gives a task's value to no client except as its `toString`.

use std::{collections::HashMap, path::PathBuf};

/// The text of each value by its key's last word.
pub struct Values(HashMap<String, String>);

#[derive(Debug, Default, PartialEq)]
pub struct ForkOptions {
    pub java_home: Option<PathBuf>,
    pub directory: Option<PathBuf>,
    pub options: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// Which of `labels` this line announces the value of.
pub fn heading<'a>(line: &str, labels: &'a [String]) -> Option<&'a String> {
    let (_, last) = without_level(line).rsplit_once(" / ")?;
    labels.iter().find(|label| *label == last && !without_level(line).starts_with('\t'))
}

/// `show` logs its lines, and `print` does not.
fn without_level(line: &str) -> &str {
    line.strip_prefix("[info] ").unwrap_or(line)
}

/// A program's arguments as sbt's `spaceDelimited` reads them. `None` if it may read them in another way.
pub fn words(mut rest: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    while !rest.is_empty() {
        let (word, after) = if let Some(verbatim) = rest.strip_prefix(r#"""""#) {
            verbatim.split_once(r#"""""#).map(|(word, after)| (word.to_owned(), after))?
        } else if rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
            (strings.next()?.ok()?, &rest[strings.byte_offset()..])
        } else {
            let (word, after) = rest.split_at(rest.find(char::is_whitespace).unwrap_or(rest.len()));
            (word.to_owned(), after)
        };
        words.push(word);
        rest = Some(after.trim_start()).filter(|rest| rest.is_empty() || rest.len() < after.len())?;
    }
    Some(words)
}

impl Values {
    pub fn read(text: &str, labels: &[String]) -> Self {
        let mut values = HashMap::<_, String>::new();
        let mut open = None;
        for line in text.lines().map(without_level).filter(|line| !line.starts_with('[')) {
            if let Some(label) = heading(line, labels) {
                open = Some(label);
            } else if let Some(label) = open {
                let more = |value: &mut String| *value += &format!("\n{line}");
                values.entry(label.clone()).and_modify(more).or_insert(line.trim_start_matches('\t').into());
            }
        }
        Self(values)
    }

    pub fn classpath(&self, label: &str) -> Option<Vec<PathBuf>> {
        let entries = inside(self.0.get(label)?)?.strip_prefix("Attributed(")?.strip_suffix(')')?;
        let paths: Vec<_> = entries.split("), Attributed(").map(PathBuf::from).collect();
        paths.iter().all(|path| path.is_absolute()).then_some(paths)
    }

    pub fn main_class(&self) -> Option<String> {
        inside(self.0.get("mainClass")?).map(String::from)
    }

    /// `None` for a runner of the build's own.
    pub fn is_forked(&self) -> Option<bool> {
        match self.0.get("runner")?.split_once('@')?.0 {
            "sbt.ForkRun" => Some(true),
            "sbt.Run" => Some(false),
            _ => None,
        }
    }

    pub fn fork_options(&self) -> Option<ForkOptions> {
        let (java_home, rest) = inside(self.0.get("forkOptions")?)?.split_once(", Vector(), ")?;
        let (directory, rest) = rest.split_once(", Vector(")?;
        let (options, rest) = rest.split_once("), false, ").or(rest.split_once("), true, "))?;
        // Later versions have one more field.
        let map = rest.rsplit_once(", Some(").or(rest.rsplit_once(", None")).map(|(map, _)| map);
        let map = map.filter(|map| map.ends_with(')')).unwrap_or(rest);
        let has_name = |item: &str| item.split_once(" -> ").is_some_and(|(name, _)| !name.contains(' '));
        let pairs = items(inside(map)?, |_, item| has_name(item));
        let variables =
            pairs.iter().map(|pair| pair.split_once(" -> ").map(|(name, value)| (name.into(), value.into())));
        Some(ForkOptions {
            java_home: java_home.strip_prefix("Some(").and_then(|rest| Some(rest.split_once("), ")?.0.into())),
            directory: inside(directory).map(PathBuf::from),
            options: items(options, starts_option),
            variables: variables.collect::<Option<_>>()?,
        })
    }

    pub fn compiler_options(&self) -> Option<Vec<String>> {
        Some(items(inside(self.0.get("scalacOptions")?)?, starts_option))
    }

    /// Those of the library, the compiler and the REPL, in that order.
    pub fn compiler_jars(&self) -> Option<Vec<PathBuf>> {
        let (_, lists) = self.0.get("scalaInstance")?.strip_suffix(" }")?.split_once(", library jar")?;
        let items = lists.split(", ").map(|item| item.split_once(": ").map_or(item, |(_, first)| first));
        Some(items.filter(|item| item.starts_with('/')).map(PathBuf::from).collect())
    }
}

/// `x` of `List(x)` or `Some(x)`.
fn inside(text: &str) -> Option<&str> {
    Some(text.strip_suffix(')')?.split_once('(')?.1)
}

/// An item may hold the separator, so `is_next` tells from the item so far and what follows whether a new one starts.
fn items(list: &str, is_next: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for piece in list.split_terminator(", ") {
        match items.last_mut().filter(|last| !is_next(last, piece)) {
            Some(last) => *last = format!("{last}, {piece}"),
            None => items.push(piece.to_owned()),
        }
    }
    items
}

/// An option that has its value already, as `-Dx=a` does, takes no second argument.
fn starts_option(last: &str, piece: &str) -> bool {
    piece.starts_with(['-', '@']) || !last.contains(['=', ':'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(label: &str, value: &str) -> Values {
        let text = format!("[warn] noise\n[info] a / Compile / run / {label}\n[info] \t{value}\n[success] done");
        Values::read(&text, &[label.into()])
    }

    #[test]
    fn fork_options_keep_commas_and_lines_inside_values() {
        let text = "ForkOptions(Some(/jdk (8)), Some(StdoutOutput), Vector(), Some(/b), Vector(-Da=x, y, --add-opens, \
            m/p=ALL, -Xmx1g), false, Map(A -> 1, 2, KEY -> x\n[info] y), Some(true))";
        let expected = ForkOptions {
            java_home: Some("/jdk (8)".into()),
            directory: Some("/b".into()),
            options: ["-Da=x, y", "--add-opens", "m/p=ALL", "-Xmx1g"].map(String::from).into(),
            variables: vec![("A".into(), "1, 2".into()), ("KEY".into(), "x\ny".into())],
        };
        assert_eq!(shown("forkOptions", text).fork_options(), Some(expected));
        let old = "ForkOptions(None, None, Vector(), None, Vector(), true, Map())";
        assert_eq!(shown("forkOptions", old).fork_options(), Some(ForkOptions::default()));
        assert_eq!(shown("forkOptions", &old.replacen("Vector()", "Vector(/boot.jar)", 1)).fork_options(), None);
    }

    #[test]
    fn a_programs_arguments_are_cut_as_sbt_cuts_them() {
        let words = |arguments| words(arguments).map(|words| words.join("|"));
        assert_eq!(words(r#"a  "b \"c\"" """d\e""" $f 'g"h"#).unwrap(), r#"a|b "c"|d\e|$f|'g"h"#);
        assert_eq!([words(r#""open"#), words(r#""a"b"#)], [None, None]);
    }

    #[test]
    fn jars_are_read_in_each_form_and_virtual_paths_are_not() {
        let paths = Some(vec![PathBuf::from("/a b.jar"), "/c.jar".into()]);
        assert_eq!(shown("cp", "List(Attributed(/a b.jar), Attributed(/c.jar))").classpath("cp"), paths);
        assert_eq!(shown("cp", "List(Attributed(${OUT}/a.jar))").classpath("cp"), None);
        for lists in ["jars: /a b.jar, compiler jars: /c.jar, other jars: ", "jar: /a b.jar, compiler jar: /c.jar"] {
            let text = format!("Scala instance {{ version label 2, actual version 2, library {lists} }}");
            assert_eq!(shown("scalaInstance", &text).compiler_jars(), paths);
        }
    }
}
