//! Times checkpoints, drafts, mention completion and diffs on generated projects, and fails when one misses its target.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use countersign_core::{diff, merge};
use countersign_host::checkpoint::{Exclude, Store};
use countersign_host::draft::{self, Draft};
use countersign_host::mentions::Index;
use countersign_host::paths::Workspace;
use countersign_host::programs::Finder;
use countersign_host::sandbox::{self, Sandbox};

const RUNS: usize = 21;
const WORDS: [&str; 10] = [
    "server", "client", "model", "parser", "render", "config", "session", "widget", "storage",
    "index",
];

fn main() -> Result<ExitCode> {
    countersign_host::helper::run_if_helper();
    let scratch = tempfile::tempdir()?;
    let root = scratch.path().join("project");
    generate(&root, 0..50_000)?;
    let workspace = Workspace::new(&root)?;
    let checkpoints_pass = checkpoints(&workspace, scratch.path())?;
    let drafts_pass = drafts(&workspace, scratch.path())?;
    generate(&root, 50_000..100_000)?;
    let mentions_pass = mentions(&workspace)?;
    diffs()?;
    Ok(if checkpoints_pass && drafts_pass && mentions_pass {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// Ten files to a folder, five folders deep.
fn file_name(number: usize) -> String {
    let word = |place: usize| WORDS[number / place % 10];
    format!(
        "packages/{}/{}/{}/{}/{}_{number}.ts",
        word(10_000),
        word(1_000),
        word(100),
        word(10),
        word(1)
    )
}

fn generate(root: &Path, numbers: std::ops::Range<usize>) -> Result<()> {
    for number in numbers {
        let path = root.join(file_name(number));
        if number % 10 == 0 {
            fs::create_dir_all(path.with_file_name(""))?;
        }
        fs::write(path, format!("export const value = {number};\n").repeat(40))?;
    }
    Ok(fs::write(
        root.join(".gitignore"),
        "node_modules/\n/target\ndist/\n*.log\n*.tmp\n.DS_Store\n**/coverage\n",
    )?)
}

fn checkpoints(workspace: &Workspace, scratch: &Path) -> Result<bool> {
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(workspace.root());
        let settings =
            "-c user.name=bench -c user.email=bench@example.com -c maintenance.auto=false";
        let output = git.args(settings.split(' ')).args(arguments.split(' ')).output()?;
        ensure!(
            output.status.success(),
            "git {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    };
    // Git reads again any file written in the same second as its index.
    sleep(Duration::from_secs(2));
    ["init", "add .", "commit -qm files", "status"].into_iter().try_for_each(git)?;

    let open = || Store::open(scratch.join("store"), workspace.clone(), Exclude::default());
    let (store, memory_before) = (open()?, resident_mib()?);
    report("checkpoint, 50,000 files, first", time(|| Ok(store.snapshot()?))?);
    let (mut statuses, mut warm, mut changed) = (Vec::new(), Vec::new(), Vec::new());
    for run in 0..RUNS {
        statuses.push(time(|| git("status"))?);
        warm.push(time(|| Ok(store.snapshot()?))?);
        let earlier = store.snapshot()?;
        fs::write(workspace.root().join(file_name(run * 2_000)), "changed")?;
        changed.push(time(|| {
            let (changes, left_out) = store.snapshot()?.changes_since(&earlier);
            ensure!(
                changes.len() == 1 && left_out.is_empty(),
                "expected one change, found {changes:?} {left_out:?}"
            );
            Ok(())
        })?);
    }
    println!("checkpoint, 50,000 files, memory: {:.1} MiB", resident_mib()? - memory_before);
    let (status, warm) = (median(statuses), median(warm));
    report("git status, 50,000 files", status);
    report("checkpoint, 50,000 files, warm", warm);
    report("checkpoint, 50,000 files, finding one change", median(changed));
    report("checkpoint, 50,000 files, after a restart", time(|| Ok(open()?.snapshot()?))?);
    report("checkpoint, 50,000 files, garbage collection", time(|| Ok(store.collect_garbage()?))?);
    Ok(judge("checkpoint, warm, against git status", warm / status, 1.5, "times"))
}

fn drafts(workspace: &Workspace, scratch: &Path) -> Result<bool> {
    let finder = Finder::new(&[], &std::env::var_os("PATH").unwrap_or_default(), scratch);
    let sandbox = Sandbox::probe(&finder)?.for_workspace(sandbox::Options {
        workspace: workspace.root().into(),
        home: scratch.join("home"),
        cache: scratch.join("cache"),
        hidden: Vec::new(),
        writable: Vec::new(),
        readable: Vec::new(),
        is_secret: |_| false,
    });
    let store =
        Arc::new(Store::open(scratch.join("store"), workspace.clone(), Exclude::default())?);
    store.snapshot()?;
    let create = |name: usize, always_copy| {
        let (sandbox, store) = (sandbox.clone(), store.clone());
        let folder = scratch.join("drafts").join(name.to_string());
        let options = draft::Options { folder, sandbox, store, always_copy, copy_bytes: u64::MAX };
        Draft::create(options, &mut |_| true)
    };

    let mut start = None;
    for always_copy in [false, true] {
        let mut made = None;
        let took = time(|| Ok(made.insert(create(RUNS, always_copy)?).root().exists()))?;
        let Some(draft) = made else { continue };
        let kind = if draft.caveats().is_empty() { "overlay" } else { "copy" };
        if kind == "overlay" {
            start = Some(median(
                (0..RUNS).map(|run| time(|| Ok(create(run, false)?))).collect::<Result<_>>()?,
            ));
        } else {
            report("draft, 50,000 files, copy, start", took);
        }
        for changed in [1, 100] {
            for number in 0..changed {
                draft.write(Path::new(&file_name(number * 499)), Some(b"drafted"))?;
            }
            let collect = || {
                ensure!(draft.changes()?.files.len() == changed, "expected {changed} changes");
                Ok(())
            };
            report(
                &format!("draft, 50,000 files, {kind}, collecting {changed} changed"),
                time(collect)?,
            );
        }
    }
    Ok(start.is_none_or(|start| judge("draft, 50,000 files, overlay, start", start, 300.0, "ms")))
}

fn mentions(workspace: &Workspace) -> Result<bool> {
    let index = Index::new(workspace.clone());
    report(
        "mentions, 100,000 files, first",
        time(|| Ok((0..15).find(|_| !index.complete("", 50).is_partial)))?,
    );
    let mut slowest = 0.0_f64;
    for query in
        ["s", "se", "serv", "parser_42", "pkgsrvidx", "widget config", "packages/model/render/ind"]
    {
        let complete = || {
            let found = index.complete(query, 50);
            ensure!(found.paths.len() == 50 && !found.is_partial, "{query} found {found:?}");
            Ok(())
        };
        let took = median((0..RUNS).map(|_| time(complete)).collect::<Result<_>>()?);
        report(&format!("mentions, 100,000 files, warm, {query:?}"), took);
        slowest = slowest.max(took);
    }
    Ok(judge("mentions, 100,000 files, slowest query", slowest, 30.0, "ms"))
}

fn diffs() -> Result<()> {
    let file = |changed: &[usize]| -> String {
        let line = |n: usize| {
            if n % 4 == 3 {
                "}\n".into()
            } else {
                format!("    let value_{n} = compute({});\n", changed.contains(&n))
            }
        };
        (0..100_000).map(line).collect()
    };
    let (base, ours, theirs) =
        (file(&[]), file(&[100, 99_000]), file(&[5, 30_000, 60_000, 99_990]));
    let diffs = (0..RUNS).map(|_| time(|| Ok(diff::hunks(&base, &theirs))));
    report("diff, 100,000 lines, four changes", median(diffs.collect::<Result<_>>()?));
    let merges = (0..RUNS).map(|_| time(|| Ok(merge::three_way(&base, &ours, &theirs)?)));
    report("merge, 100,000 lines", median(merges.collect::<Result<_>>()?));
    Ok(())
}

/// In milliseconds.
fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let started = Instant::now();
    black_box(work()?);
    Ok(started.elapsed().as_secs_f64() * 1000.0)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn resident_mib() -> Result<f64> {
    let output =
        Command::new("ps").args(["-o", "rss=", "-p", &std::process::id().to_string()]).output()?;
    Ok(String::from_utf8(output.stdout)?.trim().parse::<f64>()? / 1024.0)
}

fn report(name: &str, milliseconds: f64) {
    println!("{name}: {milliseconds:.1} ms");
}

fn judge(name: &str, figure: f64, target: f64, unit: &str) -> bool {
    let is_met = figure <= target;
    println!(
        "{name}: {figure:.2} {unit} (target {target}: {})",
        if is_met { "met" } else { "MISSED" }
    );
    is_met
}
