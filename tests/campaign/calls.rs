//! The tool calls of a turn. Each has a file of its own, which shows whether it took effect, and how often.

use countersign_protocol::methods::{ALLOW_ALWAYS, APPROVE, REJECT, REJECT_HUNK};
use countersign_tests::model::{bash, edit, write};
use countersign_tests::{Reply, World};
use fastrand::Rng;

pub struct Call {
    pub file: String,
    pub reply: Reply,
    /// The code of its diagnostic.
    pub code: &'static str,
    pub before: Option<String>,
    /// What approving it leaves in the file.
    pub after: String,
    /// The commands that the user is to decide it with.
    pub decisions: Vec<&'static str>,
    /// Those that were sent, and those that the server acknowledged.
    pub sent: Vec<&'static str>,
    pub acknowledged: Vec<&'static str>,
}

impl Call {
    /// Also writes the files that the call needs.
    pub fn invent(world: &World, random: &mut Rng) -> Self {
        let file = format!("file-{:08x}", random.u32(..));
        let verdict = if random.u8(..4) == 0 { REJECT } else { APPROVE };
        let append = format!("echo once >> {file}");
        let text = |first: &str, last: &str| format!("{first}\n{}{last}\n", "same\n".repeat(20));
        let command = |line: &str, decision| Self {
            file: file.clone(),
            reply: bash(line),
            code: "command",
            before: Some("before\n".into()),
            after: "before\nonce\n".into(),
            decisions: vec![decision],
            sent: Vec::new(),
            acknowledged: Vec::new(),
        };
        let change = |reply, before, after| Self {
            reply,
            code: "edit",
            before,
            after,
            ..command("", verdict)
        };
        let call = match random.u8(..7) {
            0 => change(write(&file, "new\n"), None, "new\n".into()),
            1 => change(edit(&file, "top", "TOP"), Some(text("top", "end")), text("TOP", "end")),
            // With a hunk rejected, Countersign writes the file in place of the agent.
            2 => Self {
                decisions: vec![REJECT_HUNK, APPROVE],
                ..change(
                    write(&file, &text("TOP", "END")),
                    Some(text("top", "end")),
                    text("top", "END"),
                )
            },
            3 => {
                world.write_program(format!("{file}.sh"), &append);
                command(&format!("./{file}.sh"), ALLOW_ALWAYS)
            }
            4 => {
                command(&format!("setsid sleep 600 >/dev/null 2>&1 & {append}; sleep 0.1"), verdict)
            }
            _ => command(&append, verdict),
        };
        call.before.iter().for_each(|text| world.write(&file, text));
        call
    }
}

pub fn approves(decisions: &[&str]) -> bool {
    decisions.contains(&APPROVE) || decisions.contains(&ALLOW_ALWAYS)
}
