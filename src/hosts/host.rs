//! All that we know of each host: its files, what it gives a server, and what it passes on to its model.

use std::fmt;

use clap::ValueEnum;

/// A program that starts MCP servers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Copilot,
    Cursor,
    Vscode,
    Zed,
    ClaudeDesktop,
    Antigravity,
    Junie,
    Kiro,
}

/// One host's row of the tables in `docs/hosts.md`.
pub struct Profile {
    pub title: &'static str,
    /// Its name on PATH.
    pub program: &'static str,
    /// How its `clientInfo.name` begins, and the first version that waits as long as `limits` says.
    pub client: Option<(&'static str, &'static [u32])>,
    pub limits: Limits,
    /// Relative to the folder that the user opens, and usually committed.
    pub project_file: Option<&'static str>,
    pub user_folder: UserFolder,
    /// In `user_folder`. It serves every project.
    pub user_file: &'static str,
    pub format: Format,
    /// The top-level key that holds the servers.
    pub servers_key: &'static str,
    /// The `type` that its documentation asks for.
    pub transport: Option<&'static str>,
    /// Whether `command` is a list that also holds the arguments.
    pub has_command_list: bool,
    /// Whether a server's working directory is the folder that the user opened.
    pub starts_in_workspace: bool,
    /// Whether an entry's `cwd` changes that.
    pub honours_cwd: bool,
    pub workspace_variable: Option<&'static str>,
    pub home_variable: Option<&'static str>,
    pub environment: Environment,
    /// The file that it reads a project's instructions from.
    pub instructions_file: Option<&'static str>,
    pub next_step: &'static str,
    /// A command line that may use our tools with nobody there to approve them.
    pub headless: Option<&'static str>,
}

/// What a call must keep to, so that its result reaches the model in time, once and whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Just under the host's own time limit.
    pub seconds: u64,
    pub bytes: usize,
    /// For a result with `isError`.
    pub error_bytes: usize,
    /// Whether the model gets an error's text and its `structuredContent`.
    pub doubles_errors: bool,
}

/// What a host can read.
#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    JsonWithComments,
    JsonWithCommentsAndTrailingCommas,
    Toml,
}

/// A variable that names the folder, and where it is in the home folder otherwise.
pub struct UserFolder(pub Option<&'static str>, pub &'static str);

/// How `JAVA_HOME` and its like reach a server.
#[derive(Clone, Copy, PartialEq)]
pub enum Environment {
    Inherited,
    /// Only if the entry lists their names in `env_vars`.
    ByName,
    /// Only if the entry holds their values in `env`. The shell's PATH is lost too.
    ByValue,
}

const XDG_CONFIG: UserFolder = UserFolder(Some("XDG_CONFIG_HOME"), ".config");
const APPLICATION_SETTINGS: UserFolder =
    if cfg!(target_os = "macos") { UserFolder(None, "Library/Application Support") } else { XDG_CONFIG };

/// What is safe to assume of a host that we know no better.
const USUAL: Profile = Profile {
    title: "",
    program: "",
    client: None,
    // Several hosts cut a call at 60 s, whatever progress it reports.
    limits: Limits { seconds: 50, bytes: usize::MAX, error_bytes: usize::MAX, doubles_errors: false },
    project_file: None,
    user_folder: UserFolder(None, ""),
    user_file: "",
    format: Format::JsonWithCommentsAndTrailingCommas,
    servers_key: "mcpServers",
    transport: None,
    has_command_list: false,
    starts_in_workspace: false,
    honours_cwd: false,
    workspace_variable: None,
    home_variable: None,
    environment: Environment::Inherited,
    instructions_file: Some("AGENTS.md"),
    next_step: "",
    headless: None,
};

impl Host {
    pub fn profile(self) -> &'static Profile {
        match self {
            Host::ClaudeCode => &Profile {
                title: "Claude Code",
                program: "claude",
                client: Some(("claude-code", &[])),
                limits: Limits { seconds: 1750, error_bytes: 9_900, ..USUAL.limits },
                project_file: Some(".mcp.json"),
                user_folder: UserFolder(Some("CLAUDE_CONFIG_DIR"), ""),
                user_file: ".claude.json",
                format: Format::Json,
                transport: Some("stdio"),
                starts_in_workspace: true,
                home_variable: Some("${HOME}"),
                instructions_file: Some("CLAUDE.md"),
                next_step: "Start `claude` there and approve the server. `/mcp` shows it.",
                headless: Some("claude -p PROMPT --allowedTools mcp__sbt"),
                ..USUAL
            },
            Host::Codex => &Profile {
                title: "Codex",
                program: "codex",
                client: Some(("codex-mcp-client", &[0, 141])),
                // It passes on 40 KB, but only half of that in code mode.
                limits: Limits { seconds: 290, bytes: 18_000, ..USUAL.limits },
                project_file: Some(".codex/config.toml"),
                user_folder: UserFolder(Some("CODEX_HOME"), ".codex"),
                user_file: "config.toml",
                format: Format::Toml,
                servers_key: "mcp_servers",
                starts_in_workspace: true,
                honours_cwd: true,
                environment: Environment::ByName,
                next_step: "Start `codex` there and trust the project, or it ignores the file. `/mcp` shows the server.",
                headless: Some("codex exec -c mcp_servers.sbt.tools.sbt.approval_mode=approve PROMPT"),
                ..USUAL
            },
            Host::Gemini => &Profile {
                title: "Gemini CLI",
                program: "gemini",
                client: Some(("gemini-cli-mcp-client", &[])),
                // It passes on 40,000 characters, and escapes an error once more.
                limits: Limits { seconds: 580, bytes: 39_000, error_bytes: 19_000, doubles_errors: true },
                project_file: Some(".gemini/settings.json"),
                user_file: ".gemini/settings.json",
                format: Format::JsonWithComments,
                starts_in_workspace: true,
                honours_cwd: true,
                home_variable: Some("${HOME}"),
                instructions_file: Some("GEMINI.md"),
                next_step: "Start `gemini` in that very folder and trust it. `/mcp` shows the server.",
                headless: Some("gemini -p PROMPT --allowed-mcp-server-names sbt"),
                ..USUAL
            },
            Host::Opencode => &Profile {
                title: "opencode",
                program: "opencode",
                client: Some(("opencode", &[1, 19])),
                limits: Limits { seconds: 270, ..USUAL.limits },
                project_file: Some("opencode.json"),
                user_folder: XDG_CONFIG,
                user_file: "opencode/opencode.json",
                servers_key: "mcp",
                transport: Some("local"),
                has_command_list: true,
                starts_in_workspace: true,
                home_variable: Some("{env:HOME}"),
                next_step: "Start `opencode` there. `opencode mcp list` shows the server.",
                headless: Some("opencode run PROMPT"),
                ..USUAL
            },
            Host::Copilot => &Profile {
                title: "Copilot CLI",
                program: "copilot",
                client: Some(("copilot-cli", &[1, 0, 102])),
                limits: Limits { seconds: 270, bytes: 20_000, ..USUAL.limits },
                project_file: Some(".mcp.json"),
                user_folder: UserFolder(Some("COPILOT_HOME"), ".copilot"),
                user_file: "mcp-config.json",
                format: Format::Json,
                transport: Some("stdio"),
                starts_in_workspace: true,
                home_variable: Some("${HOME}"),
                next_step: "Start `copilot` there and trust the folder for future sessions, or it ignores the file.",
                headless: Some("copilot -p PROMPT --allow-tool sbt"),
                ..USUAL
            },
            Host::Cursor => &Profile {
                title: "Cursor",
                program: "cursor",
                project_file: Some(".cursor/mcp.json"),
                user_file: ".cursor/mcp.json",
                transport: Some("stdio"),
                workspace_variable: Some("${workspaceFolder}"),
                home_variable: Some("${userHome}"),
                next_step: "Open that folder and enable the server in Cursor's MCP settings.",
                ..USUAL
            },
            Host::Vscode => &Profile {
                title: "VS Code",
                program: "code",
                client: Some(("Visual Studio Code", &[])),
                limits: Limits { seconds: 3600, bytes: 8_000, ..USUAL.limits },
                project_file: Some(".vscode/mcp.json"),
                user_folder: APPLICATION_SETTINGS,
                user_file: "Code/User/mcp.json",
                servers_key: "servers",
                transport: Some("stdio"),
                starts_in_workspace: true,
                honours_cwd: true,
                workspace_variable: Some("${workspaceFolder}"),
                home_variable: Some("${userHome}"),
                next_step: "Open that folder, run \"MCP: List Servers\" and start the server.",
                ..USUAL
            },
            Host::Zed => &Profile {
                title: "Zed",
                program: "zed",
                project_file: Some(".zed/settings.json"),
                user_folder: XDG_CONFIG,
                user_file: "zed/settings.json",
                servers_key: "context_servers",
                starts_in_workspace: true,
                next_step: "Open that folder and trust it. The Agent Panel's settings show the server.",
                ..USUAL
            },
            Host::ClaudeDesktop => &Profile {
                title: "Claude Desktop",
                program: "claude-desktop",
                user_folder: APPLICATION_SETTINGS,
                user_file: "Claude/claude_desktop_config.json",
                format: Format::Json,
                environment: Environment::ByValue,
                instructions_file: None,
                next_step: "Quit Claude Desktop and start it again.",
                ..USUAL
            },
            Host::Antigravity => &Profile {
                title: "Antigravity",
                program: "agy",
                project_file: Some(".agents/mcp_config.json"),
                user_file: ".gemini/config/mcp_config.json",
                next_step: "Start `agy` there and trust the folder. `/mcp` shows the server.",
                ..USUAL
            },
            Host::Junie => &Profile {
                title: "Junie",
                program: "junie",
                project_file: Some(".junie/mcp/mcp.json"),
                user_file: ".junie/mcp/mcp.json",
                next_step: "Open that folder. Junie's MCP settings, or `/mcp`, show the server.",
                ..USUAL
            },
            Host::Kiro => &Profile {
                title: "Kiro",
                program: "kiro",
                project_file: Some(".kiro/settings/mcp.json"),
                user_file: ".kiro/settings/mcp.json",
                next_step: "Open that folder. Kiro's MCP panel, or `/mcp`, shows the server.",
                ..USUAL
            },
        }
    }
}

/// Every file that `setup` may write in a checkout, relative to the folder that the user opens.
pub fn project_files() -> impl Iterator<Item = &'static str> {
    Host::value_variants().iter().filter_map(|host| host.profile().project_file).chain(["opencode.jsonc"])
}

impl Limits {
    /// For the host with this `clientInfo`.
    pub fn of(name: &str, version: &str) -> Self {
        let version: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
        for host in Host::value_variants() {
            let Profile { client, mut limits, .. } = *host.profile();
            if let Some((known_name, patient_since)) = client
                && name.starts_with(known_name)
            {
                if version[..] < *patient_since {
                    limits.seconds = USUAL.limits.seconds;
                }
                return limits;
            }
        }
        USUAL.limits
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no host is hidden").get_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_known_to_wait_gets_more_than_fifty_seconds() {
        for (name, version, seconds) in [
            ("codex-mcp-client", "0.141.0", 290),
            ("codex-mcp-client", "0.99.0", 50),
            ("Visual Studio Code - Insiders", "", 3600),
            ("Zed", "1.0", 50),
        ] {
            assert_eq!(Limits::of(name, version).seconds, seconds, "{name} {version}");
        }
    }
}
