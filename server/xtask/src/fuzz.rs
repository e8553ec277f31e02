//! `cargo xtask fuzz`: libFuzzer on the targets in `server/fuzz`, with the stable toolchain.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use serde_json::Value;

use crate::shell::{cargo, command, repository, run};

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares --cfg fuzzing";
const LIMITS: [&str; 3] = ["-max_len=4096", "-rss_limit_mb=1024", "-timeout=20"];
/// libFuzzer's exit codes for an input that ran out of time, and of memory.
const EXHAUSTED: [i32; 2] = [70, 71];

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Target {
    Framing,
    Claude,
    Codex,
    Acp,
    Journal,
    Proxy,
    Shell,
}

/// Runs the chosen target, or each in turn. A finding in one does not stop the next.
pub fn fuzz(chosen: Option<Target>, seconds: u64) -> Result<()> {
    let fuzzer = build()?;
    let mut is_clean = true;
    for target in chosen.as_ref().map_or(Target::value_variants(), std::slice::from_ref) {
        let outcome = target.fuzz(&fuzzer, Duration::from_secs(seconds));
        is_clean &= outcome.is_ok();
        let verdict = outcome.unwrap_or_else(|error| format!("FAILED: {error:#}"));
        println!("{:<8}{verdict}", target.name());
    }
    ensure!(is_clean, "some targets failed");
    Ok(())
}

fn build() -> Result<PathBuf> {
    // Naming the platform keeps the coverage flags from build scripts, which could not link with them.
    let host = command("rustc").args(["--print", "host-tuple"]).output()?.stdout;
    let host = str::from_utf8(&host)?.trim();
    let options = ["--package", "countersign-fuzz", "--features", "libfuzzer", "--profile", "fuzz"];
    let target = repository().join("target");
    run(cargo()
        .arg("build")
        .args(options)
        .args(["--target", host, "--target-dir"])
        .arg(&target)
        .env("RUSTFLAGS", COVERAGE))?;
    Ok(target.join(host).join("fuzz/countersign-fuzz"))
}

impl Target {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn fuzz(self, fuzzer: &Path, time: Duration) -> Result<String> {
        let folder = repository().join("target/fuzzing").join(self.name());
        let (corpus, dictionary) = (folder.join("corpus"), folder.join("dictionary"));
        fs::create_dir_all(&corpus)?;
        fs::write(&dictionary, self.dictionary()?)?;
        if self == Self::Shell {
            add_labelled_commands(&corpus)?;
        }
        let (log_file, end) = (folder.join("log"), Instant::now() + time);
        let (mut inputs, mut exhausting) = (0, 0);
        loop {
            let left = end.saturating_duration_since(Instant::now()).as_secs() + 1;
            let status = command(fuzzer)
                .env("FUZZ_TARGET", self.name())
                .args(LIMITS)
                .args([format!("-max_total_time={left}"), "-print_final_stats=1".into()])
                .arg(format!("-dict={}", dictionary.display()))
                .arg(format!("-artifact_prefix={}/", folder.display()))
                .args([&corpus, &repository().join("server/fuzz/seeds").join(self.name())])
                .stderr(File::create(&log_file)?)
                .status()?;
            let log = String::from_utf8_lossy(&fs::read(&log_file)?).into_owned();
            let after = |label: &str| log.rsplit_once(label)?.1.lines().next().map(str::trim);
            let count = |label: &str| after(label)?.split(' ').next()?.parse::<u64>().ok();
            inputs += count("number_of_executed_units:").unwrap_or_default();
            let is_exhausted = status.code().is_some_and(|code| EXHAUSTED.contains(&code));
            match after("Test unit written to") {
                _ if status.success() => {}
                Some(input) if self == Self::Shell && is_exhausted => {
                    check_is_contained(Path::new(input))?;
                    exhausting += 1;
                }
                Some(input) => bail!("{input} is a finding; see {}", log_file.display()),
                None => bail!("the fuzzer stopped ({status}); see {}", log_file.display()),
            }
            if status.success() || Instant::now() >= end {
                let edges = count(" cov:").unwrap_or_default();
                return Ok(format!(
                    "no finding in {inputs} inputs, {edges} edges; {exhausting} ran out of time or memory"
                ));
            }
        }
    }

    /// The target's own tokens, and each word in the string literals of the code under test.
    fn dictionary(self) -> Result<String> {
        let (tokens, sources): (_, &[&str]) = match self {
            Self::Framing => ("framing", &[]),
            Self::Claude => ("text", &["agents/src/claude"]),
            Self::Codex => ("text", &["agents/src/codex"]),
            Self::Acp => ("text", &["agents/src/acp"]),
            Self::Journal => ("text", &["fuzz/seeds/journal"]),
            Self::Proxy => ("text", &["host/src/network/proxy.rs"]),
            Self::Shell => ("shell", &["policy/src/shell", "policy/src/programs"]),
        };
        let server = repository().join("server");
        let mut entries = BTreeSet::new();
        for file in sources.iter().flat_map(|folder| walkdir::WalkDir::new(server.join(folder))) {
            let file = file?;
            if file.file_type().is_file() {
                let source = fs::read_to_string(file.path())?;
                entries.extend(quoted_words(&source).map(|word| format!("\"{word}\"\n")));
            }
        }
        let own = fs::read_to_string(server.join(format!("fuzz/dictionaries/{tokens}.dict")))?;
        Ok(own + &String::from_iter(entries))
    }
}

fn quoted_words(source: &str) -> impl Iterator<Item = &str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-/.=".contains(c);
    let literals = source.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
    let words = literals.flat_map(str::split_whitespace);
    words.filter(move |word| (2..48).contains(&word.len()) && word.chars().all(is_plain))
}

fn add_labelled_commands(corpus: &Path) -> Result<()> {
    let labelled = repository().join("server/policy/tests/commands/defining.jsonl");
    for (index, line) in fs::read_to_string(labelled)?.lines().enumerate() {
        let case: Value = serde_json::from_str(line)?;
        let text = case["command"].as_str().context("a labelled case has no command")?;
        fs::write(corpus.join(format!("labelled-{index}")), text)?;
    }
    Ok(())
}

/// The server runs the analyser in a limited child, so input that exhausts it must come back as a warning or a refusal.
fn check_is_contained(input: &Path) -> Result<()> {
    let home = tempfile::tempdir()?;
    run(cargo().args(["build", "--quiet", "--package", "countersign"]))?;
    let printed = command(std::env::current_exe()?.with_file_name("countersign"))
        .args(["check", "--json", "--", &fs::read_to_string(input)?])
        .current_dir(home.path())
        .env_clear()
        .env("HOME", home.path())
        .output()?;
    let verdict: Value = serde_json::from_slice(&printed.stdout).unwrap_or_default();
    ensure!(
        verdict["risk"] == "warn" || verdict["risk"] == "deny",
        "{} exhausts the analyser, and `countersign check` gave {printed:?}",
        input.display()
    );
    Ok(())
}
