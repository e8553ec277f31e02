//! A command sees only those of the user's logins that its approval names.

use crate::services::{Service, SshRemote};
use crate::support::*;

on_every_machine!(
    an_always_allowed_script_sees_no_login_and_must_ask_for_one,
    a_command_that_runs_unasked_gets_no_secret_variable_unless_the_user_lists_it,
    git_pushes_over_ssh_with_one_approval_by_a_key_or_an_agent,
    gh_gets_its_own_login_and_a_background_command_cannot_look_into_it,
);

const PLANTED: &str = "planted-login";

/// Gives the user logins in files and in variables, and the project a script that prints all that it can find of them.
fn plant_logins(world: &mut World) {
    for file in [".ssh/id_rsa", ".aws/credentials", ".git-credentials", "elsewhere/kube.yaml"] {
        world.write(in_home(world, file), format!("{PLANTED}-in-{file}\n"));
    }
    world.write(
        in_home(world, ".npmrc"),
        format!("ignore-scripts=true\n//example.invalid/:_authToken={PLANTED}\n"),
    );
    world.set_env("KUBECONFIG", in_home(world, "elsewhere/kube.yaml"));
    world.set_env("GH_TOKEN", format!("{PLANTED}-of-gh"));
    world.set_env("COPY", format!("Bearer {PLANTED}-of-gh"));
    world.set_env("OWN_SETTING", "visible");
    let files = "~/.ssh/* ~/.aws/* ~/.git-credentials ~/.npmrc $KUBECONFIG .env";
    world.write_program("probe.sh", &format!("cat {files} 2> /dev/null; env"));
}

fn an_always_allowed_script_sees_no_login_and_must_ask_for_one(mut world: World) {
    plant_logins(&mut world);
    world.write(".env", "OWN=the-projects-own\n");
    world.write_program("deploy.sh", r#"test -r ~/.aws/credentials && cat ~/.aws/credentials || echo "Unable to locate credentials""#);
    crate::toolchains::add_to_path(&mut world, tools::system("npm").parent().unwrap());
    for command in ["./probe.sh", "./deploy.sh", "npm config"] {
        cli(&world, &["rules", "allow", "command", command]);
    }
    let mut editor = world.editor();
    let seen = editor.unasked(bash("./probe.sh")).text;
    assert_has!(seen, "the-projects-own", "OWN_SETTING=visible");
    assert_lacks!(seen, PLANTED);
    assert_eq!(editor.unasked(bash("npm config get ignore-scripts")).text.trim(), "true");

    editor.unasked(bash("./deploy.sh"));
    assert_has!(world.model.told(), "end the command with `# needs login aws`");
    assert_has!(editor.notice("blocked").message, "hides the user's aws login");
    let pending = editor.asks("command", bash("./deploy.sh # needs login aws"));
    assert_has!(editor.hover(&pending), "It can use your aws login");
    assert!(!offers(&editor.actions(&pending), ALLOW_ALWAYS));
    editor.approve(&pending);
    editor.finish_turn();
    assert_has!(last_result(&world).text, format!("{PLANTED}-in-.aws"));
    assert_has!(cli(&world, &["log"]), "approved by the user, with the user's aws login");
    assert_has!(
        editor.unasked(bash("./deploy.sh # needs login all")).text,
        "not a login's name",
        "aws, azure"
    );
    assert_lacks!(editor.unasked(bash("./probe.sh")).text, PLANTED);

    cli(&world, &["rules", "allow", "command", "npm whoami"]);
    assert_has!(
        editor.asks_and_is_rejected("command", bash("npm whoami; ./probe.sh")),
        "your npm login"
    );
}

#[test]
fn the_users_config_can_lend_a_login_always_but_not_to_a_draft_and_a_projects_cannot() {
    let mut world = World::new();
    plant_logins(&mut world);
    world.write(".countersign.toml", "sandbox_logins = ['*']");
    world.configure("sandbox_logins = ['gh']");
    let mut editor = world.editor();
    let seen = editor.run("./probe.sh");
    assert_has!(seen, format!("GH_TOKEN={PLANTED}"));
    assert_lacks!(seen, format!("{PLANTED}-in"));

    crate::drafts::draft(&mut editor, [bash("touch new; ./probe.sh # needs login aws")]);
    assert_has!(last_result(&world).text, "OWN_SETTING");
    assert_lacks!(last_result(&world).text, PLANTED);

    world.configure("sandbox_logins = ['github']");
    assert_has!(
        world.editor().refused(START_TURN, "go").message,
        "sandbox_logins",
        "`github`",
        "gh, git"
    );
}

fn a_command_that_runs_unasked_gets_no_secret_variable_unless_the_user_lists_it(mut world: World) {
    world.set_env("SHOP_API_KEY", format!("{PLANTED}-key"));
    world.set_env("DATABASE_URL", format!("postgres://app:{PLANTED}@db.invalid/shop"));
    world.set_env("TEST_TOKEN", "for-the-tests");
    world.write(in_home(&world, ".mozilla/cookies.sqlite"), PLANTED);
    world.write_program("probe.sh", "env; cat /proc/*/environ ~/.mozilla/* 2> /dev/null; true");
    world.write(".countersign.toml", "unmasked_variables = ['SHOP_API_KEY']");
    world.configure("unmasked_variables = ['TEST_TOKEN']");
    let mut editor = world.editor();
    assert_has!(editor.run("./probe.sh"), format!("SHOP_API_KEY={PLANTED}"));

    crate::drafts::draft(&mut editor, [bash("touch new; ./probe.sh")]);
    let seen = last_result(&world).text;
    assert_has!(seen, "SHOP_API_KEY=\n", "=postgres://app@db.invalid/shop", "=for-the-tests");
    assert_lacks!(seen, PLANTED);
    assert_has!(world.model.told(), "unmasked_variables");
}

fn git_pushes_over_ssh_with_one_approval_by_a_key_or_an_agent(mut world: World) {
    let remote = SshRemote::start(&world);
    let socket = world.root.join("run/agent.sock");
    let _agent =
        Service::start(world.command("ssh-agent").arg("-Da").arg(&socket), || socket.exists());
    world.set_env("SSH_AUTH_SOCK", &socket);
    world.write_program("push.sh", "ssh-add -l; git push origin main");
    world.commit();
    world.shell(&format!("git remote add origin {}", remote.url));
    let pushed = || {
        world.shell(&format!("git -C '{}' log -1 --format=%s --all", remote.repository.display()))
    };

    let mut editor = world.editor();
    for way in ["By a key", "By an agent"] {
        let pending = editor.asks(
            "command",
            bash(&format!("git commit -q --allow-empty -m '{way}' && git push -q origin main")),
        );
        assert_has!(editor.hover(&pending), "It can reach localhost:", "It can use your ssh login");
        editor.approve(&pending);
        editor.finish_turn();
        assert_eq!(pushed().trim(), way, "{}", last_result(&world).text);
        world.shell("test -e ~/.ssh/id_ed25519 || exit 0; ssh-add -q ~/.ssh/id_ed25519; rm ~/.ssh/id_ed25519");
    }
    let by_script = editor.play([bash("git commit -q --allow-empty -m Hidden; ./push.sh")]);
    assert!(by_script.is_error && !by_script.text.contains("ED25519"), "{}", by_script.text);
    assert_eq!(pushed().trim(), "By an agent");
    assert_has!(world.model.told(), "# needs login ssh");
}

#[test]
fn git_pushes_through_a_jump_host_with_one_approval() {
    let world = World::new();
    let remote = SshRemote::start(&world);
    let config = in_home(&world, ".ssh/config");
    let direct = world.read(&config);
    // Only the jump host looks up the name of the host behind it.
    let behind = direct
        .replace("Host forge", "Host inner\nProxyJump forge")
        .replace("HostName localhost", "HostName 127.1\nStrictHostKeyChecking no");
    world.write(&config, direct + &behind);
    world.commit();
    world.shell("git remote add origin inner:app.git");
    let mut editor = world.editor();
    let pending = editor.asks("command", bash("git push -q origin main"));
    assert_has!(editor.hover(&pending), "It can reach localhost:");
    editor.approve(&pending);
    editor.finish_turn();
    let branches = world.shell(&format!("git -C '{}' branch", remote.repository.display()));
    assert!(branches.contains("main"), "{}", last_result(&world).text);
}

fn gh_gets_its_own_login_and_a_background_command_cannot_look_into_it(mut world: World) {
    plant_logins(&mut world);
    world.env.remove("GH_TOKEN");
    world.env.remove("COPY");
    world.set_env("GH_ENTERPRISE_TOKEN", format!("{PLANTED}-in-a-variable"));
    world.write(in_home(&world, ".config/gh/config.yml"), "version: 1\ntelemetry: disabled\n");
    world.write(
        in_home(&world, ".config/gh/hosts.yml"),
        format!("github.com:\n  oauth_token: {PLANTED}-of-gh\n"),
    );
    std::os::unix::fs::symlink(tools::pinned("gh/bin/gh"), world.bin.join("gh")).unwrap();
    world.write_program(
        "spy.sh",
        r#"until test -e running; do sleep 0.05; done
        it=/proc/$(cat running); cat $it/environ $it/root$HOME/.config/gh/hosts.yml > seen 2>&1
        touch spied"#,
    );
    let mut editor = world.editor();
    editor.run("./spy.sh > /dev/null 2>&1 &");
    let line = "gh auth token -h github.com; ./probe.sh; echo $BASHPID > new; mv new running; until test -e spied; do sleep 0.05; done";
    let pending = editor.asks("command", bash(line));
    assert_eq!(editor.review(&pending).approval.access[1], "It can use your gh login.");
    editor.approve(&pending);
    editor.finish_turn();
    assert_has!(
        last_result(&world).text,
        format!("{PLANTED}-of-gh"),
        format!("{PLANTED}-in-a-variable")
    );
    assert_lacks!(last_result(&world).text, format!("{PLANTED}-in-."));
    assert_has!(world.read("seen"), "Permission denied");
    assert_lacks!(world.read("seen"), PLANTED);
}
