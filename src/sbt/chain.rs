//! Cuts a command line at its semicolons as sbt does, and joins parts so that sbt does not reload between them.

use super::dialect::Dialect;

/// These reach into the rest of their chain, which therefore cannot be cut.
const CONTROL_WORDS: [&str; 9] =
    ["onFailure", "-", "--", "---", "resumeFromFailure", "iflast", "append", "sbtStashOnFailure", "sbtClearOnFailure"];
/// sbt takes the build's files as loaded when a `;`-separated part of a command starts with `reload`, braces or not.
/// `iflast` never runs its argument in a server, so this names `reload` and does nothing.
const PRETENDED_RELOAD: &str = "iflast {; reload }";

/// A line that sbt cannot read as a chain is one part.
pub fn parts(line: &str) -> Vec<String> {
    cut(line).unwrap_or_else(|| vec![line]).into_iter().filter(|part| !part.is_empty()).map(String::from).collect()
}

/// Whether sbt reads `line` the same way inside a chain.
pub fn can_be_chained(line: &str, dialect: Dialect) -> bool {
    // The oldest versions cut at every `;`, quoted or not.
    cut(line).is_some_and(|parts| dialect > Dialect::Early || parts.iter().all(|part| !part.contains(';')))
}

/// `line` with additions that keep sbt from reloading by itself before, between or after its parts.
pub fn suppressing_reload(line: &str, dialect: Dialect) -> String {
    let parts = parts(line);
    if !can_be_chained(line, dialect) || parts.iter().any(|part| is_control(part)) {
        return line.to_owned();
    }
    let chain: String = parts.iter().map(|part| format!("; {part}; {PRETENDED_RELOAD}")).collect();
    // `onFailure` would take the whole line as its argument if it came first.
    format!("resumeFromFailure; onFailure {PRETENDED_RELOAD}{chain}")
}

pub fn is_control(part: &str) -> bool {
    CONTROL_WORDS.contains(&first_word(part).0)
}

/// The first word, and the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// Cuts at each `;` outside quotes and braces. `None` is a line that sbt's parser for chains rejects.
fn cut(line: &str) -> Option<Vec<&str>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0_u32;
    let mut is_quoted = false;
    let mut characters = line.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '\\' if is_quoted => drop(characters.next().filter(|(_, escaped)| "btnfr\"'\\u".contains(*escaped))?),
            '"' if depth == 0 => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '{' => depth += 1,
            '}' => depth = depth.checked_sub(1)?,
            ';' if depth == 0 => {
                parts.push(line[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    parts.push(line[start..].trim());
    (!is_quoted && depth == 0 && !parts.iter().any(|part| part.starts_with("alias "))).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_braces_hold_their_semicolons() {
        for line in [r#"testOnly A -- -z "a; \"b\"""#, "set x := { a; b }", "alias x=test;reload", "run \"open; reload"]
        {
            assert_eq!(parts(line), [line]);
        }
        assert!(!can_be_chained(r#"set x := """\d""""#, Dialect::Attached));
    }
}
