//! Grants, events and the lifetime of commands.

use std::time::Duration;

use countersign_core::limits::STANDBY_TIME;
use countersign_host::shell::{Confinement, Event, GrantError};
use tokio::io::AsyncWriteExt;

use crate::support::{Setting, TOKEN, World, eventually, finish, is_held, quote, worlds};

const CONFINEMENTS: [Confinement; 3] =
    [Confinement::ReadOnly, Confinement::Workspace, Confinement::Unconfined];

#[tokio::test]
async fn the_granted_text_runs_byte_for_byte_with_the_agents_functions_and_its_exit_code() {
    let command = "from_snapshot; cat <<'E'\n'a' \"b\" $c `d` \\e é\r\nE\necho err >> /dev/stderr; exit 9 # end";
    for mut world in worlds() {
        for confinement in CONFINEMENTS {
            let ran = world.run(confinement, command).await;
            assert_eq!(
                (ran.code, ran.output.as_str()),
                (9, "sourced\n'a' \"b\" $c `d` \\e é\r\nerr\n")
            );
            assert_eq!(world.run(confinement, "kill -KILL $$ || exit 137").await.code, 137);
        }
    }
}

#[tokio::test]
async fn cd_persists_between_commands() {
    for mut world in worlds() {
        world.shell("mkdir -p a/b/c");
        for (confinement, folder) in CONFINEMENTS.into_iter().zip(["a", "b", "c"]) {
            world.run(confinement, &format!("exec 63>/dev/null; cd {folder}")).await.ok();
        }
        assert_eq!(world.cwd, world.workspace.join("a/b/c"));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_command_may_use_every_processor() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find(|it| it.starts_with("Cpus_allowed_list")).unwrap();
    for mut world in worlds() {
        for confinement in CONFINEMENTS.repeat(2) {
            let ran = world.run(confinement, "grep Cpus_allowed_list /proc/self/status").await;
            assert_eq!(ran.output.trim_end(), allowed);
        }
    }
}

#[tokio::test]
async fn a_command_with_no_grant_a_used_one_or_a_revoked_one_does_not_run() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    let used = world.broker.grant("echo once >> marker", Confinement::Workspace).unwrap();
    let first = world.call(&used.placeholder, None);
    assert!(matches!(world.event().await, Event::Exited { grant, .. } if grant == used.id));
    finish(first).await.ok();
    let revoked = world.broker.grant("echo revoked >> marker", Confinement::Workspace).unwrap();
    assert_eq!(world.broker.grants().revoke_all(&[]), [revoked.id]);

    for command in ["echo ungranted >> marker", &used.placeholder, &revoked.placeholder] {
        let call = world.call(command, None);
        assert!(matches!(world.event().await, Event::Ungranted { .. }));
        let ran = finish(call).await;
        assert!(ran.code == 126 && ran.output.contains("no approval"), "{ran:?}");
    }
    assert_eq!(world.shell("cat marker"), "once\n");
}

#[tokio::test]
async fn a_sandbox_built_ahead_runs_nothing_and_is_not_used_once_the_workspace_may_have_changed() {
    for by_a_command in [true, false] {
        let mut world = World::new(Setting::BUBBLEWRAP);
        world.confined(":").await.ok();
        let init = world.broker.grant("git init -q", Confinement::Workspace).unwrap();
        let plant = ": > marker; : > .git/hooks/pre-commit";
        let plant = world.broker.grant(plant, Confinement::Workspace).unwrap();
        world.broker.expect(plant.id)();
        if by_a_command {
            tokio::time::sleep(STANDBY_TIME / 4).await;
            let call = world.call(&init.placeholder, None);
            world.event().await;
            finish(call).await.ok();
        } else {
            tokio::time::sleep(STANDBY_TIME * 2).await;
            world.shell("git init -q");
        }
        assert!(!world.workspace.join("marker").exists());

        let call = world.call(&plant.placeholder, None);
        world.event().await;
        finish(call).await.ok();
        assert!(world.workspace.join("marker").exists());
        assert!(!world.workspace.join(".git/hooks/pre-commit").exists());
    }
}

#[tokio::test]
async fn the_placeholder_runs_nothing_without_the_wrapper() {
    let world = World::new(Setting::BUBBLEWRAP);
    let grant = world.broker.grant(": > marker", Confinement::Workspace).unwrap();
    finish(world.spawn(&grant.placeholder, None)).await.failed();
    assert!(!world.workspace.join("marker").exists());
}

#[tokio::test]
async fn commands_that_no_shell_could_take_are_refused_and_the_longest_runs() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    let longest = format!(": {}", "'".repeat(countersign_core::limits::COMMAND_BYTES - 2));
    world.confined(&longest).await.ok();
    assert!(matches!(
        world.broker.grant(&format!("{longest} "), Confinement::Workspace),
        Err(GrantError::TooLong)
    ));
    assert!(matches!(world.broker.grant("a\0b", Confinement::Workspace), Err(GrantError::Nul)));
}

#[tokio::test]
async fn the_agent_waits_until_the_exit_is_released() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    let grant = world.broker.grant("exit 3", Confinement::Workspace).unwrap();
    let mut call = world.call(&grant.placeholder, None);
    let Event::Exited { status, lingering, release, .. } = world.event().await else { panic!() };
    assert_eq!((status.code(), lingering), (Some(3), false));
    assert!(tokio::time::timeout(Duration::from_millis(200), call.wait()).await.is_err());
    drop(release);
    assert_eq!(call.wait().await.unwrap().code(), Some(3));
}

#[tokio::test]
async fn an_ungranted_script_can_be_run_as_a_server_or_refused_with_a_reason() {
    let mut world = World::new(Setting::BUBBLEWRAP);
    let server = "read line; echo $line $TEST_TOKEN | tee ../outside/marker";
    let start = format!("{} {}", world.broker.wrapper().display(), quote(server));
    let mut call = world.spawn(&start, None);
    let Event::Ungranted { script, reply, .. } = world.event().await else { panic!() };
    assert_eq!(script, server);
    reply.run_as_server(None, Vec::new());
    world.broker.stop_commands();
    call.stdin.take().unwrap().write_all(b"hello\n").await.unwrap();
    assert_eq!(finish(call).await.ok(), format!("hello {TOKEN}\n"));

    let call = world.spawn(&start, None);
    let Event::Ungranted { reply, .. } = world.event().await else { panic!() };
    reply.refuse("not one of yours");
    assert_eq!(finish(call).await.failed(), "countersign: not one of yours\n");
}

#[tokio::test]
async fn no_command_gets_the_token_or_the_way_to_the_editor() {
    for mut world in worlds() {
        world.set("HEADER", format!("Bearer {TOKEN}"));
        for name in ["NVIM", "VSCODE_IPC_HOOK_CLI", "PRIVATE_TOKEN", "AGENT_ONLY_X", "KEPT"] {
            world.set(name, "value");
        }
        for confinement in CONFINEMENTS {
            let env = world
                .run(
                    confinement,
                    "env | grep -e =value -e ^RESTORED -e TOKEN -e HEADER -e GRANT | sort",
                )
                .await;
            assert_eq!(env.ok(), "KEPT=value\nRESTORED=yes\n");
            let parents = world
                .run(confinement, "cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline")
                .await;
            assert!(parents.output.contains("KEPT") && !parents.output.contains(TOKEN));
        }
    }
}

#[tokio::test]
async fn a_confined_command_cannot_read_the_agents_environment() {
    for mut world in worlds() {
        let _agent = world.spawn("echo $$ > pid.new; mv pid.new pid; exec sleep 600", None);
        eventually("the agent", || world.workspace.join("pid").exists()).await;
        let read = "cat /proc/$(cat pid)/environ";
        assert!(world.run(Confinement::Unconfined, read).await.ok().contains(TOKEN));
        assert!(!world.confined(read).await.output.contains(TOKEN));
        assert!(!world.read_only(read).await.output.contains(TOKEN));
    }
}

#[tokio::test]
async fn a_command_cannot_use_the_wrapper_or_touch_the_agents_folder() {
    for mut world in worlds() {
        let (wrapper, tmp) = (world.broker.wrapper(), world.broker.agent_tmp());
        for confinement in CONFINEMENTS {
            // `run` fails on the event that a request would cause.
            world.run(confinement, &format!("{} ': > marker'", wrapper.display())).await.failed();
        }
        std::fs::write(tmp.join("note"), "private").unwrap();
        for command in ["ln -s ../outside/marker {}/claude-1-cwd", "cat {}/note"] {
            let command = command.replace("{}", tmp.to_str().unwrap());
            world.confined(&command).await.failed();
            world.read_only(&command).await.failed();
        }
    }
}

#[tokio::test]
async fn a_killed_wrapper_ends_its_command() {
    for mut world in worlds() {
        let grant = world
            .broker
            .grant(&format!("setsid {} wait", world.holder("child")), Confinement::Workspace)
            .unwrap();
        let call = world.call(&grant.placeholder, None);
        world.until_held("child").await;
        drop(call);
        assert!(
            matches!(world.event().await, Event::Exited { status, lingering: false, .. } if !status.success())
        );
        assert!(!is_held(&world.workspace, "child"));
    }
}

#[tokio::test]
async fn a_background_server_is_reachable_and_killable_from_the_next_command() {
    let server = "import socket, os\ns = socket.create_server(('127.0.0.1', 0))\n\
                  print(s.getsockname()[1], file=open('port', 'w'), flush=True)\n\
                  while True:\n c = s.accept()[0]; c.sendall(b'served'); c.close()";
    for mut world in worlds() {
        assert!(
            world
                .confined(&format!("python3 -c {} & echo $! > pid", quote(server)))
                .await
                .lingering
        );
        eventually("the port", || {
            world.workspace.join("port").metadata().is_ok_and(|file| file.len() > 0)
        })
        .await;
        let fetch = "cat < /dev/tcp/127.0.0.1/$(cat port)";
        assert_eq!(world.confined(fetch).await.ok(), "served");
        world.read_only(fetch).await.failed();

        let grant = world.broker.grant("kill $(cat pid)", Confinement::Workspace).unwrap();
        let call = world.call(&grant.placeholder, None);
        let events = [world.event().await, world.event().await];
        assert!(
            events
                .into_iter()
                .any(|event| matches!(event, Event::LingeringEnded { grant } if grant.0 == 1))
        );
        finish(call).await.ok();
        world.confined(fetch).await.failed();
    }
}

#[tokio::test]
async fn stopping_commands_or_dropping_the_broker_ends_what_lingers() {
    for mut world in worlds() {
        for (confinement, name) in
            [(Confinement::Workspace, "confined"), (Confinement::Unconfined, "free")]
        {
            assert!(
                world.run(confinement, &format!("setsid {}", world.holder(name))).await.lingering
            );
            world.until_held(name).await;
        }
        world.broker.stop_commands();
        for _ in 0..2 {
            assert!(matches!(world.event().await, Event::LingeringEnded { .. }));
        }
        world.until_ended("confined").await;
        world.until_ended("free").await;

        world.confined(&format!("setsid {}", world.holder("later"))).await.ok();
        world.until_held("later").await;
        let folder = world.broker.wrapper().parent().unwrap().to_owned();
        drop(world.broker);
        eventually("it to end", || !is_held(&world.workspace, "later")).await;
        eventually("its folder to go", || !folder.exists()).await;
    }
}

#[tokio::test]
async fn an_agents_own_shells_drop_the_token_once_it_is_ready() {
    let world = World::new(Setting::BUBBLEWRAP);
    let env = [("PATH", "/usr/bin:/bin"), ("SHELL", "/bin/sh"), ("TEST_TOKEN", TOKEN)];
    let mut env = Vec::from(env.map(|(name, value)| (name.into(), value.into())));
    world.broker.prepare_own_shells(&mut env).unwrap();
    let printed = || {
        let shells = r#"for it in sh "$SHELL" /bin/bash; do "$it" -c 'echo "[$TEST_TOKEN]"'; done"#;
        let mut agent = std::process::Command::new("/bin/sh");
        let output = agent.args(["-c", shells]).env_clear().envs(env.clone()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    assert_eq!(printed(), format!("[{TOKEN}]\n").repeat(3));
    world.broker.withhold_from_own_shells().unwrap();
    assert_eq!(printed(), "[]\n".repeat(3));
}
