//! The requests that lead to a thread, and the checks that the gate is in force in it.

use std::mem::take;

use countersign_core::action::Choice;
use serde_json::{Value, from_value, json};

use super::wire::{
    Account, Approvals, Config, Hook, HookList, Initialized, ModelList, OpenedThread,
};
use super::{launch, shell};
use crate::own_setup::servers::Servers;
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

pub type Progress = rpc::Progress<Step>;

#[derive(Default)]
pub struct Handshake {
    version: String,
    pub hooks: Vec<Hook>,
    pub servers: Servers,
    /// What a hook is told of the thread.
    pub transcript: Option<String>,
    pub model: String,
    user_config: Value,
    models: Vec<Choice>,
}

impl Handshake {
    pub fn begin() -> Progress {
        let client = json!({ "name": "countersign", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } });
        Progress::Next(Step::Initialize, "initialize", params)
    }

    pub fn advance(
        &mut self,
        step: Step,
        outcome: Result<Value, Failure>,
        setting: &Setting,
        out: &mut Output,
    ) -> serde_json::Result<Progress> {
        let result = match (step, outcome) {
            (_, Ok(result)) => result,
            (Step::Models, Err(_)) => Value::Null,
            (Step::Thread, Err(failure))
                if setting.resume_at.is_some()
                    || failure.message.starts_with("no rollout found") =>
            {
                return Ok(Progress::Failed(Heard::SessionLost));
            }
            (_, Err(failure)) => {
                return Ok(Progress::broken(format!("could not start: {}", failure.message)));
            }
        };
        let read_account = Progress::Next(Step::Account, "account/read", json!({}));
        Ok(match step {
            Step::Initialize => {
                let Initialized { user_agent } = from_value(result)?;
                let product = user_agent.split(' ').next().unwrap_or_default();
                self.version = product.rsplit('/').next().unwrap_or_default().into();
                rpc::notify("initialized", json!({}), out);
                launch::key(setting).map_or(read_account, |key| {
                    let params = json!({ "type": "apiKey", "apiKey": key });
                    Progress::Next(Step::LogIn, "account/login/start", params)
                })
            }
            Step::LogIn => read_account,
            Step::Account => {
                let Account { requires_openai_auth, account } = from_value(result)?;
                if *requires_openai_auth && account.is_none() {
                    let ending = Ending::NotLoggedIn("it has no account or key".into());
                    return Ok(Progress::Failed(Heard::TurnEnded(ending)));
                }
                let params = json!({ "cwds": [setting.workspace.to_string_lossy()] });
                Progress::Next(Step::Hooks, "hooks/list", params)
            }
            Step::Hooks => {
                let folder = from_value::<HookList>(result)?.data.into_iter().next();
                self.hooks = folder.unwrap_or_default().hooks;
                if !self.hooks.iter().any(|hook| shell::is_our_hook(setting, hook)) {
                    let why = "did not load the hook that sends its commands to the sandbox";
                    return Ok(not_gated(why));
                }
                if self
                    .hooks
                    .iter()
                    .any(|it| *it.is_managed && *it.event_name == "permissionRequest")
                {
                    let why = "has a `PermissionRequest` hook in its managed settings, which could approve a call in your place. \
                        Ask your administrator to make it a `PreToolUse` hook";
                    return Ok(Progress::broken(why.into()));
                }
                Progress::Next(Step::Config, "config/read", json!({}))
            }
            Step::Config => {
                self.user_config = from_value::<Config>(result)?.config;
                Progress::Next(Step::Models, "model/list", json!({}))
            }
            Step::Models => {
                let models = from_value::<ModelList>(result).unwrap_or_default().data.into_iter();
                self.models = models
                    .map(|it| Choice { label: it.model, description: it.description.0 })
                    .collect();
                self.open_thread(setting)
            }
            Step::Thread => {
                let OpenedThread { thread, model, approvals } = from_value(result)?;
                if !is_gated(&approvals) {
                    return Ok(not_gated("did not confirm that it asks you before every call"));
                }
                (self.transcript, self.model) = (thread.path.0, model.0);
                let (version, models) = (take(&mut self.version), take(&mut self.models));
                Progress::Done { session: thread.id, version, models }
            }
        })
    }

    fn open_thread(&mut self, setting: &Setting) -> Progress {
        let mut params = json!({
            "cwd": setting.workspace.to_string_lossy(),
            "model": setting.model,
            "approvalPolicy": POLICY,
            "approvalsReviewer": REVIEWER,
            // Each turn then declares Countersign's sandbox, which a thread cannot.
            "sandbox": "danger-full-access",
            "config": launch::thread_config(setting, &self.hooks, &self.user_config, &mut self.servers),
        });
        if let Some(thread) = &setting.resume {
            params["threadId"] = json!(thread);
            params["excludeTurns"] = true.into();
            let Some(turn) = &setting.resume_at else {
                return Progress::Next(Step::Thread, "thread/resume", params);
            };
            params["lastTurnId"] = json!(turn);
            return Progress::Next(Step::Thread, "thread/fork", params);
        }
        if !setting.delegates.is_empty() {
            params["dynamicTools"] = json!([{
                "type": "function",
                "name": delegate::NAME,
                "description": delegate::DESCRIPTION,
                "inputSchema": delegate::schema(&setting.delegates),
            }]);
        }
        Progress::Next(Step::Thread, "thread/start", params)
    }
}

pub fn is_gated(thread: &Approvals) -> bool {
    *thread.approval_policy == POLICY && *thread.approvals_reviewer == REVIEWER
}

fn not_gated(why: &str) -> Progress {
    let tested = launch::KIND.tested_version.unwrap_or_default();
    Progress::broken(format!(
        "{why}. Install the tested version with `npm install -g @openai/codex@{tested}`"
    ))
}
