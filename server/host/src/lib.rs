//! All contact with the operating system.

pub mod bash;
pub mod checkpoint;
pub mod disk;
pub mod draft;
pub mod file_facts;
pub mod folders;
pub mod git;
pub mod helper;
mod ignores;
pub mod journal;
pub mod log_file;
pub mod logins;
pub mod mentions;
pub mod paths;
pub mod process;
pub mod programs;
mod rebuilt;
pub mod sandbox;
pub mod secrets;
pub mod shared_file;
pub mod shell;
pub mod terminal;
pub mod tokens;
pub mod toml_file;
pub mod transaction;
pub mod watch;
pub mod write_lock;
