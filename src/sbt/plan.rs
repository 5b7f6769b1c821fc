//! A command line as the steps that are left of it. It is cut wherever we must look at the server in between.

use std::collections::{BTreeMap, VecDeque};

use super::{
    chain::{can_be_chained, first_word, is_control, parts},
    dialect::Dialect,
    step::{Role, Step},
};

const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_PARTS: usize = 1000;

/// Alias names and their expansions.
pub type Aliases = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    parts: VecDeque<String>,
    /// Its last part is a `console` that has code to evaluate.
    has_input: bool,
}

impl Plan {
    /// The error tells the caller why the command cannot run, and what would.
    pub fn new(command: &str, has_input: bool) -> Result<Self, String> {
        if command.trim().contains(['\n', '\r']) {
            return Err("`command` has a line break, which sbt cannot parse. Separate commands with `;`.".into());
        }
        Self::checked(parts(command.trim()), has_input)
    }

    fn checked(parts: Vec<String>, has_input: bool) -> Result<Self, String> {
        if parts.len() > MAX_PARTS || parts.concat().len() > MAX_COMMAND_BYTES {
            return Err(format!(
                "`command` is longer than {MAX_COMMAND_BYTES} bytes or {MAX_PARTS} parts. Send it as several calls."
            ));
        }
        let mut steps: Vec<_> = parts.iter().map(|part| Step::parse(part, Dialect::Attached)).collect();
        let is_console = |step: &mut Step| step.is_bare && step.keys[0].label == "console";
        if has_input && (steps.pop_if(is_console).is_none() || parts.iter().any(|part| is_control(part))) {
            return Err("`input` is Scala code for `console`, `Test/console` or `core/console`. \
                        Leave it out for anything else."
                .into());
        }
        if parts.is_empty() {
            return Err("`command` is empty. \
                        Give one as typed in the sbt shell, such as `compile` or `testOnly *MySpec`."
                .into());
        }
        steps.iter().try_for_each(check_that_it_ends)?;
        Ok(Self { parts: parts.into(), has_input })
    }

    /// Each part that is left, as a step of its own.
    pub fn preview(&self) -> impl Iterator<Item = Step> {
        self.parts.iter().map(|part| Step::parse(part, Dialect::Attached))
    }

    pub fn is_done(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn uses_alias(&self, aliases: &Aliases) -> bool {
        self.parts.iter().any(|part| aliases.contains_key(first_word(part).0))
    }

    /// Spells out the aliases, so that what they hold is handled as if it had been typed.
    pub fn expand(&mut self, aliases: &Aliases) -> Result<(), String> {
        let mut expanded = Vec::new();
        for part in self.parts.drain(..) {
            expand(part, aliases, &[], &mut expanded);
        }
        *self = Self::checked(expanded, self.has_input)?;
        Ok(())
    }

    /// Parts after which there is nothing to look at go together, which spares an exec each.
    pub fn next_step(&mut self, dialect: Dialect) -> Option<Step> {
        if self.parts.iter().any(|part| is_control(part)) {
            let line = Vec::from_iter(self.parts.drain(..)).join("; ");
            return Some(Step { line, ..Step::default() });
        }
        let can_share_an_exec =
            |step: &Step| step.role == Role::Plain && !step.runs_tests() && can_be_chained(&step.line, dialect);
        let mut step = Step::parse(&self.parts.pop_front()?, dialect);
        while can_share_an_exec(&step)
            && let Some(next) = self.parts.front().map(|part| Step::parse(part, dialect)).filter(can_share_an_exec)
        {
            self.parts.pop_front();
            step.line = format!("{}; {}", step.line, next.line);
            step.keys.extend(next.keys);
        }
        Some(step)
    }
}

fn check_that_it_ends(Step { line, role, .. }: &Step) -> Result<(), String> {
    if let Some(watched) = line.strip_prefix('~') {
        let watched = watched.trim();
        Err(format!(
            "`~` watches files and would never end. Send `{watched}` without it, and again after each edit: \
             sbt stays warm."
        ))
    } else if matches!(line.as_str(), "exit" | "quit" | "shell" | "oldshell") {
        Err(format!(
            "`{line}` is for a person's own shell. Nothing needs closing; to stop the sbt server, send `shutdown`."
        ))
    } else if *role == Role::Repl {
        Err(format!(
            "`{line}` opens a Scala REPL, which needs a person's terminal. To evaluate code, end the command with \
             `console` and give `input`, as in {{\"command\":\"console\",\"input\":\"1 + 1\"}}."
        ))
    } else {
        Ok(())
    }
}

/// `open` are the aliases that `part` came from. Inside its own expansion, an alias's name means the command.
fn expand(part: String, aliases: &Aliases, open: &[&str], expanded: &mut Vec<String>) {
    let (name, arguments) = first_word(&part);
    match aliases.get(name) {
        Some(body) if !open.contains(&name) && expanded.len() <= MAX_PARTS => {
            for inner in parts(format!("{body} {arguments}").trim()) {
                expand(inner, aliases, &[open, &[name]].concat(), expanded);
            }
        }
        _ => expanded.push(part),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(command: &str, aliases: &[(&str, &str)]) -> Result<Vec<String>, String> {
        let mut plan = Plan::new(command, false)?;
        plan.expand(&aliases.iter().map(|(name, body)| (name.to_string(), body.to_string())).collect())?;
        Ok(std::iter::from_fn(|| plan.next_step(Dialect::Attached)).map(|step| step.line).collect())
    }

    #[test]
    fn a_chain_is_cut_only_where_we_must_look() {
        assert_eq!(steps("; clean;compile ; test;", &[]).unwrap(), ["clean; compile", "test"]);
        assert_eq!(
            steps("a/test; b; reload; set x := 1; c", &[]).unwrap(),
            ["a/test", "b", "reload", "set x := 1", "c"]
        );
        assert_eq!(steps("onFailure x; test; y", &[]).unwrap(), ["onFailure x; test; y"]);
    }

    #[test]
    fn aliases_are_spelled_out_once() {
        let aliases = [("ci", ";reload;t"), ("t", "testOnly"), ("compile", ";fmt;compile"), ("dev", "~run")];
        assert_eq!(steps("ci A; compile", &aliases).unwrap(), ["reload", "testOnly A", "fmt; compile"]);
        assert!(steps("dev", &aliases).unwrap_err().contains("Send `run` without it"));
    }

    #[test]
    fn input_goes_with_a_last_console_alone() {
        for line in ["console", "compile; core / Test / console", "test:console"] {
            assert!(Plan::new(line, true).is_ok() && Plan::new(line, false).unwrap_err().contains("REPL"), "{line}");
        }
        for line in ["compile", "console; test", "+console", "consoleProject", "console; console", ""] {
            assert!(Plan::new(line, true).is_err(), "{line}");
        }
    }

    #[test]
    fn what_cannot_end_or_cannot_parse_is_refused() {
        for (line, reason) in [
            (" ; ;", "is empty"),
            ("clean; ~ compile", "Send `compile` without it"),
            ("a\nb", "line break"),
            ("exit", "own shell"),
            (&"a;".repeat(MAX_PARTS + 1), "longer than"),
        ] {
            assert!(Plan::new(line, false).unwrap_err().contains(reason), "{line}");
        }
    }
}
