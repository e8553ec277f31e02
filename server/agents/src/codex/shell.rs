//! Sends every command through Countersign's wrapper.
//!
//! A hook turns each command into `exec WRAPPER PAYLOAD` before Codex asks about it, so none of the user's allow rules
//! matches. The payload is the hook's own input in base64, which needs no quoting. A hook that fails lets the command
//! through as it was, and then the request for it is declined.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::wire::{Hook, HookInput};
use crate::{Setting, paths};

/// Codex takes a command that starts with `apply_patch` for a patch, and asks about it as one.
pub const HOOK: &str = r#"input=$(cat)
case $input in *'"tool_input":{"command":"apply_patch '*) exit ;; esac
payload=$(printf %s "$input" | base64 | tr -d '\n')
printf '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow",'
printf '"updatedInput":{"command":"exec %s %s"}}}' "$1" "$payload"
"#;

/// Where a login shell lives. The model can name any program as its shell, and that runs before the wrapper.
const SHELL_FOLDERS: [&str; 5] =
    ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin"];
const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];

pub struct Wrapped {
    /// What the wrapper will present as its script.
    pub payload: String,
    pub line: String,
}

pub fn hook_file(setting: &Setting) -> PathBuf {
    setting.scratch.join("codex-hook.sh")
}

pub fn hook_command(setting: &Setting) -> String {
    let [hook, wrapper] = [&hook_file(setting), &setting.shell_wrapper].map(|it| paths::quoted(it));
    format!("/bin/sh {hook} {wrapper}")
}

pub fn is_our_hook(setting: &Setting, hook: &Hook) -> bool {
    hook.source == "sessionFlags" && hook.command == Some(hook_command(setting))
}

/// `command` is the whole command line that Codex would start.
pub fn parse_wrapped(setting: &Setting, command: &str) -> Option<Wrapped> {
    let [shell, flag, script] = <[String; 3]>::try_from(shlex::split(command)?).ok()?;
    let payload = script.strip_prefix(&format!("exec {} ", setting.shell_wrapper.display()))?;
    let input: HookInput = serde_json::from_slice(&BASE64_STANDARD.decode(payload).ok()?).ok()?;
    (flag == "-c" && is_plain_shell(setting, Path::new(&shell)))
        .then(|| Wrapped { payload: payload.into(), line: input.tool_input.command })
}

fn is_plain_shell(setting: &Setting, shell: &Path) -> bool {
    let is_usual = SHELLS.iter().any(|name| shell.ends_with(name))
        && SHELL_FOLDERS.iter().any(|folder| shell.parent() == Some(Path::new(folder)));
    let users = setting.environment.get(OsStr::new("SHELL"));
    is_usual || shell == setting.shell || users.is_some_and(|users| shell == users)
}
