//! The steps that many tests take before they come to their subject.

use std::path::Path;

use crate::support::*;

impl<'a> Terminal<'a> {
    /// Opens the notes, which are empty unless the test has written them.
    pub fn on_notes(world: &'a World, size: (u16, u16), nvim: &Path) -> Self {
        if !world.exists(NOTES) {
            world.write(NOTES, "");
        }
        Self::neovim(world, size, nvim, NOTES)
    }

    /// Opens the notes, and starts a turn with these replies.
    pub fn in_turn(
        world: &'a World,
        size: (u16, u16),
        nvim: &Path,
        replies: impl IntoIterator<Item = Reply>,
    ) -> Self {
        world.model.script(replies);
        let terminal = Self::on_notes(world, size, nvim);
        terminal.types(":Countersign ask go\n");
        terminal
    }

    /// Waits for the only request, opens it, and returns the screen once that holds a text.
    #[track_caller]
    pub fn reviews(&self, text: &str) -> String {
        self.sees("1 waiting");
        self.types(":Countersign review\n");
        self.sees(text)
    }
}

impl<'a> Neovim<'a> {
    /// Starts a turn with these replies, and approves its first command in the review.
    #[track_caller]
    pub fn with_approved_command(
        world: &'a World,
        nvim: &Path,
        replies: impl IntoIterator<Item = Reply>,
    ) -> Self {
        let editor = Self::start(world, nvim, &[]);
        editor.propose(replies);
        editor.run("review");
        editor.sees("asks to run a command");
        editor.keys("\\A");
        editor
    }
}
