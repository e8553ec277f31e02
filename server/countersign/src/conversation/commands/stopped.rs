//! Tells the user and the model what the sandbox stopped, and offers the way past it.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use countersign_core::action::Action;
use countersign_core::event::{Confinement, Grant, ItemId};
use countersign_core::limits::NOTICES;
use countersign_core::state::Stage;
use countersign_core::visible;
use countersign_policy::blocked::{self, STOPPED, WAYS_OUT};
use countersign_policy::needs::{self, Outside};
use countersign_protocol::{Level, Problem, RunAgain, methods};

use super::run::Run;
use crate::conversation::context::Context;
use crate::conversation::scope;
use crate::editor::Notice;
use crate::failure::{Result, fail};
use crate::wire;

#[derive(Default)]
pub struct Stopped {
    /// The latest commands that the sandbox may have got in the way of.
    commands: BTreeMap<ItemId, Command>,
    /// What the model has heard of although it may not have mattered.
    mentioned: HashSet<PathBuf>,
    /// The command that the user has approved ahead of its call, and whether outside the sandbox.
    cleared: Option<(Line, bool)>,
}

/// A command's text, and the folder that it starts in.
type Line = (String, PathBuf);

struct Command {
    line: Line,
    paths: Vec<PathBuf>,
    /// The user has been told, and has not been asked about it again.
    is_told: bool,
}

impl Stopped {
    /// A sandboxed command has ended. Returns what the model is to hear with its output.
    pub fn on_exit(&mut self, cx: &Context, run: &Run, succeeded: bool) -> Option<String> {
        let (paths, outside) = (run.lending.loan.fence.stopped(), run.lending.outside);
        let is_meant = |path: &PathBuf| {
            run.writes.iter().any(|it| path.starts_with(it) || it.starts_with(path))
        };
        let is_certain = !paths.is_empty() && outside.is_some() || paths.iter().any(is_meant);
        let names =
            visible::list(paths.iter().take(3).map(|it| format!("`{}`", visible::path(it))));
        let known = self.mentioned.len();
        self.mentioned.extend(paths.iter().filter(|_| !succeeded).cloned());
        let is_news = self.mentioned.len() > known;
        if !paths.is_empty() || outside == Some(Outside::Cache) {
            self.keep(run.call, (run.line.clone(), run.cwd.clone()), paths);
        }
        if is_certain {
            self.tell(cx, run.call, true, &stopped_writing(&run.line, &names));
            Some(format!("{STOPPED} {names}. {WAYS_OUT}"))
        } else if outside == Some(Outside::Cache) && succeeded {
            let line = visible::headline(&run.line, 120);
            self.tell(cx, run.call, true, &format!("`{line}` changed only the sandbox's private copy of that tool's cache. Yours is as it was."));
            Some(format!(
                "this changed only the sandbox's private copy of the cache, and the user's own is as it was. {WAYS_OUT}"
            ))
        } else {
            is_news.then(|| {
                format!("{STOPPED} {names}. If that is not why it failed, ignore this. {WAYS_OUT}")
            })
        }
    }

    /// The agent has a call's result, which may tell of a refusal. `can_leave` says whether it could run outside the sandbox.
    pub fn on_output(&mut self, cx: &Context, call: ItemId, output: &str, can_leave: bool) {
        let Some(open) = cx.state().calls.get(&call) else { return };
        let (
            Action::Command { line, cwd, .. },
            Stage::Allowed(Grant::Run { confinement: Confinement::Workspace, logins, .. }),
        ) = (&open.action, &open.stage)
        else {
            return;
        };
        let known = self.commands.get(&call);
        let message = match (
            needs::missed_login(output).filter(|_| can_leave),
            blocked::explain_blocked_call(output),
        ) {
            _ if known.is_some_and(|it| it.is_told) => return,
            (Some(missed), _) if logins.iter().any(|it| it == missed.name) => return,
            (Some(missed), _) => needs::explain_missed(missed),
            (None, None) => return,
            (None, Some(explanation)) => match known.and_then(|it| it.paths.first()) {
                Some(path) => stopped_writing(line, &format!("`{}`", visible::path(path))),
                None => {
                    let cause = explanation.strip_suffix(WAYS_OUT).unwrap_or(&explanation);
                    format!("`{}`: {cause}{ALWAYS}", visible::headline(line, 120))
                }
            },
        };
        if known.is_none() {
            self.keep(call, (line.clone(), cwd.clone()), Vec::new());
        }
        self.tell(cx, call, can_leave, &message);
    }

    /// The warning on a command that the sandbox stopped last time, so that no rule sends it the same way.
    pub fn take_warning(&mut self, action: &Action) -> Option<String> {
        let Action::Command { line, .. } = action else { return None };
        let earlier = self
            .commands
            .values_mut()
            .rfind(|it| it.is_told && it.line.0 == *line && !it.paths.is_empty())?;
        earlier.is_told = false;
        let path = visible::path(earlier.paths.first()?);
        Some(format!(
            "Last time, the sandbox stopped it from writing `{path}`. \"Run outside the sandbox\" would let it."
        ))
    }

    /// Approves a stopped command ahead of its next call. Returns the prompt that asks for that call.
    pub fn clear(&mut self, call: ItemId, is_outside: bool) -> Result<String> {
        let Some(Command { line: line @ (text, cwd), .. }) = self.commands.get(&call) else {
            fail!(
                "That command is no longer known. Ask the agent to run it again, and choose there."
            )
        };
        self.cleared = Some((line.clone(), is_outside));
        let way = if is_outside {
            "It may run outside the sandbox this once"
        } else {
            "It may now write that folder"
        };
        let (cwd, text) = (visible::path(cwd), visible::fenced("sh", text));
        Ok(format!("Run this again, exactly as it was, from {cwd}. {way}.\n\n{text}"))
    }

    /// Whether the user has approved this call ahead of it, and if so whether outside the sandbox.
    pub fn take_clearance(&mut self, action: &Action) -> Option<bool> {
        let Action::Command { line, cwd, .. } = action else { return None };
        let is_same =
            |((text, from), _): &mut (Line, bool)| text.trim() == line.trim() && from == cwd;
        self.cleared.take_if(is_same).map(|(_, is_outside)| is_outside)
    }

    pub fn end_turn(&mut self) {
        self.cleared = None;
    }

    fn keep(&mut self, call: ItemId, line: Line, paths: Vec<PathBuf>) {
        self.commands.insert(call, Command { line, paths, is_told: false });
        if self.commands.len() > NOTICES {
            self.commands.pop_first();
        }
    }

    fn tell(&mut self, cx: &Context, item: ItemId, can_leave: bool, message: &str) {
        let Some(command) = self.commands.get_mut(&item) else { return };
        command.is_told = true;
        let again = |title: String, folder| {
            wire::offer(
                title,
                methods::RUN_AGAIN,
                RunAgain { conversation: cx.id.clone(), item, folder },
            )
        };
        // What does not exist yet cannot be opened to a command.
        let folder = command
            .paths
            .first()
            .and_then(|it| scope::offer(&cx.project, it))
            .filter(|it| it.exists());
        let narrow = folder.and_then(|it| {
            Some(again(
                format!("Take in {}, and run it again", visible::path(&it)),
                Some(it.to_str()?.into()),
            ))
        });
        let mut notice =
            Notice { problem: Some(Problem::Config), ..Notice::new(Level::Warning, message) };
        if can_leave {
            notice
                .actions
                .extend(narrow.into_iter().chain([again("Run outside the sandbox".into(), None)]));
        }
        cx.tell_user("blocked", notice);
    }
}

const ALWAYS: &str = "A folder that commands always need belongs in `sandbox_writable`.";

fn stopped_writing(line: &str, names: &str) -> String {
    format!("The sandbox stopped `{}` from writing {names}. {ALWAYS}", visible::headline(line, 120))
}
