//! How to launch each agent and speak its protocol.
