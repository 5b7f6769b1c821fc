//! Facts of a loaded build that `sbt/setting` cannot give: the commands that print them, and how to read those. No I/O.

use serde::{Deserialize, Serialize};

use super::{answer::Answer, dialect::Dialect, plan::Aliases};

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
    pub fn command(dialect: Dialect) -> &'static str {
        match dialect {
            Dialect::Early => "show Global/loadedBuild",
            Dialect::Cancelling => "show Global/loadedBuild; show Global/onChangedBuildSource",
            _ => "alias; print Global/sbtVersion; show Global/loadedBuild; show Global/onChangedBuildSource",
        }
    }

    pub fn read(answer: &Answer, version: &str) -> Self {
        // The printed version ends the aliases, and shows that printed text reaches us.
        let text = format!("\n{}", answer.text);
        let before_version = text.split_once(&format!("\n{version}\n")).map(|(before, _)| before);
        let policy = answer.shown().find(|line| line.ends_with("SourceChanges"));
        Self {
            aliases: aliases(before_version.unwrap_or_default()),
            hides_text: answer.succeeded && before_version.is_none(),
            load_id: answer.shown().find(|line| line.contains("LoadedBuild@")).map(String::from),
            auto_reload: policy.map(|policy| policy.starts_with("Reload")),
        }
    }
}

/// Reads the answer to `project`.
pub fn current_project(answer: &Answer) -> Option<String> {
    answer.shown().find_map(|line| Some(line.split_once(" (in build ")?.0.to_owned()))
}

/// Reads the answer to `inspect ID/scalaHome`. `++` sets that key in each project that it switches, which a build all
/// but never does.
pub fn is_switched(answer: &Answer) -> bool {
    let is_wider_than_a_project =
        |key: &&str| ["Global /", "ThisBuild /", "{"].iter().any(|axis| key.starts_with(axis));
    !answer.section("Provided by:").iter().all(is_wider_than_a_project)
}

/// `alias` prints a tab, the name, ` = ` and the expansion, which may go on for several lines.
fn aliases(text: &str) -> Aliases {
    let mut aliases: Vec<(String, String)> = Vec::new();
    for line in text.lines().filter(|line| !line.starts_with('[')) {
        let definition = line.strip_prefix('\t').and_then(|line| line.split_once(" = "));
        if let Some((name, body)) = definition.filter(|(name, _)| !name.contains(char::is_whitespace)) {
            aliases.push((name.into(), body.into()));
        } else if let Some((_, body)) = aliases.last_mut() {
            *body = format!("{body}\n{line}");
        }
    }
    aliases.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_alias_ends_where_the_next_answer_begins() {
        let text = "\tzz = ;a\n  ;b\n1.13.0\n[info] sbt.internal.LoadedBuild@1f\n[info] ReloadOnSourceChanges";
        let expected = Survey {
            aliases: [("zz".into(), ";a\n  ;b".into())].into(),
            hides_text: false,
            load_id: Some("sbt.internal.LoadedBuild@1f".into()),
            auto_reload: Some(true),
        };
        assert_eq!(Survey::read(&text.into(), "1.13.0"), expected);
    }

    #[test]
    fn a_switch_is_seen_however_the_project_is_written() {
        for (provider, expected) in [
            (r#"ProjectRef(uri("file:/b/"), "core") / scalaHome"#, true),
            ("core / scalaHome", true),
            ("scalaHome", true),
            ("Global / scalaHome", false),
            (r#"{file:/b/} / scalaHome"#, false),
        ] {
            let text = format!("[info] Provided by:\n[info] \t{provider}\n[info] Delegates:\n[info] \tscalaHome");
            assert_eq!(is_switched(&text.as_str().into()), expected, "{provider}");
        }
    }
}
