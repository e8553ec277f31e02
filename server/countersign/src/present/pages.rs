//! A pending approval as Markdown, for its hover and its page. All that the agent wrote is escaped or fenced.

use countersign_core::action::{Action, Choice};
use countersign_core::event::HunkState;
use countersign_core::{diff, limits, visible};
use countersign_host::draft::{Commit, Commits};

use super::Approval;
use crate::conversation::Entry;

pub const REPLY_HEADING: &str = "## Your reply";

pub fn hover(approval: Approval, hunk: Option<usize>) -> String {
    format!("**{}**\n{}", heading(approval), body(approval, hunk, limits::SHOWN_DIFF_BYTES))
}

pub fn page(approval: Approval) -> String {
    let help = "Decide with a code action on this page. To give a reason or your own answer, type it at the end first.";
    let body = body(approval, None, usize::MAX);
    format!("# {}\n{body}\n{help}\n\n{REPLY_HEADING}\n\n", heading(approval))
}

/// A draft's commits, each with its message and its diff.
pub fn commits(commits: &Commits) -> String {
    let section = |Commit { id, author, message, patch, .. }: &Commit| {
        let [message, patch] = [("text", message), ("diff", patch)]
            .map(|(kind, it)| visible::fenced(kind, &visible::characters(it)));
        format!("\n## {id:.8}, by {}\n\n{message}\n{patch}", visible::markdown(author))
    };
    format!(
        "# Commits on {}\n{}",
        visible::markdown(&commits.place()),
        commits.list.iter().map(section).collect::<String>()
    )
}

fn heading(approval: Approval) -> String {
    visible::markdown(&format!("{}: {}", approval.asker(), approval.title()))
}

fn body(approval: Approval, hunk: Option<usize>, most: usize) -> String {
    let line = visible::markdown;
    let warnings =
        approval.warnings().into_iter().map(|it| format!("\n**Take care:** {}\n", line(&it)));
    let request = match (&approval.call.action, approval.edit) {
        (_, Some(edit)) => {
            let diff = diff(edit, hunk);
            visible::fenced("diff", &visible::characters(&visible::shorten(&diff, most)))
        }
        (Action::Command { cwd, description, .. }, _) => {
            let command = visible::fenced("sh", &approval.detail());
            let mut text = format!("{command}\nIn {}\n", line(&visible::path(cwd)));
            if let Some(claim) = description.as_deref().map(line) {
                text += &format!("\nThe model's own description, which may be untrue: {claim}\n");
            }
            text
        }
        (Action::Question { questions }, _) => {
            let option =
                |it: &Choice| format!("- {}: {}\n", line(&it.label), line(&it.description));
            let asked = questions.iter().zip(1..).map(|(question, number)| {
                let several = if question.multiple { " Choose one or more." } else { "" };
                let options: String = question.options.iter().map(option).collect();
                format!("**{number}. {}**{several}\n\n{options}", line(&question.text))
            });
            asked.collect::<Vec<_>>().join("\n")
        }
        (Action::Plan { .. }, _) => visible::fenced("markdown", &approval.detail()),
        _ => visible::fenced("text", &approval.detail()),
    };
    let access = approval.access().into_iter().map(|it| format!("\n{}\n", line(&it)));
    let note = approval
        .note()
        .map(|it| format!("\nThe model's note, which may be untrue: {}\n", line(it)));
    format!("{}\n{request}{}", warnings.chain(access).collect::<String>(), note.unwrap_or_default())
}

fn diff(Entry { file, view, .. }: &Entry, only: Option<usize>) -> String {
    if view.obstacle.is_some() {
        return diff::between(&view.text, &view.merged);
    }
    let is_kept =
        |hunk: usize| file.marks.rejects_all() || file.marks.hunks[hunk] != HunkState::Rejected;
    let hunks =
        file.proposal.hunks_where(|hunk| only.map_or_else(|| is_kept(hunk), |only| only == hunk));
    diff::unified(&file.proposal.base, &file.proposal.proposed, &hunks, diff::CONTEXT_LINES)
}
