//! Files that need more care than the rest: secrets, and files that steer a program.

use std::path::Path;
use std::sync::LazyLock;

use glob::{MatchOptions, Pattern};

/// Secret files as gitignore-style globs. Each applies at any depth and is to be matched ignoring case.
pub const SECRET_GLOBS: &[&str] = &[
    ".env",
    ".env.*",
    ".env-*",
    "?*.env",
    ".dev.vars",
    "?*.pem",
    "?*.key",
    "?*.p8",
    "?*.p12",
    "?*.pfx",
    "?*.ppk",
    "?*.jks",
    "?*.keystore",
    "?*.kdbx",
    "?*.tfstate",
    "?*.tfstate.backup",
    "id_rsa*",
    "id_dsa*",
    "id_ecdsa*",
    "id_ed25519*",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".htpasswd",
    ".git-credentials",
    ".vault-token",
    ".s3cfg",
    ".terraformrc",
    "credentials.tfrc.json",
    ".credentials.json",
    "credentials.json",
    "credentials.toml",
    "application_default_credentials.json",
    "client_secret*.json",
    "service-account*.json",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "**/.ssh/**",
    "**/.gnupg/**",
    "**/.aws/credentials",
    "**/.cargo/credentials",
    "**/.gem/credentials",
    "**/.codex/auth.json",
    "**/.gemini/oauth_creds.json",
    "**/opencode/auth.json",
    "**/.config/gh/hosts.yml",
    "**/.docker/config.json",
    "**/.kube/config",
];

/// Files that match [`SECRET_GLOBS`] and are meant to be shared.
pub const SECRET_EXCEPTIONS: &[&str] = &[
    "*.example",
    ".env-example",
    ".env-sample",
    "*.sample",
    "*.template",
    "*.dist",
    "*.defaults",
    "*.pub",
    "example.env",
    "sample.env",
    "cacert.pem",
];

/// What is steered, and the files and folders that do so from any depth.
const STEERING: &[(&str, &str)] = &[
    (
        "an agent",
        "CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md GEMINI.md .claude .claude.json .codex .gemini
         .agents .opencode opencode.json opencode.jsonc .mcp.json .cursor .cursorrules .windsurf .windsurfrules
         .clinerules .aider.conf.yml .github/copilot-instructions.md .github/instructions .github/prompts
         .github/agents .github/hooks .roo .roomodes .kiro .continue .junie .goosehints .countersign.toml",
    ),
    (
        "an editor",
        ".vscode *.code-workspace .devcontainer .devcontainer.json .idea .zed .helix .nvim.lua .nvimrc .exrc
         .vimrc .lazy.lua .neoconf.json .dir-locals.el .lvimrc .luarc.json rust-analyzer.toml",
    ),
    ("your shell", ".envrc .mise.toml mise.toml"),
    ("npm", ".npmrc"),
    (
        "git",
        ".gitattributes .gitmodules .gitconfig .lfsconfig .githooks .husky .pre-commit-config.yaml lefthook.yml
         .lefthook.yml .git/hooks .git/config .git/info/attributes",
    ),
];

/// Whether a path has a secret's name. What the file holds may still be public.
pub fn is_secret(path: &Path) -> bool {
    static SECRETS: LazyLock<Globs> = LazyLock::new(|| Globs::new(SECRET_GLOBS.iter().copied()));
    static EXCEPTIONS: LazyLock<Globs> =
        LazyLock::new(|| Globs::new(SECRET_EXCEPTIONS.iter().copied()));
    // An editor's or sed's backup holds the same.
    let name = path.as_os_str().to_str().and_then(|it| it.strip_suffix('~'));
    let path = name.map_or(path, Path::new);
    // A folder of secrets counts, as a search of it would return them.
    let is_folder = [".ssh", ".gnupg", ".aws"].iter().any(|name| path.ends_with(name));
    let is_environment = path.starts_with("/proc") && path.ends_with("environ");
    (SECRETS.match_end_of(path) || is_folder || is_environment) && !EXCEPTIONS.match_end_of(path)
}

/// What the file steers, as words that follow "steers": "an agent", "an editor", "your shell", "npm" or "git".
pub fn steers(relative_path: &Path) -> Option<&'static str> {
    static TABLE: LazyLock<Vec<(&str, Globs)>> = LazyLock::new(|| {
        STEERING.iter().map(|(what, names)| (*what, Globs::new(names.split_whitespace()))).collect()
    });
    let steering = |globs: &Globs| relative_path.ancestors().any(|path| globs.match_end_of(path));
    TABLE.iter().find(|(_, globs)| steering(globs)).map(|(what, _)| *what)
}

/// Whether the path is a `.git` or lies inside one.
pub fn is_in_git_folder(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
}

/// Globs for a file's name, and globs for the end of its path.
struct Globs {
    names: Vec<Pattern>,
    paths: Vec<Pattern>,
}

impl Globs {
    fn new<'a>(globs: impl Iterator<Item = &'a str>) -> Self {
        let compile = |glob: &str| Pattern::new(glob).expect("the built-in globs are valid");
        let (paths, names): (Vec<_>, Vec<_>) = globs.partition(|glob| glob.contains('/'));
        let anywhere = |glob: &str| compile(&format!("**/{}", glob.trim_start_matches("**/")));
        Self {
            names: names.into_iter().map(compile).collect(),
            paths: paths.into_iter().map(anywhere).collect(),
        }
    }

    fn match_end_of(&self, path: &Path) -> bool {
        let options = MatchOptions {
            case_sensitive: false,
            require_literal_separator: true,
            require_literal_leading_dot: false,
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let path = path.to_string_lossy();
        self.names.iter().any(|glob| glob.matches_with(&name, options))
            || self.paths.iter().any(|glob| glob.matches_with(&path, options))
    }
}
