//! Has the linker put the code that starts the server in one place, which keeps an idle server's memory small.
//!
//! Linux maps a program in large pieces. Left in its usual order, that code would bring in most of the file.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

const SCRIPT: &str = "startup.ld";

fn main() {
    println!("cargo::rerun-if-changed={SCRIPT}");
    let script = Path::new(&variable("CARGO_MANIFEST_DIR")).join(SCRIPT);
    let argument = format!("-T{}", script.display());
    let is_wanted = variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux";
    if is_wanted && links_with(&argument).unwrap_or(false) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

/// Some linkers, such as gold, refuse this kind of script.
fn links_with(argument: &str) -> io::Result<bool> {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["-", "--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let mut child = rustc.arg(format!("-Clink-arg={argument}")).stdin(Stdio::piped()).spawn()?;
    child.stdin.take().map_or(Ok(()), |mut source| source.write_all(b"fn main() {}"))?;
    Ok(child.wait()?.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
