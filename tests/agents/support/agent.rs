//! How each agent is pointed at the scripted model, and started without a terminal.

use std::process::Command;

use serde_json::{Value, json};

use super::Sandbox;
use super::model::ADDRESS;
use super::wire::CONTEXT_TOKENS;

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Copilot,
    Qwen,
    Pi,
}

impl Agent {
    pub const ALL: [Self; 7] = [
        Self::Claude,
        Self::Codex,
        Self::Gemini,
        Self::OpenCode,
        Self::Copilot,
        Self::Qwen,
        Self::Pi,
    ];

    /// Those that Belay can start as a reviewer or an author.
    pub const HEADLESS: [Self; 4] = [Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode];

    /// Belay's name for the agent.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            other => other.program(),
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::OpenCode => "opencode",
            Self::Copilot => "copilot",
            Self::Qwen => "qwen",
            Self::Pi => "pi",
        }
    }

    /// The user's settings file, from the repository.
    pub fn settings_path(self) -> &'static str {
        match self {
            Self::Claude => "../.claude/settings.json",
            Self::Codex => "../.codex/config.toml",
            Self::Gemini => "../.gemini/settings.json",
            Self::OpenCode => "../.config/opencode/opencode.json",
            Self::Copilot => "../.copilot/settings.json",
            Self::Qwen => "../.qwen/settings.json",
            Self::Pi => "../.pi/agent/models.json",
        }
    }

    /// Writes the user's settings. Without them the agent would not reach the model.
    pub fn configure(self, repo: &Sandbox) {
        let settings = match self {
            Self::Claude | Self::Copilot => "{}".to_owned(),
            Self::Qwen => json!({
                "security": { "auth": { "selectedType": "openai" } },
                "model": { "name": "mock-model", "generationConfig": { "contextWindowSize": CONTEXT_TOKENS } },
                "general": { "enableAutoUpdate": false },
                "memory": { "enableManagedAutoMemory": false },
                "privacy": { "usageStatisticsEnabled": false },
            }).to_string(),
            Self::Pi => json!({
                "providers": { "mock": {
                    "baseUrl": format!("http://{ADDRESS}/v1"),
                    "api": "openai-completions",
                    "apiKey": "dummy",
                    "models": [{ "id": "mock-model", "contextWindow": CONTEXT_TOKENS }],
                } },
            }).to_string(),
            Self::Codex => format!(
                r#"model = "mock-model"
model_provider = "mock"
model_context_window = {CONTEXT_TOKENS}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.mock]
name = "mock"
base_url = "http://{ADDRESS}/v1"
wire_api = "responses"
env_key = "MOCK_API_KEY"
"#
            ),
            Self::Gemini => json!({
                "security": { "auth": { "selectedType": "gemini-api-key" } },
                "model": { "name": "gemini-2.5-flash" },
                "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
                "privacy": { "usageStatisticsEnabled": false },
                "telemetry": { "enabled": false },
            })
            .to_string(),
            Self::OpenCode => json!({
                "model": "mock/mock-model",
                "autoupdate": false,
                "share": "disabled",
                "provider": { "mock": {
                    "npm": "@ai-sdk/openai-compatible",
                    "options": { "baseURL": format!("http://{ADDRESS}/v1"), "apiKey": "dummy" },
                    "models": {
                        "mock-model": { "limit": { "context": CONTEXT_TOKENS, "output": 1000 } },
                    },
                } },
            })
            .to_string(),
        };
        repo.write(self.settings_path(), settings);
    }

    /// Changes the user's settings, where those are JSON.
    pub fn edit_settings(self, repo: &Sandbox, edit: impl FnOnce(&mut Value)) {
        edit_json(repo, self.settings_path(), edit);
    }

    /// Makes the agent start in a terminal with no question, and ask before it runs a command.
    pub fn trust_and_ask(self, repo: &Sandbox) {
        let folder = repo.dir.to_str().unwrap();
        match self {
            Self::Claude => edit_json(repo, "../.claude.json", |state| {
                state["hasCompletedOnboarding"] = true.into();
                state["customApiKeyResponses"] = json!({ "approved": ["dummy"], "rejected": [] });
                state["projects"][folder] = json!({ "hasTrustDialogAccepted": true });
            }),
            Self::Codex => {
                let trust = format!("\n[projects.'{folder}']\ntrust_level = 'trusted'\n");
                repo.write(
                    self.settings_path(),
                    repo.read(self.settings_path()) + &trust,
                );
            }
            Self::Gemini => repo.set_variable("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            Self::Copilot => repo.write(
                "../.copilot/config.json",
                json!({ "trustedFolders": [folder] }).to_string(),
            ),
            Self::Qwen | Self::Pi => {}
            Self::OpenCode => self.edit_settings(repo, |settings| {
                settings["permission"] = json!({ "bash": "ask" });
            }),
        }
    }

    /// What the agent needs in its environment to reach the model, and nothing else.
    pub fn variables(self) -> Vec<(&'static str, String)> {
        match self {
            Self::Claude => vec![
                ("ANTHROPIC_API_KEY", "dummy".into()),
                ("ANTHROPIC_BASE_URL", format!("http://{ADDRESS}")),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
                (
                    "CLAUDE_CODE_TMPDIR",
                    std::env::temp_dir().display().to_string(),
                ),
                ("DISABLE_AUTOUPDATER", "1".into()),
                ("SHELL", "/bin/bash".into()),
            ],
            Self::Codex => vec![("MOCK_API_KEY", "dummy".into())],
            Self::Copilot => vec![
                ("COPILOT_PROVIDER_BASE_URL", format!("http://{ADDRESS}/v1")),
                ("COPILOT_PROVIDER_TYPE", "openai".into()),
                ("COPILOT_MODEL", "mock-model".into()),
                ("COPILOT_OFFLINE", "true".into()),
            ],
            Self::Qwen => vec![
                ("OPENAI_API_KEY", "dummy".into()),
                ("OPENAI_BASE_URL", format!("http://{ADDRESS}/v1")),
            ],
            Self::Pi => vec![("PI_OFFLINE", "1".into())],
            Self::Gemini => vec![
                ("GEMINI_API_KEY", "dummy".into()),
                ("GOOGLE_GEMINI_BASE_URL", format!("http://{ADDRESS}")),
            ],
            Self::OpenCode => vec![
                ("OPENCODE_DISABLE_AUTOUPDATE", "1".into()),
                ("OPENCODE_DISABLE_CLAUDE_CODE", "1".into()),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1".into()),
                ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1".into()),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
                // Otherwise it waits for the registry at every start.
                ("npm_config_offline", "true".into()),
            ],
        }
    }

    /// The agent, trusting the folder, with its usual approvals.
    pub fn command(self, repo: &Sandbox, prompt: &str) -> Command {
        let mut command = repo.command(self.program());
        match self {
            Self::Claude => command.arg("--print"),
            Self::Codex => command.args(["exec", "--trust", "--sandbox", "workspace-write"]),
            Self::Gemini => command
                .arg("--prompt")
                .env("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            Self::OpenCode => command.arg("run"),
            Self::Copilot => {
                self.trust_and_ask(repo);
                command.arg("--prompt")
            }
            Self::Qwen => command.arg("--prompt"),
            Self::Pi => command.args(["--approve", "--model", "mock/mock-model", "--print"]),
        };
        command.envs(self.variables()).arg(prompt);
        command
    }
}

fn edit_json(repo: &Sandbox, path: &str, edit: impl FnOnce(&mut Value)) {
    let mut value = repo.read(path).parse().unwrap();
    edit(&mut value);
    repo.write(path, value.to_string());
}
