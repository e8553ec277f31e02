//! What Countersign can and cannot do with each agent, for `doctor`, the agent picker and the docs.

use crate::Kind;

pub const COMPACT: &str = "/compact";

/// Whether the agent may answer a prompt without the model. A path at the start is no command.
pub fn is_command(prompt: &str) -> bool {
    let word = prompt.split_whitespace().next().unwrap_or_default();
    word.strip_prefix('/').is_some_and(|name| !name.contains('/'))
}

/// The conformance suite asserts each of these against the real agent.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The calls that wait for the gate.
    pub gated: &'static str,
    /// How the model learns of a rejection's reason, or that its edit was changed.
    pub amendments: &'static str,
    /// The agent reads a file's unsaved text, not the disk's.
    pub unsaved_reads: bool,
    /// A prompt sent during a turn reaches the model at its next step, not once it has finished.
    pub steering: bool,
    pub subagents: bool,
    /// The agent can be offered the `delegate` tool. Any agent can be a worker.
    pub delegation: bool,
    /// The agent takes its own memory back for a rewind or a fork. If not, it starts afresh with the transcript.
    pub rewinding: bool,
    /// The prompt [`COMPACT`] has the agent summarise its context.
    pub compacting: bool,
}

impl Kind {
    /// One line: what is gated, and then only what is missing.
    pub fn capability_summary(&self) -> String {
        let Capabilities { gated, unsaved_reads, steering, delegation, rewinding, .. } =
            self.capabilities;
        let limits = [
            (self.wraps_commands, "commands share the agent's sandbox and token"),
            (unsaved_reads, "reads saved files only"),
            (steering, "no steering mid-turn"),
            (delegation, "cannot delegate"),
            (rewinding, "rewinds by transcript"),
        ];
        let limits =
            limits.into_iter().filter(|(holds, _)| !holds).map(|(_, limit)| format!("; {limit}"));
        format!("gates {gated}{}", limits.collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::Capabilities;
    use crate::{ACP, KINDS, Kind};

    /// Pairs of a heading and what holds for this agent.
    fn rows(kind: &Kind) -> [(&'static str, &'static str); 12] {
        let Capabilities {
            gated,
            amendments,
            unsaved_reads,
            steering,
            subagents,
            delegation,
            rewinding,
            compacting,
        } = kind.capabilities;
        let either = |holds, yes, no| if holds { yes } else { no };
        [
            ("Tested version", kind.tested_version.unwrap_or("none")),
            ("Oldest supported version", kind.oldest_version.unwrap_or("none")),
            ("Gated", gated),
            ("Sandbox", either(kind.wraps_commands, "each command", "whole process only")),
            ("Reasons and amendments", amendments),
            ("Reads unsaved text", either(unsaved_reads, "yes", "no")),
            ("Prompt during a turn", either(steering, "steers", "queued")),
            ("Subagents", either(subagents, "gated", "none")),
            ("Commands in a draft", either(kind.wraps_commands, "unprompted", "each asks")),
            ("Can delegate", either(delegation, "yes", "no")),
            ("Rewind and fork", either(rewinding, "its own memory", "afresh, with the transcript")),
            ("Compacts when you ask", either(compacting, "yes", "no")),
        ]
    }

    #[test]
    fn the_table_in_the_docs_matches_the_code() {
        let kinds: Vec<_> =
            KINDS.iter().filter(|kind| kind.program.is_some()).chain([&ACP]).collect();
        let line =
            |heading: &str, cells: Vec<&str>| format!("| {heading} | {} |\n", cells.join(" | "));
        let mut table = line("", kinds.iter().map(|kind| kind.description).collect());
        table += &line("---", vec!["---"; kinds.len()]);
        for (row, (heading, _)) in rows(ACP).into_iter().enumerate() {
            table += &line(heading, kinds.iter().map(|kind| rows(kind)[row].1).collect());
        }
        assert!(
            include_str!("../../../docs/agents.md").contains(&table),
            "docs/agents.md must hold:\n{table}"
        );
    }
}
