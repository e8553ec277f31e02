//! What watching a command's writes costs, with the real `claude`, Cargo and npm.

use std::fs;
use std::path::Path;

use countersign_tests::model::bash;
use countersign_tests::{Client, World, tools};

use crate::report::{Row, mib, ms, times};
use crate::samples::{Samples, between};
use crate::trees::grow_repository;

const CALLS: usize = 40;
const BUILDS: usize = 9;
/// The installed packages that are packed up again for `npm ci`: some 10,000 small files.
const PACKAGES: &str = "editors/vscode/node_modules";

pub fn measure() -> Vec<Row> {
    let [small, large] = [1_000, 250_000].map(|files| {
        let world = World::new();
        grow_repository(&world, 0..files);
        world.shell("sync");
        world
    });
    let mut clients = [small.extension(), large.extension()];
    let mut calls = <[Samples; 2]>::default();
    for run in 0..CALLS {
        for (client, calls) in clients.iter_mut().zip(&mut calls) {
            calls.push(time_call(client, &format!("echo {run} >> .gitignore")));
        }
    }
    let [in_small, in_large] = calls.map(|it| it.median());
    let stored = large.shell(&format!("du -sk '{}' | cut -f1", large.state_folder().display()));
    let stored = stored.trim().parse::<f64>().expect("a size") / 1024.0;
    vec![
        Row::new(
            "A command that changes one file, among 250,000 against 1,000",
            times(in_large / in_small),
        )
        .beside(format!("{} and {}", ms(in_large), ms(in_small)))
        .at_most(1.2),
        Row::new(format!("All that is stored after {CALLS} of them"), mib(stored)).at_most(1.0),
        against_unwatched(
            "A clean `cargo build`",
            crate_to_build,
            "cargo build --offline -q",
            "target",
        ),
        against_unwatched(
            "`npm ci`",
            packages_to_install,
            "npm ci --offline --no-audit --ignore-scripts",
            "node_modules",
        ),
    ]
}

/// From one model request to the next, around an approved command.
fn time_call(client: &mut Client, command: &str) -> f64 {
    client.world.model.script([bash(command)]);
    client.start_turn("Go.");
    client.approve_all();
    let result = client.world.model.tool_results().pop().expect("a result");
    assert!(!result.is_error, "{command}: {}", result.text);
    let [.., asked, told] = client.world.model.loop_times()[..] else { panic!("two requests") };
    between(asked, told)
}

/// Both run in the sandbox, and the command times itself, so that no checkpoint is counted against the other side.
fn against_unwatched(name: &str, set_up: fn(&mut World), command: &str, output: &str) -> Row {
    let worlds = [true, false].map(|is_watched| {
        let mut world = World::new();
        if !is_watched {
            world.take_the_listener();
        }
        set_up(&mut world);
        world.write(".gitignore", format!("{output}\n"));
        world
    });
    let mut clients = worlds.each_ref().map(World::extension);
    let mut samples = <[Samples; 2]>::default();
    for _ in 0..BUILDS {
        for (client, samples) in clients.iter_mut().zip(&mut samples) {
            client.world.shell(&format!("rm -rf {output}; sync"));
            time_call(client, &format!("TIMEFORMAT=%R; time {command} > /dev/null"));
            let printed = client.world.model.tool_results().pop().expect("a result").text;
            let seconds = printed.lines().last().and_then(|it| it.trim().parse::<f64>().ok());
            samples.push(1000.0 * seconds.unwrap_or_else(|| panic!("no time in {printed}")));
        }
    }
    let [watched, unwatched] = samples.map(|it| it.median());
    let files = worlds[0].shell(&format!("find {output} -type f | wc -l"));
    Row::new(
        format!("{name} that writes {} files, against unwatched", files.trim()),
        times(watched / unwatched),
    )
    .beside(format!("unwatched {}", ms(unwatched)))
    .at_most(1.1)
}

/// Twenty small crates in a workspace, built by the toolchain that built this.
fn crate_to_build(world: &mut World) {
    let toolchain = Path::new(env!("CARGO")).parent().expect("Cargo's folder");
    for tool in ["cargo", "rustc"] {
        world.write_program(
            world.bin.join(tool),
            &format!("exec '{}' \"$@\"", toolchain.join(tool).display()),
        );
    }
    world.write("Cargo.toml", "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"3\"\n");
    for number in 0..20 {
        let manifest = format!(
            "[package]\nname = \"part{number}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n"
        );
        let function = |it| {
            format!(
                "pub fn f{it}(a: &[String]) -> Vec<String> {{ a.iter().map(|s| format!(\"{{s}}{it}\")).collect() }}\n"
            )
        };
        world.write(format!("crates/part{number}/Cargo.toml"), manifest);
        world.write(
            format!("crates/part{number}/src/lib.rs"),
            (0..50).map(function).collect::<String>(),
        );
    }
    world.shell("cargo generate-lockfile --offline");
}

/// The extension's own dependencies, as tarballs beside the project, so that nothing is fetched.
fn packages_to_install(world: &mut World) {
    let installed = tools::repository().join(PACKAGES);
    let entries =
        fs::read_dir(&installed).unwrap_or_else(|_| panic!("run `npm ci` for {PACKAGES} first"));
    let mut dependencies = serde_json::Map::new();
    for (number, package) in
        entries.flatten().filter(|it| it.path().join("package.json").exists()).enumerate()
    {
        let name = format!("package-{number}");
        world.write(
            "package/package.json",
            format!("{{\"name\":\"{name}\",\"version\":\"1.0.0\"}}"),
        );
        world.shell(&format!(
            "cp -r '{}' package/files; mkdir -p packed; tar czf packed/{name}.tgz package; rm -r package",
            package.path().display()
        ));
        dependencies.insert(name.clone(), format!("file:packed/{name}.tgz").into());
    }
    world.write("package.json", serde_json::json!({ "dependencies": dependencies }).to_string());
    world.shell("npm install --offline --no-audit --ignore-scripts");
}
