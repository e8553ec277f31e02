//! All contact with the operating system.

pub mod checkpoint;
pub mod disk;
pub mod mentions;
pub mod folders;
pub mod journal;
pub mod log_file;
pub mod paths;
pub mod shared_file;
pub mod tokens;
pub mod toml_file;
pub mod writers;
pub mod helper;
pub mod paths;
pub mod process;
pub mod programs;
pub mod sandbox;
pub mod shell;
