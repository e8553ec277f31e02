//! Which programs use which logins. The forms are those of [`crate::programs::table`].
//!
//! A program that runs a project's code, as a build or a test does, is listed only in the forms that cannot work without a login.

use countersign_core::logins::{Login, Logins};

use super::named;
use crate::paths::listed;
use crate::programs::{Invocation, read_only, table};

const CLOUDS: &str = "aws azure gcloud";
const NODE_TOOLS: &str = "npm pnpm yarn bun";
pub(super) const REGISTRY_VERBS: &str = "install|i|ci|add|update|up|upgrade|outdated|audit|view|info|dedupe|dlx|\
    publish|unpublish|deprecate|dist-tag|owner|access|token|whoami|login";

/// Logins, and the programs that use them, each with a form of its arguments.
const USES: &[(&str, &[(&str, &str)])] = &[
    ("aws", &[("aws aws-vault cdk copilot eksctl s3cmd sam serverless sls sst", "")]),
    ("azure", &[("az azcopy azd func", "")]),
    ("cargo", &[("cargo", "publish|yank|owner|login|add|fetch|update|generate-lockfile|vendor")]),
    ("cloudflare", &[("wrangler cloudflared", "")]),
    ("digitalocean", &[("doctl", "")]),
    (
        "docker",
        &[("docker docker-compose podman podman-compose buildah crane nerdctl oras skopeo", "")],
    ),
    ("fly", &[("fly flyctl", "")]),
    ("gcloud", &[("gcloud gsutil bq firebase", "")]),
    ("gem", &[("gem", "push|yank|owner|signin")]),
    ("gh", &[("gh hub", "")]),
    ("glab", &[("glab", "")]),
    ("gpg", &[("gpg gpg2 gpgconf", "")]),
    ("heroku netrc", &[("heroku", "")]),
    ("huggingface", &[("hf huggingface-cli", "")]),
    (
        "kube",
        &[("kubectl kubectx kubens helm helmfile argocd flux k9s oc skaffold stern velero", "")],
    ),
    ("mysql", &[("mysql mysqladmin mysqldump mariadb", "")]),
    ("netlify", &[("netlify ntl", "")]),
    (
        "netrc",
        &[
            ("curl", "-n|--netrc|--netrc-optional"),
            ("go", "get|install|mod"),
            ("pip pip3 poetry pdm pipenv uv", "install|download|add|lock|sync|update"),
            ("uv", "pip install|sync|compile"),
            ("python python3", "-m pip install|download"),
        ],
    ),
    ("npm", &[(NODE_TOOLS, REGISTRY_VERBS), ("yarn", "npm"), ("yarn", "!*")]),
    ("op", &[("op", "")]),
    ("pass gpg", &[("pass gopass", "")]),
    ("postgres", &[("psql pg_dump pg_dumpall pg_restore createdb dropdb pgcli", "")]),
    (
        "pypi",
        &[
            ("twine", "upload"),
            ("poetry uv pdm hatch flit", "publish"),
            ("poetry", "install|add|lock|update"),
        ],
    ),
    (
        "ssh",
        &[
            ("ssh scp sftp ssh-add ssh-copy-id mosh ansible ansible-playbook", ""),
            ("rsync", ".. *:*"),
            ("npm pnpm yarn bun pip pip3 poetry uv cargo", ".. install|i|add .. *ssh://*|git@*"),
        ],
    ),
    ("terraform", &[("terraform tofu terragrunt pulumi", "!fmt|validate|version")]),
    (CLOUDS, &[("terraform tofu terragrunt pulumi packer", "!fmt|validate|version")]),
    ("vault", &[("vault", "")]),
    ("vercel", &[("vercel", "")]),
];

/// Words in a program's settings that name a credential helper, and that helper's logins.
const HELPERS: &[(&str, &str)] = &[
    ("aws ecr-login", "aws"),
    ("az kubelogin acr-env", "azure"),
    ("gcloud gcr gke-gcloud-auth-plugin", "gcloud"),
    ("gh", "gh"),
    ("glab", "glab"),
    ("op", "op"),
    ("pass gopass", "pass gpg"),
];

/// `words` are a program's name and its arguments.
pub(super) fn logins(words: &[String]) -> Logins {
    let Some((program, args)) = words.split_first() else { return Logins::new() };
    let args = table::with_values_joined(&Invocation { program, args, input: "" });
    let uses = USES.iter().filter(|(_, forms)| table::has_any_form(forms, program, &args));
    uses.flat_map(|(logins, _)| named(logins)).collect()
}

/// Whether a program could do anything at all with a login, as a script, a build or a test could.
pub(super) fn may_run_any_code(words: &[String]) -> bool {
    const PLAIN: &str = "git cd set export unset sleep mkdir touch cp mv rm ln chmod tee env timeout time nice npx xargs exit read";
    words.first().is_some_and(|program| !listed(PLAIN, program))
        && read_only::reading(words).is_none()
}

pub(super) fn has_helpers(login: &Login) -> bool {
    matches!(login.name, "docker" | "kube")
}

pub(super) fn helpers_in(settings: &str) -> Logins {
    let words: Vec<_> =
        settings.split(|it: char| it.is_whitespace() || "\"'!/".contains(it)).collect();
    let used =
        HELPERS.iter().filter(|(helpers, _)| helpers.split(' ').any(|it| words.contains(&it)));
    used.flat_map(|(_, logins)| named(logins)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_in_the_tables_is_a_logins() {
        let lists = USES.iter().map(|it| it.0).chain(HELPERS.iter().map(|it| it.1));
        for name in lists.flat_map(str::split_whitespace) {
            assert!(Login::named(name).is_some(), "{name}");
        }
    }
}
