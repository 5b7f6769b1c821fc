//! Lines that sbt always words the same way.

/// The task in `stack trace is suppressed; run 'last core / update' for the full output`.
pub fn suppressed_trace(text: &str) -> Option<&str> {
    let (_, task) = text.strip_prefix("stack trace is suppressed")?.split_once("last ")?;
    Some(task.trim_end_matches(" for the full output").trim_end_matches('\''))
}

/// Lines that end a message and add nothing to it.
pub fn is_closing_remark(text: &str) -> bool {
    const STARTS: [&str; 6] = [
        "Use 'last' for",
        "Total time: ",
        "elapsed time: ",
        "Project loading failed",
        "Run completed in ",
        "Total number of tests run",
    ];
    let counted = text.strip_suffix(" found").and_then(|count| count.split_once(' '));
    counted.is_some_and(|(_, what)| matches!(what, "error" | "errors" | "warning" | "warnings"))
        || STARTS.iter().any(|opening| text.starts_with(opening))
}

/// What sbt says while it loads, resolves and compiles.
pub fn is_chatter(text: &str) -> bool {
    #[rustfmt::skip]
    const STARTS: [&str; 24] = [
        "compiling ", "done compiling", "updating", "done updating", "resolv", "fetch", "download", "http",
        "non-compiled module", "  compilation completed", "setting scala version", "forcing scala version",
        "reapplying settings", "set current project", "excluded ", "loading ", "welcome to sbt", "defining ",
        "the new value", "\trun `last`", "packaging ", "done packaging", "suites: completed", "all tests passed",
    ];
    let begins = |opening: &&str| {
        text.as_bytes().get(..opening.len()).is_some_and(|head| head.eq_ignore_ascii_case(opening.as_bytes()))
    };
    STARTS.iter().any(begins)
}
