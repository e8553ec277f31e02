//! The requests that lead to a session, and the check that the agent asks in it.

use countersign_core::action::Choice;
use serde_json::{Value, json};

use super::Dialect;
use crate::json::{list, text};
use crate::rpc::Failure;
use crate::{Ending, Heard, Output, Setting};

const PROTOCOL_VERSION: u64 = 1;
pub const NOT_LOGGED_IN: i64 = -32000;

#[derive(Clone, Copy)]
pub enum Step {
    Initialize,
    Session,
    Model,
}

pub enum Progress {
    Ask(Step, &'static str, Value),
    Done { session: String, takes_images: bool },
    Failed(Heard),
}

#[derive(Default)]
pub struct Handshake {
    version: String,
    takes_images: bool,
    session: String,
    models: Vec<Choice>,
}

impl Handshake {
    /// It offers neither files nor terminals: agents do not use them for their reads and commands.
    pub fn begin() -> Progress {
        let client = json!({ "name": "countersign", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client });
        Progress::Ask(Step::Initialize, "initialize", params)
    }

    pub fn advance(
        &mut self,
        step: Step,
        outcome: Result<Value, Failure>,
        dialect: &Dialect,
        setting: &Setting,
        out: &mut Output,
    ) -> Progress {
        match (step, outcome) {
            (Step::Initialize, Ok(result)) => self.open_session(&result, setting),
            (Step::Session, Ok(result)) => self.check_session(&result, dialect, setting, out),
            (Step::Model, Ok(_)) => self.finish(out),
            (_, Err(Failure { code: NOT_LOGGED_IN, message })) => {
                Progress::Failed(Heard::TurnEnded(Ending::NotLoggedIn(message)))
            }
            (Step::Session, Err(_)) if setting.resume.is_some() => {
                Progress::Failed(Heard::SessionLost)
            }
            (Step::Model, Err(failure)) => {
                broken(format!("refused the model: {}", failure.message))
            }
            (_, Err(failure)) => broken(format!("could not start: {}", failure.message)),
        }
    }

    fn open_session(&mut self, agent: &Value, setting: &Setting) -> Progress {
        if agent["protocolVersion"] != PROTOCOL_VERSION {
            let version = &agent["protocolVersion"];
            return broken(format!(
                "speaks version {version} of ACP, and Countersign speaks {PROTOCOL_VERSION}"
            ));
        }
        self.version = text(&agent["agentInfo"]["version"]).into();
        self.takes_images = agent["agentCapabilities"]["promptCapabilities"]["image"] == true;
        let mut params = json!({ "cwd": setting.workspace.to_string_lossy(), "mcpServers": [] });
        match &setting.resume {
            None => Progress::Ask(Step::Session, "session/new", params),
            Some(session) if agent["agentCapabilities"]["loadSession"] == true => {
                params["sessionId"] = json!(session);
                Progress::Ask(Step::Session, "session/load", params)
            }
            Some(_) => Progress::Failed(Heard::SessionLost),
        }
    }

    fn check_session(
        &mut self,
        session: &Value,
        dialect: &Dialect,
        setting: &Setting,
        out: &mut Output,
    ) -> Progress {
        let mode = session["modes"]["currentModeId"].as_str().or_else(|| mode_option(session));
        if let Some(refusal) = check_mode(mode.unwrap_or_default(), dialect) {
            return Progress::Failed(refusal);
        }
        self.session = setting.resume.clone().unwrap_or_else(|| text(&session["sessionId"]).into());
        let option = option(session, "model");
        let choice = |model: &Value| Choice {
            label: text(model.get("modelId").unwrap_or(&model["value"])).into(),
            description: text(&model["name"]).into(),
        };
        let offered =
            option.map_or(&session["models"]["availableModels"], |option| &option["options"]);
        self.models =
            list(offered).iter().map(choice).filter(|choice| !choice.label.is_empty()).collect();
        match (&setting.model, option) {
            (None, _) => self.finish(out),
            (Some(model), Some(option)) => {
                let params =
                    json!({ "sessionId": self.session, "configId": option["id"], "value": model });
                Progress::Ask(Step::Model, "session/set_config_option", params)
            }
            (Some(model), None) => Progress::Ask(
                Step::Model,
                "session/set_model",
                json!({ "sessionId": self.session, "modelId": model }),
            ),
        }
    }

    fn finish(&mut self, out: &mut Output) -> Progress {
        let Self { version, takes_images, session, models } = std::mem::take(self);
        out.heard.push(Heard::Ready { version, models, commands: Vec::new() });
        out.heard.push(Heard::Session(session.clone()));
        Progress::Done { session, takes_images }
    }
}

fn option<'a>(session: &'a Value, category: &str) -> Option<&'a Value> {
    list(&session["configOptions"]).iter().find(|option| option["category"] == category)
}

pub fn mode_option(session: &Value) -> Option<&str> {
    option(session, "mode")?["currentValue"].as_str()
}

pub fn check_mode(mode: &str, dialect: &Dialect) -> Option<Heard> {
    let why = format!(
        "is in its mode `{mode}`, in which it may act without asking. Check its `args` and its own settings"
    );
    (!(dialect.asks_in_mode)(mode)).then_some(Heard::Broken(why))
}

fn broken(why: String) -> Progress {
    Progress::Failed(Heard::Broken(why))
}
