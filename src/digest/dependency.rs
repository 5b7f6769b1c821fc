//! Reads which dependencies could not be resolved, and finds the lines of the build that ask for them.

use std::cmp::Reverse;

use regex::regex;

use super::{cause::Cause, place::Place, sources::Sources};
use crate::wire::tool::ProblemKind;

/// One cause for each dependency that a failed task's message names.
pub fn unresolved_in(message: &str, sources: &Sources) -> Vec<Cause> {
    // Coursier's `Error downloading org:name:1.0` or Ivy's `unresolved dependency: org#name;1.0: not found`, with the
    // indented lines under it.
    let unresolved =
        regex!(r"(?:Error downloading|unresolved dependency:) ([^\s:#]+)[:#]([^\s:;]+)\S*[:;]([^\s:;]+).*(?:\n .*)*");
    let explain = |(text, [organization, artifact, version]): (&str, [&str; 3])| {
        let mut places = Vec::new();
        for path in sources.paths().filter(|path| path.starts_with("project/") || path.ends_with(".sbt")) {
            for (number, line) in (1..).zip(sources.read(path).lines()) {
                let literals = Vec::from_iter(line.split('"').skip(1).step_by(2));
                // sbt adds to the name what it was built for, such as `_2.13`.
                let is_name = |name: &&str| artifact == *name || artifact.starts_with(&format!("{name}_"));
                if literals.iter().any(is_name) && !line.trim_start().starts_with("//") {
                    let likeness = (literals.contains(&organization), literals.contains(&version), line.contains('%'));
                    places.push((Reverse(likeness), Place::new(path, Some(number))));
                }
            }
        }
        places.sort();
        let mut cause = Cause::new(ProblemKind::Task, None, places.first().map(|(_, at)| at.clone()), text, sources);
        for (_, place) in places.iter().filter(|(likeness, _)| *likeness == places[0].0) {
            cause.add_place(place.clone());
        }
        cause
    };
    unresolved.captures_iter(message).map(|found| explain(found.extract())).collect()
}
