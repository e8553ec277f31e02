//! Start-up, options, help, health and installation.

use std::fs;
use std::path::Path;

use crate::support::*;

on_each_neovim!(
    nothing_loads_until_it_is_used_and_mistakes_are_named,
    the_server_is_found_and_checked_or_the_way_out_is_given,
    the_help_covers_every_subcommand_mapping_option_and_highlight,
);

fn nothing_loads_until_it_is_used_and_mistakes_are_named(world: &World, nvim: &Path) {
    let editor = Neovim::start(world, nvim, &[]);
    assert_lacks!(editor.lua("vim.tbl_keys(package.loaded)"), "countersign");
    let global_keys = "vim.tbl_filter(function(map)
        return (map.rhs or ''):lower():find('countersign') and not map.lhs:find('^<Plug>')
      end, vim.api.nvim_get_keymap(''))";
    assert_eq!(editor.lua(global_keys), json!([]));
    assert_eq!(editor.lua("require('countersign').statusline()"), "");

    for (options, problem) in [
        ("{ agnet = 'claude' }", "no option `agnet`"),
        ("{ mode = 'wild' }", "`mode` must be one of plan, confirm"),
        ("{ server = true }", "`server` must be a string"),
        ("{ keys = { aprove = 'x' } }", "no `keys.aprove`"),
        ("{ keys = { approve = 1 } }", "a key or false"),
    ] {
        assert_has!(
            editor.string(&format!("select(2, pcall(require('countersign').setup, {options}))")),
            problem
        );
    }
    for (typed, completed) in [
        ("Countersign acc", json!(["accept-hunk"])),
        ("1,2Countersign undo p", json!(["preview"])),
        ("Countersign rules deny f", json!(["fetch"])),
        ("Countersign ask a", json!([])),
    ] {
        editor.lua("vim.fn.setline(1, { '', '' })");
        assert_eq!(editor.lua(&format!("vim.fn.getcompletion('{typed}', 'cmdline')")), completed);
    }
    for (subcommand, problem) in [
        ("aprove", "no subcommand `aprove`"),
        ("approve now", "takes no argument"),
        ("undo everything", "not `everything`"),
        ("attach missing.txt", "no file missing.txt"),
    ] {
        editor.run(subcommand);
        editor.is_told(problem);
    }
    editor.run("");
    editor.choose("messages");
    editor.sees("no subcommand `aprove`");
    assert!(process::below(editor.pid()).is_empty());

    // Only the server knows whether a draft waits from an earlier run.
    editor.keys("q");
    editor.run("revise");
    editor.is_told("No draft is waiting");
    editor.run("approve");
    editor.is_told("Nothing is waiting");
}

fn the_server_is_found_and_checked_or_the_way_out_is_given(world: &World, nvim: &Path) {
    world.write_program("tools/countersign", "touch ran");
    let editor = Neovim::start(world, nvim, &[]);
    editor.lua("require('countersign').setup({ server = '/nowhere/countersign' })");
    editor.run("ask go");
    editor.is_told("no program at /nowhere/countersign");
    editor.lua("require('countersign').setup({ server = '/bin/false' })");
    editor.run("ask go");
    editor.is_told("The server stopped with status 1");

    editor.lua("vim.env.PATH = 'tools:' .. vim.fn.getcwd() .. '/tools:' .. vim.env.PATH");
    editor.lua("require('countersign').setup({ autostart = true })");
    editor.wait("require('countersign.server').is_running()");
    editor.run("doctor");
    assert_has!(editor.sees("claude"), format!("The server is {}", world.bin.display()));
    assert!(!world.exists("ran"));
    editor.keys(":bwipeout<CR>");

    editor.keys(":Countersign token set claude<CR>a-dummy-token<CR>");
    editor.is_told("is stored");
    assert_lacks!(editor.string("vim.fn.execute('history all')"), "a-dummy-token");
    editor.run("token clear");
    editor.choose("claude (has a token)");
    editor.is_told("is removed");

    world.configure("default_agent = 3");
    editor.run("ask");
    editor.keys("Do not lose this<C-s>");
    assert_has!(editor.is_told("config.toml"), ":Countersign config");
    assert_eq!(editor.string("T.text(0)"), "Do not lose this\n");
    editor.run("config");
    editor.wait("T.text(0):find('default_agent = 3')");
}

fn the_help_covers_every_subcommand_mapping_option_and_highlight(world: &World, nvim: &Path) {
    let read = |name: &str| fs::read_to_string(plugin().join("doc").join(name)).unwrap();
    let (help, editor) = (read("countersign.txt"), Neovim::start(world, nvim, &[]));
    for list in [
        "vim.tbl_map(function(name) return '*:Countersign-' .. name .. '*' end, vim.fn.getcompletion('Countersign ', 'cmdline'))",
        "vim.tbl_filter(function(keys) return keys:find('countersign') end, vim.tbl_map(function(map) return map.lhs end, vim.api.nvim_get_keymap('')))",
        "vim.fn.getcompletion('Countersign', 'highlight')",
        "vim.tbl_keys(require('countersign'))",
        "vim.tbl_keys(require('countersign.config').options)",
        "vim.tbl_keys(require('countersign.config').options.keys)",
    ] {
        let names = editor.lua(list);
        assert_ne!(names, json!([]), "{list}");
        for name in names.as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
            assert!(help.contains(name), "the help does not mention {name}");
        }
    }

    world.write("doc/countersign.txt", help);
    editor.keys(":helptags doc<CR>:help countersign<CR>");
    assert_eq!(world.read("doc/tags"), read("tags"), "run :helptags editors/neovim/doc");
    assert_has!(editor.string("vim.fn.bufname()"), "countersign.txt");
}

/// A repository like this one, in `~/src/countersign`, whose server is built and is not on PATH.
fn clone_in_home(world: &World) {
    world.shell(&format!(
        "mkdir -p ~/src/countersign/editors && cd ~/src/countersign && cp -R '{}' editors/
         git init -q -b main . && git add -A && git commit -q -m Snapshot",
        plugin().display()
    ));
    fs::remove_file(world.bin.join("countersign")).unwrap();
    let build = format!(
        "root=$(git rev-parse --show-toplevel); mkdir -p $root/target/release; ln -sf '{}' $root/target/release/countersign",
        tools::countersign().display()
    );
    world.write_program(world.bin.join("cargo"), &build);
}

fn start_with_config<'a>(world: &'a World, config: &str) -> Neovim<'a> {
    world.write(world.home.join(".config/nvim/init.lua"), config);
    Neovim::with_arguments(world, &tools::nvim(), &[])
}

fn assert_installed(editor: &Neovim) {
    editor.run("restart");
    editor.is_told("The server is running");
    editor.keys(":help countersign<CR>");
    assert_has!(editor.string("vim.fn.bufname()"), "countersign.txt");
}

#[test]
fn the_documented_vim_pack_snippet_installs_it_and_build_makes_the_server() {
    let world = World::new();
    clone_in_home(&world);
    world.shell("cd ~/src/countersign; mkdir -p server/countersign; touch server/countersign/Cargo.toml; git add -A; git commit -q -m Server");
    let consent = "vim.fn.confirm = function() return 1 end\n";
    let editor =
        start_with_config(&world, &(consent.to_owned() + &documented("neovim.md", "vim.pack.add")));
    editor.run("ask go");
    editor.is_told("Run :Countersign build");
    editor.run("build");
    editor.is_told("The server is built");
    assert_installed(&editor);
}
