//! The requests that lead to a session, and the check that the agent asks in it.

use std::mem::take;

use countersign_core::action::Choice;
use serde_json::{Value, from_value, json};

use super::Dialect;
use super::login::Login;
use super::wire::{ConfigOption, Initialized, Model, OpenedSession};
use crate::rpc::{self, Failure};
use crate::{Ending, Heard, Setting};

const PROTOCOL_VERSION: u64 = 1;
pub const NOT_LOGGED_IN: i64 = -32000;

#[derive(Clone, Copy)]
pub enum Step {
    Initialize,
    LogIn,
    Session,
    Model,
}

pub type Progress = rpc::Progress<Step>;

#[derive(Default)]
pub struct Handshake {
    version: String,
    pub takes_images: bool,
    can_load: bool,
    /// It is emptied once it has been tried.
    pub login: Login,
    mcp_servers: Vec<Value>,
    session: String,
    models: Vec<Choice>,
}

impl Handshake {
    pub fn new(mcp_servers: Vec<Value>) -> Self {
        Self { mcp_servers, ..Self::default() }
    }

    pub fn log_in(&mut self, method: String) -> Progress {
        self.login = Login::default();
        Progress::Next(Step::LogIn, "authenticate", json!({ "methodId": method }))
    }

    /// Countersign offers neither files nor terminals: agents do not use them for their reads and commands.
    pub fn begin() -> Progress {
        let client = json!({ "name": "countersign", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client });
        Progress::Next(Step::Initialize, "initialize", params)
    }

    pub fn advance(
        &mut self,
        step: Step,
        outcome: Result<Value, Failure>,
        dialect: &Dialect,
        setting: &Setting,
    ) -> serde_json::Result<Progress> {
        Ok(match (step, outcome) {
            (Step::Initialize, Ok(result)) => {
                self.on_initialized(from_value(result)?, dialect, setting)
            }
            (Step::LogIn, Ok(_)) => self.open_session(setting),
            (Step::Session, Ok(result)) => {
                let session = from_value::<Option<_>>(result)?.unwrap_or_default();
                self.check_session(session, dialect, setting)
            }
            (Step::Model, Ok(_)) => self.finish(),
            (_, Err(Failure { code: NOT_LOGGED_IN, message }))
            | (Step::LogIn, Err(Failure { message, .. })) => {
                Progress::Failed(Heard::TurnEnded(Ending::NotLoggedIn(message)))
            }
            (Step::Session, Err(_)) if setting.resume.is_some() => {
                Progress::Failed(Heard::SessionLost)
            }
            (Step::Model, Err(failure)) => {
                Progress::broken(format!("refused the model: {}", failure.message))
            }
            (_, Err(failure)) => Progress::broken(format!("could not start: {}", failure.message)),
        })
    }

    fn on_initialized(
        &mut self,
        agent: Initialized,
        dialect: &Dialect,
        setting: &Setting,
    ) -> Progress {
        let version = agent.protocol_version;
        if version != PROTOCOL_VERSION {
            return Progress::broken(format!(
                "speaks version {version} of ACP, and Countersign speaks {PROTOCOL_VERSION}"
            ));
        }
        self.version = agent.agent_info.0.version;
        self.takes_images = agent.agent_capabilities.prompt_capabilities.image;
        self.can_load = *agent.agent_capabilities.load_session;
        if dialect.authenticates {
            self.login = Login::new(agent.auth_methods.0);
        }
        self.open_session(setting)
    }

    fn open_session(&self, setting: &Setting) -> Progress {
        let mut params =
            json!({ "cwd": setting.workspace.to_string_lossy(), "mcpServers": self.mcp_servers });
        match &setting.resume {
            None => Progress::Next(Step::Session, "session/new", params),
            Some(session) if self.can_load => {
                params["sessionId"] = json!(session);
                Progress::Next(Step::Session, "session/load", params)
            }
            Some(_) => Progress::Failed(Heard::SessionLost),
        }
    }

    fn check_session(
        &mut self,
        session: OpenedSession,
        dialect: &Dialect,
        setting: &Setting,
    ) -> Progress {
        let options = session.config_options.unwrap_or_default();
        let mode = session.modes.as_ref().map(|it| it.current_mode_id.as_str());
        if let Some(refusal) = check_mode(mode.or(mode_in(&options)).unwrap_or_default(), dialect) {
            return Progress::Failed(refusal);
        }
        let Some(id) = setting.resume.clone().or(session.session_id) else {
            return Progress::broken("opened a session that has no `sessionId`".into());
        };
        self.session = id;
        let option = option(&options, "model");
        let choice = |model: &Model| {
            let label =
                model.model_id.clone().or(model.value.clone()).filter(|it| !it.is_empty())?;
            Some(Choice { label, description: model.name.clone() })
        };
        let offered = option.map_or(&session.models.available_models, |option| &option.options);
        self.models = offered.iter().filter_map(choice).collect();
        match (&setting.model, option) {
            (None, _) => self.finish(),
            (Some(model), Some(option)) => {
                let params =
                    json!({ "sessionId": self.session, "configId": option.id, "value": model });
                Progress::Next(Step::Model, "session/set_config_option", params)
            }
            (Some(model), None) => {
                let params = json!({ "sessionId": self.session, "modelId": model });
                Progress::Next(Step::Model, "session/set_model", params)
            }
        }
    }

    fn finish(&mut self) -> Progress {
        let (version, models) = (take(&mut self.version), take(&mut self.models));
        Progress::Done { session: take(&mut self.session), version, models }
    }
}

fn option<'a>(options: &'a [ConfigOption], category: &str) -> Option<&'a ConfigOption> {
    options.iter().find(|option| option.category.as_deref() == Some(category))
}

pub fn mode_in(options: &[ConfigOption]) -> Option<&str> {
    option(options, "mode")?.current_value.as_deref()
}

pub fn check_mode(mode: &str, dialect: &Dialect) -> Option<Heard> {
    let why = format!(
        "is in its mode `{mode}`, in which it may act without asking. Check its `args` and its own settings"
    );
    (!(dialect.asks_in_mode)(mode)).then_some(Heard::Broken(why))
}
