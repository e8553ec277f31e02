//! An editor in a tmux of its own, driven by real keys and read from the screen.

use std::path::Path;

use crate::support::*;

pub struct Terminal<'a> {
    world: &'a World,
    size: (u16, u16),
}

impl<'a> Terminal<'a> {
    pub fn start(world: &'a World, size: (u16, u16), program: &Path, arguments: &[&str]) -> Self {
        let config = world.root.join("tmux.conf");
        let settings =
            "set -g status off\nset -s escape-time 0\nset -g default-terminal tmux-256color\n";
        world.write(&config, settings);
        let terminal = Self { world, size };
        let (columns, rows) = (size.0.to_string(), size.1.to_string());
        let session =
            ["-f", config.to_str().unwrap(), "new-session", "-d", "-x", &columns, "-y", &rows];
        let command = ["-e", "COLORTERM=truecolor", program.to_str().unwrap()];
        terminal.tmux(&[&session, &command[..], arguments].concat());
        terminal
    }

    pub fn neovim(world: &'a World, size: (u16, u16), program: &Path, file: &str) -> Self {
        let with_plugin = format!("lua vim.opt.rtp:prepend([[{}]])", plugin().display());
        let arguments =
            ["--clean", "-n", "--cmd", &with_plugin, "--cmd", "set termguicolors", file];
        let terminal = Self::start(world, size, program, &arguments);
        terminal.sees(file);
        terminal
    }

    fn command(&self) -> std::process::Command {
        let mut command = self.world.command(tools::system("tmux"));
        command.args(["-u", "-S"]).arg(self.world.root.join("tmux.sock"));
        command
    }

    #[track_caller]
    fn tmux(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().unwrap();
        assert!(output.status.success(), "tmux {arguments:?} failed: {output:?}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Types text. A line feed is the Enter key.
    #[track_caller]
    pub fn types(&self, text: &str) {
        self.tmux(&["send-keys", "-l", "--", &text.replace('\n', "\r")]);
    }

    /// Presses a key by its name in tmux, such as `Escape` or `C-s`.
    #[track_caller]
    pub fn presses(&self, key: &str) {
        self.tmux(&["send-keys", key]);
    }

    /// Types a decision, as late as a person who has looked at the screen would.
    #[track_caller]
    pub fn decides(&self, keys: &str) {
        std::thread::sleep(std::time::Duration::from_millis(450));
        self.types(keys);
    }

    #[track_caller]
    pub fn resize(&self, (columns, rows): (u16, u16)) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    #[track_caller]
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> String {
        self.wait(&format!("{text:?} on the screen"), |screen| screen.contains(text))
    }

    /// Types keys until they bring up a text, and presses Escape between tries.
    #[track_caller]
    pub fn retries(&self, keys: &str, text: &str) {
        wait_for(&format!("{keys:?} to bring up {text:?}"), || {
            self.types(keys);
            let appeared = (0..40).any(|_| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                self.screen().contains(text)
            });
            if appeared {
                return Ok(());
            }
            let screen = self.screen();
            self.presses("Escape");
            Err(screen)
        });
    }

    #[track_caller]
    pub fn sees_twice(&self, text: &str) -> String {
        self.wait(&format!("{text:?} twice"), |screen| screen.matches(text).count() >= 2)
    }

    #[track_caller]
    pub fn no_longer_sees(&self, text: &str) -> String {
        self.wait(&format!("{text:?} to leave the screen"), |screen| !screen.contains(text))
    }

    #[track_caller]
    fn wait(&self, what: &str, holds: impl Fn(&str) -> bool) -> String {
        let mut screen = String::new();
        wait_for(what, || {
            screen = self.screen();
            if holds(&screen) { Ok(()) } else { Err(screen.clone()) }
        });
        screen
    }

    /// Starts to keep all that the editor writes to its terminal. What it returns gives that.
    pub fn record(&self) -> impl Fn() -> String + use<> {
        let file = self.world.root.join("printed");
        self.tmux(&["pipe-pane", &format!("cat > {}", file.display())]);
        move || String::from_utf8_lossy(&std::fs::read(&file).unwrap_or_default()).into()
    }

    /// The editor and everything that it has started.
    pub fn processes(&self) -> Vec<process::Process> {
        process::below(self.tmux(&["display-message", "-p", "#{pid}"]).trim().parse().unwrap())
    }

    /// Keeps the screen with its colours in `target/tmp/screens`, for a person to look at.
    pub fn keep_screen(&self, name: &str) {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screens");
        std::fs::create_dir_all(&folder).unwrap();
        let screen = self.tmux(&["capture-pane", "-p", "-e", "-N"]);
        std::fs::write(folder.join(format!("{name}-{}.ansi", self.size.0)), screen).unwrap();
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        // This tmux is the test's own. It has gone already if the editor has quit.
        let _ = self.command().arg("kill-server").output();
    }
}
