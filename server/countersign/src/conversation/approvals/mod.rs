//! Everything that waits for the user: calls, and the files of a draft.

mod decisions;
mod draft;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use countersign_core::action::Action;
use countersign_core::change::Digest;
use countersign_core::decide::{self, Refusal, Seen};
use countersign_core::event::{Event, ItemId};
use countersign_core::review::File;
use countersign_core::state::Stage;
use countersign_core::verdict::Decider;
use countersign_core::version::Version;
use countersign_core::{text, visible};
use countersign_protocol::{Decision, Shown};
pub use decisions::{Consent, Outcome, Verb};
pub use draft::{DraftReview, FileId};
pub use sweep::Message;
use sweep::Sweep;

use super::context::Context;
use super::entry::Entry;
use super::gate::Case;
use super::switch::BranchSwitch;
use super::writer::{EditTask, Task};
use crate::failure::{Cause, Failure, Result, fail};
use crate::mailbox::Mailbox;

/// The reason for a rejection, when the user has taken every change out of an edit.
const KEPT: &str = "I keep the file as I have it.";

/// What an approval's id names within its conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Call(ItemId),
    File(FileId),
}

pub struct Approvals {
    /// The calls that are neither allowed nor over. Those that are pending in the state are shown.
    calls: BTreeMap<ItemId, Waiting>,
    /// Kept while another round runs, so that its decisions carry over.
    pub draft: DraftReview,
    /// The calls that the editor has to be told about again.
    changed: BTreeSet<ItemId>,
    /// What [`Self::together`] was when the editor was last told.
    told_together: Vec<Seen>,
    last_reviewed: Instant,
    sweep: Sweep,
}

pub struct Waiting {
    pub case: Case,
    pub since: Instant,
    /// For an edit or a plan, once the user is asked.
    pub entry: Option<Entry>,
    /// Choices made so far, one code action at a time.
    pub answers: Vec<Vec<String>>,
    /// A decision on it is being made ready off the loop.
    pub is_settling: bool,
    /// It is approved and out of sight, and is written in its turn.
    pub is_put_off: bool,
}

impl Subject {
    pub fn id(self, conversation: &str) -> String {
        match self {
            Self::Call(call) => format!("{conversation}-{call}"),
            Self::File(FileId(name)) => format!("{conversation}-f{name:x}"),
        }
    }

    /// The inverse of [`Self::id`].
    pub fn parse(id: &str) -> Option<(&str, Self)> {
        let (conversation, name) = id.rsplit_once('-')?;
        let subject = match name.strip_prefix('f') {
            Some(name) => Self::File(FileId(u128::from_str_radix(name, 16).ok()?)),
            None => Self::Call(name.parse().ok()?),
        };
        Some((conversation, subject))
    }
}

impl Approvals {
    pub fn new(mailbox: Mailbox<Message>) -> Self {
        let (calls, draft, changed, told_together) = Default::default();
        Self {
            calls,
            draft,
            changed,
            told_together,
            last_reviewed: Instant::now(),
            sweep: Sweep::new(mailbox),
        }
    }

    pub fn handle(&mut self, cx: &Context, message: Message) {
        self.sweep.handle(cx, &mut self.draft, message);
    }

    /// Has every file of the draft checked against the disk before long.
    pub fn sweep_soon(&mut self) {
        self.sweep.request(&self.draft);
    }

    pub fn waiting(&self, call: ItemId) -> Option<&Waiting> {
        self.calls.get(&call)
    }

    pub fn entry(&self, subject: Subject) -> Option<&Entry> {
        match subject {
            Subject::Call(call) => self.calls.get(&call)?.entry.as_ref(),
            Subject::File(id) => Some(self.draft.entry(id)?.1),
        }
    }

    pub fn waiting_mut(&mut self, call: ItemId) -> Result<&mut Waiting> {
        Ok(self.calls.get_mut(&call).ok_or(Refusal::NotPending)?)
    }

    /// Holds a call that is at the gate.
    pub fn admit(&mut self, call: ItemId, case: Case) {
        let since = Instant::now();
        self.calls.insert(
            call,
            Waiting {
                case,
                since,
                entry: None,
                answers: Vec::new(),
                is_settling: false,
                is_put_off: false,
            },
        );
    }

    /// Puts an admitted call before the user.
    pub fn ask(&mut self, cx: &mut Context, call: ItemId, warnings: Vec<String>) -> Result<()> {
        let action = cx.state().calls.get(&call).ok_or(Refusal::NotPending)?.action.clone();
        let waiting = self.waiting_mut(call)?;
        let mut entry = match (&waiting.case.edit, &action) {
            // An edit that a rule allowed, and that then could not be written, has no entry from the gate.
            (Some(edit), _) => (waiting.case.entry.take())
                .or_else(|| Some(Entry::new(&cx.project, edit.file.clone(), Vec::new()))),
            (_, Action::Plan { text }) => {
                let plan = Version::file(text::normalize(text).as_bytes(), Version::USUAL_MODE);
                Some(Entry::of_text(File::new(
                    "".as_ref(),
                    PathBuf::new(),
                    None,
                    Version::default(),
                    plan,
                )))
            }
            _ => None,
        };
        let (digest, hunks) = match &entry {
            Some(Entry { file, .. }) => (file.marks.digest, file.marks.hunks.len()),
            None => (Digest::of_value(&action), 0),
        };
        let warnings = [warnings, waiting.case.caveats.clone(), link_warning(cx, &action)].concat();
        cx.commit(Event::Asked { call, digest, hunks, warnings }.into())?;

        // The user may have begun on this very change before, in an approval that went away.
        let marks = cx.state().pending().find(|it| it.0 == call).map(|it| it.2.marks.clone());
        if let Some((entry, marks)) = entry.as_mut().zip(marks.filter(|it| !it.is_untouched())) {
            let mut file = entry.file.clone();
            file.restore(&marks);
            cx.commit(marked(call, None, &file, "has the user's earlier review again").into())?;
            entry.set(file);
        }
        if let Some(entry) = &mut entry {
            entry.look(cx, false);
            entry.keep_ahead(cx);
        }
        (waiting.entry, waiting.since, waiting.is_settling) = (entry, Instant::now(), false);
        self.changed.insert(call);
        Ok(())
    }

    /// Lets go of what the state says is decided or gone.
    pub fn follow(&mut self, cx: &Context) {
        let is_over = |call: &ItemId| {
            cx.state().calls.get(call).is_none_or(|it| matches!(it.stage, Stage::Allowed(_)))
        };
        self.changed.extend(self.calls.extract_if(.., |call, _| is_over(call)).map(|it| it.0));
        self.draft.follow(cx);
    }

    /// Has the views follow the disk and the buffers. Of a draft's files, only those in `touched` are looked at, if it is given.
    pub fn look(&mut self, cx: &Context, touched: Option<&[PathBuf]>) {
        for (call, waiting) in &mut self.calls {
            let has_switched = waiting.case.switch.as_mut().is_some_and(|it| it.look(cx));
            if waiting.entry.as_mut().is_some_and(|entry| entry.look(cx, false)) || has_switched {
                self.changed.insert(*call);
            }
        }
        self.draft.look(cx, touched);
    }

    /// The edits that one decision can approve: those that wait, and need no more care than a look at their diff.
    pub fn together(&self, cx: &Context) -> Vec<Seen> {
        let plain = cx.state().pending().filter_map(|(call, open, pending)| {
            let waiting = self.calls.get(&call).filter(|it| !it.is_settling)?;
            let entry = waiting.entry.as_ref()?;
            let is_plain = matches!(open.action, Action::Edit { is_held: false, .. })
                && pending.warnings.is_empty()
                && entry.warnings().is_empty()
                && waiting.case.switch.as_ref().is_none_or(|it| it.warning().is_none())
                && !entry.view.is_unsaved();
            is_plain.then_some(Seen { call, digest: entry.file.marks.digest })
        });
        Some(Vec::from_iter(plain)).filter(|it| it.len() > 1).unwrap_or_default()
    }

    /// A decision for each of the edits that are approved together, in the model's order. Fails unless all are as they were shown.
    pub fn along(
        &self,
        cx: &Context,
        subject: Subject,
        decision: &Decision,
        others: &[Shown],
    ) -> Result<Vec<(ItemId, Decision)>> {
        let mut all = Vec::new();
        for Seen { call, digest } in self.together(cx) {
            let (id, digest) = (Subject::Call(call).id(&cx.id), digest.to_string());
            if Subject::Call(call) == subject && digest == decision.digest {
                all.push((call, Decision { along: None, ..decision.clone() }));
            } else if others.iter().any(|it| it.id == id && it.digest == digest) {
                all.push((call, Decision { id, digest, ..Decision::default() }));
            }
        }
        let is_whole =
            all.len() == others.len() + 1 && all.iter().any(|it| Subject::Call(it.0) == subject);
        if is_whole { Ok(all) } else { Err(Refusal::Changed.into()) }
    }

    pub fn has_switched(&self, call: ItemId) -> bool {
        let switch = self.calls.get(&call).and_then(|it| it.case.switch.as_ref());
        switch.is_some_and(|it| it.warning().is_some())
    }

    pub fn put_off(&mut self, cx: &mut Context, call: ItemId, is_put_off: bool) {
        if let Some(waiting) = self.calls.get_mut(&call).filter(|it| it.is_put_off != is_put_off) {
            waiting.is_put_off = is_put_off;
            cx.show_put_off(call, is_put_off);
        }
        self.changed.insert(call);
    }

    /// The edits that are approved and wait for their turn. The journal does not know that yet.
    pub fn all_put_off(&self) -> impl Iterator<Item = ItemId> {
        self.calls.iter().filter(|it| it.1.is_put_off).map(|it| *it.0)
    }

    pub fn take_changed(&mut self, cx: &Context) -> Vec<Subject> {
        let together = self.together(cx);
        if together != self.told_together {
            self.changed.extend(together.iter().chain(&self.told_together).map(|it| it.call));
            self.told_together = together;
        }
        let calls = std::mem::take(&mut self.changed).into_iter().map(Subject::Call);
        calls.chain(std::mem::take(&mut self.draft.changed)).collect()
    }

    /// The user is looking, so nothing expires just yet.
    pub fn restart_clock(&mut self) {
        self.last_reviewed = Instant::now();
    }

    /// Reviewing any of a conversation's approvals restarts the clock of each, since one expiry stops the whole turn.
    pub fn time_left(&self, cx: &Context, call: ItemId) -> Option<Duration> {
        let (waiting, timeout) = (self.calls.get(&call)?, cx.policy.config.approval_timeout.0?);
        let waited = waiting.since.max(self.last_reviewed).elapsed();
        Some(if waiting.is_settling { timeout } else { timeout.saturating_sub(waited) })
    }

    /// Takes what the user said. Whatever is refused leaves no trace.
    pub fn decide(
        &mut self,
        cx: &mut Context,
        subject: Subject,
        verb: Verb,
        decision: &Decision,
    ) -> Result<Outcome> {
        self.restart_clock();
        let digest: Digest = decision.digest.parse().map_err(|_| Refusal::Changed)?;
        let call = match subject {
            Subject::File(id) => return self.draft.decide_file(cx, (id, digest), verb, decision),
            Subject::Call(call) => call,
        };
        let seen = Seen { call, digest };
        let action = decide::pending(cx.state(), seen)?.0.action.clone();
        if let Action::Draft { .. } = action {
            return self.draft.decide(cx, seen, verb, decision);
        }
        self.changed.insert(call);
        let waiting = self.waiting_mut(call)?;
        if waiting.is_settling {
            return Err(Failure::because(Cause::Busy, "Another decision on this is on its way."));
        }
        let Some(entry) = &mut waiting.entry else {
            return decisions::on_request(
                cx,
                seen,
                (&action, &mut waiting.answers),
                verb,
                decision,
            );
        };
        entry.look(cx, verb != Verb::Comment);
        let (file, what) = decisions::work_on(cx, entry, verb, decision)?;
        if !verb.decides() || !file.marks.is_decided() {
            if file.marks != entry.file.marks {
                cx.commit(marked(call, None, &file, &what).into())?;
            }
            entry.set(file);
            return Ok(Outcome::Waits);
        }
        // The last hunk stays undecided, and so in sight, for as long as the edit cannot be written.
        let last_hunk = matches!(verb, Verb::Hunk(_)).then(|| marked(call, None, &file, &what));
        let remarks = || file.remarks(decision.text.as_deref().unwrap_or(&entry.view.merged));
        if file.is_dropped() {
            last_hunk.map_or(Ok(()), |event| cx.commit(event.into()))?;
            let is_emptied = file.marks.amendment.is_some() && file.proposal.hunks.is_empty();
            let kept = (is_emptied && !matches!(action, Action::Plan { .. })).then(|| KEPT.into());
            return decisions::reject(
                cx,
                seen,
                visible::joined(kept.into_iter().chain(remarks()), "\n"),
            );
        }
        if let Action::Plan { .. } = action {
            let is_amended = file.marks.amendment.is_some();
            let (amended, in_draft) = (
                is_amended.then(|| file.proposal.proposed.to_string()),
                decision.in_draft == Some(true),
            );
            if in_draft && !waiting.case.can_go_on_in_draft {
                fail!(
                    "This plan cannot be carried out in a new draft, which needs a sandbox and the agent's permission for that mode."
                );
            }
            let consent = Consent::Plan { amended, in_draft };
            return Ok(Outcome::Allowed { seen, consent, remarks: remarks() });
        }
        waiting.case.switch.as_mut().map_or(Ok(()), BranchSwitch::check)?;
        let is_exact = waiting.case.edit.as_ref().is_some_and(|edit| edit.is_exact);
        let (seen, may_save) = (Some(digest), decision.save == Some(true));
        let task = EditTask {
            call,
            seen,
            by: Decider::User,
            file,
            is_exact,
            may_save,
            is_held: action.is_held(),
            last_hunk,
            rules: Vec::new(),
        };
        Ok(Outcome::Write(Task::Edit(Box::new(task))))
    }

    /// The pending calls that a rule may settle. What the user has begun to review stays theirs.
    pub fn untouched(&self, cx: &Context) -> Vec<(Seen, Action, &Case)> {
        let pending = cx.state().pending().filter(|(.., pending)| pending.marks.is_untouched());
        let with_case = pending.filter_map(|(call, open, pending)| {
            let waiting = self
                .calls
                .get(&call)
                .filter(|it| !it.is_settling && it.case.includes.is_empty() && !it.case.must_ask)?;
            Some((Seen { call, digest: pending.marks.digest }, open.action.clone(), &waiting.case))
        });
        with_case.collect()
    }
}

fn marked(call: ItemId, path: Option<PathBuf>, file: &File, what: &str) -> Event {
    Event::Marked { call, file: path, what: what.into(), marks: Box::new(file.stored_marks()) }
}

fn link_warning(cx: &Context, action: &Action) -> Vec<String> {
    let (Action::Edit { path, named: Some(named), .. }
    | Action::Read { path, named: Some(named), .. }) = action
    else {
        return Vec::new();
    };
    let shown =
        |path: &PathBuf| visible::path(path.strip_prefix(cx.project.root()).unwrap_or(path));
    vec![format!("The agent named `{}`, which is a link to `{}`.", shown(named), shown(path))]
}
