//! All contact with the operating system.
