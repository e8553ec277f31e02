//! A headless Neovim with the plugin, driven by keys and inspected through Lua.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};

use countersign_tests::DEADLINE;

use crate::support::*;

pub struct Neovim<'a> {
    pub world: &'a World,
    child: Child,
    channel: UnixStream,
}

/// A Lua string literal.
pub fn quoted(text: &str) -> String {
    format!("[==[\n{text}]==]")
}

impl<'a> Neovim<'a> {
    pub fn start(world: &'a World, program: &Path, files: &[&str]) -> Self {
        let with_plugin = format!("lua vim.opt.rtp:prepend([[{}]])", plugin().display());
        Self::with_arguments(world, program, &[&["--clean", "--cmd", &with_plugin], files].concat())
    }

    pub fn with_arguments(world: &'a World, program: &Path, arguments: &[&str]) -> Self {
        let (channel, theirs) = UnixStream::pair().unwrap();
        channel.set_read_timeout(Some(DEADLINE)).unwrap();
        let far_end = tools::repository().join("tests/terminal/headless.lua");
        let child = world
            .command(program)
            .args(["--headless", "-n", "--cmd", "set columns=160 lines=50", "-S"])
            .arg(far_end)
            .args(arguments)
            .stdin(OwnedFd::from(theirs.try_clone().unwrap()))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { world, child, channel }
    }

    /// Opens the notes, and has the agent propose capitals on these lines.
    pub fn with_proposal(world: &'a World, program: &Path, changed: &[usize]) -> Self {
        world.write(NOTES, lines(&[]));
        let editor = Self::start(world, program, &[NOTES]);
        editor.propose([read(NOTES), write(NOTES, &lines(changed))]);
        editor
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Evaluates an expression, or runs statements.
    #[track_caller]
    pub fn lua(&self, code: &str) -> Value {
        writeln!(&self.channel, "{}", json!(code)).unwrap();
        let mut line = Vec::new();
        if let Err(error) = BufReader::new(&self.channel).read_until(b'\n', &mut line) {
            panic!("Neovim did not answer `{code}`, so it may be waiting for a key: {error}");
        }
        let mut answer: Value =
            serde_json::from_str(&String::from_utf8_lossy(&line)).expect("Neovim is still running");
        assert_eq!(answer["ok"], true, "`{code}` failed: {}", answer["value"]);
        answer["value"].take()
    }

    #[track_caller]
    pub fn string(&self, code: &str) -> String {
        self.lua(code).as_str().unwrap().to_owned()
    }

    /// Types keys in Vim's notation, and returns once they have been read.
    #[track_caller]
    pub fn keys(&self, keys: &str) {
        self.wait("T.has_looked()");
        self.lua(&format!("vim.api.nvim_input({})", quoted(keys)));
        self.lua("nil");
    }

    /// Runs a subcommand of `:Countersign`.
    #[track_caller]
    pub fn run(&self, subcommand: &str) {
        self.wait("T.has_looked()");
        self.lua(&format!("vim.cmd({})", quoted(&format!("Countersign {subcommand}"))));
    }

    #[track_caller]
    pub fn wait(&self, condition: &str) {
        wait_for(condition, || match self.lua(condition) {
            Value::Null | Value::Bool(false) => Err(self.string("T.report()")),
            _ => Ok(()),
        });
    }

    /// Waits until a window of this tab page holds a text, and returns all that they hold.
    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        self.wait(&format!("T.page():find({}, 1, true)", quoted(text)));
        self.string("T.page()")
    }

    /// Waits for a message that holds a text, and forgets the messages so far.
    #[track_caller]
    pub fn is_told(&self, text: &str) -> String {
        self.wait(&format!("table.concat(T.messages):find({}, 1, true)", quoted(text)));
        let told = self.string("table.concat(T.messages, '\\n')");
        assert_lacks!(told, "stack traceback");
        self.lua("T.messages = {}");
        told
    }

    #[track_caller]
    pub fn choose(&self, label: &str) {
        self.wait(&format!("T.choose({})", quoted(label)));
    }

    #[track_caller]
    pub fn answer(&self, text: &str) {
        self.wait(&format!("T.answer({})", quoted(text)));
    }

    /// The text of a file's buffer.
    #[track_caller]
    pub fn buffer(&self, path: &str) -> String {
        self.string(&format!("T.text(vim.fn.bufadd({}))", quoted(path)))
    }

    #[track_caller]
    pub fn wait_for_buffer(&self, path: &str, text: &str) {
        self.wait(&format!("T.text(vim.fn.bufadd({})) == {}", quoted(path), quoted(text)));
    }

    #[track_caller]
    pub fn wait_for_pending(&self, count: usize) {
        self.wait(&format!("T.pending() == {count}"));
    }

    /// Starts a turn with these replies, and waits for its first approval.
    #[track_caller]
    pub fn propose(&self, replies: impl IntoIterator<Item = Reply>) {
        self.world.model.script(replies);
        self.run("ask go");
        self.wait("T.pending() > 0");
    }

    /// Opens the next edit, and waits until the cursor is in its proposal.
    #[track_caller]
    pub fn review(&self) {
        self.run("review");
        self.wait("vim.fn.bufname():find('^countersign://proposed/')");
    }

    /// Waits until this many turns have ended.
    #[track_caller]
    pub fn finish_turn(&self, turns: usize) {
        self.wait(&format!(
            "local status = require('countersign.status')
             local now = status.conversation()
             return now and now.turns == {turns} and not status.is_in_turn(now)"
        ));
    }
}

impl Drop for Neovim<'_> {
    /// Fails the test if Neovim met an error that no step expected, or if a process outlives it.
    fn drop(&mut self) {
        let errors = (!std::thread::panicking())
            .then(|| (self.string("vim.v.errmsg"), self.string("table.concat(T.messages)")));
        let below = process::below(self.pid());
        let _ = self.child.kill();
        let _ = self.child.wait();
        if let Some((error, messages)) = errors {
            assert_eq!(error, "");
            assert_lacks!(messages, "stack traceback");
            if !below.is_empty() {
                process::wait_until_ended(&below);
            }
        }
    }
}
