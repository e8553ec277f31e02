//! What the user is told, and offered, as a turn ends.

use countersign_core::event::{Event, TurnOutcome};
use countersign_core::visible;
use countersign_protocol::{ContextGauge, Document, Level, OfferedAction, StartTurn, methods};

use super::context::Context;
use crate::editor::Notice;
use crate::failure::Failure;
use crate::wire;

/// From here on, the context counts as nearly full.
const NEAR_LIMIT_PERCENT: u64 = 80;

/// `command` is a slash command that never reached the agent.
pub fn report_failure(cx: &mut Context, failure: &Failure, command: Option<&str>) {
    let item = cx.next_item();
    cx.record(Event::Failed { item, text: failure.message.clone() });
    let mut notice =
        Notice { problem: failure.problem(), ..Notice::new(Level::Error, &failure.message) };
    if notice.problem.is_none() && cx.delegators.is_empty() && !cx.is_following_up {
        notice.actions.push(prompt(
            cx,
            "Try again",
            command.unwrap_or("Go on from where you stopped."),
        ));
    }
    cx.tell_user("failed", notice);
}

/// `answer` is the model's last text.
pub fn report(cx: &Context, outcome: TurnOutcome, answer: &str) {
    match outcome {
        TurnOutcome::Expired => {
            let message = "An approval expired, so the turn stopped and the call did not run. `approval_timeout` sets how long one waits.";
            let go_on =
                prompt(cx, "Ask the agent to go on", "I am back. Go on from where you stopped.");
            cx.tell_user("expired", Notice::new(Level::Warning, message).offering(go_on));
        }
        TurnOutcome::Completed if !answer.trim().is_empty() && cx.delegators.is_empty() => {
            let notice =
                Notice::new(Level::Info, format!("{}: {}", cx.state().agent, answer.trim()))
                    .offering(wire::show(
                        "Show the transcript",
                        Document::Transcript,
                        cx.changes(),
                    ));
            cx.editor.answer_in_plain_editor(cx.anchored("answer", notice));
        }
        _ => {}
    }
}

/// The agent did not run a landing's follow-up, so it hears how that went with its next prompt.
pub fn record_follow_up(cx: &mut Context, outcome: TurnOutcome) {
    let how = match outcome {
        TurnOutcome::Completed => "ran, and succeeded",
        _ => "did not run, or did not succeed",
    };
    let text = format!("The command that the user was offered after the landing {how}.");
    cx.record(Event::News { text });
}

pub fn gauge(cx: &Context) -> Option<ContextGauge> {
    let (used, size) = cx.state().context?;
    let near_limit = used.saturating_mul(100) / size.max(1) >= NEAR_LIMIT_PERCENT;
    Some(ContextGauge { used, size, near_limit, can_compact: can_compact(cx) })
}

pub fn can_compact(cx: &Context) -> bool {
    cx.kind().capabilities.compacting
}

/// Warns once each time that the context fills up, between turns. `is_warned` keeps track.
pub fn warn_if_full(cx: &Context, is_warned: &mut bool) {
    let full = gauge(cx).filter(|it| it.near_limit);
    if cx.state().running
        || !cx.delegators.is_empty()
        || std::mem::replace(is_warned, full.is_some())
    {
        return;
    }
    let Some(ContextGauge { used, size, can_compact, .. }) = full else { return };
    let way_out = if can_compact {
        "Compact it, or start a new conversation"
    } else {
        "Start a new conversation"
    };
    let percent = (used.saturating_mul(100) / size.max(1)).min(100);
    let title = visible::headline(&cx.state().title, 40);
    let mut notice = Notice::new(
        Level::Warning,
        format!("The context of \"{title}\" is {percent}% full. {way_out}."),
    );
    notice.actions.extend(can_compact.then(|| wire::offer("Compact", methods::COMPACT, &cx.id)));
    cx.tell_user("context", notice);
}

fn prompt(cx: &Context, title: &str, text: &str) -> OfferedAction {
    let mut turn = StartTurn { prompt: text.into(), ..StartTurn::default() };
    turn.settings.conversation = Some(cx.id.clone());
    turn.settings.agent = Some(cx.state().agent.clone());
    wire::offer(title, methods::START_TURN, turn)
}
