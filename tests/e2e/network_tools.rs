//! Real tools reach their registries, remotes and databases with the one approval of their command.

use std::os::unix::fs::symlink;

use crate::services::{Forge, Postgres};
use crate::support::*;
use crate::toolchains::{add_rust_to_path, add_to_path};

on_every_machine!(npm_pip_git_and_gh_take_one_approval_each, psql_asks_for_its_socket_or_port);

/// Approves a command that must ask nothing more. Returns what its approval named, and what it printed.
#[track_caller]
fn with_one_approval(editor: &mut Client, line: &str) -> (String, String) {
    let pending = editor.asks("command", bash(line));
    let access = editor.review(&pending).approval.access.join(" ");
    editor.approve(&pending);
    editor.finish_turn();
    let result = last_result(editor.world);
    assert!(!result.is_error, "{line}: {}", result.text);
    (access, result.text)
}

fn npm_pip_git_and_gh_take_one_approval_each(mut world: World) {
    add_to_path(&mut world, tools::system("npm").parent().unwrap());
    let forge = Forge::with_tls(&mut world);
    let host = format!("localhost:{}", forge.port);
    let (url, reaches) = (format!("https://{host}"), format!("It can reach {host}."));
    let certificate = forge.folder.join("certificate.pem").display().to_string();

    world.write("../forge/package/package.json", r#"{ "name": "left", "version": "1.0.0" }"#);
    let version = json!({ "name": "left", "version": "1.0.0", "dist": { "tarball": format!("{url}/left.tgz") } });
    world.write(
        "../forge/left",
        json!({ "name": "left", "versions": { "1.0.0": version } }).to_string(),
    );
    world.write(
        in_home(&world, ".npmrc"),
        format!("registry={url}\ncafile={certificate}\naudit=false\nupdate-notifier=false\n"),
    );
    world.write("package.json", "{}");

    for (name, text) in [
        ("METADATA", "Metadata-Version: 2.1\nName: right\nVersion: 1\n"),
        ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
        ("RECORD", ""),
    ] {
        world.write(format!("../forge/right-1.dist-info/{name}"), text);
    }
    let settings = format!(
        "[global]\nindex-url = {url}/simple\ncert = {certificate}\ndisable-pip-version-check = true\n"
    );
    world.write(in_home(&world, ".config/pip/pip.conf"), settings);

    world.write(
        in_home(&world, ".git-credentials"),
        format!("https://me:planted-password@{host}\n"),
    );
    world.write(in_home(&world, ".config/gh/config.yml"), "version: 1\ntelemetry: disabled\n");
    for (name, value) in [
        ("GH_HOST", &*host),
        ("GH_ENTERPRISE_TOKEN", "planted-token"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("DO_NOT_TRACK", "1"),
    ] {
        world.set_env(name, value);
    }
    symlink(tools::pinned("gh/bin/gh"), world.bin.join("gh")).unwrap();
    world.commit();
    world.shell(&format!(
        "git config --global credential.helper store; git remote add origin {url}/app.git; cd ../forge; git init -q --bare app.git
         tar czf left.tgz package; mkdir -p simple/right; python3 -m zipfile -c simple/right/right-1-py3-none-any.whl right-1.dist-info"
    ));

    let mut editor = world.editor();
    assert_eq!(with_one_approval(&mut editor, "npm install left").0, reaches);
    assert!(world.exists("node_modules/left/package.json"));
    assert_eq!(with_one_approval(&mut editor, "pip3 install --target site right").0, reaches);
    assert!(world.exists("site/right-1.dist-info"));
    assert_eq!(
        with_one_approval(&mut editor, "git push origin main").0,
        format!("{reaches} It can use your git login.")
    );
    assert_eq!(world.shell("git -C ../forge/app.git log --format=%s main"), "Snapshot\n");
    let (access, printed) = with_one_approval(&mut editor, "gh api user --jq .seen");
    assert_has!(access, "api.github.com", host, "your gh login");
    assert_has!(printed, "token planted-token");
}

#[test]
fn cargo_builds_from_a_registry_that_the_project_names_and_no_rule_covers_that_host() {
    for sandbox in [Sandbox::Best, Sandbox::Landlock] {
        let mut world = machine(false, sandbox);
        add_rust_to_path(&mut world);
        let forge = Forge::start(&world);
        let url = format!("http://127.0.0.1:{}", forge.port);
        let manifest =
            |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
        world.write("../forge/left-0.1.0/Cargo.toml", manifest("left"));
        world.write("../forge/left-0.1.0/src/lib.rs", "");
        let sum = world
            .shell("cd ../forge; tar czf left.crate left-0.1.0; sha256sum left.crate | cut -c-64");
        world.write(
            "../forge/config.json",
            json!({ "dl": format!("{url}/{{crate}}.crate") }).to_string(),
        );
        let entry = json!({ "name": "left", "vers": "0.1.0", "deps": [], "cksum": sum.trim(), "features": {} });
        world.write("../forge/le/ft/left", entry.to_string());
        world.write(
            ".cargo/config.toml",
            format!("[registries.own]\nindex = 'sparse+{url}/'\n[net]\nretry = 0\n"),
        );
        world.write(
            "Cargo.toml",
            manifest("app") + "[dependencies]\nleft = { version = '0.1', registry = 'own' }\n",
        );
        world.write("src/lib.rs", "pub use left;\n");
        world.write(
            in_home(&world, ".cargo/credentials.toml"),
            "[registry]\ntoken = 'planted-token'\n",
        );
        cli(&world, &["rules", "allow", "command", "cargo check"]);

        let mut editor = world.editor();
        editor.asks_and_is_rejected("tool", bash("cargo check"));
        assert_eq!(forge.requests(), "");
        let (access, printed) = with_one_approval(&mut editor, "cargo build");
        assert_eq!(
            access,
            format!("It can reach localhost:{}, which the project's own files name.", forge.port)
        );
        assert_has!(printed, "Finished");
    }
}

fn psql_asks_for_its_socket_or_port(world: World) {
    let Postgres { folder, port, .. } = &Postgres::start(&world);
    let mut editor = world.editor();
    for (host, asked) in
        [(folder.display().to_string(), ".s.PGSQL"), ("localhost".into(), "reach localhost:")]
    {
        let command = editor.asks(
            "command",
            bash(&format!("psql -h {host} -p {port} -U git postgres -Atc 'select 6 * 7'")),
        );
        editor.approve(&command);
        let question = editor.pending("tool");
        assert_has!(editor.hover(&question), asked);
        editor.approve(&question);
        editor.finish_turn();
        assert_eq!(last_result(&world).text.trim(), "42");
    }
}

/// Scripts stand in for the programs that read a keyring, which here is a file that commands cannot see.
#[test]
fn a_login_in_the_keyring_is_fetched_for_the_command_that_needs_it() {
    let mut world = World::new();
    let forge = Forge::with_tls(&mut world);
    world.write(
        in_home(&world, ".local/share/keyrings/git"),
        "username=me\npassword=planted-password\n",
    );
    world.write(in_home(&world, ".local/share/keyrings/gh"), "planted-token\n");
    world.write(in_home(&world, ".config/gh/hosts.yml"), "github.com:\n  user: me\n");
    world.write_program(
        world.bin.join("git-credential-libsecret"),
        "cat ~/.local/share/keyrings/git",
    );
    world
        .write_program(world.bin.join("gh"), "printenv GH_TOKEN || cat ~/.local/share/keyrings/gh");
    world.write_program("probe", "cat ~/.local/share/keyrings/*; env");
    world.commit();
    world.shell(&format!(
        "git config --global credential.helper libsecret; git remote add origin https://localhost:{}/app.git; git init -q --bare ../forge/app.git",
        forge.port
    ));
    let mut editor = world.editor();
    assert_has!(with_one_approval(&mut editor, "git push origin main").0, "your git login");
    assert_eq!(world.shell("git -C ../forge/app.git log --format=%s main"), "Snapshot\n");
    assert_has!(with_one_approval(&mut editor, "gh auth token").1, "planted-token");
    assert_lacks!(editor.run("./probe"), "planted-");

    for rule in ["./probe", "git push origin"] {
        cli(&world, &["rules", "allow", "command", rule]);
    }
    assert_has!(
        editor.asks_and_is_rejected("command", bash("./probe && git push origin main")),
        "your git login"
    );
    assert_has!(editor.run("./probe # needs login git"), "planted-password");
}
