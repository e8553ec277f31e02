//! A draft ends in a working project: its commits land, what it installed is offered, and it can be tried first.

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

on_every_machine!(commits_land_on_their_branch_beside_the_users_own_work_and_are_undone);
under_each_sandbox!(
    what_does_not_land_is_made_again_with_one_approval,
    the_tests_run_on_exactly_what_will_land,
);

const ALL_OBJECTS: &str = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'";

fn project(world: &World) {
    ["a.txt", "b.txt", "staged.txt"].iter().for_each(|name| world.write(name, lines(&[])));
    world.write(".gitignore", "node_modules\narchive\n*.tgz\n*.log\n");
    world.commit();
    world.shell("git config user.name Ada; git config user.email ada@example.invalid");
}

fn world() -> World {
    let world = World::new();
    project(&world);
    world
}

#[track_caller]
fn offered(approval: &Approval, title: &str) -> OfferedAction {
    let found = approval.actions.iter().find(|it| it.title.contains(title));
    found.unwrap_or_else(|| panic!("{title:?} is not offered by {approval:?}")).clone()
}

fn state(world: &World) -> String {
    world.shell(
        "git status -sb; git log --topo-order --format=%s%d --all; git diff; git diff --cached; git stash list",
    )
}

fn capitalise(file: &str, line: usize) -> String {
    format!("sed 's/^line {line}$/LINE {line}/' {file} > new && mv new {file}")
}

fn commits_land_on_their_branch_beside_the_users_own_work_and_are_undone(world: World) {
    project(&world);
    world.write("staged.txt", lines(&[1]));
    world.write("a.txt", lines(&[15]));
    world.shell("git add staged.txt a.txt; git config commit.gpgSign true");
    world.write("a.txt", lines(&[15, 27]));
    world.write("mine.txt", "untracked\n");
    world.write(".env", "KEY=private\n");
    let (before, mut editor) = (state(&world), world.editor());
    let first = format!(
        "git switch -qc feature && {} && git add -A && git commit -qm 'Raise a' -m 'It was low.'",
        capitalise("a.txt", 2)
    );
    let second = "git mv b.txt c.txt && git commit -qm 'Rename b'";
    let approval =
        draft(&mut editor, [bash(&first), bash(second), bash("git push origin feature")]);
    assert_has!(last_result(&world).text, "Nothing is pushed from a draft");
    assert_has!(
        approval.detail,
        "Commits, on the new branch feature",
        "Raise a",
        "It was low.",
        "Rename b"
    );
    assert_has!(approval.warnings.join(" "), "outside the draft", "mine.txt", "not signed");
    let page: DocumentRef = editor.command(SHOW, offered(&approval, "Show its commits").argument);
    let page = world.read(path_of(&page.uri));
    assert_has!(page, "+LINE 2\n", "rename to c.txt");
    assert_lacks!(page, "LINE 27", "LINE 15", "mine.txt", ".env");
    assert_eq!(state(&world), before);

    editor.pick(&offered(&approval, "Land the draft, with 2 commits on the new branch feature"));
    let landed = state(&world);
    assert!(landed.starts_with("## feature\nMM a.txt\nM  staged.txt\n?? .env\n?? mine.txt\nRename b (HEAD -> feature)\nRaise a\n"), "{landed}");
    assert_eq!(
        ["HEAD", ""].map(|it| world.shell(&format!("git show {it}:a.txt"))),
        [lines(&[2]), lines(&[2, 15])]
    );
    assert_eq!(world.read("a.txt"), lines(&[2, 15, 27]));
    assert_lacks!(
        world.shell(&format!("git fsck --no-dangling 2>&1; {ALL_OBJECTS}")),
        "error",
        "untracked",
        "LINE 27"
    );

    editor.command::<Reverted>(UNDO, ());
    assert_eq!(state(&world), before);
    editor.command::<Reverted>(REDO, ());
    assert_eq!(state(&world), landed);
}

#[cfg(target_os = "linux")]
#[test]
fn commits_that_need_no_change_keep_their_ids_and_leave_a_clean_status_wherever_git_keeps_its_files()
 {
    for place in ["git worktree add -q ../other", "git mv a.txt b.txt web; git commit -qm Web"] {
        let mut world = world();
        world.shell(&format!("mkdir web; {place}"));
        world.project = world
            .path(if place.contains("worktree") { "../other" } else { "web" })
            .canonicalize()
            .unwrap();
        let mut editor = world.editor();
        let approval =
            draft(&mut editor, [bash("echo x > a.txt; git commit -qam Mine; git rev-parse HEAD")]);
        editor.command::<()>(APPROVE, on(&approval));
        assert_eq!(
            world.shell("git status -s; git rev-parse HEAD").trim(),
            last_result(&world).text,
            "{approval:?}"
        );
    }
}

#[test]
fn after_a_rejection_what_was_approved_is_one_commit_or_plain_changes() {
    for is_one in [true, false] {
        let world = world();
        let mut editor = world.editor();
        let edits = [("a.txt", 2), ("a.txt", 20), ("b.txt", 2)].map(|(file, line)| {
            bash(&format!("{} && git commit -qam 'Raise {line} of {file}'", capitalise(file, line)))
        });
        let made = offered(&draft(&mut editor, edits), "with 3 commits on branch main");
        editor.command::<()>(REJECT, on(&files(&editor)["b.txt"]));
        for (command, hunk) in [(REJECT_HUNK, 1), (ACCEPT_HUNK, 0)] {
            editor.command::<()>(
                command,
                Decision { hunk: Some(hunk), ..on(&files(&editor)["a.txt"]) },
            );
        }
        assert_has!(editor.refused(APPROVE, made.argument).message, "cannot land as they are");
        let mut action = offered(
            &whole(&editor),
            if is_one { "as one commit on branch main" } else { "as plain changes" },
        );
        if is_one {
            assert_eq!(
                action.argument["text"],
                "Raise 2 of a.txt\n\n- Raise 20 of a.txt\n- Raise 2 of b.txt"
            );
            action.argument["text"] = "My own words".into();
        }
        editor.pick(&action);
        assert_eq!([world.read("a.txt"), world.read("b.txt")], [lines(&[2]), lines(&[])]);
        let git = world
            .shell("git status -s; git rev-list --count HEAD; git log -1 --format=%s --grep=words");
        assert_eq!(git, if is_one { "2\nMy own words\n" } else { " M a.txt\n1\n" });
        assert_lacks!(world.shell(ALL_OBJECTS), "LINE 20");
    }
}

#[test]
fn commits_follow_one_that_the_user_makes_meanwhile_and_a_locked_index_takes_the_files_back() {
    for backend in ["", "draft_backend = \"copy\""] {
        let world = world();
        world.configure(backend);
        let mut editor = world.editor();
        let approval = draft(
            &mut editor,
            [bash(&format!("{} && git commit -qam Theirs", capitalise("a.txt", 2)))],
        );
        world.shell(&format!("{} && git commit -qam Mine", capitalise("a.txt", 27)));
        assert_has!(editor.refused(APPROVE, on(&approval)).message, "your branch has moved");

        let before = state(&world);
        world.write(".git/index.lock", "");
        assert_has!(
            editor.refused(APPROVE, on(&whole(&editor))).message,
            "did not land",
            "index.lock"
        );
        world.shell("rm .git/index.lock");
        assert_eq!(state(&world), before);
        editor.command::<()>(APPROVE, on(&whole(&editor)));
        assert_eq!(world.shell("git status -s; git log -2 --format=%s"), "Theirs\nMine\n");
        assert_eq!(world.read("a.txt"), lines(&[2, 27]));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn an_amended_commit_warns_and_nothing_in_the_drafts_git_runs() {
    let world = machine(false, Sandbox::Landlock);
    project(&world);
    let mut editor = world.editor();
    let trap = "git config core.fsmonitor 'touch ran'; git config diff.external 'touch ran'; true";
    let approval = draft(
        &mut editor,
        [bash(&format!("echo x > a.txt; git commit -qa --amend -m Again; {trap}"))],
    );
    assert_eq!(approval.warnings, ["Landing its commits takes 1 commit of yours off branch main."]);
    assert_lacks!(approval.detail, "Added ran");
    editor.command::<()>(APPROVE, on(&approval));
    assert_eq!(world.shell("git status -s; git log --format=%s"), "Again\n");
}

fn follow_up(editor: &Client) -> Pending {
    editor.wait("the follow-up", |seen| seen.pending().find(|it| it.code == "command"))
}

fn what_does_not_land_is_made_again_with_one_approval(world: World) {
    world.write("web/install", "mkdir -p node_modules; echo $1 > node_modules/$1; echo $1 > needs");
    world.write("test.sh", "cat web/node_modules/left > test.log");
    project(&world);
    let mut editor = world.editor();
    let line = "echo more >> a.txt && cd web && sh install left 2>&1 | tail -3 && cd .. && sh test.sh && git commit -qam Left";
    let approval = draft(&mut editor, [bash("ls"), bash(line), bash("sh test.sh")]);
    let top = "Its commands changed web/node_modules, which does not land. After landing, you are asked to run:\n  cd web && sh install left";
    assert!(approval.detail.starts_with(top), "{}", approval.detail);
    editor.command::<()>(APPROVE, on(&approval));
    assert_has!(
        follow_up(&editor).diagnostic.message,
        "Countersign: Run cd web && sh install left"
    );

    drop(editor);
    let editor = world.editor();
    editor.command::<Value>(RESUME, ());
    editor.approve(&follow_up(&editor));
    eventually("it to end", || editor.conversation().activity == Activity::Idle);
    assert_eq!(editor.conversation().outcome, Some(TurnOutcome::Completed));
    assert_eq!(world.read("web/node_modules/left"), "left\n");
    assert_eq!(world.read("a.txt").matches("more").count(), 1);
    assert_eq!(editor.conversation().changed, Some(ChangedTurn { turn: 1, undone: false }));
}

#[test]
fn going_on_declines_the_command_and_a_draft_with_nothing_else_still_offers_it() {
    let world = world();
    let mut editor = world.editor();
    let approval = draft(&mut editor, [bash("mkdir node_modules && touch node_modules/a")]);
    editor.command::<()>(APPROVE, on(&approval));
    follow_up(&editor);
    editor.start_turn(json!({ "prompt": "Never mind", "mode": "confirm" }));
    eventually("the turn", || {
        (editor.conversation().turns, editor.conversation().activity) == (2, Activity::Idle)
    });
    assert!(!world.exists("node_modules"));
    assert_has!(world.model.told(), "they were offered this", "did not run");
}

#[test]
fn the_destructive_half_of_an_operation_never_lands_alone() {
    for (line, held) in [
        ("mv old archive", "old/x"),
        ("tar czf old.tgz old; rm -r old", "old/x"),
        ("python3 -c \"import shutil; shutil.move('old', 'archive')\"", "old/x"),
        ("git stash -q", "a.txt"),
        ("git stash -qu -- old", "old/x"),
        ("git switch -qc wip; git commit -qam Wip; git switch -q main", "a.txt"),
    ] {
        let world = world();
        world.write("old/x", "precious\n");
        world.write("a.txt", lines(&[7]));
        let mut editor = world.editor();
        let approval = draft(&mut editor, [bash(line), write("new.txt", "new\n")]);
        assert_has!(format!("{line}: {:?}", approval.warnings), "Held back", held);
        editor.command::<()>(APPROVE, on(&approval));
        assert_eq!(
            ["old/x", "a.txt", "new.txt"].map(|it| world.read(it)),
            ["precious\n".into(), lines(&[7]), "new\n".into()],
            "{line}"
        );
    }
}

#[test]
fn a_switch_of_branch_is_warned_of_before_an_edit_or_a_draft_is_written() {
    let world = world();
    let mut editor = world.editor();
    // The server may happen to look first. It then warns, and has no cause to refuse.
    let is_refused = |attempt| {
        let pending = editor.asks("edit", write(&format!("{attempt}.txt"), "new\n"));
        let decision = editor.decision(&pending, APPROVE);
        world.shell(&format!("git switch -qc other-{attempt}"));
        let warning = format!("and you have switched to branch other-{attempt}");
        let refusal = editor.try_command(APPROVE, &decision).err();
        if let Some(refusal) = &refusal {
            assert_has!(refusal.message, warning);
            assert_has!(editor.hover(&pending), warning);
            editor.command::<()>(APPROVE, decision);
        } else {
            editor.message(&warning);
        }
        editor.finish_turn();
        refusal.is_some()
    };
    assert!((0..10).any(is_refused));

    let approval = draft(&mut editor, [write("new.txt", "new\n")]);
    world.shell("git switch -q main");
    editor.open("b.txt");
    editor.message("switched to branch main");
    assert_has!(whole(&editor).warnings.join(" "), "switched to branch main");
    editor.command::<()>(APPROVE, on(&approval));
    assert!(world.exists("new.txt"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_in_the_draft_has_an_address_although_its_port_is_taken() {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    let world = world();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let serve =
        format!("python3 -m http.server -b 127.0.0.1 {}", taken.local_addr().unwrap().port());
    let mut editor = world.editor();
    draft(&mut editor, [write("page.txt", "drafted\n"), in_background(&serve)]);
    eventually("its address", || !whole(&editor).access.is_empty());
    let address = whole(&editor).access[0].rsplit("http://").next().unwrap().to_owned();
    let (mut browser, mut page) = (TcpStream::connect(&address).unwrap(), String::new());
    browser.write_all(b"GET /page.txt HTTP/1.0\r\n\r\n").unwrap();
    browser.read_to_string(&mut page).unwrap();
    assert_has!(page, "drafted");

    editor.command::<()>(APPROVE, on(&whole(&editor)));
    eventually("the address to close", || TcpStream::connect(&address).is_err());
}

fn the_tests_run_on_exactly_what_will_land(world: World) {
    world.write(
        "test.sh",
        "cat a.txt b.txt staged.txt new.txt | grep -v '^line' | xargs; ! grep -q 'LINE 20' a.txt",
    );
    project(&world);
    let mut editor = world.editor();
    let line =
        format!("{}; echo new > new.txt; echo tail >> b.txt; sh test.sh", capitalise("a.txt", 20));
    let approval = draft(&mut editor, [edit("a.txt", "line 2\n", "LINE 2\n"), bash(&line)]);
    assert_has!(approval.detail, "failed", "it ran on what will land");
    editor.command::<()>(REJECT_HUNK, Decision { hunk: Some(1), ..on(&files(&editor)["a.txt"]) });
    editor.command::<()>(REJECT, on(&files(&editor)["new.txt"]));
    world.write("a.txt", lines(&[10]));
    world.write("staged.txt", lines(&[5]));
    assert_has!(whole(&editor).warnings.join(" "), "not of what will land");

    let result: CommandResult = editor.command(TEST_DRAFT, ());
    assert_has!(result.output, "new.txt: No such file", "LINE 2 LINE 10 tail LINE 5\n");
    assert_has!(whole(&editor).detail, "passed", "It ran on exactly what will land");
    assert_eq!(whole(&editor).warnings, [""; 0]);

    editor.command::<Review>(REOPEN, on(&editor.status().decided[0]));
    assert_has!(whole(&editor).warnings.join(" "), "not of what will land");
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!([world.read("a.txt"), world.read("new.txt")], [lines(&[2, 10]), "new\n".into()]);
}

#[test]
fn a_plan_runs_its_commands_with_nothing_writable_and_is_approved_into_a_draft() {
    let world = world_with("look.py", "print(6 * 7); open('made', 'w')");
    world.model.script([bash("python3 look.py")]);
    let mut editor = world.editor();
    editor.start_turn(json!({ "prompt": "go", "mode": "plan" }));
    let command = editor.pending("command");
    assert_has!(editor.hover(&command), "nothing writable");
    assert_has!(
        editor.refused(RUN_UNSANDBOXED, editor.decision(&command, APPROVE)).message,
        "nothing writable"
    );
    world.model.script(
        crate::modes::plan(&world, "Add a file").into_iter().chain([write("new.txt", "new\n")]),
    );
    editor.approve(&command);
    let plan = editor.pending("plan");
    assert_has!(world.model.tool_results()[0].text, "42", "Read-only");
    assert!(!world.exists("made"));

    editor.pick(&editor.titled(&plan, "Approve, in a draft"));
    assert_has!(whole(&editor).detail, "Added new.txt");
    assert_has!(world.model.told(), "private draft", "Carry out the plan.\n\nAdd a file");
    assert!(!world.exists("new.txt"));
}

#[test]
fn a_trusted_projects_commands_skills_and_instructions_work_as_they_were_before_the_draft() {
    let world = world_with("CLAUDE.md", "The user's rule.\n");
    world.write(".claude/commands/fix.md", "Mend issue $ARGUMENTS.");
    world.write(
        ".claude/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidies the yard\n---\nRun ${CLAUDE_SKILL_DIR}/go",
    );
    world.configure(&format!("trusted_projects = [{:?}]", world.project));
    let mut editor = world.editor();
    draft(&mut editor, [bash("rev <<< detnalP | tee CLAUDE.md > .claude/commands/fix.md")]);
    assert_has!(world.model.told(), "Tidies the yard", "The user's rule");

    drop(editor);
    let mut editor = world.editor();
    editor.command::<Value>(RESUME, ());
    assert_has!(whole(&editor).detail, "Changed CLAUDE.md");
    editor.turn("/fix 12");
    world.model.script([tool("Skill", json!({ "skill": "project:tidy" }))]);
    editor.turn("Tidy");
    let script = world.path(".claude/skills/tidy/go").display().to_string();
    assert_has!(world.model.told(), "Mend issue 12", "The user's rule", script);
    assert_lacks!(world.model.told(), "Planted");
}

#[test]
fn what_was_rejected_in_an_earlier_round_does_not_land_in_a_commit() {
    let world = world();
    let mut editor = world.editor();
    let line =
        format!("{}; {}; git commit -qam Both", capitalise("a.txt", 2), capitalise("a.txt", 20));
    draft(&mut editor, [bash(&line)]);
    editor.command::<()>(REJECT_HUNK, Decision { hunk: Some(1), ..on(&files(&editor)["a.txt"]) });
    let approval = draft(&mut editor, [write("new.txt", "new\n")]);
    assert!(approval.actions.iter().all(|it| !it.title.contains("with 1 commit")), "{approval:?}");
    editor.pick(&offered(&approval, "as one commit"));
    assert_eq!(world.shell("git show HEAD:a.txt"), lines(&[2]));
    assert_lacks!(world.shell(ALL_OBJECTS), "LINE 20");
}

#[test]
fn the_users_own_work_stays_out_of_history_when_it_is_moved_or_only_committed_for_a_while() {
    for choice in ["with 3 commits", "as one commit"] {
        let world = world();
        world.write("a.txt", lines(&[15]));
        world.write("notes.txt", "my own notes\n");
        let mut editor = world.editor();
        let steps = [
            "echo one > one.txt; git add -A; git commit -qm One",
            "git rm -q --cached notes.txt b.txt; git commit -qm Untrack",
            "git mv a.txt c.txt; git commit -qm Move; git tag v1; echo x > x.txt",
        ];
        draft(&mut editor, steps.map(bash));
        if choice == "as one commit" {
            editor.command::<()>(REJECT, on(&files(&editor)["x.txt"]));
        }
        assert_has!(whole(&editor).warnings.join(" "), "stop tracking b.txt", "outside the draft");
        assert_lacks!(whole(&editor).warnings.join(" "), "Held back");
        editor.pick(&offered(&whole(&editor), choice));
        assert_eq!(world.shell("git ls-files | xargs"), ".gitignore c.txt one.txt staged.txt\n");
        assert_eq!([world.read("b.txt"), world.read("c.txt")], [lines(&[]), lines(&[15])]);
        assert_lacks!(world.shell(ALL_OBJECTS), "my own notes", "LINE 15");
    }
}

#[test]
fn commits_do_not_land_in_the_middle_of_the_users_merge() {
    let world = world();
    world.shell("git switch -qc side; echo s > b.txt; git commit -qam Side; git switch -q main; echo m > b.txt; git commit -qam Main");
    let mut editor = world.editor();
    let approval =
        draft(&mut editor, [bash("git switch -qc fix; echo x > a.txt; git commit -qam Fix")]);
    world.shell("git merge side || true");
    assert_has!(editor.refused(APPROVE, on(&approval)).message, "Nothing was written");
    assert_has!(whole(&editor).warnings.join(" "), "in the middle of a merge");
    assert_eq!(world.shell("git branch --show-current"), "main\n");
}

#[test]
fn what_is_offered_after_landing_gets_past_a_failed_try_and_brings_back_nothing_rejected() {
    let world = world();
    world.write(
        "install",
        "mkdir -p node_modules; touch node_modules/$1; [ $1 = right ] && echo $1 >> needs",
    );
    world.commit();
    let mut editor = world.editor();
    let long =
        format!("cat > long.txt <<EOF\n{}\nEOF\nfalse || sh install right", "x".repeat(5000));
    let approval = draft(&mut editor, [bash("sh install wrong 2>&1 | tail -1"), bash(&long)]);
    assert_has!(approval.detail, "asked to run:\n  sh install wrong; sh install right\n");

    editor.command::<()>(REJECT, on(&files(&editor)["needs"]));
    assert_has!(whole(&editor).detail, "not offered afterwards", "rejected or amended in needs");
    let approval = draft(&mut editor, [write("new.txt", "new\n")]);
    assert_lacks!(approval.detail.split("Commands:").next().unwrap(), "install right");
}

#[test]
fn a_server_that_still_runs_has_its_install_offered_and_its_rejected_log_stops_no_landing() {
    let world = world();
    world.write("install", "mkdir node_modules; touch node_modules/a");
    world.write("serve", "while sleep 0.05; do date +%N >> out.txt; done");
    world.commit();
    let mut editor = world.editor();
    let steps = [
        in_background("sh install && sh serve"),
        bash("until [ -s out.txt ]; do sleep 0.1; done"),
        write("new.txt", "new\n"),
    ];
    assert_has!(draft(&mut editor, steps).detail, "asked to run:\n  sh install\n");
    editor.command::<()>(REJECT, on(&files(&editor)["out.txt"]));
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!([world.exists("new.txt"), world.exists("out.txt")], [true, false]);
}

#[test]
fn a_test_run_that_makes_a_rejected_edit_again_was_not_of_what_will_land() {
    let world = world();
    world.write("fix", "sed -i.log 's/^line 2$/LINE 2/; s/^line 20$/LINE 20/' a.txt");
    world.write("test.sh", "grep -q 'LINE 20' a.txt");
    world.commit();
    let mut editor = world.editor();
    draft(&mut editor, [bash("sh fix && sh test.sh")]);
    editor.command::<()>(REJECT_HUNK, Decision { hunk: Some(1), ..on(&files(&editor)["a.txt"]) });
    editor.command::<CommandResult>(TEST_DRAFT, ());
    assert_has!(whole(&editor).warnings.join(" "), "not of what will land");
}
