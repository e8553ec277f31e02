//! The wire types that the editor extensions use. TypeScript, Lua annotations and the reference page are
//! generated from them by `cargo xtask codegen`.

/// Declares wire types, so that they all share one JSON spelling.
macro_rules! wire {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

mod approval;
mod changes;
mod context;
mod conversation;
pub mod methods;
mod setup;

pub use approval::*;
pub use changes::*;
pub use context::*;
pub use conversation::*;
pub use setup::*;
