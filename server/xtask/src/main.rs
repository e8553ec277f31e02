//! Try, test, benchmark and package Countersign.

fn main() {}
