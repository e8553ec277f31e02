//! Turns what the user sent into a prompt for the agent.

use countersign_agents::{Prompt, is_command};
use countersign_core::event::Event;
use countersign_core::{limits, visible};
use countersign_protocol::{AttachmentPreview, Decision, Level, Revision, StartTurn};

use super::approvals::{Approvals, Subject, Verb};
use super::context::Context;
use crate::attachments::{Gathered, Sources};
use crate::failure::{Result, fail};
use crate::wire;

/// A prompt with its attachments read.
pub struct Outgoing {
    turn: StartTurn,
    gathered: Gathered,
    /// As the transcript has it, with the line comments on a draft. The model gets those with the rest of the review.
    shown: String,
}

impl Outgoing {
    /// Blocks. `comments` are those on a draft's lines.
    pub fn new(
        sources: &Sources,
        comments: Option<(String, String)>,
        mut turn: StartTurn,
    ) -> Result<Self> {
        let mut shown = turn.prompt.clone();
        if let Some((typed, quoted)) = comments {
            shown = format!("{shown}\n\n{quoted}").trim_start().into();
            // Names of files and quoted lines are the model's words, so mentions are taken from what was typed alone.
            turn.attachments.get_or_insert_default().extend(sources.mentioned_in(&typed));
            if turn.prompt.trim().is_empty() {
                turn.prompt = "Go on from my comments on the draft.".into();
            }
        }
        if turn.prompt.trim().is_empty() {
            fail!("The prompt is empty. Say what the agent should do.");
        }
        if turn.prompt.len() > limits::PROMPT_BYTES {
            let most = limits::PROMPT_BYTES >> 20;
            fail!("The prompt is longer than {most} MiB. Put the text in a file, and name that.");
        }
        Ok(Self { gathered: sources.gather(&turn)?, turn, shown })
    }

    /// Starts a turn with it, or adds it to the one that runs.
    pub fn journal(self, cx: &mut Context) -> Result<Prompt> {
        let Gathered { previews, texts, images, unmatched } = self.gathered;
        let (sent, withheld): (Vec<_>, Vec<_>) =
            previews.into_iter().partition(|it| it.withheld.is_none());
        let is_queued = cx.state().running;
        // A prompt that waits may outlast the server, so its mentions are journalled too.
        let attached = match is_queued {
            true => sent.iter().map(|it| wire::attached(&it.attachment)).collect(),
            false => self.turn.attachments.iter().flatten().map(wire::attached).collect(),
        };
        let text = text_for_agent(self.turn);
        let is_command = is_command(&text);
        let reaches_model = !cx.kind().is_local_command(&text);
        let takes_news =
            reaches_model && !is_queued && (!is_command || cx.kind().commands_take_context);
        let standing = cx.state().untold.iter().filter(|_| takes_news).cloned().collect();
        let (item, attachments) = (cx.next_item(), sent.into_iter().map(|it| it.label).collect());
        cx.commit(
            Event::Prompted {
                item,
                text: self.shown,
                attachments,
                attached,
                is_command,
                is_queued,
            }
            .into(),
        )?;
        for AttachmentPreview { label, withheld, .. } in withheld {
            let why = withheld.unwrap_or_default();
            cx.announce(Level::Warning, format!("{label} was withheld: {why}."));
        }
        for name in unmatched {
            cx.note(format!("No file or folder is called {name}, so that stayed a word."));
        }
        Ok(Prompt {
            ids: Vec::from_iter(is_queued.then_some(item)),
            text,
            standing,
            context: texts,
            images,
            mode: cx.state().mode,
        })
    }
}

/// The turn that asks for another round of a draft. Comments that come with it join the review's first.
pub fn revision(
    cx: &mut Context,
    approvals: &mut Approvals,
    revision: Revision,
) -> Result<StartTurn> {
    let file_named = |approvals: &Approvals, id: &str| {
        let wanted = Subject::parse(id).filter(|(conversation, _)| *conversation == cx.id);
        match wanted.and_then(|(_, subject)| Some((subject, approvals.entry(subject)?))) {
            Some((subject @ Subject::File(_), entry)) => Ok((subject, entry.file.clone())),
            _ => fail!("`{id}` is not a file of this draft as it is now. Nothing was sent."),
        }
    };
    let about = revision.about.map(|id| file_named(approvals, &id)).transpose()?;
    let files = revision.files.into_iter().flatten();
    let files = files.map(|it| Ok((file_named(approvals, &it.id)?, it.comments)));
    for ((subject, file), comments) in files.collect::<Result<Vec<_>>>()? {
        let digest = file.marks.digest.to_string();
        let decision = Decision { digest, comments: Some(comments), ..Decision::default() };
        approvals.decide(cx, subject, Verb::Comment, &decision)?;
    }
    let mut turn =
        StartTurn { prompt: revision.prompt.unwrap_or_default(), ..StartTurn::default() };
    match about {
        _ if turn.prompt.trim().is_empty() && approvals.draft.comments().is_none() => {
            fail!("Say what the agent should change, in a prompt or in comments on lines.")
        }
        Some((_, file)) if !turn.prompt.trim().is_empty() => {
            let sources = Sources::new(&cx.project, cx.scope(), &cx.editor, Ok(Vec::new()));
            // The file's name is the model's word, so it must not count as a mention.
            (turn.attachments, turn.literal) =
                (Some(sources.mentioned_in(&turn.prompt)), Some(true));
            turn.prompt = format!("About {}:\n{}", visible::path(file.new_path()), turn.prompt);
        }
        _ => {}
    }
    Ok(turn)
}

/// Agents run a prompt that starts with `/` or `$` as a command of theirs, which only the user's own typing may do.
fn text_for_agent(turn: StartTurn) -> String {
    // What counts as space before the mark differs between agents, so only a word is a safe start.
    if turn.literal == Some(true) && !turn.prompt.starts_with(char::is_alphanumeric) {
        format!("The task:\n{}", turn.prompt)
    } else {
        turn.prompt
    }
}
