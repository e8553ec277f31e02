//! Hiding a secret's content from what runs unasked changes nothing else that a tool can see.

use crate::drafts::{draft, files, on, whole};
use crate::support::*;

on_every_machine!(
    a_committed_file_with_a_secrets_name_is_no_secret,
    git_tells_the_truth_about_secrets_and_shows_none,
    a_stashed_secret_is_not_shown_wherever_git_keeps_it,
    a_dropped_secret_that_has_changed_since_is_not_shown_unasked,
    a_dropped_secret_that_has_changed_since_is_not_in_a_draft,
    a_secret_file_too_large_to_read_has_a_stand_in,
    a_secret_lands_where_the_draft_moved_or_copied_it,
    secrets_follow_folders_that_are_ignored_or_trade_places,
    a_draft_can_add_stash_move_and_copy_secret_files,
    npm_obeys_its_settings_in_a_draft_and_sees_no_token,
);
as_every_user!(
    secret_files_in_a_copied_draft_behave_as_in_an_overlay,
    a_secret_lands_from_a_copied_draft_as_from_an_overlay,
);

const SECRET: &str = "hunter2";

/// A committed certificate, a tracked `.npmrc` that has gained a token, an untracked key and an ignored `.env`.
fn plant_secrets(world: &World) {
    world.write(".gitignore", ".env\n");
    world.write(".npmrc", "ignore-scripts=true\n");
    world.write("config/cert.pem", "CERTIFICATE\n");
    world.write("a.txt", "a\n");
    world.commit();
    let token = format!("//packages.example/:_authToken={SECRET}");
    world.write(".npmrc", format!("ignore-scripts=true\n{token}\nsave-exact=true\n"));
    world.write("config/server.key", format!("{SECRET}\n"));
    world.write("config/.env", format!("KEY={SECRET}\n"));
}

#[track_caller]
fn output(result: &ToolResult) -> &str {
    assert!(!result.is_error, "{}", result.text);
    result.text.trim()
}

fn a_committed_file_with_a_secrets_name_is_no_secret(world: World) {
    world.write(".npmrc", "ignore-scripts=true\n");
    world.write(".env.test", "PORT=1\n");
    world.write("cert.pem", "CERTIFICATE\n");
    world.commit();
    let mut editor = world.editor();
    let looked = editor.unasked(bash("git status --short && git diff && cat cert.pem .npmrc"));
    assert_eq!(output(&looked), "CERTIFICATE\nignore-scripts=true");
    assert_has!(editor.unasked(read("cert.pem")).text, "CERTIFICATE");
    assert_has!(editor.unasked(tool("Grep", json!({ "pattern": "PORT" }))).text, ".env.test");

    editor.open(".env.test");
    editor.type_over(".env.test", "PORT=1", &format!("PORT={SECRET}"));
    assert_has!(editor.unasked(read(".env.test")).text, "PORT=1");
    world.write("cert.pem", format!("{SECRET}\n"));
    editor.asks_and_is_rejected("tool", read("cert.pem"));
    assert_lacks!(world.model.told(), SECRET);
}

#[test]
fn a_drafts_change_to_a_committed_file_with_a_secrets_name_lands_and_can_be_undone() {
    let world = world_with(".env.test", "PORT=1\n");
    world.commit();
    let mut editor = world.editor();
    let whole = draft(&mut editor, [edit(".env.test", "1", "2")]);
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(world.read(".env.test"), "PORT=2\n");
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.read(".env.test"), "PORT=1\n");
}

fn git_tells_the_truth_about_secrets_and_shows_none(world: World) {
    plant_secrets(&world);
    world.write("staged.env", format!("KEY={SECRET}\n"));
    // Git compares the content of a file that is no older than the index.
    world.shell("touch -d '1 minute' staged.env; git add staged.env");
    let mut editor = world.editor();
    for command in ["git status --short", "git diff HEAD --stat", "ls -l config"] {
        assert_eq!(output(&editor.unasked(bash(command))), world.shell(command).trim());
    }
    let diff = editor.unasked(bash("git diff && git diff --cached && grep -r -c KEY config"));
    assert!(diff.text.contains("config/server.key:0"), "{}", diff.text);
    assert_has!(diff.text, "+save-exact=true", "+# hidden by Countersign", "b/staged.env");
    assert_lacks!(diff.text, "denied");
    assert_lacks!(world.model.told(), SECRET);
}

fn a_stashed_secret_is_not_shown_wherever_git_keeps_it(world: World) {
    // Git stores the committed file as a difference from the longer, stashed one.
    world.write("prod.env", lines(&[]));
    plant_secrets(&world);
    world.write("prod.env", format!("KEY={SECRET}\n{}", lines(&[])));
    let stash = world.shell("git stash -qu; git rev-parse stash");
    let show = format!("git show {0}^3 && git diff HEAD {0} && git log -p", stash.trim());
    let mut editor = world.editor();
    let steps = [
        "true",
        "git repack -qa",
        "git gc -q; git multi-pack-index write",
        "git stash pop -q",
        "git repack -qadk",
        "echo changed > config/server.key",
    ];
    for step in steps {
        world.shell(step);
        let shown = editor.unasked(bash(&show));
        assert_has!(
            output(&shown),
            "b/config/server.key",
            "+save-exact=true",
            "+line 0\n+line 1\n"
        );
        assert_lacks!(shown.text, SECRET, "error", "warning");
    }
    let dump = "git cat-file --batch-all-objects --batch | grep -ac -e hunter -e 'line 29'";
    let unpack = "git init -q $TMPDIR/r; for p in .git/objects/pack/*.pack; do git -C $TMPDIR/r unpack-objects -q < $p; done
        git -C $TMPDIR/r cat-file --batch-all-objects --batch | grep -a -e hunter -e 'line 29'";
    draft(&mut editor, [bash(&show), bash(dump), bash(unpack), bash("touch b")]);
    let results = world.model.tool_results();
    let [.., shown, dumped, unpacked, _] = &results[..] else { panic!() };
    assert_has!(output(shown), "+save-exact=true");
    assert_eq!(output(dumped), "2");
    assert_eq!(output(unpacked), "line 29\nline 29");
    assert_lacks!(world.model.told(), SECRET);
}

/// Leaves a dropped stash and an unstaged file in git's store, after `meanwhile` has run. Returns their ids.
fn drop_secrets(world: &World, meanwhile: &str) -> [String; 2] {
    world.write("prod.env", format!("PORT=1\nKEY={SECRET}-stashed-{meanwhile}\n"));
    world.write("new.key", format!("{SECRET}-untracked-{meanwhile}\n"));
    let stash = world.shell("git stash -qu; git rev-parse stash");
    world.write(".env", format!("KEY={SECRET}-staged-{meanwhile}\n"));
    let blob = world.shell("git add .env; git rev-parse :.env");
    world.shell(&format!("{meanwhile}; git stash drop -q; git reset -q; rm .env"));
    [stash, blob].map(|id| id.trim().to_owned())
}

fn a_dropped_secret_that_has_changed_since_is_not_shown_unasked(world: World) {
    world.write("prod.env", "PORT=1\n");
    world.commit();
    let dropped = [drop_secrets(&world, "git gc -q"), drop_secrets(&world, "true")];
    let head = world.shell("git rev-parse --short HEAD");
    let mut editor = world.editor();
    for [stash, blob] in &dropped {
        let shown = editor.unasked(bash(&format!("git show {stash}^3; git diff HEAD..{stash:.9}")));
        assert_has!(output(&shown), "b/new.key", " PORT=1\n+# hidden");
        assert_lacks!(shown.text, SECRET);
        editor.asks_and_is_rejected("command", bash(&format!("git show {blob:.7}")));
    }
    let [_, [stash, blob]] = &dropped;
    for command in [
        format!("git diff HEAD:prod.env v1-2-g{blob}"),
        format!("echo {stash} | git log -p --stdin"),
        format!("od -c .git/objects/{}/{}", &blob[..2], &blob[2..]),
    ] {
        editor.asks_and_is_rejected("command", bash(&command));
    }
    let usual = format!("git show {0} && git show {0}:.gitignore; git log -p -n 1000", head.trim());
    assert_has!(output(&editor.unasked(bash(&usual))), "+PORT=1");
    assert_lacks!(world.model.told(), SECRET);
}

const DUMP: &str = "git cat-file --batch-all-objects --batch | grep -a -e hunter -e PORT | sort -u";

fn a_dropped_secret_that_has_changed_since_is_not_in_a_draft(world: World) {
    world.write("prod.env", "PORT=1\n");
    world.commit();
    drop_secrets(&world, "echo");
    drop_secrets(&world, "git gc -q");
    drop_secrets(&world, "true");
    // Git has these bytes under no name too, and must be able to store them again.
    world.shell("echo work > notes.txt; git add notes.txt; git reset -q");
    let mut editor = world.editor();
    let stash = "git stash -qu && git stash pop > /dev/null && cat notes.txt && git log --format= -p | tail -1";
    draft(&mut editor, [bash(DUMP), bash(stash), bash("touch b")]);
    let results = world.model.tool_results();
    assert_eq!(output(&results[0]), "PORT=1");
    assert_eq!(output(&results[1]), "work\n+PORT=1");

    drop_secrets(&world, ":");
    draft(&mut editor, [bash(DUMP)]);
    assert_eq!(output(&last_result(&world)), "PORT=1");
}

#[test]
fn a_dropped_secret_is_not_in_the_draft_of_a_large_repository() {
    let world = world_with("prod.env", "PORT=1\n");
    world.commit();
    let count = countersign_core::limits::SEARCHED_OBJECTS;
    let files = format!(
        r#"seq {count} | awk '{{ print "M 644 inline " $1 % 400 "/" $1 "\ndata <<E\n" $1 "\nE" }}'"#
    );
    let commit = "commit refs/heads/large\ncommitter A <a@b.example> 1 +0000\ndata 0";
    world.shell(&format!("(echo '{commit}'; {files}) | git fast-import --quiet"));
    drop_secrets(&world, "true");
    world.shell("git gc -q --cruft");
    drop_secrets(&world, ":");
    draft(&mut world.editor(), [bash(DUMP), bash("git show large:7/7; touch b")]);
    let results = world.model.tool_results();
    assert_eq!([output(&results[0]), output(&results[1])], ["PORT=1", "7"]);
}

#[test]
fn a_draft_works_in_a_repository_that_has_no_object_yet() {
    let world = World::new();
    world.shell("rm -rf .git; git init -q");
    assert_has!(draft(&mut world.editor(), [bash("touch b")]).detail, "Added b");
}

#[test]
fn a_dropped_secret_is_not_in_the_draft_of_a_linked_worktree() {
    let world = world_with("prod.env", "PORT=1\n");
    world.commit();
    drop_secrets(&world, "true");
    world.shell("cd ..; mv project main; git -C main worktree add -q ../project");
    world.shell("echo work > notes.txt; git add notes.txt; git reset -q");
    draft(
        &mut world.editor(),
        [bash(DUMP), bash("git add notes.txt && git show :notes.txt; touch b")],
    );
    let results = world.model.tool_results();
    assert_eq!([output(&results[0]), output(&results[1])], ["PORT=1", "work"]);
}

#[test]
fn a_secret_that_was_once_committed_stays_in_the_history() {
    let world = world_with(".env", "KEY=known\n");
    world.commit();
    world.write(".gitignore", ".env\n");
    world.shell("git rm -q --cached .env");
    world.commit();
    world.shell("git gc -q");
    assert_has!(output(&world.editor().unasked(bash("git log -p"))), "+KEY=known");
}

fn a_secret_file_too_large_to_read_has_a_stand_in(world: World) {
    world.write("talks/big.key", SECRET.repeat(3_000_000));
    let mut editor = world.editor();
    let looked = editor.unasked(bash("grep -rc hunter talks || true"));
    assert_eq!(output(&looked), "talks/big.key:0");
    draft(
        &mut editor,
        [bash("touch b; mv talks old && cp -r old talks && grep -r hunter . | wc -c")],
    );
    assert_eq!(output(&last_result(&world)), "0");
}

fn a_draft_can_add_stash_move_and_copy_secret_files(world: World) {
    plant_secrets(&world);
    let (before, status) = (world.files("config"), world.shell("git status --short"));
    let mut editor = world.editor();
    let calls = [
        "git status --short",
        "git stash -qu && git status --short && git stash pop -q && echo b > a.txt",
        "git add -A && git diff --cached",
        "cp -r config copy && mv copy moved && ls -A moved && grep -r . moved && rm -r moved",
        "mv config settings && ls -A settings && mv settings config",
    ];
    let whole = draft(&mut editor, calls.map(bash));
    let results = world.model.tool_results();
    let outputs: Vec<_> = results.iter().map(output).collect();
    assert_eq!(outputs[0], status.trim());
    assert_has!(outputs[2], "+save-exact=true", "b/config/server.key");
    assert_eq!(outputs[4], ".env\ncert.pem\nserver.key");
    assert_lacks!(world.model.told(), SECRET);
    assert_eq!(files(&editor).into_keys().collect::<Vec<_>>(), ["a.txt"]);
    assert_lacks!(whole.detail, "npmrc", "server");

    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(world.files("config"), before);
    assert_has!(world.read(".npmrc"), SECRET);
}

fn secret_files_in_a_copied_draft_behave_as_in_an_overlay(world: World) {
    world.configure("draft_backend = \"copy\"");
    a_draft_can_add_stash_move_and_copy_secret_files(world);
}

fn npm_obeys_its_settings_in_a_draft_and_sees_no_token(world: World) {
    plant_secrets(&world);
    world
        .write(in_home(&world, ".npmrc"), format!("fund=false\n//other.example/:_auth={SECRET}\n"));
    let mut editor = world.editor();
    let ask =
        "npm config get ignore-scripts save-exact fund; cat .npmrc $npm_config_userconfig; touch b";
    draft(&mut editor, [bash(ask)]);
    assert_has!(last_result(&world).text, "ignore-scripts=true\nsave-exact=true\nfund=false");
    assert_lacks!(world.model.told(), SECRET);
}

#[test]
fn a_stand_in_never_lands_and_an_approved_read_gets_the_real_file() {
    let world = world_with("local.txt", format!("KEY={SECRET}\n"));
    world.write("a.key", format!("{SECRET}\n"));
    world.shell("ln -s local.txt .env");
    let mut editor = world.editor();
    let first = draft(&mut editor, [bash("echo B=1 >> .env; rm a.key; cat local.txt")]);
    assert_has!(first.warnings[0], "a.key", "local.txt");
    assert!(files(&editor).is_empty());
    assert_lacks!(world.model.told(), SECRET);
    editor.command::<()>(REJECT, on(&whole(&editor)));

    let pending = editor.asks("tool", read("a.key"));
    editor.approve(&pending);
    editor.finish_turn();
    assert_has!(last_result(&world).text, SECRET);
}

#[test]
fn a_secret_that_the_user_types_into_a_drafts_file_lands_and_goes_nowhere_else() {
    let world = world_with(".env.test", "PORT=1\n");
    world.commit();
    let mut editor = world.editor();
    draft(&mut editor, [edit(".env.test", "1", "2")]);
    let text = format!("PORT=2\nKEY={SECRET}\n");
    let amendment = Decision { text: Some(text.clone()), ..on(&files(&editor)[".env.test"]) };
    editor.command::<Review>(AMEND, amendment);
    assert_has!(editor.refused(START_TURN, "Go on").message, "`.env.test` may hold a secret");

    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(world.read(".env.test"), text);
    editor.turn("Go on");
    assert_has!(world.model.told(), "amended the proposal");
    assert_lacks!(world.model.told(), SECRET);
    assert_lacks!(world.read(&journals(&world)[0]), SECRET);
}

#[test]
fn a_command_in_a_draft_asks_before_it_prints_the_users_other_files() {
    let world = world_with("../other/.env", format!("KEY={SECRET}\n"));
    world.write(world.home.join(".bashrc"), format!("export KEY={SECRET}\n"));
    world.configure("default_mode = \"draft\"");
    let mut editor = world.editor();
    for line in ["grep KEY ~/.bashrc", "set -a; . ../other/.env; env"] {
        editor.asks_and_is_rejected("command", bash(line));
    }
    let own = "echo ok > /tmp/test.key; cat /tmp/test.key /etc/passwd";
    assert_has!(editor.unasked(bash(own)).text, "ok\nroot:");
    assert_lacks!(world.model.told(), SECRET);
}

#[track_caller]
fn assert_secret_is_in_no_message_or_journal(editor: &Client) {
    editor.seen().log.iter().for_each(|line| assert_lacks!(line, SECRET));
    assert_lacks!(editor.world.read(&journals(editor.world)[0]), SECRET);
    assert_lacks!(editor.world.model.told(), SECRET);
}

fn a_secret_lands_where_the_draft_moved_or_copied_it(world: World) {
    world.write("dev/name", "dev\n");
    world.write("prod/name", "prod\n");
    plant_secrets(&world);
    // These two have the same stand-in.
    world.write("dev/.env", format!("A={SECRET}-d\n"));
    world.write("prod/.env", format!("A={SECRET}-p\n"));
    world.shell("chmod 600 config/.env");
    let everything = "grep -r . */ | sort; stat -c %a */.env";
    let before = world.shell(everything);
    let moves = "mv config settings && cp -r prod staging";
    let expected =
        world.shell(&format!("cp -a . ../by-hand; cd ../by-hand; {moves}; {everything}"));

    let mut editor = world.editor();
    let whole = draft(&mut editor, [bash(moves)]);
    assert_has!(whole.detail, "Renamed config/.env to settings/.env", "Added staging/.env");
    assert_lacks!(whole.detail, "Left out");
    assert_lacks!(whole.warnings.concat(), "secret");
    for file in files(&editor).values() {
        editor.call::<Value>(REVIEW, json!({ "id": file.id }));
    }
    editor.call::<Value>(CHANGES, json!({ "draft": true }));
    editor.command::<()>(APPROVE, on(&whole));
    assert_eq!(world.shell(everything), expected);
    assert!(!world.exists("config"));
    editor.call::<Value>(CHANGES, json!({}));
    editor.command::<Reverted>(UNDO, ());
    assert_eq!(world.shell(everything), before);
    assert_secret_is_in_no_message_or_journal(&editor);
}

fn secrets_follow_folders_that_are_ignored_or_trade_places(world: World) {
    world.write(".gitignore", "keys*/\n");
    world.commit();
    world.write("keys/a.pem", format!("{SECRET}-a\n"));
    world.write("blue/.env", format!("A={SECRET}-blue\n"));
    world.write("green/.env", format!("A={SECRET}-green\n"));
    world.write("red/.env", format!("A={SECRET}\n"));
    let mut editor = world.editor();
    let moves = "mv keys keys-old && mv blue spare && mv green blue && mv red rose && echo B=1 >> rose/.env";
    assert_has!(draft(&mut editor, [bash(moves)]).warnings[0], "do not land: rose/.env.");
    drop(editor);

    let editor = world.editor();
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(
        world.shell("grep -r . */ | sort"),
        format!(
            "blue/.env:A={SECRET}-green\nkeys-old/a.pem:{SECRET}-a\nrose/.env:A={SECRET}\nspare/.env:A={SECRET}-blue\n"
        )
    );
    assert_secret_is_in_no_message_or_journal(&editor);
}

fn a_secret_lands_from_a_copied_draft_as_from_an_overlay(world: World) {
    world.configure("draft_backend = \"copy\"");
    a_secret_lands_where_the_draft_moved_or_copied_it(world);
}

#[test]
fn a_moved_secret_lands_as_the_user_has_it_by_then_and_a_rejected_move_is_taken_back() {
    let world = World::new();
    plant_secrets(&world);
    let mut editor = world.editor();
    draft(&mut editor, [bash("mv config settings")]);
    editor.command::<()>(REJECT, on(&files(&editor)["config/server.key"]));
    world.write("config/.env", format!("KEY={SECRET}\nLATER=1\n"));
    draft(&mut editor, [bash("grep -r . config; ls -A settings")]);
    assert_eq!(output(&last_result(&world)), "config/server.key:#######\n.env\ncert.pem");

    let latest = format!("KEY={SECRET}\nLATER=2\n");
    world.write("config/.env", &latest);
    editor.call::<Value>(REVIEW, json!({ "id": files(&editor)["config/.env"].id }));
    editor.command::<()>(APPROVE, on(&whole(&editor)));
    assert_eq!(world.read("settings/.env"), latest);
    assert_eq!(world.shell("ls -A config"), "server.key\n");
    assert_secret_is_in_no_message_or_journal(&editor);
}

#[test]
fn no_stand_in_lands_and_no_secret_gets_an_ordinary_name_unflagged() {
    let world = World::new();
    plant_secrets(&world);
    let mut editor = world.editor();
    let copies = "cp config/.env .env.example; cat config/.env config/server.key > all.env
        cat a.txt .npmrc > both.txt; mv config/server.key key.txt";
    let whole = draft(&mut editor, [bash(copies)]);
    assert_has!(whole.warnings[0], "do not land", ".env.example", "all.env");
    assert_has!(files(&editor)["both.txt"].warnings[0], "stand-in");
    assert_has!(files(&editor)["config/server.key"].warnings[0], "no longer");
    editor.command::<()>(APPROVE, on(&whole));
    assert!(!world.exists(".env.example") && !world.exists("all.env"));
    assert_has!(world.read("key.txt"), SECRET);
    editor.call::<Value>(CHANGES, json!({}));
    assert_secret_is_in_no_message_or_journal(&editor);
}

#[test]
fn a_secret_elsewhere_in_the_checkout_is_masked_too() {
    let mut world = World::new();
    plant_secrets(&world);
    world.write(".env", format!("KEY={SECRET}\n"));
    world.write("web/a.txt", "a\n");
    world.project.push("web");
    let mut editor = world.editor();
    assert_has!(output(&editor.unasked(bash("git diff"))), "+save-exact=true");
    world.write("look.sh", "cat ../.env");
    draft(&mut editor, [bash("git diff; sh look.sh; touch b")]);
    assert_lacks!(world.model.told(), SECRET);
}

#[test]
fn a_committed_file_that_a_soft_reset_left_staged_is_still_no_secret() {
    let world = World::new();
    world.commit();
    world.write("cert.pem", "CERTIFICATE\n");
    world.commit();
    world.shell("git gc -q; git reset -q --soft HEAD~1");
    assert_has!(output(&world.editor().unasked(bash("git diff --cached"))), "+CERTIFICATE");
}

#[test]
fn a_sparse_clone_that_lacks_a_committed_file_still_runs_commands_unasked() {
    let world = world_with("web/cert.pem", "CERTIFICATE\n");
    world.write("api/.env.test", "PORT=1\n");
    world.commit();
    world.shell(
        "git config uploadpack.allowFilter true; cd ..; mv project origin
         git clone -q --sparse --filter=blob:none file://$PWD/origin project; git -C project sparse-checkout set web",
    );
    assert_eq!(output(&world.editor().unasked(bash("cat web/cert.pem"))), "CERTIFICATE");
}

#[test]
fn a_secret_file_that_was_copied_from_its_committed_example_does_not_hide_that() {
    let world = world_with(".env.example", "PORT=8080\n");
    world.commit();
    world.shell("cp .env.example .env; echo MORE=1 >> .env.example");
    assert_has!(output(&world.editor().unasked(bash("git diff"))), " PORT=8080\n+MORE=1");
}
