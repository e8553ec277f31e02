//! The most authority that the user's own config lets an agent have.

use countersign_core::action::Mode;
use serde::{Deserialize, Serialize};

/// The value of `max_permission_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ceiling {
    #[default]
    Safe,
    Dangerous,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error(
    "The {mode} mode is above the ceiling for {agent}. To permit it, set \
     `agents.{agent}.max_permission_mode = \"dangerous\"` in your own config.toml."
)]
pub struct AboveCeiling {
    pub agent: String,
    pub mode: Mode,
}

impl Ceiling {
    pub fn check(self, agent: &str, mode: Mode) -> Result<(), AboveCeiling> {
        if mode == Mode::Dangerous && self == Ceiling::Safe {
            return Err(AboveCeiling { agent: agent.to_owned(), mode });
        }
        Ok(())
    }
}
