//! The requests that lead to a thread, and the checks that the gate is in force in it.

use countersign_core::action::Choice;
use serde_json::{Value, json};

use super::{launch, shell};
use crate::json::{list, take, text};
use crate::rpc::{self, Failure};
use crate::{Ending, Heard, Output, Setting, delegate};

/// The only policy under which Codex asks about every command and patch.
pub const POLICY: &str = "untrusted";
pub const REVIEWER: &str = "user";

#[derive(Clone, Copy)]
pub enum Step {
    Initialize,
    LogIn,
    Account,
    Hooks,
    Config,
    Models,
    Thread,
}

pub enum Progress {
    Ask(Step, &'static str, Value),
    Done { thread: String },
    Failed(Heard),
}

#[derive(Default)]
pub struct Handshake {
    version: String,
    hooks: Vec<Value>,
    user_config: Value,
    models: Vec<Choice>,
}

impl Handshake {
    pub fn begin() -> Progress {
        let client = json!({ "name": "countersign", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } });
        Progress::Ask(Step::Initialize, "initialize", params)
    }

    pub fn advance(
        &mut self,
        step: Step,
        outcome: Result<Value, Failure>,
        setting: &Setting,
        out: &mut Output,
    ) -> Progress {
        let mut result = match (step, outcome) {
            (_, Ok(result)) => result,
            (Step::Models, Err(_)) => Value::Null,
            (Step::Thread, Err(failure)) if failure.message.starts_with("no rollout found") => {
                return Progress::Failed(Heard::SessionLost);
            }
            (_, Err(failure)) => return broken(&format!("could not start: {}", failure.message)),
        };
        let read_account = Progress::Ask(Step::Account, "account/read", json!({}));
        match step {
            Step::Initialize => {
                let product = text(&result["userAgent"]).split(' ').next().unwrap_or_default();
                self.version = product.rsplit('/').next().unwrap_or_default().into();
                rpc::notify("initialized", json!({}), out);
                launch::key(setting).map_or(read_account, |key| {
                    let params = json!({ "type": "apiKey", "apiKey": key });
                    Progress::Ask(Step::LogIn, "account/login/start", params)
                })
            }
            Step::LogIn => read_account,
            Step::Account
                if result["requiresOpenaiAuth"] == true && result["account"].is_null() =>
            {
                Progress::Failed(Heard::TurnEnded(Ending::NotLoggedIn(
                    "it has no account or key".into(),
                )))
            }
            Step::Account => {
                let params = json!({ "cwds": [setting.workspace.to_string_lossy()] });
                Progress::Ask(Step::Hooks, "hooks/list", params)
            }
            Step::Hooks => {
                self.hooks = list(&result["data"][0]["hooks"]).to_vec();
                if !self.hooks.iter().any(|hook| shell::is_our_hook(setting, hook)) {
                    return not_gated(
                        "did not load the hook that sends its commands to the sandbox",
                    );
                }
                Progress::Ask(Step::Config, "config/read", json!({}))
            }
            Step::Config => {
                self.user_config = take(&mut result, "config");
                Progress::Ask(Step::Models, "model/list", json!({}))
            }
            Step::Models => {
                let choice = |model: &Value| Choice {
                    label: text(&model["model"]).into(),
                    description: text(&model["description"]).into(),
                };
                self.models = list(&result["data"]).iter().map(choice).collect();
                self.open_thread(setting)
            }
            Step::Thread if !is_gated(&result) => {
                not_gated("did not confirm that it asks you before every call")
            }
            Step::Thread => {
                let Self { version, models, .. } = std::mem::take(self);
                let thread = text(&result["thread"]["id"]).to_owned();
                out.heard.push(Heard::Ready { version, models, commands: Vec::new() });
                out.heard.push(Heard::Session(thread.clone()));
                Progress::Done { thread }
            }
        }
    }

    fn open_thread(&self, setting: &Setting) -> Progress {
        let mut params = json!({
            "cwd": setting.workspace.to_string_lossy(),
            "model": setting.model,
            "approvalPolicy": POLICY,
            "approvalsReviewer": REVIEWER,
            // Each turn then declares Countersign's sandbox, which a thread cannot.
            "sandbox": "danger-full-access",
            "config": launch::thread_config(setting, &self.hooks, &self.user_config),
        });
        if let Some(thread) = &setting.resume {
            params["threadId"] = json!(thread);
            params["excludeTurns"] = true.into();
            return Progress::Ask(Step::Thread, "thread/resume", params);
        }
        if !setting.delegates.is_empty() {
            params["dynamicTools"] = json!([{
                "type": "function",
                "name": delegate::NAME,
                "description": delegate::DESCRIPTION,
                "inputSchema": delegate::schema(&setting.delegates),
            }]);
        }
        Progress::Ask(Step::Thread, "thread/start", params)
    }
}

/// Takes a thread's settings, as Codex reports them.
pub fn is_gated(settings: &Value) -> bool {
    settings["approvalPolicy"] == POLICY && settings["approvalsReviewer"] == REVIEWER
}

fn not_gated(why: &str) -> Progress {
    let tested = launch::KIND.tested_version.unwrap_or_default();
    broken(&format!(
        "{why}. Install the tested version with `npm install -g @openai/codex@{tested}`"
    ))
}

fn broken(why: &str) -> Progress {
    Progress::Failed(Heard::Broken(why.into()))
}
