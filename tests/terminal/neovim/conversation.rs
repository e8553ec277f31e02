//! The transcript, the prompt buffer and stored conversations.

use std::path::Path;
use std::time::Duration;

use crate::support::*;

on_each_neovim!(
    the_transcript_streams_folds_and_follows_only_from_its_end,
    the_prompt_buffer_warms_up_completes_and_shows_what_is_attached,
    conversations_are_renamed_resumed_and_deleted_and_outlive_the_server,
);

fn the_transcript_streams_folds_and_follows_only_from_its_end(world: &World, nvim: &Path) {
    let markup = "%{execute('let g:ran = 1')} | let g:ran = 1\nvim: set shiftwidth=13 :";
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua(
        "T.events, T.texts = {}, {}
         vim.o.modeline = true
         vim.api.nvim_create_autocmd('User', { pattern = 'Countersign[ATS][pue]*', callback = function(event)
           table.insert(T.events, event.match)
         end })",
    );
    editor.run("transcript");
    editor.lua(
        "vim.api.nvim_buf_attach(0, false, { on_lines = function(_, buffer)
           table.insert(T.texts, T.text(buffer))
         end })",
    );
    editor.propose([
        say("A first thought, which comes in pieces.")
            .slowly(Duration::from_millis(150))
            .and(bash("seq 3; touch x")),
        say(markup).held(),
    ]);
    editor.sees("waiting for you");
    let is_partial = "text:find('A f') and not text:find('pieces')";
    assert_eq!(
        editor.lua(&format!("vim.iter(T.texts):any(function(text) return {is_partial} end)")),
        true
    );
    assert_eq!(editor.lua("vim.fn.line('.') == vim.fn.line('$')"), true);

    editor
        .lua("vim.cmd.split(vim.uri_to_fname(require('countersign').status().approvals[1].page))");
    assert_eq!(
        editor.lua("{ T.text(0):find('seq 3') ~= nil, vim.bo.modeline }"),
        json!([true, false])
    );
    editor.keys(":close<CR>");
    editor.keys("?waiting for<CR><CR>");
    editor.sees("asks to run");
    editor.keys("\\A");
    editor.sees("3 lines");
    editor.sees("comes up here");
    editor.keys("q");
    let folds = "{ vim.fn.foldclosed(vim.fn.search('^2$', 'n')) > 0, vim.fn.foldlevel(vim.fn.search('first thought', 'n')) }";
    assert_eq!(editor.lua(folds), json!([true, 0]));
    editor.keys("gg");
    world.model.release();
    editor.sees(markup);
    editor.finish_turn(1);
    assert_eq!(editor.lua("vim.fn.line('.')"), 1);

    let is_inert = "not vim.g.ran and vim.bo.shiftwidth ~= 13";
    editor.keys(":doautocmd BufEnter<CR>");
    assert_eq!(editor.lua(is_inert), true);
    let whole = editor.string("T.text(0)");
    editor.keys("q");
    editor.run("transcript");
    editor.wait(&format!("T.text(0) == {}", crate::headless::quoted(&whole)));
    editor.run("export");
    editor.wait("vim.bo.buftype == '' and T.text(0):find('shiftwidth=13')");
    assert_eq!(editor.lua(is_inert), true);
    let events =
        ["TurnStart", "Approval", "Settled", "TurnEnd"].map(|name| format!("Countersign{name}"));
    assert_eq!(editor.lua("T.events"), json!(events));
}

fn the_prompt_buffer_warms_up_completes_and_shows_what_is_attached(world: &World, nvim: &Path) {
    world.write(NOTES, lines(&[]));
    world.write("src/parser.rs", "mentioned words\n");
    world.write(".env", "KEY=hunter2\n");
    let editor = Neovim::start(world, nvim, &[".env", NOTES]);
    // The `sh` syntax file of Neovim 0.10 leaves a silenced error behind.
    editor.lua("vim.v.errmsg = ''");
    let completeopt = editor.lua("vim.o.completeopt");
    editor.keys("V<Plug>(countersign-attach):next<CR>");
    editor.lua(
        "vim.diagnostic.set(vim.api.nvim_create_namespace('linter'), 0, { { lnum = 4, col = 0, message = 'Too plain' } })",
    );
    editor.keys("11GVj<Plug>(countersign-ask)");
    assert_has!(editor.sees("+ notes.txt"), "withheld: .env");

    editor.keys("Compare<CR>with @pars");
    editor.wait("vim.fn.pumvisible() == 1");
    editor.keys("<C-n><C-y>");
    editor.sees("+ src/parser.rs");
    eventually("the agent to start", || {
        process::below(editor.pid()).iter().any(|each| each.is("claude"))
    });
    assert!(world.model.loop_requests().is_empty());

    editor.keys("<Esc>q");
    editor.run("ask");
    editor.keys("<C-s>");
    editor.finish_turn(1);
    assert_has!(world.model.told(), "Compare\nwith @src/parser.rs", "line 11", "mentioned words");
    assert_lacks!(world.model.told(), "hunter2", "line 12");
    assert_eq!(
        editor.lua("{ vim.fn.bufname(), vim.fn.mode(), vim.o.completeopt }"),
        json!([NOTES, "n", completeopt])
    );

    editor.keys("5G<Plug>(countersign-fix)");
    editor.finish_turn(2);
    assert_has!(world.model.told(), "Too plain");

    editor.run("ask");
    editor.keys("/");
    editor.wait("vim.fn.pumvisible() == 1");
    editor.keys("<C-e><BS>See @.env <Esc>");
    editor.sees("withheld: .env");
    editor.keys("\\t");
    editor.choose("after all");
    editor.sees("+ .env");
    editor.keys("<CR>");
    wait_until_told(world, &["hunter2"]);
}

fn conversations_are_renamed_resumed_and_deleted_and_outlive_the_server(
    world: &World,
    nvim: &Path,
) {
    let editor = Neovim::start(world, nvim, &[]);
    editor.run("model haiku");
    editor.is_told("The model is now haiku");
    editor.run("ask Remember the walrus | \"quoted\" 100%");
    editor.finish_turn(1);
    assert_has!(world.model.told(), "walrus | \"quoted\" 100%");
    assert_has!(world.model.loop_requests()[0].body["model"], "haiku");
    editor.run("rename Tusks");
    editor.run("new");
    editor.wait("not T.page():find('walrus')");
    editor.run("history");
    editor.choose("Tusks");
    editor.sees("walrus");

    editor.propose([write("new.txt", "x\n")]);
    process::below(editor.pid())[0].kill();
    editor.is_told("The server stopped");
    editor.wait("T.pending() == 0 and #vim.diagnostic.get() == 0");
    editor.run("resume");
    editor.finish_turn(2);
    editor.run("restart");
    editor.is_told("The server is running");
    editor.sees("walrus");

    let elsewhere = world.root.join("elsewhere");
    world.write(elsewhere.join("far.txt"), "far\n");
    editor.run(&format!("new {}", elsewhere.display()));
    editor.sees("· elsewhere");
    editor.run("agent");
    editor.choose("demo");
    editor.sees("demo: idle");
    editor.run("delete");
    editor.choose("Tusks");
    editor.choose("Delete it");
    editor.is_told("is deleted");
    assert!(!world.exists("new.txt"));
}

#[test]
fn a_long_transcript_is_paged_and_a_failure_is_told_and_can_be_dismissed() {
    let world = World::new();
    let remarks = (0..250).map(|number| say(&format!("Remark {number}."))).reduce(Reply::and);
    world.model.script([remarks.unwrap(), Reply::error(400).sticky()]);
    let editor = Neovim::start(&world, &tools::nvim(), &[]);
    editor
        .lua("require('countersign').setup({ open_transcript = false, keys = { older = 'go' } })");
    editor.run("ask Say a lot");
    editor.is_told("claude has finished");
    editor.run("transcript");
    assert_lacks!(editor.sees("Remark 249."), "Say a lot");
    editor.keys("go");
    editor.sees("> Say a lot\n\nRemark 0.\n\nRemark 1.");

    editor.run("ask Again");
    editor.is_told("400");
    editor.sees("claude: failed");
    editor.wait("#vim.diagnostic.get() == 1");
    editor.run("dismiss");
    editor.wait("#vim.diagnostic.get() == 0");
}
