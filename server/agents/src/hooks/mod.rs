//! What the agents' hooks have in common: how one is set up, and what its answer can say.

mod dialect;
mod guarded;
mod reply;
mod runner;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use countersign_core::{limits, visible};
pub use dialect::{Checks, Dialect, Guardable, Moment, Tool};
pub use guarded::Guarded;
pub use reply::{BLOCKS, Reply};
use serde_json::Value;

use crate::settings::{fields, list, text};
use crate::{Heard, Hook, Output, RequestId};

const NAME_CHARACTERS: usize = 80;
const UNKNOWN_TYPE: &str = "Countersign cannot run that type of hook";

#[derive(Clone)]
pub struct Configured {
    pub event: String,
    pub matcher: String,
    /// Names it inside a sentence.
    pub title: String,
    /// `Err` says why it cannot be run.
    pub script: Result<String, String>,
    pub variables: Vec<(String, String)>,
    pub patience: Duration,
    pub is_in_background: bool,
    pub only_notifies: bool,
}

impl Configured {
    /// A hook as most agents write it, with `type`, `command`, and a `timeout` in seconds. `owner` is a word such as "your".
    pub fn of(owner: &str, (event, matcher, entry): Entry) -> Self {
        let (kind, command) = (text(&entry["type"]), text(&entry["command"]));
        let (script, name) = match kind == "command" && !command.is_empty() {
            true => (Ok(command.into()), format!("`{command}`")),
            false => (Err(UNKNOWN_TYPE.into()), format!("of type `{kind}`")),
        };
        Self {
            event: event.into(),
            matcher: matcher.into(),
            title: title(owner, event, &name),
            script,
            variables: Vec::new(),
            patience: patience(entry["timeout"].as_f64()),
            is_in_background: entry["async"] == true,
            only_notifies: false,
        }
    }

    /// `None` if it cannot be run.
    pub fn job(&self, id: RequestId, input: &Value, cwd: PathBuf) -> Option<Hook> {
        Some(Hook {
            id,
            title: self.title.clone(),
            script: self.script.clone().ok()?,
            input: format!("{input}\n"),
            cwd,
            variables: self.variables.clone(),
            patience: self.patience,
            only_notifies: self.only_notifies,
            after: None,
        })
    }

    /// Its title, to open a sentence with.
    pub fn subject(&self) -> String {
        let mut letters = self.title.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
    }
}

/// One hook's event, matcher and settings.
pub type Entry<'a> = (&'a str, &'a str, &'a Value);

/// The hooks in a `hooks` object, which has a list of matchers for each event.
pub fn entries(hooks: &Value) -> impl Iterator<Item = Entry<'_>> {
    fields(hooks).flat_map(|(event, groups)| {
        list(groups).iter().flat_map(move |group| {
            list(&group["hooks"]).iter().map(move |it| (&**event, text(&group["matcher"]), it))
        })
    })
}

pub fn title(owner: &str, event: &str, name: &str) -> String {
    let (event, mut name) =
        (visible::headline(event, 40), visible::headline(name, NAME_CHARACTERS));
    if name.matches('`').count() == 1 {
        name.push('`');
    }
    format!("{owner} {event} hook {name}")
}

pub fn patience(seconds: Option<f64>) -> Duration {
    let given = seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
    given.filter(|it| !it.is_zero()).unwrap_or(limits::HOOK_TIME)
}

/// Whether a matcher is meant for one of these names. One that cannot be read is, so that no guard is passed over.
pub fn matches<'a>(matcher: &str, mut names: impl Iterator<Item = &'a str>) -> bool {
    regex_lite::Regex::new(matcher.trim()).map_or(true, |it| names.any(|name| it.is_match(name)))
}

/// Puts what hooks say and do in the transcript.
#[derive(Default)]
pub struct Notices {
    /// Each problem is told once, though it may come with every call.
    told: HashSet<String>,
}

impl Notices {
    pub fn of_left_out<'a>(
        &mut self,
        hooks: impl Iterator<Item = &'a Configured>,
        out: &mut Output,
    ) {
        let titles = Vec::from_iter(hooks.map(|it| it.title.clone()));
        if !titles.is_empty() {
            self.once(format!("Countersign cannot run {}.", visible::list(titles)), out);
        }
    }

    pub fn of_reply(&mut self, hook: &Configured, reply: &Reply, out: &mut Output) {
        let subject = hook.subject();
        out.heard
            .extend(reply.message.iter().map(|it| Heard::Notice(format!("{subject} says: {it}"))));
        if let Some(problem) = &reply.problem {
            self.once(format!("{subject} {problem}"), out);
        }
    }

    pub fn once(&mut self, text: String, out: &mut Output) {
        out.heard.extend(self.told.insert(text.clone()).then_some(Heard::Notice(text)));
    }
}
