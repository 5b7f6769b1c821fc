//! What sbt prints for a question of ours, and the forms that its commands print values in. No I/O.

use serde::{Deserialize, Serialize};

use crate::log::lines::Piece;

const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub succeeded: bool,
    /// Whole lines, each with its line break. Of a flood, only the end is kept.
    pub text: String,
}

impl Answer {
    pub fn add(&mut self, piece: &Piece) {
        self.text += &piece.text;
        self.text.extend(piece.ends_line.then_some('\n'));
        if self.text.len() > 2 * MAX_BYTES {
            self.text.drain(..self.text.floor_char_boundary(MAX_BYTES));
        }
    }

    /// The lines that `show` and `inspect` print, without their label and indentation.
    pub fn shown(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(|line| line.strip_prefix("[info]")).map(str::trim)
    }

    /// What `inspect` lists under a title such as "Defined at:", for each key that was inspected.
    pub fn section(&self, title: &str) -> Vec<&str> {
        let mut entries = Vec::new();
        let mut is_inside = false;
        for line in self.shown() {
            if line.ends_with(':') {
                is_inside = line == title;
            } else if is_inside {
                entries.push(line);
            }
        }
        entries
    }

    /// Where the build and its plugins have a hand in the keys that were inspected. `None` for an unknown form.
    pub fn changes_to_sbts_definition(&self) -> Option<Vec<&str>> {
        let mut places = self.section("Defined at:");
        places.first()?;
        places.retain(|place| !place.starts_with("(sbt.") && !place.starts_with("Defaults.scala:"));
        Some(places)
    }

    /// The items of all the lists that `show` printed. `None` if it printed none in a form that we know.
    pub fn items(&self) -> Option<Vec<String>> {
        let mut lists = self.shown().filter_map(list_items).peekable();
        lists.peek()?;
        Some(
            lists
                .flat_map(|list| list.split(','))
                .map(str::trim)
                .filter(|item| !item.is_empty())
                .map(String::from)
                .collect(),
        )
    }
}

/// One key's list has a bullet for each item. For several keys sbt 1 prints `Vector(a, b)`, and sbt 2 prints bullets
/// or `(empty)`.
fn list_items(line: &str) -> Option<&str> {
    if line == "(empty)" {
        return Some("");
    }
    line.strip_prefix('*').or_else(|| {
        let (class, items) = line.strip_suffix(')')?.split_once('(')?;
        (class.starts_with(char::is_uppercase) && class.chars().all(char::is_alphabetic)).then_some(items)
    })
}

#[cfg(test)]
impl From<&str> for Answer {
    fn from(text: &str) -> Self {
        Self { succeeded: true, text: text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_in_each_known_form_and_no_other() {
        for (text, expected) in [
            ("[info] * a.B\n[info] * a.C", Some("a.B a.C")),
            ("[info] * ", Some("")),
            ("[info] x / Test / definedTestNames\n[info] \tVector(a.B, a.C)\n[info] \tList()", Some("a.B a.C")),
            ("[info] x / Test / definedTestNames\n[info] \t* a.B\n[info] y / Test / n\n[info] \t(empty)", Some("a.B")),
            ("[info] x / Test / definedTestNames\n[info] \t(empty)", Some("")),
            ("[info] compiling 1 source (of 2)\n[info] [a.B]\n[info] (none)", None),
        ] {
            assert_eq!(Answer::from(text).items().map(|items| items.join(" ")).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn only_sbts_own_places_count_as_its_own() {
        let text = "[info] Defined at:\n[info] \t(sbt.Defaults.configTasks) Defaults.scala:990\n\
            [info] \t/b/project/MyDefaults.scala:3\n[info] Dependencies:\n[info] \tcore / sources";
        assert_eq!(Answer::from(text).changes_to_sbts_definition().unwrap(), ["/b/project/MyDefaults.scala:3"]);
        assert_eq!(Answer::from("[info] No entry for key.").changes_to_sbts_definition(), None);
    }
}
