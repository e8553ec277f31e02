//! A turn's commits, branch switches and stashes are undone and redone with its files, and no commit is lost.

use crate::support::*;
use crate::watching::{tree, undo};

on_every_machine!(
    a_branch_and_its_commit_go_back_with_the_files_and_can_be_had_again,
    undo_asks_about_a_commit_that_was_pushed_or_built_on,
);

const COMMIT_ON_A_BRANCH: &str =
    "git switch -qc fix && git add a.txt && git commit -qm \"$(cat <<'EOF'\nFix it\nEOF\n)\"";

/// Two commits on `main`, one on `other`, a stash, and the user's own staged, unstaged and untracked work.
fn at_work(world: &World) {
    world.shell(
        "for name in a b c; do echo $name > $name.txt; done; git init -q -b main; git add .; git commit -qm First
         git switch -qc other; echo other > a.txt; echo o > o.txt; git add .; git commit -qm Other; git switch -q main
         echo d > d.txt; git add .; git commit -qm Second; echo stashed > d.txt; git stash -q
         echo staged > b.txt; git add b.txt; echo unstaged > c.txt; echo untracked > u.txt",
    );
}

pub fn everything(world: &World) -> String {
    let git = "git status; git for-each-ref; git rev-parse HEAD; git stash list --format='%H %gs'; git ls-files -s";
    world.shell(&format!("({git}) 2>&1 || true")) + &tree(world, ".")
}

#[track_caller]
fn undoes_and_redoes(world: &World, editor: &mut Client, command: &str) {
    let before = everything(world);
    editor.run(command);
    let after = everything(world);
    assert_ne!(before, after, "{command}");
    for (direction, expected) in [(UNDO, &before), (REDO, &after), (UNDO, &before)] {
        assert_eq!(editor.command::<Reverted>(direction, ()).left, [""; 0], "{command}");
        assert_eq!(&everything(world), expected, "{direction} of {command}");
    }
}

fn a_branch_and_its_commit_go_back_with_the_files_and_can_be_had_again(world: World) {
    at_work(&world);
    let before = everything(&world);
    let mut editor = world.editor();
    editor.play([edit("a.txt", "a", "fixed"), bash(COMMIT_ON_A_BRANCH)]);
    let after = everything(&world);
    assert_has!(
        editor.notice("changed").message,
        "branch fix created",
        "checkout from main to fix"
    );
    let preview: Changes = editor.call(CHANGES, json!({ "preview": "undo" }));
    assert_has!(preview.git.join("\n"), "branch fix removed");

    assert_has!(undo(&editor).message, "branch fix removed", "checkout from fix to main");
    assert_eq!(everything(&world), before);
    let kept = "git reflog expire --expire=now HEAD; git gc -q --prune=now; git log -g --format=%s UNDONE_HEAD";
    assert_eq!(world.shell(kept), "Fix it\n");
    editor.turn("What now?");
    assert_has!(world.model.told(), "changed git", "branch fix removed");
    editor.kill();

    world.editor().command::<Reverted>(REDO, ());
    assert_eq!(everything(&world), after);
}

#[test]
fn an_undo_that_changes_only_git_counts_no_files() {
    let world = World::new();
    at_work(&world);
    let mut editor = world.editor();
    editor.play([bash("git branch spare")]);
    assert_has!(undo(&editor).message, "Undid turn 1. In git: branch spare removed");
}

#[test]
fn each_kind_of_work_in_git_is_undone_and_redone() {
    let world = World::new();
    at_work(&world);
    let mut editor = world.editor();
    for command in [
        "git add -A",
        "git commit -qam 'All of the user work' && git commit -q --amend -m Amended && git tag -a v1 -m v1",
        "git switch -q other",
        "git checkout -q --detach HEAD~1",
        "git stash -qu",
        "git stash -q && git stash drop -q 'stash@{1}'",
        "git stash pop -q",
        "git reset -q --hard HEAD~1 && git clean -qfd",
        "git branch -qD other && git branch other/nested && git mv a.txt moved.txt",
        "echo mine > a.txt && git commit -qam Mine && ! git merge other",
        "echo mine > a.txt && git commit -qam Mine && ! git rebase other",
        "git commit -qam Packed && git gc -q",
        "git stash drop -q && git branch -qD other && git reflog expire --expire=now --all && git gc -q --prune=now",
        "git stash -q && git bisect start main main~1",
        "git clone -q . copy && cd copy && git commit -q --allow-empty -m Inside",
        "git worktree add -q .trees/other other",
    ] {
        undoes_and_redoes(&world, &mut editor, command);
    }
    assert_eq!(world.shell("git fsck --no-dangling 2>&1; git worktree list | wc -l"), "1\n");
}

#[test]
fn a_first_commit_a_new_repository_and_a_nested_one_are_undone() {
    let world = world_with("a.txt", "a\n");
    let mut editor = world.editor();
    undoes_and_redoes(
        &world,
        &mut editor,
        "git init -q -b main && git add . && git commit -qm First",
    );
    assert!(!world.exists(".git"));
    world.shell("git init -q -b main");
    undoes_and_redoes(&world, &mut editor, "git add . && git commit -qm First");

    world.shell("git init -q -b main sub; git -C sub commit -q --allow-empty -m Theirs");
    for then in ["true", "cd .. && rm -rf sub; true"] {
        editor.run(&format!("cd \"$(git rev-parse --show-toplevel)\"; (cd sub && touch f && git add f && git commit -qm Agents && {then})"));
        assert_eq!(undo(&editor).left, [""; 0]);
        assert_eq!(world.shell("cd sub; git log --format=%s; git status --short"), "Theirs\n");
    }
}

#[test]
fn a_commit_is_undone_in_a_worktree_and_in_a_project_opened_at_a_subfolder() {
    for folder in ["../tree", "../bare.git/main", "web"] {
        let mut world = world_with("web/a.txt", "a\n");
        world.commit();
        world.shell("git worktree add -q ../tree; git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q main");
        world.project = world.path(folder).canonicalize().unwrap();
        undoes_and_redoes(
            &world,
            &mut world.editor(),
            "git switch -qc fix && touch b.lock && git add b.lock && git rm -q \"$(git ls-files | grep a.txt)\" && git commit -qm B",
        );
    }
}

fn undo_asks_about_a_commit_that_was_pushed_or_built_on(world: World) {
    at_work(&world);
    world.shell(
        "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main",
    );
    let mut editor = world.editor();
    editor.play([edit("a.txt", "a", "fixed"), bash(COMMIT_ON_A_BRANCH)]);
    for (since, why, taken_back) in [
        ("git push -q origin fix", "pushed to origin/fix", "git push -q origin :fix"),
        ("git branch later", "later is built on it", "git branch -qD later"),
        ("git commit -q --allow-empty -m Mine", "built on since", "true"),
    ] {
        world.shell(since);
        let now = everything(&world);
        let refusal = editor.refused(UNDO, ());
        assert_eq!(refusal.data["problem"], "undoConcerns");
        assert_has!(refusal.message, why);
        assert_eq!(everything(&world), now);
        world.shell(taken_back);
    }
    let skipped: Reverted = editor.command(UNDO, json!({ "concerns": "skip" }));
    assert_has!(skipped.left.join("\n"), "branch fix");
    assert_eq!(world.shell("git log -1 --format=%s; cat a.txt"), "Mine\na\n");
    editor.command::<Reverted>(UNDO, json!({ "concerns": "overwrite" }));
    let now = world.shell("git branch --show-current; git log -2 --format=%s UNDONE_HEAD");
    assert_eq!(now, "main\nMine\nFix it\n");
}

#[test]
fn undo_asks_about_a_pushed_commit_that_is_not_the_turns_last() {
    let commits = [
        "git commit -q --allow-empty -m One && git push -q origin main",
        "git commit -q --allow-empty -m Two",
    ];
    for lines in [commits.to_vec(), vec![&commits.join(" && ")]] {
        let world = World::new();
        at_work(&world);
        world.configure("sandbox_writable = [\"~/remote\"]");
        world.shell("git init -q --bare ~/remote; git remote add origin ~/remote");
        let mut editor = world.editor();
        editor.play(lines.into_iter().map(bash));
        assert_has!(editor.refused(UNDO, ()).message, "pushed to origin/main");
    }
}

#[test]
fn undo_keeps_the_users_later_stash_and_runs_nothing_that_the_repository_configured() {
    let world = World::new();
    at_work(&world);
    let mut editor = world.editor();
    editor.run("git stash -q -m agents && git commit -q --allow-empty -m Empty");
    world.shell("echo later > d.txt; git stash -q -m mine");
    let marker = world.home.join("ran");
    for hook in ["reference-transaction", "post-index-change"] {
        world.write_program(format!(".git/hooks/{hook}"), &format!("touch '{}'", marker.display()));
    }
    world.write(".git/info/attributes", "* filter=x\n");
    world.shell(&format!(
        "touch *.txt .git/index; git config filter.x.clean \"touch '{}'; cat\"",
        marker.display()
    ));
    assert_eq!(undo(&editor).left, [""; 0]);
    assert!(!marker.exists());
    let stashes = world.shell("git stash list --format=%gs | cut -c -13");
    assert_eq!(stashes, "On main: mine\nWIP on main: \n");
    assert_eq!(world.read("c.txt"), "unstaged\n");
}

#[test]
fn what_is_unusual_in_a_repository_comes_back_as_it_was() {
    let world = World::new();
    at_work(&world);
    world.shell(
        "git stash -qu; git switch -qc deps; mkdir -p x y fixtures/node_modules; touch x/f y/f fixtures/node_modules/f
         git add .; git commit -qm Deps; git switch -q main",
    );
    let mut editor = world.editor();
    for (set_up, command) in [
        ("true", "git switch -q deps"),
        (
            "echo new > n.txt; git add -N n.txt; git update-index --assume-unchanged c.txt",
            "git rm -q c.txt; git commit -qam All",
        ),
        (
            "git rm -qf n.txt; echo mine > a.txt; git commit -qam Mine; echo wip > b.txt",
            "! git merge --autostash other",
        ),
        (
            "git switch -qf deps; git switch -qc later; git rm -q y/f; git commit -qm Gone; git switch -q deps; git sparse-checkout set x",
            "git merge -q later",
        ),
    ] {
        world.shell(set_up);
        let flags = world.shell("git ls-files -v; ls .git | grep MERGE || true");
        undoes_and_redoes(&world, &mut editor, command);
        assert_eq!(
            world.shell("git ls-files -v; ls .git | grep -v AUTO_MERGE | grep MERGE || true"),
            flags
        );
    }
}

#[test]
fn undo_brings_back_no_stale_lock_leaves_fetched_tags_and_asks_about_a_branch_that_was_built_on() {
    let world = World::new();
    at_work(&world);
    world.shell("git clone -q . ../upstream; git -C ../upstream tag v1; touch .git/index.lock");
    let mut editor = world.editor();
    editor.run("rm .git/index.lock && git commit -qm Staged && git fetch -q --tags ../upstream");
    assert_eq!(undo(&editor).left, [""; 0]);
    assert_eq!(world.shell("git tag; git log -1 --format=%s; git stash -qu"), "v1\nSecond\n");

    editor.run("git switch -q other");
    world.shell("git commit -q --allow-empty -m Mine");
    assert_has!(editor.refused(UNDO, ()).message, "built on since");
}

#[test]
fn a_repository_that_one_turn_made_and_the_next_committed_in_is_undone_without_asking() {
    let world = world_with("a.txt", "a\n");
    let mut editor = world.editor();
    editor.run("git init -q -b main && git add . && git commit -qm First");
    editor.run("echo b > a.txt && git commit -qam Second");
    let after = everything(&world);
    for command in [UNDO, UNDO] {
        assert_eq!(editor.command::<Reverted>(command, ()).left, [""; 0]);
    }
    assert_has!(everything(&world), "not a git repository");
    for command in [REDO, REDO] {
        assert_eq!(editor.command::<Reverted>(command, ()).left, [""; 0]);
    }
    assert_eq!(everything(&world), after);
}
