//! Finds the paths that a build's code spells out. No I/O.

use std::path::PathBuf;

use regex::regex;

/// A string is a path if it has a slash, follows one, or is made a file. Strings that `/` joins are one path.
pub fn paths_in(code: &str) -> Vec<PathBuf> {
    // A string, and what before it makes it a path.
    let string = regex!(r#"((?:/|[fF]ile\(|uri\()\s*s?)?"([^"\n]*)""#);
    // The seam in `file("a") / "b"`.
    let seam = regex!(r#"(?-u)"\)?\s*/\s*s?""#);
    let code = seam.replace_all(code, "/");
    let paths = string.captures_iter(&code).filter(|string| string.get(1).is_some() || string[2].contains('/'));
    let paths = paths.map(|string| string[2].trim_start_matches("file://").trim_start_matches("file:").to_owned());
    // A lone slash is a separator, and the other is a URL.
    paths
        .filter(|path| path.len() > usize::from(path.starts_with('/')) && !path.contains("://"))
        .map(PathBuf::from)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_written_as_a_path_is_one() {
        let code = "\"org\" % \"config\"; file(\"a\") / \"b\"; base /\r\n \"..\" / \"größe\"; read(\"c/d\"); split(\"/\")\n\
            uri(\"file:../e\"); url(\"https://example.invalid/f\"); file(\"\")";
        assert_eq!(super::paths_in(code), ["a/b", "../größe", "c/d", "../e"].map(std::path::PathBuf::from));
    }
}
