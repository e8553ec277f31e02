//! GNU `parallel`, which builds shell code from a template and lists of items.

use super::find::{ITEMS, items};
use super::{Effect, Invocation, Machine, Options};
use crate::paths::{base_name, listed};
use crate::text::{self, UNKNOWN};

const VALUED: &str = "-a -C -d -I -j -L -n -N -P -S --arg-file --colsep --delay --delimiter --env --halt --jobs
    --joblog --load --max-args --max-procs --memfree --results --retries --sshlogin --tagstring --timeout --tmpdir
    --wd --workdir";
const LIST_STARTS: &str = "::: :::+ :::: ::::+";

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    if !listed("parallel env_parallel sem", call.program) {
        return Vec::new();
    }
    let (options, rest) = Options::leading(call.args, VALUED);
    if options.has("--dry-run --dryrun") {
        return Vec::new();
    }
    let is_start = |word: &String| listed(LIST_STARTS, word);
    let (command, lists) = rest.split_at(rest.iter().position(is_start).unwrap_or(rest.len()));
    let template = if options.has("-q --quote") { quoted(command) } else { command.join(" ") };
    let template = match options.value("-I").filter(|own| !own.is_empty()) {
        Some(own) => template.replace(own, "{}"),
        None => template,
    };

    let mut effects = Vec::new();
    effects.extend(options.has("-S --sshlogin").then_some(Effect::MoveTo(Machine::Remote)));
    effects.extend(options.value("--wd --workdir").map(Effect::cd));
    if call.program == "sem" || options.has("--pipe") {
        effects.push(Effect::shell(template));
        return effects;
    }
    let unknown = || items("", &[]);
    let mut lists: Vec<Vec<String>> = lists
        .chunk_by(|_, next| !is_start(next))
        .map(|list| if list[0].starts_with("::::") { unknown() } else { list[1..].to_vec() })
        .collect();
    if options.has("-a --arg-file") {
        lists.insert(0, unknown());
    } else if lists.is_empty() {
        lists.push(items(call.input, &['\n', '\0']));
    }
    let jobs = combinations(&lists).unwrap_or_else(|| vec![unknown()]);
    effects.push(Effect::TakeInput);
    effects.extend(jobs.iter().map(|job| Effect::shell(fill(&template, job))));
    effects
}

/// Each way to take one item from every list, unless there are too many.
fn combinations(lists: &[Vec<String>]) -> Option<Vec<Vec<String>>> {
    let mut jobs: Vec<Vec<String>> = vec![Vec::new()];
    for list in lists.iter().filter(|list| !list.is_empty()) {
        if jobs.len() * list.len() > ITEMS || lists.len() > ITEMS {
            return None;
        }
        jobs = jobs
            .iter()
            .flat_map(|job| list.iter().map(move |item| [job, std::slice::from_ref(item)].concat()))
            .collect();
    }
    Some(jobs)
}

/// The code of one job. Items are quoted, unless they are themselves the command.
fn fill(template: &str, job: &[String]) -> String {
    let is_command = template.is_empty() || template.starts_with("{}");
    let insert = |items: &[String]| if is_command { items.join(" ") } else { quoted(items) };
    let mut code = String::new();
    let mut uses = 0;
    for piece in template.split_inclusive('}') {
        let placeholder = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        match placeholder.and_then(|(before, name)| Some((before, replacement(name, job)?))) {
            Some((before, items)) => {
                uses += 1;
                code += before;
                code += &if uses > ITEMS { UNKNOWN.into() } else { insert(&items) };
            }
            None => code += piece,
        }
    }
    if uses == 0 { format!("{code} {}", insert(job)) } else { code }
}

/// What a placeholder such as `{}`, `{2}` or `{/}` stands for.
fn replacement(name: &str, job: &[String]) -> Option<Vec<String>> {
    let part = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let items = match name[..name.len() - part.len()].parse::<usize>() {
        Ok(number) => std::slice::from_ref(job.get(number.checked_sub(1)?)?),
        Err(_) => job,
    };
    let take = |item: &String| match part {
        "" | "." => Some(item.clone()),
        "/" | "/." => Some(base_name(item).to_owned()),
        "//" => Some(super::output::dirname(item)),
        "#" | "%" => Some(text::NAME.into()),
        _ => None,
    };
    items.iter().map(take).collect()
}

/// Placeholders stay outside the quotes, as the items that replace them bring their own.
fn quoted(words: &[String]) -> String {
    let quote = |word: &String| {
        let pieces = word.split("{}").map(|piece| shlex::try_quote(piece).unwrap_or_default());
        pieces.collect::<Vec<_>>().join("{}")
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
