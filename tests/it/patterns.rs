//! Our patterns select the lines that the real `grep -iE` does.

use std::{collections::BTreeSet, process::Command};

use sbt_mcp::log::pattern::{Pattern, PatternError};

const LINES: [&str; 16] = [
    "[error] Failed tests:",
    "[info] - adds *** FAILED ***",
    "Foo {x} foo) (bar)",
    "aab ab b aaab",
    "a|b",
    r"back\slash && more",
    "größe É 値",
    "tab\there",
    "",
    "x-y ] ^ $ {1} a{",
    "a",
    "AB",
    "b",
    "3 of 12",
    "a+b?",
    "i:a",
];

const PATTERNS: [&str; 44] = [
    "error|WARN",
    "*** FAILED ***",
    r"\*\*\* FAILED",
    "Foo {x}",
    "foo)",
    "[[]error]",
    "[error]",
    r"\[error\]",
    "a{,2}b",
    "^a{2}b",
    "a{1",
    "a{",
    "a{1,}b$",
    r"a\|b",
    r"[\]",
    "[&&]",
    "[]]",
    "[^]a-z ]",
    "[a-]",
    "^[[:alpha:]]+ [[:upper:]] ",
    "[[:digit:]]{2}",
    "[[:punct:]]$",
    "[[:space:]]h",
    "[[.a.]]b",
    "GRÖ",
    "é",
    r"\<ab\>",
    r"\bb\b",
    r"^\w+\s\W",
    r"\t",
    "^$",
    "a\n値",
    "(a|)b$",
    "()",
    "a+?b",
    "a**b",
    "(?i)a",
    "(?:a)",
    "+a",
    "a|*b",
    "(a",
    "[a",
    r"a\",
    "[z-a]",
];

/// GNU grep, which macOS users have as `ggrep`. `None` if it rejects the pattern.
fn grep(pattern: &str, file: &std::path::Path) -> Option<BTreeSet<usize>> {
    let program = if cfg!(target_os = "macos") { "ggrep" } else { "grep" };
    let output = Command::new(program)
        .env("LC_ALL", "C.UTF-8")
        .args(["-niE", "-e", pattern])
        .arg(file)
        .output()
        .expect("GNU grep");
    let numbers = String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| line.split(':').next().unwrap().parse().unwrap())
        .collect();
    (output.status.code() != Some(2)).then_some(numbers)
}

#[test]
fn patterns_agree_with_gnu_grep() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, LINES.join("\n") + "\n").unwrap();
    let atoms = [
        "a", "B", ".", "*", "+", "?", "|", "(a", "b)", "(a|b)", "{2}", "{,1}", "[^a]", "[a-c]", r"\.", r"\w", " ", "é",
        "]", "}",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let random_patterns =
        (0..600).map(|_| (0..random.usize(1..6)).map(|_| atoms[random.usize(..atoms.len())]).collect());
    let mut disagreements = Vec::new();
    for source in PATTERNS.map(String::from).into_iter().chain(random_patterns) {
        let select =
            |pattern: Pattern| (1..=LINES.len()).filter(|n| pattern.matches(LINES[n - 1].as_bytes())).collect();
        let ours = Pattern::new(&source).ok().map(select);
        let theirs = grep(&source, file.path());
        if ours != theirs && Pattern::new(&source).err() != Some(PatternError::LeadingInterval) {
            disagreements.push(format!("{source:?}: {ours:?}, but grep {theirs:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

#[test]
fn the_differences_from_grep() {
    assert_eq!(Pattern::new("{2}a").unwrap_err(), PatternError::LeadingInterval);
    assert!(Pattern::new(r"^\d+ of").unwrap().matches(b"3 of 12"));
    assert!(Pattern::new(r"(a)\1").unwrap_err().to_string().contains("back-reference"));
}
