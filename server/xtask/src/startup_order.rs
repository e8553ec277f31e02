//! `cargo xtask startup-order`: lists the functions that a server runs before it is idle, as a script for the linker.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::shell::{cargo, command, repository, run};
use crate::tools::{self, BUBBLEWRAP, VALGRIND};

const SCRIPT: &str = "server/countersign/startup.ld";
/// For a server under Valgrind to do all that one message leads to.
const SETTLING: Duration = Duration::from_secs(3);

pub fn write() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "only the Linux build is ordered, so run this on Linux");
    tools::install_system(&[BUBBLEWRAP, VALGRIND])?;
    let target = repository().join("target");
    let build = ["build", "--release", "--locked", "--package=countersign", "--target-dir"];
    run(cargo().args(build).arg(&target).env("CARGO_PROFILE_RELEASE_STRIP", "false"))?;
    let profile = profile(&target.join("release/countersign"))?;
    let patterns = BTreeSet::from_iter(profile.lines().filter_map(pattern));
    ensure!(!patterns.is_empty(), "Valgrind named none of the server's functions");
    let script = format!(
        "/* Written by `cargo xtask startup-order`. See build.rs. */\n\
         SECTIONS {{ .text.startup : {{ *(\n{}) }} }} INSERT BEFORE .text;\n",
        String::from_iter(patterns)
    );
    Ok(fs::write(repository().join(SCRIPT), script)?)
}

/// What Callgrind records of a server that is initialized, and then left alone.
fn profile(server: &Path) -> Result<String> {
    let home = tempfile::tempdir()?;
    let (project, profile) = (home.path().join("project"), home.path().join("profile"));
    fs::create_dir(&project)?;
    let mut valgrind = command("valgrind");
    valgrind.env_clear().env("HOME", home.path()).env("PATH", "/usr/bin:/bin");
    valgrind.args(["--tool=callgrind", "--demangle=no", "--log-file=/dev/null"]);
    valgrind.arg(format!("--callgrind-out-file={}.%p", profile.display())).arg(server).arg("serve");
    let mut child = valgrind.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let mut input = child.stdin.take().context("the server has no input")?;
    let mut send = |message: Value| {
        let body = message.to_string();
        write!(input, "Content-Length: {}\r\n\r\n{body}", body.len())
            .map(|()| std::thread::sleep(SETTLING))
    };
    let root = json!([{ "name": "project", "uri": format!("file://{}", project.display()) }]);
    let params =
        json!({ "capabilities": {}, "initializationOptions": {}, "workspaceFolders": root });
    send(json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params }))?;
    send(json!({ "jsonrpc": "2.0", "method": "initialized", "params": {} }))?;
    drop(input);
    child.wait()?;
    fs::read_to_string(profile.with_extension(child.id().to_string()))
        .context("Valgrind wrote no profile")
}

/// The sections of the function that a line of the profile names. Hashes are left out, as each build has its own.
fn pattern(line: &str) -> Option<String> {
    let (_, symbol) = line.trim_start_matches('c').strip_prefix("fn=")?.split_once(' ')?;
    let start = match symbol.strip_prefix("_ZN") {
        Some(_) => &symbol[..symbol.rfind("17h")? + 3],
        // The standard library's names have hashes throughout, and it is small enough to take whole.
        None => symbol.starts_with("_R").then_some("_R")?,
    };
    // GNU ld takes minutes over patterns that have a wildcard near their start.
    // The compiler gives a function that it takes for cold a section of the second kind.
    Some(format!(".text.{start}* .text.unlikely.{start}*\n"))
}

#[cfg(test)]
mod tests {
    use super::pattern;

    #[test]
    fn a_pattern_outlasts_a_build() {
        for (line, expected) in [
            ("fn=(8) _ZN4toml5parse17h0123456789abcdefE", Some("_ZN4toml5parse17h")),
            ("cfn=(9) _ZN3cli3run17h0123456789abcdefE.7'2", Some("_ZN3cli3run17h")),
            ("fn=(10) _RNvCs1a_3std4park", Some("_R")),
            ("fn=(11) malloc", None),
            ("fn=(8)", None),
        ] {
            let expected = expected.map(|it| format!(".text.{it}* .text.unlikely.{it}*\n"));
            assert_eq!(pattern(line), expected, "{line}");
        }
    }
}
