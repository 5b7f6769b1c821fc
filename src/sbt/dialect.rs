//! The differences between sbt versions.
//!
//! Outside this folder there are two gates: `is_legacy` and `is_two`.

/// The family of an sbt version.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, serde::Serialize, serde::Deserialize)]
pub enum Dialect {
    /// 1.1 and 1.2.
    Early,
    /// 1.3, which added cancelling, completions and the automatic reload.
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

    /// Before 1.4 a client gets only log messages, and the reply to a chain or an alias comes before it has run.
    pub fn is_legacy(self) -> bool {
        self < Self::Attached
    }

    pub fn is_two(self) -> bool {
        self == Self::Two
    }

    /// `target` is empty, `plugins` or `return`. `loadp` is `reload` without the prompt that follows a failure. sbt 2
    /// gets `reload`, and its prompt an answer.
    pub fn load_command(self, target: &str) -> String {
        format!("{} {target}", if self.is_two() { "reload" } else { "loadp" }).trim_end().to_owned()
    }

    pub fn shutdown_command(self) -> &'static str {
        if self.is_legacy() { "exit" } else { "shutdown" }
    }

    /// A key as `sbt/setting` takes it, from axes such as `Test` and `console/initialCommands`.
    pub fn setting_key(self, project: &str, configuration: &str, key: &str) -> String {
        if self.is_two() {
            return format!("{project}/{configuration}/{key}");
        }
        let configuration = configuration.replace("IntegrationTest", "it").to_lowercase();
        format!("{project}/{configuration}:{}", key.replace('/', "::"))
    }

    /// Without `sbt.io.virtual`, a server started under `CI=true` keeps `println` from its clients.
    pub fn launcher_arguments(self) -> &'static [&'static str] {
        if self.is_legacy() { &[] } else { &["-Dsbt.io.virtual=true", "--server"] }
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
