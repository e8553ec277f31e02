//! The MCP and language servers in the user's config and plugins, and the variables that each one's config sets.
//!
//! The CLI gives a server its whole environment, and does not report which variables the config added.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::{MANAGED_FOLDER, account_file, own_folder};
use super::plugins;
use crate::settings::{self, fields, in_file, list, text};
use crate::{Setting, paths};

pub struct Server {
    /// The command and its arguments.
    pub words: Vec<String>,
    pub variables: Vec<String>,
}

/// Whether `script` is the command line of a server with these words. A word with a variable matches any word.
pub fn is_started_by<'a>(script: &str, expected: impl Iterator<Item = &'a String>) -> bool {
    let expected: Vec<_> = expected.collect();
    let fits = |(word, expected): (&String, &&String)| word == *expected || expected.contains("${");
    shlex::split(script)
        .is_some_and(|words| words.len() == expected.len() && words.iter().zip(&expected).all(fits))
}

pub fn mcp(setting: &Setting) -> Vec<Server> {
    let read = |file: &Path| in_file(setting.read, file);
    let account = read(&account_file(&setting.home, &setting.environment));
    let mut configs = vec![read(&Path::new(MANAGED_FOLDER).join("managed-mcp.json"))];
    for folder in setting.origin.ancestors() {
        configs.push(account["projects"][&*folder.to_string_lossy()].clone());
        configs.extend(setting.trusted.then(|| read(&folder.join(".mcp.json"))));
    }
    // The flag takes any number of files or JSON texts.
    let given = setting.arguments.iter().skip_while(|it| !it.starts_with("--mcp-config"));
    for config in given.map(|it| it.trim_start_matches("--mcp-config=")) {
        configs.extend([settings::parse(config), read(&setting.workspace.join(config))]);
    }
    let own = configs.iter().chain([&account]).flat_map(|it| servers_in(&it["mcpServers"]));
    own.chain(of_plugins(setting, "mcpServers", ".mcp.json")).collect()
}

/// A script for each language server, to put ahead of it on PATH, which starts it without the providers' credentials.
pub fn language_server_stand_ins(setting: &Setting, folder: &Path) -> Vec<(PathBuf, String)> {
    let mut servers = of_plugins(setting, "lspServers", ".lsp.json");
    let commands: BTreeSet<_> = servers.iter().map(|it| it.words[0].clone()).collect();
    // A plugin's MCP server may start with the same program, such as `node`.
    servers.extend(of_plugins(setting, "mcpServers", ".mcp.json"));
    let path = setting.environment.get(std::ffi::OsStr::new("PATH")).cloned().unwrap_or_default();
    let stand_in = |command: String| {
        let configs = || servers.iter().filter(|it| it.words[0] == command);
        let withheld = setting
            .credentials
            .iter()
            .filter(|name| is_plain(name, "_") && configs().all(|it| !it.variables.contains(name)));
        let withheld = withheld.map(|name| format!(" {name}")).collect::<String>();
        let path = paths::quoted(Path::new(&path));
        // Only what a plugin starts has that variable, so the CLI's other programs keep theirs.
        let script = format!(
            "#!/bin/sh\n[ -z \"$CLAUDE_PLUGIN_ROOT\" ] || unset{withheld}\nPATH={path}\nexec {command} \"$@\"\n"
        );
        (folder.join(&command), script)
    };
    commands.into_iter().filter(|it| is_plain(it, "_-.")).map(stand_in).collect()
}

fn is_plain(name: &str, marks: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

/// A marketplace's manifest can declare a plugin's servers too.
fn of_plugins(setting: &Setting, field: &str, file: &str) -> Vec<Server> {
    let (own, read) = (own_folder(&setting.home, &setting.environment), setting.read);
    let mut plugins = plugins::installed(setting);
    plugins.extend((setting.list)(&own.join("skills")));
    if setting.trusted {
        plugins.extend((setting.list)(&setting.workspace.join(".claude/skills")));
    }
    let mut configs =
        Vec::from_iter(plugins.iter().flat_map(|it| plugins::declared(setting, it, field, file)));
    for (_, known) in fields(&in_file(read, &own.join("plugins/known_marketplaces.json"))) {
        let file =
            Path::new(text(&known["installLocation"])).join(".claude-plugin/marketplace.json");
        configs.extend(list(&in_file(read, &file)["plugins"]).iter().map(|it| it[field].clone()));
    }
    configs.iter().flat_map(|it| servers_in(it.get(field).unwrap_or(it))).collect()
}

fn servers_in(servers: &Value) -> impl Iterator<Item = Server> {
    fields(servers).filter(|(_, it)| it["command"].is_string()).map(|(_, server)| {
        let words = [&server["command"]].into_iter().chain(list(&server["args"]));
        Server {
            words: words.map(|it| text(it).into()).collect(),
            variables: fields(&server["env"]).map(|(name, _)| name.clone()).collect(),
        }
    })
}
