//! Places in source files, and the stack frames that name them.

use std::fmt::{self, Display, Formatter};

/// A place in a source file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Relative to the build's root, if it lies inside.
    pub path: String,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

impl Place {
    pub fn new(path: &str, line: Option<u32>) -> Self {
        Self { path: path.to_owned(), line, column: None }
    }
}

impl Display for Place {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.write_str(&self.path)?;
        self.line.iter().chain(&self.column).try_for_each(|number| write!(formatter, ":{number}"))
    }
}

/// One line of a stack trace.
pub struct Frame<'a> {
    pub class: &'a str,
    pub method: &'a str,
    /// Such as `B.scala:7` or `Native Method`.
    pub source: &'a str,
}

impl<'a> Frame<'a> {
    /// Reads `at a.B.method(B.scala:7)`. uTest, specs2 and a crashed compiler leave out the `at`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim_ascii();
        let (call, rest) = line.trim_start_matches("at ").split_once('(')?;
        let (source, jar) = rest.split_once(')')?;
        let has_source = source.contains(".scala:") || source.contains(".java:") || source == "Native Method";
        if call.contains(' ') || !(line.starts_with("at ") || (has_source && jar.is_empty())) {
            return None;
        }
        let (class, method) = call.rsplit_once('.')?;
        // A module or class loader comes before a slash, and a lambda's address after one.
        let class = class.rsplit('/').find(|part| !part.starts_with(char::is_numeric))?;
        Some(Self { class, method, source })
    }

    /// Whether this is a frame of `suite`, or of a class nested in it.
    pub fn is_in(&self, suite: &str) -> bool {
        self.class.strip_prefix(suite).is_some_and(|rest| rest.is_empty() || rest.starts_with('$'))
    }
}

/// A class's package and its simple name.
pub fn split_class(class: &str) -> (&str, &str) {
    class.rsplit_once('.').unwrap_or(("", class))
}
