//! What each of the user's commands does to one approval.

use countersign_core::action::{Action, Question};
use countersign_core::decide::{Input, Refusal, Seen};
use countersign_core::event::{HunkState, ItemId};
use countersign_core::review::{self, File, View};
use countersign_core::verdict::Decider;
use countersign_core::visible;
use countersign_protocol::{Decision, Side};

use crate::conversation::context::Context;
use crate::conversation::entry::Entry;
use crate::conversation::writer::Task;
use crate::failure::{Result, fail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Approve,
    AllowAlways,
    RunUnsandboxed,
    Answer,
    Reject,
    Hunk(HunkState),
    Amend,
    Comment,
    Resolve,
    Reopen,
    Reset,
}

/// What is left to do about a decision.
pub enum Outcome {
    Waits,
    /// It is not in the journal yet, since what it grants must be worked out first.
    Allowed {
        seen: Seen,
        consent: Consent,
        remarks: Option<String>,
    },
    /// It is in the journal. `message` is for the model.
    Denied {
        call: ItemId,
        message: String,
    },
    Write(Task),
}

/// What the user or a rule agreed to.
pub enum Consent {
    AsAsked,
    OutsideSandbox,
    Answers(Vec<String>),
    /// `amended` is the user's own text.
    Plan {
        amended: Option<String>,
        in_draft: bool,
    },
}

impl Verb {
    /// The others never settle an approval, and answer with its review.
    pub fn decides(self) -> bool {
        !matches!(self, Self::Amend | Self::Comment | Self::Resolve | Self::Reopen | Self::Reset)
    }
}

/// A copy of the entry's file with the decision on it, and what that was in words.
pub(super) fn work_on(
    cx: &Context,
    entry: &Entry,
    verb: Verb,
    decision: &Decision,
) -> Result<(File, String)> {
    let (mut file, view) = (entry.file.clone(), &entry.view);
    let base = decision.base.as_deref().and_then(|base| base.parse().ok());
    let hunk = match decision.hunk {
        Some(hunk) if hunk >= file.marks.hunks.len() => {
            return Err(Refusal::NoSuchHunk(hunk).into());
        }
        hunk => hunk,
    };
    let text = decision.text.as_deref();
    let amendment =
        text.filter(|_| matches!(verb, Verb::Approve | Verb::AllowAlways | Verb::Amend));
    if amendment.is_some() || verb == Verb::Resolve {
        refuse_if_redacted(cx, &file, view)?;
    }
    if let Some(text) = amendment {
        file.amend(view, text, base)?;
    }
    for comment in decision.comments.iter().flatten() {
        file.comment(text.unwrap_or(&view.merged), comment.line as usize, &comment.text)?;
    }
    let mut decide = |hunk: Option<usize>, state| {
        file.marks.decide(hunk, state, decision.reason.clone());
        let what = hunk.map_or("the file".into(), |hunk| format!("hunk {}", hunk + 1));
        let verb = match state {
            HunkState::Accepted => "accepted",
            HunkState::Rejected => "rejected",
            HunkState::Undecided => "is undecided again",
        };
        format!("{what} {verb}. {}", decision.reason.as_deref().unwrap_or_default())
    };
    let what = match verb {
        Verb::Approve | Verb::AllowAlways => decide(None, HunkState::Accepted),
        Verb::Reject => decide(None, HunkState::Rejected),
        Verb::Hunk(_) if hunk.is_none() => fail!("Say which `hunk` this decision is about."),
        Verb::Hunk(state) => decide(hunk, state),
        Verb::Reopen => decide(hunk, HunkState::Undecided),
        Verb::Amend if text.is_none() => fail!("An amendment needs the whole file as `text`."),
        Verb::Amend => "amended by the user".into(),
        Verb::Comment => "commented on by the user".into(),
        Verb::Reset => {
            file.reset();
            "is the agent's own proposal again".into()
        }
        Verb::Resolve if base != Some(view.name()) => {
            return Err(review::Refusal::NoSuchConflict.into());
        }
        Verb::Resolve => {
            let (side, whose) = match decision.side {
                Some(Side::Mine) => (review::Side::Mine, "user's"),
                Some(Side::Theirs) => (review::Side::Theirs, "agent's"),
                None => fail!("Say whose `side` stays: `mine` or `theirs`."),
            };
            file.resolve(view, decision.conflict.unwrap_or_default(), side)?;
            format!("a conflict resolved for the {whose} side")
        }
        Verb::Answer | Verb::RunUnsandboxed => return Err(Refusal::WrongKind.into()),
    };
    Ok((file, what))
}

/// A decision on a call that has no text to review. `chosen` holds a question's answers so far.
pub(super) fn on_request(
    cx: &mut Context,
    seen: Seen,
    (action, chosen): (&Action, &mut Vec<Vec<String>>),
    verb: Verb,
    decision: &Decision,
) -> Result<Outcome> {
    if let (Verb::Answer, Action::Question { questions }) = (verb, action) {
        check_answers(questions, decision.answers.as_deref().unwrap_or_default())?;
    }
    let consent = match (verb, action) {
        (Verb::Reject, _) => return reject(cx, seen, said(decision)),
        (Verb::Answer, Action::Question { .. }) if decision.partial == Some(true) => {
            *chosen = decision.answers.clone().unwrap_or_default();
            return Ok(Outcome::Waits);
        }
        (Verb::Answer, Action::Question { questions }) => {
            let answers: Vec<_> =
                decision.answers.iter().flatten().map(|it| it.join(", ")).collect();
            if answers.len() != questions.len() || answers.iter().any(|it| it.trim().is_empty()) {
                fail!(
                    "Each of the {} questions needs an answer. To give none, reject them.",
                    questions.len()
                );
            }
            Consent::Answers(answers)
        }
        (Verb::Approve | Verb::AllowAlways, Action::Question { .. }) => {
            fail!("This is a question. Answer it, or reject it.")
        }
        (Verb::Approve | Verb::AllowAlways, _) => Consent::AsAsked,
        (Verb::RunUnsandboxed, Action::Command { .. }) => Consent::OutsideSandbox,
        _ => return Err(Refusal::WrongKind.into()),
    };
    Ok(Outcome::Allowed { seen, consent, remarks: said(decision) })
}

pub(super) fn reject(cx: &mut Context, seen: Seen, reason: Option<String>) -> Result<Outcome> {
    let said = reason.as_ref().map(|reason| format!(" They said:\n{reason}")).unwrap_or_default();
    cx.commit(Input::Deny { call: seen.call, seen: Some(seen.digest), by: Decider::User, reason })?;
    let message = format!(
        "The user rejected this, so it was not done. Do not try it another way unless they ask.{said}"
    );
    Ok(Outcome::Denied { call: seen.call, message })
}

/// The reason and the comments of a decision on something that has no lines.
pub(super) fn said(decision: &Decision) -> Option<String> {
    let comments = decision.comments.iter().flatten().map(|comment| &comment.text);
    let all =
        decision.reason.iter().chain(comments).map(|it| it.trim()).filter(|it| !it.is_empty());
    Some(all.collect::<Vec<_>>().join("\n")).filter(|it| !it.is_empty())
}

fn refuse_if_redacted(cx: &Context, file: &File, view: &View) -> Result<()> {
    let redactor = cx.project.setup.redactor();
    if [&view.text, &file.proposal.proposed].iter().any(|text| redactor.finds(text.as_bytes())) {
        fail!(
            "This file holds your token, which the editor was not shown, so it cannot be amended here. Approve or reject it."
        );
    }
    Ok(())
}

fn check_answers(questions: &[Question], answers: &[Vec<String>]) -> Result<()> {
    let given = questions.iter().zip(answers).filter(|(_, choices)| !choices.is_empty());
    for (question, choices) in given {
        for choice in question.choices_in(&choices.join(", ")) {
            if let Some(wanted) = question.objection_to(choice) {
                fail!("`{}` does not fit. Answer with {wanted}.", visible::headline(choice, 80));
            }
        }
    }
    Ok(())
}
