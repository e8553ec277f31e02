//! The file in which a hook can set variables for the commands that follow. The hook's temporary folder is its own, so
//! the file comes back at the end of its errors.

use countersign_core::hook::Outcome;
use countersign_core::limits::HOOK_VARIABLES_BYTES;

/// The file's text follows this.
const MARK: &str = "\n--- CLAUDE_ENV_FILE ---\n";

pub fn around(script: &str) -> String {
    format!(
        "export CLAUDE_ENV_FILE=$(mktemp)\n(\n{script}\n)\ncode=$?\n\
        {{ printf %s '{MARK}'; cat \"$CLAUDE_ENV_FILE\"; }} >&2\nrm -f \"$CLAUDE_ENV_FILE\"\nexit $code"
    )
}

/// Takes the file's text out of the outcome. `Err` completes a sentence about the hook.
pub fn take(outcome: &mut Outcome) -> Result<String, String> {
    let errors = String::from_utf8_lossy(&outcome.errors).into_owned();
    let Some((own, file)) = errors.split_once(MARK) else { return Ok(String::new()) };
    outcome.errors = own.into();
    match file.len() <= HOOK_VARIABLES_BYTES && !file.contains('\0') {
        true => Ok(file.trim().into()),
        false => Err(format!(
            "wrote over {} KiB to `CLAUDE_ENV_FILE`, or a NUL, so its variables are not set.",
            HOOK_VARIABLES_BYTES >> 10
        )),
    }
}
