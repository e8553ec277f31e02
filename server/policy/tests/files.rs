//! Secret files, and files that steer a program.

#![cfg(test)]

mod support;

use std::path::Path;

use countersign_policy::files::{is_secret, steers};
use support::check_table;

#[test]
fn secret_files_are_known_by_name_at_any_depth() {
    check_table(
        "true  | .env
         true  | apps/web/.ENV.production
         true  | .env-local
         true  | deploy/prod.env
         true  | config/master.key
         true  | infra/terraform.tfstate
         true  | .npmrc
         true  | /home/dev/.ssh
         true  | /home/dev/.ssh/work/laptop
         true  | /home/dev/.aws/credentials
         true  | /home/dev/.config/gh/hosts.yml
         true  | /proc/1/environ
         false | .env.example
         false | .env-sample
         false | .env/bin/python
         false | src/env.ts
         false | src/key.rs
         false | src/credentials
         false | docs/environ
         false | config.json
         false | /home/dev/.ssh/id_ed25519.pub",
        |path| is_secret(Path::new(path)).to_string(),
    );
}

#[test]
fn steering_files_say_what_they_steer() {
    check_table(
        "an agent   | CLAUDE.md
         an agent   | packages/api/agents.md
         an agent   | .claude/commands/deploy.md
         an agent   | .mcp.json
         an agent   | .countersign.toml
         an agent   | .github/copilot-instructions.md
         an editor  | .vscode/tasks.json
         an editor  | app.code-workspace
         an editor  | .nvim.lua
         your shell | .envrc
         git        | .husky/pre-commit
         git        | sub/.gitattributes
         nothing    | README.md
         nothing    | docs/claude.rs
         nothing    | src/vscode/tasks.json
         nothing    | .github/ISSUE_TEMPLATE/bug.md
         nothing    | .gitignore",
        |path| steers(Path::new(path)).unwrap_or("nothing").to_owned(),
    );
}
