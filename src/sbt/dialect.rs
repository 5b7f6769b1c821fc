//! Every difference between sbt versions, as questions that the rest of the code asks.

/// The family of an sbt version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, clap::ValueEnum)]
pub enum Dialect {
    /// 1.1 and 1.2.
    Early,
    /// 1.3, which added cancelling and completions.
    Cancelling,
    /// 1.4 and later, which give a client its own console.
    Attached,
    /// sbt 2.
    Two,
}

impl Dialect {
    /// A version that cannot be read is taken for a current 1.x.
    pub fn of(version: &str) -> Self {
        let mut numbers = version.split(['.', '-']).map(str::parse::<u32>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(2..)), _) => Self::Two,
            (Some(Ok(0)), _) | (Some(Ok(1)), Some(Ok(..3))) => Self::Early,
            (Some(Ok(1)), Some(Ok(3))) => Self::Cancelling,
            _ => Self::Attached,
        }
    }

    /// Answers `sbt/attach`, and replies to a chain or an alias only when all of it has run.
    pub fn has_console(self) -> bool {
        self >= Self::Attached
    }

    pub fn can_cancel(self) -> bool {
        self >= Self::Cancelling
    }

    pub fn can_complete(self) -> bool {
        self >= Self::Cancelling
    }

    /// Whether no completions for `testOnly` proves that there are no suites. Unconfirmed for sbt 2.
    pub fn lists_every_suite(self) -> bool {
        self.can_complete() && self != Self::Two
    }

    pub fn reloads_by_default(self) -> bool {
        self == Self::Two
    }

    /// Whether we can load the build before sbt's own automatic reload does, whose failure prompts on sbt's stdin.
    pub fn can_preempt_reload(self) -> bool {
        self.has_console()
    }

    /// The commands that load the build; `target` is empty, `plugins` or `return`.
    ///
    /// `loadp` is `reload` without the retry prompt. sbt skips its automatic reload when a `;`-separated part of the
    /// line starts with `reload`, braces or not, and `iflast` never runs its argument in a server.
    pub fn load_commands(self, target: &str) -> String {
        let with_target = |command: &str| format!("{command} {target}").trim_end().to_owned();
        match self {
            Self::Early | Self::Cancelling => with_target("loadp"),
            Self::Attached => with_target("loadp") + "; iflast {; reload }",
            Self::Two => with_target("reload"),
        }
    }

    /// Whether a failure of `load_commands` asks what to do.
    pub fn load_prompts(self) -> bool {
        self == Self::Two
    }

    pub fn shutdown_command(self) -> &'static str {
        if self.has_console() { "shutdown" } else { "exit" }
    }

    /// The setting that holds the parent of a project's test reports. sbt 2 has them all under `target/out`.
    pub fn test_target_setting(self, project: &str) -> Option<String> {
        (self != Self::Two).then(|| format!("{project}/test:target"))
    }

    /// Without `sbt.io.virtual`, a server started under `CI=true` keeps `println` from its clients.
    pub fn launcher_arguments(self) -> &'static [&'static str] {
        if self.has_console() { &["-Dsbt.io.virtual=true", "--server"] } else { &[] }
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect::{self, *};

    #[test]
    fn versions_have_families() {
        let versions = ["1.1.6", "1.2.8", "1.3.13", "1.4.0-RC1", "1.13.0", "2.0.0-RC8", "odd"];
        assert_eq!(versions.map(Dialect::of), [Early, Early, Cancelling, Attached, Attached, Two, Attached]);
    }
}
