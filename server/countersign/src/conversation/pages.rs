//! A pending approval as Markdown, for its hover and its page. All that the agent wrote is escaped or fenced.

use std::fmt::Write;

use countersign_core::action::Action;
use countersign_core::event::HunkState;
use countersign_core::{diff, limits, visible};

use super::approvals::Approval;
use super::edit::Edit;
use crate::failure::Result;

pub const REPLY_HEADING: &str = "## Your reply";
const CONTEXT_LINES: usize = 3;

impl Approval<'_> {
    pub fn hover(&self, hunk: Option<usize>) -> String {
        let title = visible::markdown(&format!("{}: {}", self.asker(), self.title()));
        format!("**{title}**\n{}", self.body(hunk, limits::SHOWN_DIFF_BYTES))
    }

    pub fn write_page(&self) -> Result<()> {
        let title = visible::markdown(&format!("{}: {}", self.asker(), self.title()));
        let help = "Decide with a code action on this page. To give a reason or your own answer, type it at the end first.";
        let page =
            format!("# {title}\n{}\n{help}\n\n{REPLY_HEADING}\n\n", self.body(None, usize::MAX));
        self.conversation.project.setup.write_page(&self.page(), &page)
    }

    fn body(&self, hunk: Option<usize>, most: usize) -> String {
        let line = |text: &str| visible::markdown(&visible::headline(text, usize::MAX));
        let mut body: String = self
            .warnings()
            .iter()
            .map(|warning| format!("\n**Take care:** {}\n", line(warning)))
            .collect();
        let _ = match (self.action, self.edit()) {
            (_, Some(edit)) => write!(
                body,
                "\n{}",
                visible::fenced(
                    "diff",
                    &visible::characters(&visible::shorten(&self.diff(edit, hunk), most))
                )
            ),
            (Action::Command { cwd, description, .. }, _) => {
                let claim = description.as_ref().map(|claim| {
                    format!("\nThe model's own description, which may be untrue: {}\n", line(claim))
                });
                write!(
                    body,
                    "\n{}\nIn {}\n{}",
                    visible::fenced("sh", &self.detail()),
                    line(&visible::path(cwd)),
                    claim.unwrap_or_default()
                )
            }
            (Action::Question { questions }, _) => {
                questions.iter().enumerate().try_for_each(|(index, question)| {
                    let several = if question.multiple { " Choose one or more." } else { "" };
                    write!(body, "\n**{}. {}**{several}\n\n", index + 1, line(&question.text))?;
                    question.options.iter().try_for_each(|option| {
                        writeln!(body, "- {}: {}", line(&option.label), line(&option.description))
                    })
                })
            }
            (Action::Draft { .. }, _) => write!(body, "\n{}", self.detail()),
            (Action::Plan { .. }, _) => {
                write!(body, "\n{}", visible::fenced("markdown", &self.detail()))
            }
            _ => write!(body, "\n{}", visible::fenced("text", &self.detail())),
        };
        body
    }

    fn diff(&self, edit: &Edit, only: Option<usize>) -> String {
        if self.is_blocked() {
            let (current, marked) = (&edit.view.current, &edit.view.merged);
            return diff::unified(current, marked, &diff::hunks(current, marked), CONTEXT_LINES);
        }
        let is_shown = |index: usize| {
            only.map_or(self.pending.hunks.get(index) != Some(&HunkState::Rejected), |only| {
                only == index
            })
        };
        let hunks: Vec<_> = edit
            .proposal
            .hunks
            .iter()
            .enumerate()
            .filter(|(index, _)| is_shown(*index))
            .map(|(_, hunk)| hunk.clone())
            .collect();
        diff::unified(&edit.proposal.base, &edit.proposal.proposed, &hunks, CONTEXT_LINES)
    }
}
