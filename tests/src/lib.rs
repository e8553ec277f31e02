//! The harness for end-to-end tests: a scripted model, a throwaway machine, an LSP client and the pinned tools.

mod agents;
pub mod bare;
pub mod client;
pub mod lines;
pub mod model;
pub mod process;
pub mod tools;
mod wait;
pub mod world;

pub use agents::Agent;
pub use client::Client;
pub use model::{ModelServer, Reply};
pub use wait::{DEADLINE, eventually};
pub use world::World;
