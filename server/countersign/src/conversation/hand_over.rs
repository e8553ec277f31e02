//! The command with which the user goes on with a conversation in a terminal, outside the gate.

use countersign_core::action::Mode;
use countersign_protocol::{Level, ShellLine};

use super::context::Context;
use crate::agents::Profile;
use crate::editor::Notice;
use crate::failure::{Result, fail};

pub fn line(cx: &Context) -> Result<ShellLine> {
    let (state, kind) = (cx.state(), Profile::named(&cx.state().agent, &cx.policy.config)?.kind);
    let Some((program, sessions)) = kind.program.zip(kind.sessions) else {
        fail!(
            "Countersign cannot hand a conversation with {} to a terminal. Export it instead.",
            state.agent
        )
    };
    if state.mode == Mode::Draft {
        fail!(
            "A terminal would not see the draft. Land or discard it, and choose another mode first."
        );
    }
    let Some(token) = state.agent_session.as_deref().filter(|_| state.turn > 0) else {
        fail!("The agent has no session to go on with yet. Send a prompt first.")
    };
    let root = cx.project.root().to_string_lossy();
    let quoted = |word| shlex::try_quote(word).ok().filter(|it| !it.contains(char::is_control));
    let (Some(root), Some(token)) = (quoted(&root), quoted(token)) else {
        fail!(
            "The project's path has a control character, so it cannot be typed into a terminal. Rename the folder."
        )
    };
    let line = format!("cd {root} && {program} {} {token}", sessions.resume);
    if !cx.editor.is_extension {
        cx.editor.tell(Notice::new(Level::Info, format!("Run this in a terminal: {line}")));
    }
    Ok(ShellLine { line })
}
