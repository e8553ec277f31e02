//! A language server that supervises a coding agent.

fn main() {}
