//! `docs/limits.md` lists exactly the constants of `limits.rs`, and each is in use.

use std::collections::{BTreeMap, BTreeSet};

use crate::{assert_none, product_code, read};

const SOURCE: &str = "server/core/src/limits.rs";

const BYTES: &[(u64, &str)] = &[(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "bytes")];
const MILLISECONDS: &[(u64, &str)] =
    &[(86_400_000, "days"), (3_600_000, "h"), (60_000, "min"), (1000, "s"), (1, "ms")];

/// Each limit, with its value as the table spells it.
fn in_code() -> BTreeMap<String, String> {
    let source = read(SOURCE);
    let parse = |item: &str| {
        let (name, rest) = item.split_once(':').unwrap();
        let expression = rest.split(['=', ';']).nth(1).unwrap().trim();
        (name.to_owned(), spell(name, expression))
    };
    source.split("\npub const ").skip(1).map(parse).collect()
}

fn spell(name: &str, expression: &str) -> String {
    let (units, value) = match expression.trim_end_matches(')').split_once('(') {
        Some(("Duration::from_secs", seconds)) => (MILLISECONDS, 1000 * product(seconds)),
        Some(("Duration::from_millis", milliseconds)) => (MILLISECONDS, product(milliseconds)),
        _ if name.ends_with("_BYTES") => (BYTES, product(expression)),
        _ => return product(expression).to_string(),
    };
    let (size, unit) = units.iter().find(|(size, _)| value % size == 0).unwrap();
    format!("{} {unit}", value / size)
}

fn product(expression: &str) -> u64 {
    let factor = |text: &str| match text.trim() {
        "KIB" => 1 << 10,
        "MIB" => 1 << 20,
        number => number.replace('_', "").parse().unwrap_or_else(|_| panic!("what is {number}?")),
    };
    expression.split('*').map(factor).product()
}

fn in_docs() -> BTreeMap<String, String> {
    let page = read("docs/limits.md");
    let parse = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).filter(|it| !it.is_empty()).collect();
        let [_what, value, _past_it, name] = cells[..] else { panic!("not four cells: {row}") };
        (name.trim_matches('`').to_owned(), value.replace(',', ""))
    };
    page.lines().filter(|line| line.ends_with("` |")).map(parse).collect()
}

#[test]
fn the_table_has_each_limit_with_its_value() {
    let (code, docs) = (in_code(), in_docs());
    let missing = code.iter().filter(|(name, value)| docs.get(*name) != Some(value));
    let missing = missing.map(|(name, value)| format!("| What | {value} | Past it | `{name}` |"));
    assert_none("Add or correct these rows of docs/limits.md.", missing);
    let gone = docs.into_keys().filter(|name| !code.contains_key(name));
    assert_none("Remove these rows from docs/limits.md.", gone);
}

#[test]
fn the_product_uses_each_limit() {
    let code = product_code(|file| file != SOURCE);
    let is_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let used: BTreeSet<&str> =
        code.iter().flat_map(|(_, line)| line.split(|it| !is_name(it))).collect();
    let unused = in_code().into_keys().filter(|name| !used.contains(name.as_str()));
    assert_none("Nothing enforces these limits.", unused);
}
