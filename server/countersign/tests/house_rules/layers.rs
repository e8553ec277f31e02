//! What each layer must not know. `docs/architecture.md` gives the reasons.

use countersign_agents::KINDS;
use toml::Table;

use crate::{assert_none, files, product_code, read};

/// Each crate in `server`, and those of ours that it may use. The empty name is `countersign` itself.
const LAYERS: &[(&str, &[&str])] = &[
    ("core", &[]),
    ("protocol", &[]),
    ("policy", &["core"]),
    ("agents", &["core"]),
    ("host", &["core"]),
    ("countersign", &["core", "protocol", "policy", "agents", "host"]),
    ("fuzz", &["core", "policy", "agents", "host", ""]),
    ("xtask", &["protocol"]),
];

fn dependencies(manifest: &Table) -> Vec<String> {
    let tables = |key: &str| manifest.get(key).and_then(|it| it.as_table()).into_iter().flatten();
    let own = tables("dependencies").chain(tables("build-dependencies"));
    let by_platform = tables("target").flat_map(|(_, it)| dependencies(it.as_table().unwrap()));
    own.map(|(name, _)| name.clone()).chain(by_platform).collect()
}

/// The lines of the product's code that break a rule.
fn offending_code(applies: impl Fn(&str) -> bool, is_wrong: impl Fn(&str) -> bool) -> Vec<String> {
    let wrong = product_code(applies).into_iter().filter(|(_, line)| is_wrong(line));
    wrong.map(|(place, line)| format!("{place}: {:.160}", line.trim())).collect()
}

#[test]
fn a_crate_depends_only_on_the_layers_below_it() {
    let mut offences = Vec::new();
    for file in files("server") {
        let ["server", name, "Cargo.toml"] = file.split('/').collect::<Vec<_>>()[..] else {
            continue;
        };
        let layer = LAYERS.iter().find(|(layer, _)| *layer == name);
        let (_, allowed) = layer.unwrap_or_else(|| panic!("add `{name}` to LAYERS"));
        for dependency in dependencies(&read(&file).parse().unwrap()) {
            let ours = dependency.strip_prefix("countersign").map(|it| it.trim_start_matches('-'));
            let speaks_lsp = dependency.contains("lsp") && name != "countersign";
            if speaks_lsp || ours.is_some_and(|layer| !allowed.contains(&layer)) {
                offences.push(format!("{file}: {dependency}"));
            }
        }
    }
    assert_none("These dependencies cross the layers.", offences);
}

#[test]
fn only_the_lsp_edge_knows_the_lsp_library() {
    let offences = offending_code(
        |file| !file.starts_with("server/countersign/src/lsp/"),
        |line| ["tower_lsp", "tower_service", "lsp_types"].iter().any(|it| line.contains(it)),
    );
    assert_none("Convert to our own types in server/countersign/src/lsp.", offences);
}

#[test]
fn core_and_policy_never_touch_the_system() {
    let contact = ["fs::", "process::", "net::", "env::", "tokio", ".exists()", ".canonicalize()"];
    let offences = offending_code(
        |file| file.starts_with("server/core/") || file.starts_with("server/policy/"),
        // That module has addresses, and no sockets.
        |line| contact.iter().any(|it| line.replace("core::net::", "").contains(it)),
    );
    assert_none("Find this out in server/host, and pass it in.", offences);
}

#[test]
fn nothing_outside_the_adapters_branches_on_an_agents_name() {
    let names_an_agent = |line: &str| {
        // Naming the default is no branch, and nor is handing the process over to the demo agent.
        let is_exempt = line.contains("default_agent:") || line.contains("demo::ROLE");
        let is_named = |name: &str| {
            line.contains(&format!("\"{name}\"")) || line.contains(&format!("{name}::"))
        };
        !is_exempt && KINDS.iter().any(|kind| is_named(kind.name))
    };
    let offences = offending_code(|file| !file.starts_with("server/agents/"), names_an_agent);
    assert_none("Add a field to `Kind` or a capability, and branch on that.", offences);
}
