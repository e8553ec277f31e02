//! What confined commands and agents can and cannot touch.

use std::os::unix::net::UnixListener;

use countersign_core::limits::MASKED_FILES;
use countersign_host::shell::{Confinement, Event};
use countersign_policy::blocked::explain_blocked;

use crate::support::{Setting, World, finish, own_files, worlds, write};

#[tokio::test]
async fn a_command_writes_the_workspace_and_the_configured_paths_and_nothing_else() {
    for mut world in worlds() {
        world.shell("ln -s ../outside link-to-cache; echo kept > ../outside/old");
        world
            .confined("echo a > a && mkdir d && mv a d/ && : > ../extra/marker && echo > /dev/null")
            .await
            .ok();
        for command in [
            ": > ../outside/new",
            ": > link-to-cache/new",
            ": > ../outside/old",
            "rm ../outside/old",
            ": > ~/new",
        ] {
            let explanation = explain_blocked(&world.confined(command).await.failed()).unwrap();
            assert!(explanation.contains("sandbox_writable"), "{explanation}");
        }
        assert_eq!(
            world.shell("ls d ../extra ../outside | xargs; cat ../outside/old"),
            "../extra: marker ../outside: old d: a\nkept\n"
        );
        world.run(Confinement::Unconfined, ": > ../outside/new").await.ok();
    }
}

#[tokio::test]
async fn hidden_paths_cannot_be_read_or_written() {
    for mut world in worlds() {
        for command in [
            "cat ~/.state/journal",
            "cat ~/.agent/login.json",
            ": > ~/.state/new",
            ": > ~/.agent/snapshots/x",
        ] {
            assert!(!world.confined(command).await.failed().contains("private"));
            assert!(!world.read_only(command).await.failed().contains("private"));
        }
        world.confined("cat ~/.gitconfig").await.ok();
    }
}

#[tokio::test]
async fn tmpdir_is_private_and_persists() {
    for (mut world, mut other) in worlds().zip(worlds()) {
        let file = world.confined("f=$(mktemp) && echo kept > $f && echo $f").await.ok();
        assert!(file.starts_with(world.broker.scratch().to_str().unwrap()));
        assert_eq!(world.confined(&format!("cat {file}")).await.ok(), "kept\n");
        assert_eq!(
            world.read_only(&format!("mktemp > /dev/null && cat {file}")).await.ok(),
            "kept\n"
        );
        world.read_only(&format!(": > {file}")).await.failed();
        other.confined(&format!("cat {file}")).await.failed();
    }
}

#[tokio::test]
async fn with_mounts_slash_tmp_is_private_too() {
    for mut world in Setting::WITH_MOUNTS.map(World::new) {
        let file = format!("/tmp/marker{}", world.root.file_name().unwrap().display());
        world.confined(&format!("echo kept > {file}")).await.ok();
        assert_eq!(world.read_only(&format!("cat {file}")).await.ok(), "kept\n");
        world.read_only(&format!(": > {file}")).await.failed();
        assert!(!std::path::Path::new(&file).exists());
    }
}

#[tokio::test]
async fn sockets_outside_the_workspace_are_out_of_reach() {
    let connect = |path: &str| {
        format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'")
    };
    for mut world in worlds() {
        let _editor = UnixListener::bind(world.root.join("outside/editor")).unwrap();
        let _own = UnixListener::bind(world.workspace.join("own")).unwrap();
        world.confined(&connect("own")).await.ok();
        world.read_only(&connect("own")).await.failed();
        world.read_only(&connect("../outside/editor")).await.failed();
        let stated = world
            .sandbox
            .sandbox()
            .limits()
            .iter()
            .any(|limit| limit.contains("can reach Unix sockets"));
        assert_eq!(world.confined(&connect("../outside/editor")).await.code == 0, stated);
    }
}

#[tokio::test]
async fn a_read_only_command_changes_nothing_and_sees_no_secrets() {
    for mut world in worlds() {
        world.shell("git init -q; echo .env > .gitignore; echo needle > code; mkdir -p a/b ~/.ssh");
        world.shell("echo needle secret | tee .env a/b/key.pem ~/.ssh/id ../outside/target; ln -s ../../outside/target a/.env");
        let before = world.shell("ls -lAR --full-time . ../extra");
        for command in [
            ": > new",
            "rm code",
            "chmod 777 code",
            "touch code",
            ": > ../extra/new",
            "cat ~/.ssh/id",
        ] {
            assert!(!world.read_only(command).await.failed().contains("needle"));
        }
        assert_eq!(world.read_only("cat .env a/.env | tr -s '#'").await.ok(), "#");
        assert_eq!(world.read_only("grep -Rs needle . ~/.ssh").await.output, "./code:needle\n");
        assert_eq!(world.shell("ls -lAR --full-time . ../extra"), before);
        assert_eq!(world.confined("cat .env").await.ok(), "needle secret\n");
    }
}

#[tokio::test]
async fn with_too_many_secrets_to_mask_no_read_only_grant_is_given() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    (0..MASKED_FILES)
        .for_each(|index| write(&world.workspace.join(format!("{index}.pem")), "secret"));
    assert_eq!(world.read_only("cat *.pem | tr -s '#'").await.ok(), "#");
    write(&world.workspace.join(".env"), "secret");
    let error = world.broker.grant("ls", Confinement::ReadOnly).unwrap_err().to_string();
    assert!(error.contains("could not all be masked"), "{error}");
}

#[tokio::test]
async fn a_hostile_git_config_does_no_harm_under_status() {
    for mut world in worlds() {
        world.shell("git init -q; echo a > a; git add a; git commit -qm a; echo b > a");
        world.shell(
            "git config core.fsmonitor 'echo hook ran >&2; touch marker ../outside/marker; false'",
        );
        let output = world.read_only("git status --short").await.ok();
        assert!(output.contains("hook ran") && output.contains(" M a"), "{output}");
        let output = world
            .sandbox
            .run_read_only(&world.finder.find("git").unwrap(), &["status", "--short"])
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), " M a\n");
        assert_eq!(world.shell("find .. -name marker"), "");
    }
}

#[tokio::test]
async fn a_workspace_that_is_the_home_folder_keeps_its_settings_or_gets_a_clear_refusal() {
    let mut world = World::with_workspace(Setting::BUBBLEWRAP, "home");
    world.confined(": > notes").await.ok();
    for command in [": > .gitconfig", "cat .state/journal", "mv .state moved"] {
        world.confined(command).await.failed();
    }
    let mut world = World::with_workspace(Setting::LANDLOCK, "home");
    let error = world.broker.grant("ls", Confinement::Workspace).unwrap_err().to_string();
    assert!(error.contains("open a project folder"), "{error}");
    world.read_only("ls").await.ok();
}

#[tokio::test]
async fn a_confined_agent_writes_only_the_workspace_and_its_own_folders_and_can_still_have_commands_run()
 {
    for mut world in worlds() {
        world.shell("git init -q");
        let own = own_files([world.root.join("home/.agent"), world.broker.agent_tmp()]);
        let confinement = || Some(world.agents_sandbox(&own));
        finish(world.spawn(
            ": > edit && cat ~/.agent/login.json && : > ~/.agent/login.json",
            confinement(),
        ))
        .await
        .ok();
        for script in [
            ": > ../outside/marker",
            ": > ../extra/marker",
            ": > ~/.state/journal",
            ": > ~/.bashrc",
        ] {
            finish(world.spawn(script, confinement())).await.failed();
        }
        let git_is_writable = finish(world.spawn(": > .git/marker", confinement())).await.code == 0;
        assert_eq!(git_is_writable, world.setting.mechanism == Setting::LANDLOCK.mechanism);

        let grant = world.broker.grant(": > ../outside/marker", Confinement::Unconfined).unwrap();
        let call = world.call(&grant.placeholder, confinement());
        assert!(matches!(world.event().await, Event::Exited { .. }));
        finish(call).await.ok();
        assert!(world.root.join("outside/marker").exists());
    }
}

#[tokio::test]
async fn a_tool_finds_its_real_cache_and_keeps_what_it_adds_without_changing_the_real_one() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    world.shell("mkdir -p ~/.cache/uv; echo warm > ~/.cache/uv/old");
    world.confined("cp $UV_CACHE_DIR/old $UV_CACHE_DIR/new && rm $UV_CACHE_DIR/old").await.ok();
    assert_eq!(world.confined("cat ~/.cache/uv/*").await.ok(), "warm\n");
    assert_eq!(world.shell("ls ~/.cache/uv"), "old\n");
}
