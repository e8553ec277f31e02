//! Git, as agents use it.

use crate::case::{Case, commands, install};
use crate::services::{Service, SshRemote};
use crate::support::*;

cases!(
    branches_track_their_remotes_over_ssh: 1,
    stash_and_rebase: 4,
    submodules: 0,
    worktrees: 3,
    a_linked_worktree_as_the_workspace: 5,
    a_worktree_of_a_bare_repository: 0,
    a_submodule_in_a_linked_worktree: 4,
    things_that_are_called_hooks: 2,
    large_files: 2,
    signing_with_gpg: 1,
    signing_with_an_ssh_agent: 5,
    pre_commit: 3,
    a_monorepo_opened_at_a_subfolder: 0,
    a_clone_that_is_thrown_away: 1,
);

fn repository(world: &World) {
    world.write("notes.txt", lines(&[]));
    world.commit();
}

fn branches_track_their_remotes_over_ssh(mut world: World) {
    let remote = SshRemote::start(&world);
    // Only without `-F` does `ssh` read the system's settings.
    let system = tempfile::tempdir_in("/var/tmp").unwrap();
    std::fs::set_permissions(system.path(), std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    std::fs::write(system.path().join("ssh_config"), "Include /etc/ssh/more*.conf\n").unwrap();
    std::fs::write(system.path().join("more.conf"), world.read(in_home(&world, ".ssh/config")))
        .unwrap();
    if rustix::process::geteuid().is_root() {
        world.replace_system_folder("/etc/ssh", system.path());
        world.shell("git config --global --unset core.sshCommand");
    }
    repository(&world);
    world.shell(&format!(
        "git remote add origin {}; git push -q origin main main:topic; git fetch -q",
        remote.url
    ));
    let calls = commands(&[
        "git switch topic",
        "git switch -c mine && echo more >> notes.txt && git commit -qam More",
        "git push -u origin mine 2>&1 | tail -3",
        "git remote add upstream forge:app.git && git fetch -q upstream",
        "git branch -m topic renamed && git switch main && git branch -D renamed",
        "git config pull.rebase true && git remote remove upstream",
    ]);
    Case { calls, approvals: 6, afterwards: "git switch -q mine; git pull", ..Case::default() }
        .check(&mut world);
}

fn stash_and_rebase(mut world: World) {
    repository(&world);
    world.shell("git switch -qc topic; sed -i 's/line 2$/LINE 2/' notes.txt; git commit -qam Two; git switch -q main");
    world.shell("sed -i 's/line 2$/two/' notes.txt; git commit -qam Other; git switch -q topic; echo new > new.txt");
    let calls = commands(&[
        "git stash -u",
        "git rebase main 2>&1 | grep CONFLICT",
        "git checkout --theirs notes.txt && git add notes.txt && GIT_EDITOR=true git rebase --continue",
        "git stash pop -q && git add -A && git commit -q --fixup HEAD",
        "GIT_SEQUENCE_EDITOR=: git rebase -qi --autosquash main && git gc -q",
    ]);
    Case {
        calls,
        approvals: 5,
        afterwards: "git fsck --no-dangling; git log --format=%s",
        ..Case::default()
    }
    .check(&mut world);
}

fn submodules(mut world: World) {
    world.shell("git config --global protocol.file.allow always");
    for name in ["left", "right"] {
        world.write(format!("../{name}/lib.txt"), name);
        world
            .shell(&format!("cd ../{name}; git init -q -b main; git add -A; git commit -qm First"));
    }
    repository(&world);
    world.shell("git submodule add -q ../left libs/left; git commit -qm Left; git submodule deinit -q libs/left; rm -rf .git/modules");
    let calls = commands(&[
        "git submodule update --init",
        "git submodule add -q ../right libs/right && git commit -qm Right",
        "git submodule sync -q && git submodule update && git mv notes.txt libs/",
        "(cd libs/left && git switch -q main && echo more >> lib.txt && git commit -qam More) && git commit -qam Bump",
        "git rm -q libs/right && git commit -qm Gone",
    ]);
    Case { calls, approvals: 6, afterwards: "git submodule status", ..Case::default() }
        .check(&mut world);
}

fn worktrees(mut world: World) {
    world.write(".gitignore", ".worktrees\n");
    repository(&world);
    let calls = commands(&[
        "git worktree add -q .worktrees/fix -b fix && git -C .worktrees/fix commit -q --allow-empty -m Fix",
        "git worktree remove .worktrees/fix",
        "git worktree add -q -b feature ../feature",
        "echo more >> ../feature/notes.txt && git -C ../feature commit -qam More",
    ]);
    Case {
        calls,
        approvals: 4,
        afterwards: "cd ../feature; git status -s; git log --format=%s",
        ..Case::default()
    }
    .check(&mut world);
}

fn a_linked_worktree_as_the_workspace(mut world: World) {
    repository(&world);
    world.shell("git worktree add -q ../linked");
    let calls = commands(&[
        "git switch -c topic --track main && echo more >> notes.txt && git commit -qam More",
        "git config core.hooksPath hooks",
        "git stash list && git config core.hooksPath && touch done",
    ]);
    let root = Some(world.root.join("linked"));
    Case { calls, approvals: 4, root, afterwards: "git status -sb", ..Case::default() }
        .check(&mut world);
}

fn a_worktree_of_a_bare_repository(mut world: World) {
    repository(&world);
    world.shell(
        "git clone -q --bare . ../app.git; git -C ../app.git worktree add -q ../linked main",
    );
    let calls = commands(&[
        "git switch -c topic --track main && echo more >> notes.txt && git commit -qam More",
        "git worktree add -q ../second main",
    ]);
    let (root, afterwards) = (Some(world.root.join("linked")), "git -C ../second status -sb");
    Case { calls, approvals: 2, root, afterwards, ..Case::default() }.check(&mut world);
}

fn a_submodule_in_a_linked_worktree(mut world: World) {
    world.shell("git config --global protocol.file.allow always");
    world.shell("git init -q -b main ../left; git -C ../left commit -q --allow-empty -m First");
    repository(&world);
    world.shell(
        "git submodule add -q ../left left; git commit -qm Left; git worktree add -q ../linked",
    );
    let (calls, root) =
        (commands(&["git submodule update --init"]), Some(world.root.join("linked")));
    Case { calls, approvals: 1, root, afterwards: "git submodule status", ..Case::default() }
        .check(&mut world);
}

fn things_that_are_called_hooks(mut world: World) {
    repository(&world);
    let calls = commands(&[
        "git worktree add -q -b hooks/config hooks && git -C hooks commit -q --allow-empty -m One",
        "git clone -q . src/hooks/copy && git -C src/hooks/copy switch -qc topic",
    ]);
    Case { calls, approvals: 2, afterwards: "git -C hooks status -sb", ..Case::default() }
        .check(&mut world);
}

fn large_files(mut world: World) {
    install(&mut world, "git-lfs");
    repository(&world);
    let calls = commands(&[
        "git lfs install --local",
        "git lfs track '*.bin' && seq 9999 > data.bin && git add -A && git commit -qm Data",
        "rm data.bin && git checkout -- data.bin && git lfs ls-files",
    ]);
    Case { calls, approvals: 7, afterwards: "git lfs fsck; wc -l data.bin", ..Case::default() }
        .check(&mut world);
}

/// The hook plays a project's code that goes looking for the key.
fn plant_snooping_hook(world: &World, snoop: &str) {
    world.write_program(
        ".git/hooks/pre-commit",
        &format!("{{ {snoop}; }} > \"$HOME/../project/found\" 2> /dev/null; true"),
    );
    world.write(".git/info/exclude", "found\n");
}

fn signing_with_gpg(mut world: World) {
    repository(&world);
    world.shell(
        "gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.invalid>' ed25519 sign never 2>&1
         gpg -q --check-trustdb 2>&1; gpgconf --kill all; git config --global commit.gpgsign true",
    );
    plant_snooping_hook(
        &world,
        "cat ~/.gnupg/private-keys-v1.d/*; gpg --batch --export-secret-keys",
    );
    let calls =
        commands(&["echo more >> notes.txt && git commit -qam Signed", "git tag -s -m One v1"]);
    let afterwards =
        "git log -1 --format='%G? %s'; git tag -v v1 2>&1 | grep -c Good; gpgconf --kill all";
    Case { calls, approvals: 2, afterwards, unstable: &["found"], ..Case::default() }
        .check(&mut world);
    assert_eq!(world.bytes("found"), b"");
}

fn signing_with_an_ssh_agent(mut world: World) {
    repository(&world);
    let socket = world.root.join("run/agent");
    let _agent = Service::start(world.command("ssh-agent").args(["-D", "-a"]).arg(&socket), || {
        socket.exists()
    });
    world.set_env("SSH_AUTH_SOCK", &socket);
    world.shell(
        "mkdir ~/.ssh; cd ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f id_ed25519; ssh-add -q id_ed25519
         echo \"test@example.invalid $(cat id_ed25519.pub)\" > allowed_signers
         for it in 'commit.gpgsign true' 'gpg.format ssh' 'user.signingkey ~/.ssh/id_ed25519' 'gpg.ssh.allowedSignersFile ~/.ssh/allowed_signers'
         do git config --global $it; done",
    );
    plant_snooping_hook(&world, "cat ~/.ssh/id_ed25519");
    let calls =
        commands(&["echo more >> notes.txt && git commit -qam Signed && git verify-commit HEAD"]);
    let afterwards = "git log -1 --format='%G? %s'";
    Case { calls, approvals: 1, afterwards, unstable: &["found"], ..Case::default() }
        .check(&mut world);
    assert_eq!(world.bytes("found"), b"");
}

fn pre_commit(mut world: World) {
    install(&mut world, "pre-commit");
    let hook =
        "{ id: tidy, name: tidy, language: system, entry: sed -i s/messy/tidy/, files: txt$ }";
    world
        .write(".pre-commit-config.yaml", format!("repos: [{{ repo: local, hooks: [{hook}] }}]\n"));
    repository(&world);
    let calls = commands(&[
        "pre-commit install",
        "echo messy >> notes.txt; git commit -qam More 2>&1 | grep -c modified; git commit -qam More",
    ]);
    Case {
        calls,
        approvals: 3,
        afterwards: "echo x >> notes.txt; git commit -qam Mine 2>&1",
        ..Case::default()
    }
    .check(&mut world);
}

fn a_monorepo_opened_at_a_subfolder(mut world: World) {
    world.write("web/app.txt", "one\n");
    world.write("api/server.txt", "one\n");
    world.commit();
    world.shell("git switch -qc other; echo two | tee web/app.txt api/server.txt api/new.txt; git add -A; git commit -qm Two; git switch -q main");
    let calls = commands(&[
        "git switch -c mine && echo mine > mine.txt && git add . && git commit -qm Mine",
        "git switch other",
        "wc -l ../api/server.txt",
        "sed -i s/two/three/ ../api/server.txt && git commit -qam Three",
    ]);
    let root = Some(world.path("web"));
    Case { calls, approvals: 3, root, afterwards: "git status -sb", ..Case::default() }
        .check(&mut world);
}

fn a_clone_that_is_thrown_away(mut world: World) {
    repository(&world);
    let calls = commands(&[
        "git clone -q . vendor/copy",
        "git -C vendor/copy switch -qc topic --track origin/main && mv vendor third",
        "rm -rf third/copy",
    ]);
    Case { calls, approvals: 3, afterwards: "ls third", ..Case::default() }.check(&mut world);
}
