//! The options that every command shares, resolved once from flags and the environment.

use std::{
    env,
    path::{self, PathBuf},
    time::Duration,
};

use clap::builder::{BoolishValueParser, OsStr, Resettable, TypedValueParser};

const DEFAULT_BOOT_SECONDS: u64 = 180;
const DEFAULT_MAX_OUTPUT: usize = 40_000;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Shared options", mut_args = |option| option.global(true))]
pub struct Config {
    /// The build's folder, or one inside it [default: $CLAUDE_PROJECT_DIR, else the working directory]
    #[arg(long, value_name = "DIR")]
    directory: Option<PathBuf>,

    /// Start sbt when none is running, and end it on exit
    #[arg(long, env = if_set("SBT_MCP_AUTOSTART"), value_parser = BoolishValueParser::new())]
    pub autostart: bool,

    /// With --autostart: start sbt and compile before the first call, and so before any has been approved
    #[arg(long, env = if_set("SBT_MCP_WARM"), value_parser = BoolishValueParser::new())]
    pub warm: bool,

    /// How long sbt may take to start [default: 180]
    #[arg(long, env = if_set("SBT_MCP_AUTOSTART_TIMEOUT"), value_name = "SECONDS")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    autostart_timeout: Option<u64>,

    /// Makes the limits on idle time this many times shorter, for tests
    #[arg(long, hide = true, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    haste: u32,

    /// The sbt launcher [default: the build's ./sbt, ./sbtx or build/sbt, else sbt on PATH]
    #[arg(long, env = if_set("SBT_MCP_SBT"), value_name = "PATH")]
    pub sbt: Option<PathBuf>,

    /// When build files have changed, add a note instead of reloading
    #[arg(long)]
    pub no_reload: bool,

    /// Compile edits ahead on the user's own sbt too, and not only on one that sbt-mcp started
    #[arg(long, env = if_set("SBT_MCP_COMPILE_AHEAD"), value_parser = BoolishValueParser::new())]
    pub compile_ahead: bool,

    /// Do not compile edited sources before a call asks for them
    #[arg(long, env = if_set("SBT_MCP_NO_COMPILE_AHEAD"), value_parser = BoolishValueParser::new())]
    pub no_compile_ahead: bool,

    /// Return `running` after this long [default: 50, more for hosts known to wait longer]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    pub reply_within: Option<u64>,

    /// The largest result, with any filter [default: 40000, less for hosts that would cut it]
    #[arg(long, value_name = "BYTES")]
    #[arg(value_parser = clap::value_parser!(u32).range(1000..=4_000_000).map(|bytes| bytes as usize))]
    pub max_output: Option<usize>,
}

/// Hosts pass a variable that is unset as an empty one, which must count as unset.
fn if_set(variable: &'static str) -> Resettable<OsStr> {
    let is_empty = env::var_os(variable).is_some_and(|value| value.is_empty());
    if is_empty { Resettable::Reset } else { Resettable::Value(variable.into()) }
}

impl Config {
    /// What a call's `directory` is relative to.
    pub fn directory(&self) -> PathBuf {
        let from_host = || env::var_os("CLAUDE_PROJECT_DIR").filter(|value| !value.is_empty()).map(PathBuf::from);
        self.directory.clone().or_else(from_host).unwrap_or(".".into())
    }

    pub fn max_output(&self) -> usize {
        self.max_output.unwrap_or(DEFAULT_MAX_OUTPUT)
    }

    pub fn boot_timeout(&self) -> Duration {
        Duration::from_secs(self.autostart_timeout.unwrap_or(DEFAULT_BOOT_SECONDS))
    }

    /// How long an sbt of ours may be idle.
    pub fn idle_limit(&self) -> Duration {
        Duration::from_secs(30 * 60) / self.haste
    }

    /// How long after a call we take the assistant to be still at work.
    pub fn attention_span(&self) -> Duration {
        Duration::from_secs(10 * 60) / self.haste
    }

    /// The flags that give a server these options, without the directory.
    pub fn server_flags(&self) -> Vec<String> {
        let switches = [
            ("--autostart", self.autostart || self.warm),
            ("--warm", self.warm),
            ("--no-reload", self.no_reload),
            ("--compile-ahead", self.compile_ahead),
            ("--no-compile-ahead", self.no_compile_ahead),
        ];
        // A host's working directory is not ours, but a bare name is looked up on its PATH.
        let locate =
            |path: &PathBuf| if path.components().count() > 1 { path::absolute(path).ok() } else { Some(path.clone()) };
        let values = [
            ("--autostart-timeout", self.autostart_timeout.map(|seconds| seconds.to_string())),
            ("--sbt", self.sbt.as_ref().and_then(locate).map(|path| path.display().to_string())),
            ("--reply-within", self.reply_within.map(|seconds| seconds.to_string())),
            ("--max-output", self.max_output.map(|bytes| bytes.to_string())),
        ];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into());
        switches.chain(values.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten()).collect()
    }
}
