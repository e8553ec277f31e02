//! The rules that an "Always allow" stores, and what a change of the rules means for the calls that wait.

use countersign_core::action::Action;
use countersign_core::decide::Seen;
use countersign_core::verdict::{Decider, Verdict};
use countersign_protocol::{Decision, RuleScope};

use super::approvals::Approvals;
use super::context::Context;
use super::gate::{Case, Gate};
use crate::failure::{Result, fail};
use crate::rule_book::Entry;

/// Fails if no rule can cover the call.
pub fn entries(cx: &Context, case: &Case, decision: &Decision) -> Result<Vec<Entry>> {
    let rules = match decision.wide {
        Some(true) => Vec::from_iter(case.wide.clone()),
        _ => case.rules.clone(),
    };
    if rules.is_empty() {
        fail!("No rule can cover this call, so it asks every time. Approve it once instead.");
    }
    let conversation = (decision.scope != Some(RuleScope::Project)).then(|| cx.id.clone());
    let turn = (decision.scope == Some(RuleScope::Turn)).then(|| cx.state().turn);
    let entry = |rule| Entry { rule, conversation: conversation.clone(), turn };
    Ok(rules.into_iter().map(entry).collect())
}

/// What it returns blocks, and gives the waiting calls that the rules now speak for.
pub fn judge_again(
    cx: &Context,
    approvals: &Approvals,
    gate: Gate,
) -> impl FnOnce() -> Vec<(Seen, Verdict)> + use<> {
    let waiting = approvals.untouched(cx).into_iter();
    let waiting: Vec<_> = waiting
        .map(|(seen, action, case)| (seen, action, case.analysis.clone(), case.lending.clone()))
        .collect();
    move || {
        let judged = waiting.into_iter().filter_map(|(seen, action, analysis, lending)| {
            let (verdict, _) = gate.judge(&action, analysis.as_deref(), &lending).ok()?;
            matches!(verdict, Verdict::Allow { by: Decider::Rule { .. } } | Verdict::Refuse { .. })
                .then_some((seen, verdict))
        });
        judged.collect()
    }
}

/// Whether such a verdict may settle its call now.
pub fn settles(cx: &Context, approvals: &Approvals, seen: Seen, verdict: &Verdict) -> bool {
    // The rules alone do not know of every warning, such as what undo could not bring back.
    let is_warned = cx.state().pending().any(|(call, open, pending)| {
        call == seen.call
            && matches!(open.action, Action::Command { .. })
            && !pending.warnings.is_empty()
    });
    approvals.untouched(cx).iter().any(|(untouched, ..)| *untouched == seen)
        && (!is_warned || matches!(verdict, Verdict::Refuse { .. }))
}
