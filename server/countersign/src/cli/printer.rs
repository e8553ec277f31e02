//! Prints a turn's transcript as it happens, for `countersign run`.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use countersign_protocol::{
    ApprovalKind, Item, ItemKind, ItemRole, TextDelta, ToolCall, ToolState,
};

use super::{print, say};

#[derive(Default)]
pub struct Printer {
    is_mid_line: bool,
    streamed: HashSet<u64>,
    /// For each command whose output has begun to show: how many of its lines are past, and the last of them.
    printed: HashMap<u64, (u64, String)>,
    /// The command whose lines are the latest on the screen.
    showing: Option<u64>,
    /// The latest notice, which may come both as an item and as a message.
    notice: String,
}

impl Printer {
    pub fn delta(&mut self, delta: TextDelta) {
        if self.streamed.insert(delta.item) && delta.role == Some(ItemRole::Thinking) {
            self.end_line();
            self.stream("Note: ");
        }
        self.stream(&delta.text);
    }

    pub fn item(&mut self, item: Item) {
        let indent = if item.within.is_some() { "  ↳ " } else { "" };
        match (&item.tool, item.kind) {
            (Some(tool), _) => self.call(&item, tool, indent),
            (_, ItemKind::Text) if self.streamed.remove(&item.id) => self.end_line(),
            (_, ItemKind::Text) if item.role.is_some() => {
                self.line(&format!("{indent}Note: {}", item.text))
            }
            (_, ItemKind::Text) => self.line(&format!("{indent}{}", item.text)),
            (_, ItemKind::Notice) => self.notice(item.text),
            _ => {}
        }
    }

    pub fn notice(&mut self, text: String) {
        if text != self.notice {
            self.line(&text);
            self.notice = text;
        }
    }

    pub fn line(&mut self, text: &str) {
        self.end_line();
        self.showing = None;
        say!("{text}");
    }

    pub fn end_line(&mut self) {
        if self.is_mid_line {
            self.stream("\n");
        }
    }

    fn stream(&mut self, text: &str) {
        print(text);
        (self.is_mid_line, self.showing) = (!text.ends_with('\n'), None);
        let _ = io::stdout().flush();
    }

    fn call(&mut self, item: &Item, tool: &ToolCall, indent: &str) {
        let heading =
            format!("{indent}[{}] {}", format!("{:?}", tool.state).to_lowercase(), item.text);
        if let Some(progress) = tool.progress {
            let whole = tool.output.rsplit_once('\n').map_or("", |(whole, _)| whole);
            let (lines, past) =
                (Vec::from_iter(whole.lines()), self.printed.get(&item.id).map_or(0, |it| it.0));
            let new = (progress.lines.saturating_sub(past) as usize).min(lines.len());
            if let Some(last) = lines.last().filter(|_| new > 0) {
                if self.showing != Some(item.id) {
                    self.line(&heading);
                }
                lines[lines.len() - new..].iter().for_each(|line| say!("    {line}"));
                self.printed.insert(item.id, (progress.lines, last.to_string()));
                self.showing = Some(item.id);
            }
            return;
        }
        match (tool.state, item.role) {
            (ToolState::Running, Some(_)) if item.text.contains(':') => self.line(&heading),
            (ToolState::Pending | ToolState::Running, _) => {}
            _ => {
                let lines = Vec::from_iter(
                    tool.output.lines().filter(|_| tool.kind == ApprovalKind::Command),
                );
                let Some((count, last)) = self.printed.get(&item.id) else {
                    self.line(&heading);
                    return lines.iter().for_each(|line| say!("    {line}"));
                };
                // Unless the start was cut or lines were redrawn, the count finds the place.
                let counted =
                    Some(*count as usize - 1).filter(|it| lines.get(*it) == Some(&&**last));
                let place = counted.or(lines.iter().rposition(|it| it == last));
                lines[place.map_or(0, |it| it + 1)..].iter().for_each(|line| say!("    {line}"));
                self.line(&heading);
            }
        }
    }
}
