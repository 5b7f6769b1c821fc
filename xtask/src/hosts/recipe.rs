//! For each host: where it comes from, and how it is aimed at the scripted model and told to trust a folder.

use std::path::Path;

use serde_json::json;

use super::model::Call;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Host {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Copilot,
}

pub struct Recipe {
    pub variables: Vec<(&'static str, String)>,
    /// In the home folder.
    pub files: Vec<(&'static str, String)>,
}

const KEY: &str = "made-up";

impl Host {
    /// The npm package, and the program below `node_modules`.
    pub fn package(self) -> (&'static str, &'static str) {
        match self {
            Host::ClaudeCode => ("@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-linux-x64/claude"),
            Host::Codex => ("@openai/codex@0.177.4", "@openai/codex/bin/codex.js"),
            Host::Gemini => ("@google/gemini-cli@0.72.0", "@google/gemini-cli/bundle/gemini.js"),
            Host::Opencode => ("opencode-ai@1.19.5", "opencode-linux-x64/bin/opencode"),
            Host::Copilot => ("@github/copilot@1.0.102", "@github/copilot-linux-x64/copilot"),
        }
    }

    pub fn recipe(self, url: &str, checkout: &Path) -> Recipe {
        let api = &*format!("{url}/v1");
        let top = &*checkout.to_string_lossy();
        let (variables, files) = match self {
            Host::ClaudeCode => (
                vec![
                    ("ANTHROPIC_BASE_URL", url),
                    ("ANTHROPIC_API_KEY", KEY),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ],
                vec![],
            ),
            Host::Codex => {
                let settings = format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
                     analytics.enabled = false\nprojects.'{top}'.trust_level = 'trusted'\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{api}'\nenv_key = 'MOCK_KEY'\n"
                );
                (vec![("MOCK_KEY", KEY)], vec![(".codex/config.toml", settings)])
            }
            Host::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
                });
                let trust = json!({top: "TRUST_FOLDER"});
                (
                    vec![("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_API_KEY", KEY), ("GEMINI_MODEL", "gemini-2.5-pro")],
                    vec![
                        (".gemini/settings.json", settings.to_string()),
                        (".gemini/trustedFolders.json", trust.to_string()),
                    ],
                )
            }
            Host::Opencode => {
                let options = json!({"baseURL": api, "apiKey": KEY});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}});
                let settings = json!({"model": "mock/mock", "share": "disabled", "autoupdate": false, "provider": {"mock": provider}});
                (
                    vec![("OPENCODE_DISABLE_MODELS_FETCH", "1"), ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1")],
                    vec![(".config/opencode/opencode.json", settings.to_string())],
                )
            }
            Host::Copilot => (
                vec![
                    ("COPILOT_PROVIDER_BASE_URL", api),
                    ("COPILOT_PROVIDER_API_KEY", KEY),
                    ("COPILOT_MODEL", "gpt-4.1"),
                    ("COPILOT_OFFLINE", "true"),
                    ("COPILOT_AUTO_UPDATE", "false"),
                ],
                vec![(".copilot/config.json", json!({"trustedFolders": [top]}).to_string())],
            ),
        };
        Recipe { variables: variables.into_iter().map(|(name, value)| (name, value.into())).collect(), files }
    }

    /// What the model must call before this host offers it our tools.
    pub fn search(self) -> Option<Call> {
        match self {
            Host::ClaudeCode => Some(("ToolSearch", json!({"query": "+sbt"}))),
            Host::Codex => Some(("tool_search", json!({"query": "sbt"}))),
            _ => None,
        }
    }
}
