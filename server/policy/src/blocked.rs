//! Recognises what the sandbox blocked in a command's output, and says what to do about it.

use crate::needs::{NETWORK_MARK, explain_missed, missed_login};

/// How a read-only mount's refusal is worded.
const CERTAIN: [&str; 2] = ["read-only file system", "EROFS"];
/// How Landlock's and macOS's refusals are worded, and also many that have nothing to do with the sandbox.
const POSSIBLE: [&str; 4] = ["permission denied", "operation not permitted", "EACCES", "EPERM"];
/// Such a refusal is about something other than a write.
const NOT_A_WRITE: [&str; 6] =
    ["publickey", "please try again", "reading", "cat: ", "grep: ", "rg: "];
/// Git replaces its config by renaming, which fails on a mount point.
const GIT_CONFIG: [&str; 2] = ["could not write config file", "could not lock config file"];

/// A second sandbox cannot start inside that of macOS.
const NESTED_SANDBOX: &str = "sandbox_apply: Operation not permitted";

const QUOTED_CHARACTERS: usize = 200;
const LET_HOOK_WRITE: &str = "Add what it writes to `sandbox_writable` in your config.toml.";

/// How the model hears of a write that was seen to be stopped. Its command's output then needs no other explanation.
pub const STOPPED: &str = "the sandbox stopped this command from writing";

pub const WAYS_OUT: &str = "Do not work round that. If it matters, tell the user, who is being offered \"Run outside the sandbox\", \
    or run the same command again, which asks them. A folder that commands always need belongs in `sandbox_writable` in \
    their Countersign config.";

/// A paragraph for the user and the model.
pub fn explain_blocked(output: &str) -> Option<String> {
    let of_call = || explain_blocked_call(output).filter(|_| !output.contains(STOPPED));
    missed_login(output).map(explain_missed).or_else(of_call)
}

/// The same, but for logins.
pub fn explain_blocked_call(output: &str) -> Option<String> {
    explain_no_network(
        output,
        &NOT_GATED,
        "lets a command make only TCP connections, and look up only addresses",
    )
    .or_else(|| explain_blocked_write(output))
}

/// Like [`explain_blocked`], where a command has the whole network or none.
pub fn explain_blocked_offline(output: &str) -> Option<String> {
    explain_no_network(
        output,
        &OFFLINE,
        "gives the network only to a command that evidently needs it",
    )
    .or_else(|| explain_blocked(output))
}

fn explain_no_network(output: &str, signs: &[&str], rule: &str) -> Option<String> {
    let lower = output.to_ascii_lowercase();
    signs.iter().any(|text| lower.contains(text)).then(|| {
        format!(
            "The sandbox {rule}. If that is why this failed, and the user has not refused it, end the command with \
             `{NETWORK_MARK}` to ask for the whole network."
        )
    })
}

/// How programs word the lack of a kind of socket or of look-up, in lower case.
const NOT_GATED: [&str; 9] = [
    "protocol not supported",
    "ping: socket",
    "bind einval",
    "socketexception: operation not supported",
    "querya econnrefused",
    "querysrv ",
    "querytxt ",
    "querymx ",
    "status: refused",
];

/// It quotes the line of `output` that it rests on.
pub fn explain_blocked_write(output: &str) -> Option<String> {
    let find = |wanted: &[&str], unwanted: &[&str]| {
        let line = output.lines().find(|line| {
            // Phrases come in any case; an error code counts only in capitals.
            let lower = line.to_ascii_lowercase();
            let mentions = |text: &&str| line.contains(text) || lower.contains(text);
            wanted.iter().any(mentions) && !unwanted.iter().any(mentions)
        })?;
        Some(
            line.trim()
                .chars()
                .filter(|c| !c.is_control())
                .take(QUOTED_CHARACTERS)
                .collect::<String>(),
        )
    };
    if output.contains(NESTED_SANDBOX) {
        return Some(format!(
            "This command starts a sandbox of its own, which macOS refuses inside another. Swift does without one if it is \
             given `--disable-sandbox`. {WAYS_OUT}"
        ));
    }
    let (line, certainty) = match find(&CERTAIN, &[]).or_else(|| find(&GIT_CONFIG, &[])) {
        Some(line) => (line, "blocked"),
        None => (find(&POSSIBLE, &NOT_A_WRITE)?, "may have blocked"),
    };
    let is_git = line.contains(".git/") || GIT_CONFIG.iter().any(|text| line.contains(text));
    let rule = match is_git {
        true => {
            "Git's hooks and config cannot be changed in this way, since they would later run unconfined."
        }
        false => "Commands can write only to the workspace and their temporary folder.",
    };
    Some(format!("The sandbox {certainty} a write ({line}). {rule} {WAYS_OUT}"))
}

/// How programs word a missing network, in lower case.
const OFFLINE: [&str; 7] = [
    "network is unreachable",
    "resolve host",
    "name resolution",
    "enetunreach",
    "eai_again",
    "enotfound",
    "dns error",
];

/// Like [`explain_blocked`], for a command in a draft, where other rules hold.
pub fn explain_blocked_in_draft(output: &str) -> Option<String> {
    let rule = "keeps a draft's command from any host that the user has not agreed to";
    if let Some(explanation) = explain_no_network(output, &OFFLINE, rule) {
        return Some(explanation);
    }
    explain_blocked(output).map(|_| {
        "A command in a draft can write only to the draft and $TMPDIR, and cannot use secret files or the user's logins.".to_owned()
    })
}

/// Why a hook failed, if its `errors` show that the sandbox stopped it.
pub fn explain_blocked_hook(errors: &str) -> Option<String> {
    explain_blocked_write(errors)?;
    stopped_hook(errors, LET_HOOK_WRITE)
}

pub fn explain_hooks_write(path: &str) -> String {
    format!("The sandbox stopped it from writing `{path}`. {LET_HOOK_WRITE}")
}

pub fn explain_blocked_hook_in_draft(errors: &str) -> Option<String> {
    explain_blocked_in_draft(errors)?;
    stopped_hook(
        errors,
        "In a draft it has no network and can write only to the draft. The user can choose another mode.",
    )
}

fn stopped_hook(errors: &str, remedy: &str) -> Option<String> {
    Some(format!("The sandbox stopped it ({}). {remedy}", errors.trim().lines().last()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocked_writes_are_explained_and_other_failures_are_not() {
        for (output, expected) in [
            (
                "ok\ntouch: cannot touch '/opt/x': Read-only file system\n",
                Some("blocked a write (touch: cannot"),
            ),
            ("npm error code EROFS", Some("belongs in `sandbox_writable`")),
            ("bash: line 1: /opt/x: Permission denied", Some("may have blocked")),
            (
                "error: could not write config file .git/config: Device or resource busy",
                Some("Git's hooks and config"),
            ),
            (
                "cp: cannot create '.git/hooks/pre-commit': Read-only file system",
                Some("Git's hooks and config"),
            ),
            ("git@example.com: Permission denied (publickey).", None),
            ("sandbox-exec: sandbox_apply: Operation not permitted", Some("--disable-sandbox")),
            ("grep: .env: Permission denied", None),
            ("error[E0308]: mismatched types in deeper_module and zerofs", None),
            ("", None),
        ] {
            match (explain_blocked_write(output), expected) {
                (Some(explanation), Some(part)) => {
                    assert!(explanation.contains(part), "{explanation}")
                }
                (explanation, expected) => assert_eq!(explanation.as_deref(), expected, "{output}"),
            }
        }
    }
}
