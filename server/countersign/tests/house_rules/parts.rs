//! How a conversation is divided, and who writes the workspace. `docs/architecture.md` gives the reasons.

use std::collections::{BTreeMap, BTreeSet};

use crate::{assert_none, product_code};

const FOLDER: &str = "server/countersign/src/conversation/";
const COORDINATOR: [&str; 2] = ["mod", "turn"];

/// The part that a place such as `…/conversation/writer/task.rs:12` belongs to.
fn part(place: &str) -> Option<&str> {
    place.strip_prefix(FOLDER)?.split(['/', '.']).next()
}

#[test]
fn only_the_coordinator_knows_the_conversation() {
    let lines = product_code(|_| true).into_iter().filter(|(place, line)| {
        let mut words = line.split(|it: char| !it.is_alphanumeric());
        match part(place) {
            Some(part) => !COORDINATOR.contains(&part) && words.any(|word| word == "Conversation"),
            None => line.starts_with("impl Conversation"),
        }
    });
    assert_none("Return an effect, and let the coordinator act on it.", lines.map(|it| it.0));
}

#[test]
fn the_parts_of_a_conversation_have_no_cycle() {
    let lines = product_code(|file| file.starts_with(FOLDER));
    let parts: BTreeSet<&str> = lines.iter().filter_map(|(place, _)| part(place)).collect();
    let mut uses: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (place, line) in &lines {
        let own = part(place).unwrap();
        // Within a part's folder, `super` is that part.
        let is_at_top =
            place.matches('/').count() == FOLDER.matches('/').count() || place.contains("/mod.rs");
        let paths = line
            .split("crate::conversation::")
            .skip(1)
            .chain(line.split("super::").skip(1).filter(|_| is_at_top));
        for path in paths.filter(|_| !COORDINATOR.contains(&own)) {
            let name = path.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap();
            let used = parts.get(name).unwrap_or_else(|| panic!("{place} uses the coordinator"));
            uses.entry(own).or_default().extend((*used != own).then_some(*used));
        }
    }
    assert!(uses["calls"].contains("writer") && uses["writer"].contains("context"), "{uses:?}");
    while let Some(leaf) =
        uses.keys().copied().find(|it| uses[it].iter().all(|used| !uses.contains_key(used)))
    {
        uses.remove(leaf);
    }
    assert_none("These parts use one another.", uses.iter().map(|it| format!("{it:?}")));
}

#[test]
fn only_a_transaction_writes_the_workspace() {
    let may_replace = [
        "server/host/src/transaction.rs:",
        "server/host/src/draft/mod.rs:",
        "server/host/src/sandbox/tmp.rs:",
    ];
    let lines = product_code(|file| !file.starts_with("server/host/src/disk"));
    let (allowed, others): (Vec<_>, Vec<_>) = (lines.into_iter())
        .filter(|(_, line)| line.contains("disk::replace") || line.contains("Place::make"))
        .map(|(place, _)| place)
        .partition(|place| may_replace.iter().any(|file| place.starts_with(file)));
    assert!(!allowed.is_empty());
    assert_none("Journal a transaction, and pass it to `transaction::write`.", others);
}
