//! A turn as the user sees it, for an agent that may stop and be prompted again several times within one.
//!
//! That is how such an agent learns of a rejection, takes a prompt typed meanwhile, and carries out a plan.

use std::mem::take;

use countersign_core::action::{Action, Mode};

use crate::{Answer, COMPACT, Call, Ending, Heard, Image, Output, Prompt, RequestId};

const PLAN_TAGS: (&str, &str) = ("<proposed_plan>", "</proposed_plan>");
const PLAN_MODE: &str = "You are in plan mode: read what you need, but change nothing. End with your plan between \
    <proposed_plan> and </proposed_plan>, and the user will be asked to approve it.";
const PLAN_MODE_OVER: &str = "Plan mode is over, so you may make changes.";

/// One prompt for the agent.
#[derive(Default)]
pub struct AgentPrompt {
    pub texts: Vec<String>,
    pub images: Vec<Image>,
    /// See [`Prompt::ids`].
    pub ids: Vec<u64>,
    /// The agent knows it for a command only if no other text comes first.
    pub goes_alone: bool,
}

#[derive(Default)]
pub struct Turn {
    open: bool,
    interrupted: bool,
    unsent: Vec<AgentPrompt>,
    /// Something in `news` is worth a prompt of its own.
    is_news_urgent: bool,
    /// News that is still true if the turn is interrupted. It goes ahead of `unsent`.
    news: Vec<String>,
    planning: bool,
    plan: Option<String>,
    plan_request: Option<RequestId>,
    plans: u64,
}

impl Turn {
    pub fn new(was_planning: bool) -> Self {
        Self { planning: was_planning, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted
    }

    pub fn begin(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.open, true) {
            out.heard.push(Heard::TurnBegan);
        }
    }

    /// For a command that must be the first text of its prompt. Its attachments and its mode follow it, and news waits for the
    /// next prompt.
    pub fn add_command(&mut self, prompt: Prompt, out: &mut Output) {
        let Prompt { ids, text, standing, context, images, mode, .. } = prompt;
        let mode = (text.trim() != COMPACT).then(|| self.take_mode(mode)).flatten();
        // The agent may answer the command itself, and then the model hears nothing of it.
        if mode == Some(PLAN_MODE_OVER) {
            self.mention(PLAN_MODE_OVER);
        }
        self.begin(out);
        self.news.extend(standing);
        // OpenCode joins the texts with nothing between them.
        let more = context.into_iter().chain(mode.map(Into::into)).map(|it| format!("\n\n{it}"));
        let texts = [text].into_iter().chain(more).collect();
        self.unsent.push(AgentPrompt { texts, images, ids, goes_alone: true });
    }

    /// Returns what the model is to be told of the mode of a turn that begins.
    fn take_mode(&mut self, mode: Mode) -> Option<&'static str> {
        if self.open {
            return None;
        }
        let was_planning = std::mem::replace(&mut self.planning, mode == Mode::Plan);
        if self.planning { Some(PLAN_MODE) } else { was_planning.then_some(PLAN_MODE_OVER) }
    }

    pub fn add(&mut self, prompt: Prompt, out: &mut Output) {
        let mut texts = Vec::new();
        match self.take_mode(prompt.mode) {
            Some(text) if self.planning => texts.push(text.into()),
            Some(text) => self.mention(text),
            None => {}
        }
        self.begin(out);
        texts.extend(prompt.standing.into_iter().chain(prompt.context).chain([prompt.text]));
        self.unsent.push(AgentPrompt {
            texts,
            images: prompt.images,
            ids: prompt.ids,
            goes_alone: false,
        });
    }

    pub fn set_planning(&mut self, is_on: bool) {
        if std::mem::replace(&mut self.planning, is_on) != is_on {
            self.tell(if is_on { PLAN_MODE } else { PLAN_MODE_OVER });
        }
    }

    pub fn recall(&mut self, prompt: u64, out: &mut Output) {
        let was_in_time = self.unsent.extract_if(.., |it| it.ids == [prompt]).count() > 0;
        out.heard.push(Heard::Recalled { prompt, was_in_time });
    }

    /// Takes back what the agent would not accept in the middle of its work.
    pub fn put_back(&mut self, input: AgentPrompt) {
        if !self.interrupted {
            self.unsent.push(input);
        }
    }

    /// Tells the model with whichever prompt comes next.
    pub fn mention(&mut self, text: &str) {
        self.news.push(from_countersign(text));
    }

    /// Tells the model before this turn ends.
    pub fn tell(&mut self, text: &str) {
        self.mention(text);
        self.is_news_urgent |= self.open && !self.interrupted;
    }

    /// With `is_urgent`, a turn that has just ended goes on.
    pub fn remark(&mut self, text: &str, is_urgent: bool, out: &mut Output) {
        if !is_urgent {
            return self.mention(text);
        }
        self.begin(out);
        self.tell(text);
    }

    /// The next prompt for the agent, if one is due.
    pub fn next(&mut self) -> Option<AgentPrompt> {
        if self.plan_request.is_some() || !self.is_due() {
            return None;
        }
        if self.unsent.first().is_some_and(|it| it.goes_alone) {
            return Some(self.unsent.remove(0));
        }
        self.is_news_urgent = false;
        let together = self.unsent.iter().take_while(|it| !it.goes_alone).count();
        let mut all = AgentPrompt { texts: take(&mut self.news), ..AgentPrompt::default() };
        for AgentPrompt { texts, images, ids, .. } in self.unsent.drain(..together) {
            all.texts.extend(texts);
            all.images.extend(images);
            all.ids.extend(ids);
        }
        Some(all)
    }

    fn is_due(&self) -> bool {
        self.is_news_urgent || !self.unsent.is_empty()
    }

    /// Takes one whole message of the model's.
    pub fn said(&mut self, text: String, out: &mut Output) {
        if self.planning
            && let Some((_, rest)) = text.rsplit_once(PLAN_TAGS.0)
            && let Some((plan, _)) = rest.split_once(PLAN_TAGS.1)
        {
            self.plan = Some(plan.trim().into());
        }
        out.heard.push(Heard::Text(text));
    }

    /// The caller stops the agent, and calls [`Self::stopped`] once it is idle.
    pub fn interrupt(&mut self, out: &mut Output) {
        self.interrupted = self.open;
        (self.unsent, self.is_news_urgent) = (Vec::new(), false);
        out.heard.extend(self.plan_request.take().map(Heard::Withdrawn));
    }

    /// The agent is idle. The turn ends, unless a prompt is due or a plan awaits a decision.
    pub fn stopped(&mut self, ending: Ending, out: &mut Output) {
        let ending = if take(&mut self.interrupted) { Ending::Interrupted } else { ending };
        let plan = self.plan.take();
        match (ending, plan) {
            _ if !self.open => {}
            (Ending::Completed, _) if self.is_due() || self.plan_request.is_some() => {}
            (Ending::Completed, Some(text)) => {
                self.plans += 1;
                let id = RequestId(format!("plan-{}", self.plans));
                self.plan_request = Some(id.clone());
                out.heard.push(Heard::request(id, Call::Other(Action::Plan { text }), None));
            }
            // A prompt that came after an interrupt starts a turn of its own.
            (Ending::Interrupted, _) if self.is_due() => {
                out.heard.extend([Heard::TurnEnded(Ending::Interrupted), Heard::TurnBegan]);
            }
            (ending, _) => {
                (self.open, self.is_news_urgent, self.unsent) = Default::default();
                out.heard.extend(self.plan_request.take().map(Heard::Withdrawn));
                out.heard.push(Heard::TurnEnded(ending));
            }
        }
    }

    pub fn asked(&self, id: &RequestId) -> bool {
        self.plan_request.as_ref() == Some(id)
    }

    pub fn answer_plan(&mut self, answer: Answer, note: Option<String>, out: &mut Output) {
        let Some(id) = self.plan_request.take() else { return };
        let succeeded = !matches!(answer, Answer::Deny { .. });
        self.planning = !succeeded;
        self.tell(&match answer {
            Answer::Deny { message } => message,
            Answer::Plan { amended: Some(plan) } => {
                format!("The user changed the plan and approved it. {PLAN_MODE_OVER} Carry it out:\n\n{plan}")
            }
            _ => format!("The user approved the plan. {PLAN_MODE_OVER} Carry it out."),
        });
        if let Some(note) = note {
            self.mention(&note);
        }
        out.heard.push(Heard::Finished { id, succeeded, output: String::new() });
    }
}

/// The text travels as a message from the user, so it says who wrote it.
pub fn from_countersign(text: &str) -> String {
    format!("[Countersign] {text}\n")
}
