//! All contact with the operating system.

pub mod disk;
pub mod paths;
