//! What commands have done to git's settings and hooks, on its way to being written or put before the user.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use countersign_core::change::{Changes, Content};
use countersign_core::event::ItemId;
use countersign_core::review::File;
use countersign_core::version::Version;
use countersign_core::visible;
use countersign_host::sandbox::{Rewritten, Shadows};
use countersign_host::{paths, shell};
use countersign_policy::git_settings::{self, Change};

use crate::conversation::context::Context;
use crate::mailbox::Mailbox;
use crate::project::Project;

/// Lets the agent hear of a command's end, with a remark.
pub type Release = (shell::Release, Option<String>);

pub struct Held {
    mailbox: Mailbox<Vec<Step>>,
    /// Those of the latest agent. They outlive it, for what its commands left.
    pub shadows: Option<Shadows>,
    /// The real files of git's that a watch has seen change, with what they held.
    watched: BTreeMap<PathBuf, Option<Content>>,
    /// How many searches for changes are under way.
    searches: usize,
    /// Those that need no decision come first.
    queue: VecDeque<Step>,
    /// The steps that are calls by now, each with what the model is told if the user does not take it.
    open: BTreeMap<ItemId, Option<String>>,
    /// These wait until the real files are harmless.
    releases: Vec<Release>,
}

/// One edit.
pub struct Step {
    pub file: File,
    /// Why the user decides on it. With none, it is harmless.
    pub warning: Option<String>,
}

/// The command whose changes they are taken to be.
#[derive(Clone, Default)]
pub struct Author {
    pub line: String,
    /// Its words, if the user approved it.
    pub seen_words: Vec<String>,
}

impl Held {
    pub fn new(mailbox: Mailbox<Vec<Step>>) -> Self {
        let (watched, queue, open, releases) = Default::default();
        Self { mailbox, shadows: None, watched, searches: 0, queue, open, releases }
    }

    /// No other command may start until this is over.
    pub fn is_busy(&self) -> bool {
        self.searches > 0 || !self.queue.is_empty() || !self.open.is_empty()
    }

    /// Says whether any of a watch's changes are to such files.
    pub fn note(&mut self, cx: &Context, changes: &Changes) -> bool {
        let (Some(shadows), known) = (&self.shadows, self.watched.len()) else { return false };
        for change in &changes.files {
            let path = cx.project.root().join(&change.path);
            if shadows.guards(&path) {
                self.watched.entry(path).or_insert_with(|| change.before.clone());
            }
        }
        self.watched.len() > known
    }

    /// Looks for what has changed, off the loop. [`Self::found`] follows.
    pub fn search(&mut self, cx: &Context, author: Author, release: Option<Release>) {
        self.releases.extend(release);
        let Some(shadows) = self.shadows.clone() else { return };
        let (project, watched) = (cx.project.clone(), std::mem::take(&mut self.watched));
        self.searches += 1;
        self.mailbox.offload(move || {
            // A version that is gone from the store counts as no file, so all that is there now is offered.
            let earlier = |content| project.store().ok()?.version(&content).ok();
            let watched =
                watched.into_iter().map(|(path, it)| (path, earlier(it).unwrap_or_default()));
            shadows
                .collect(watched)
                .into_iter()
                .flat_map(|it| steps(&project, it, &author))
                .collect()
        });
    }

    pub fn found(&mut self, steps: Vec<Step>) {
        self.searches -= 1;
        self.queue.extend(steps);
        self.queue.make_contiguous().sort_by_key(|step| step.warning.is_some());
    }

    /// Lets go of the calls that are over. Returns what the model must be told of them.
    pub fn follow(&mut self, cx: &Context) -> Vec<String> {
        let over = self.open.extract_if(.., |call, _| !cx.state().calls.contains_key(call));
        let refused = over.filter(|(call, _)| cx.state().history.turn_of(*call).is_none());
        let remarks = refused.filter_map(|(_, remark)| remark).collect();
        let is_harmless =
            self.queue.front().is_none_or(|it| it.warning.is_some()) && !self.is_writing();
        if is_harmless && self.searches == 0 {
            for (release, remark) in self.releases.drain(..) {
                release.with_remark(remark);
            }
        }
        remarks
    }

    /// The next step that can become a call. One that asks waits for the harmless ones, whose result it starts from.
    pub fn next(&mut self, cx: &mut Context) -> Option<(ItemId, Step)> {
        self.queue.front().filter(|it| it.warning.is_none() || !self.is_writing())?;
        let (step, call) = (self.queue.pop_front()?, cx.next_item());
        let name = visible::path(&step.file.path);
        let remark = format!(
            "The user did not take the change that your command made to `{name}`, so git works without it. Do not make it another way."
        );
        self.open.insert(call, step.warning.as_ref().map(|_| remark));
        Some((call, step))
    }

    fn is_writing(&self) -> bool {
        self.open.values().any(Option::is_none)
    }
}

/// The edit that leaves the real file with the harmless part of a change, and the one that offers the rest. Blocks.
fn steps(project: &Project, change: Rewritten, author: &Author) -> Vec<Step> {
    let (harmless, danger) = harmless_part(project, &change, author);
    let Rewritten { path, before, after, is_live } = change;
    let name = path.strip_prefix(project.root()).unwrap_or(&path);
    let edit = |from: &Version, to: &Version, warning| {
        let file = File::new(project.root(), name.into(), None, from.clone(), to.clone());
        (from != to).then_some(Step { file, warning })
    };
    let who = match &*author.line {
        "" => "A command".to_owned(),
        line => format!("`{}`", visible::headline(line, 80)),
    };
    let warning = format!("{who} made this change, and it is held back: {danger}.");
    let on_disk = if is_live { &after } else { &before };
    [edit(on_disk, &harmless, None), edit(&harmless, &after, Some(warning))]
        .into_iter()
        .flatten()
        .collect()
}

/// The file with that part alone, and a clause on the rest.
fn harmless_part(project: &Project, change: &Rewritten, author: &Author) -> (Version, String) {
    let Rewritten { path, before, after, .. } = change;
    let is_named = |names: [&str; 2]| {
        names.iter().any(|it| path.ends_with(it))
            && !path.parent().is_some_and(is_hooks)
            && paths::is_in_git(path)
    };
    let none = |danger: &str| (before.clone(), danger.to_owned());
    let all = (after.clone(), String::new());
    match after.mode() {
        _ if !after.is_present() => all,
        Some(mode) if is_named(["config", "config.worktree"]) => {
            match without_held_keys(project, change, author) {
                Some((text, danger)) => (Version::file(text, mode), danger),
                None => none("git cannot read these settings"),
            }
        }
        Some(_) if is_named([".git", "commondir"]) => match after.text() {
            Some(text) if git_settings::is_harmless_pointer(path, &text) => all,
            _ => none("it makes git take its settings and hooks from somewhere else"),
        },
        _ => none(
            "git would run it, or take settings from it, outside the sandbox and without asking",
        ),
    }
}

fn is_hooks(folder: &Path) -> bool {
    folder.ends_with("hooks") && !folder.join("HEAD").exists()
}

fn without_held_keys(
    project: &Project,
    change: &Rewritten,
    author: &Author,
) -> Option<(Vec<u8>, String)> {
    let (git, text) = (&project.git, &change.after.bytes);
    let (before, after) =
        (git.settings_in(&change.before.bytes).unwrap_or_default(), git.settings_in(text)?);
    let (file, is_new, seen_words) =
        (&*change.path, !change.before.is_present(), &*author.seen_words);
    let whole = Change { file, before: &before, after: &after, is_new, seen_words };
    let keys = whole.held_keys();
    if keys.is_empty() {
        return Some((text.to_vec(), String::new())).filter(|_| !change.after.is_large());
    }
    let earlier = Vec::from_iter(keys.iter().map(|key| (*key, git_settings::values(&before, key))));
    let text = git.with_settings(text, &earlier)?;
    Change { after: &git.settings_in(&text)?, ..whole }.held_keys().is_empty().then_some(())?;
    let names = visible::list(keys.iter().map(|key| format!("`{key}`")));
    Some((text, format!("{names} {}", git_settings::danger(keys.into_iter()))))
}
