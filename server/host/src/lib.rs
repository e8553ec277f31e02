//! All contact with the operating system.

pub mod checkpoint;
pub mod disk;
pub mod mentions;
pub mod paths;
