//! A pending approval as Markdown, for its hover and its page. All that the agent wrote is escaped or fenced.

use countersign_core::action::Action;
use countersign_core::event::HunkState;
use countersign_core::{diff, limits, visible};

use super::Approval;
use crate::conversation::Entry;

pub const REPLY_HEADING: &str = "## Your reply";
const CONTEXT_LINES: usize = 3;

pub fn hover(approval: Approval, hunk: Option<usize>) -> String {
    format!("**{}**\n{}", heading(approval), body(approval, hunk, limits::SHOWN_DIFF_BYTES))
}

pub fn page(approval: Approval) -> String {
    let help = "Decide with a code action on this page. To give a reason or your own answer, type it at the end first.";
    format!(
        "# {}\n{}\n{help}\n\n{REPLY_HEADING}\n\n",
        heading(approval),
        body(approval, None, usize::MAX)
    )
}

fn heading(approval: Approval) -> String {
    visible::markdown(&format!("{}: {}", approval.asker(), approval.title()))
}

fn body(approval: Approval, hunk: Option<usize>, most: usize) -> String {
    let line = |text: &str| visible::markdown(&visible::headline(text, usize::MAX));
    let warnings =
        approval.warnings().into_iter().map(|it| format!("\n**Take care:** {}\n", line(&it)));
    let request = match (&approval.call.action, approval.edit) {
        (_, Some(edit)) => visible::fenced(
            "diff",
            &visible::characters(&visible::shorten(&diff(edit, hunk), most)),
        ),
        (Action::Command { cwd, description, .. }, _) => {
            let claim = description.as_ref().map(|it| line(it));
            let claim = claim
                .map(|it| format!("\nThe model's own description, which may be untrue: {it}\n"));
            let (command, folder) =
                (visible::fenced("sh", &approval.detail()), line(&visible::path(cwd)));
            format!("{command}\nIn {folder}\n{}", claim.unwrap_or_default())
        }
        (Action::Question { questions }, _) => {
            let asked = questions.iter().zip(1..).map(|(question, number)| {
                let several = if question.multiple { " Choose one or more." } else { "" };
                let options = question
                    .options
                    .iter()
                    .map(|it| format!("- {}: {}\n", line(&it.label), line(&it.description)));
                format!(
                    "**{number}. {}**{several}\n\n{}",
                    line(&question.text),
                    options.collect::<String>()
                )
            });
            asked.collect::<Vec<_>>().join("\n")
        }
        (Action::Plan { .. }, _) => visible::fenced("markdown", &approval.detail()),
        _ => visible::fenced("text", &approval.detail()),
    };
    format!("{}\n{request}", warnings.collect::<String>())
}

fn diff(Entry { file, view, .. }: &Entry, only: Option<usize>) -> String {
    if view.obstacle.is_some() {
        return diff::unified(
            &view.text,
            &view.merged,
            &diff::hunks(&view.text, &view.merged),
            CONTEXT_LINES,
        );
    }
    let is_kept =
        |hunk: usize| file.marks.rejects_all() || file.marks.hunks[hunk] != HunkState::Rejected;
    let hunks =
        file.proposal.hunks_where(|hunk| only.map_or_else(|| is_kept(hunk), |only| only == hunk));
    diff::unified(&file.proposal.base, &file.proposal.proposed, &hunks, CONTEXT_LINES)
}
