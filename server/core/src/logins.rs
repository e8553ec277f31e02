//! The user's logins, and where each is kept. A command sees only those that it was lent.

use std::collections::BTreeSet;

/// Each list is parted by white space.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Login {
    /// This is stored in journals and written in configs.
    pub name: &'static str,
    /// Files and folders. Each starts in the home folder, or at the path in a `$VARIABLE`.
    pub places: &'static str,
    /// A final `*` stands for any ending.
    pub variables: &'static str,
}

pub type Logins = BTreeSet<&'static Login>;

const fn login(name: &'static str, places: &'static str, variables: &'static str) -> Login {
    Login { name, places, variables }
}

pub static LOGINS: &[Login] = &[
    login(
        "aws",
        ".aws/credentials .aws/cli/cache .aws/login .aws/sso .s3cfg $AWS_SHARED_CREDENTIALS_FILE $AWS_WEB_IDENTITY_TOKEN_FILE",
        "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_SECURITY_TOKEN AWS_CONTAINER_AUTHORIZATION_TOKEN",
    ),
    login(
        "azure",
        ".azure $AZURE_CONFIG_DIR",
        "AZURE_CLIENT_SECRET AZURE_DEVOPS_EXT_PAT ARM_ACCESS_KEY ARM_CLIENT_SECRET",
    ),
    login(
        "cargo",
        ".cargo/credentials .cargo/credentials.toml $CARGO_HOME/credentials $CARGO_HOME/credentials.toml",
        "CARGO_REGISTRY_TOKEN",
    ),
    login(
        "cloudflare",
        ".cloudflared .wrangler/config .config/.wrangler/config",
        "CLOUDFLARE_API_KEY CLOUDFLARE_API_TOKEN CF_API_KEY CF_API_TOKEN",
    ),
    login("digitalocean", ".config/doctl", "DIGITALOCEAN_ACCESS_TOKEN DIGITALOCEAN_TOKEN"),
    login(
        "docker",
        ".docker/config.json .config/containers/auth.json $DOCKER_CONFIG/config.json $REGISTRY_AUTH_FILE",
        "DOCKER_AUTH_CONFIG DOCKER_PASSWORD DOCKER_TOKEN",
    ),
    login("fly", ".fly/config.yml", "FLY_ACCESS_TOKEN FLY_API_TOKEN"),
    login(
        "gcloud",
        ".config/gcloud .boto $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS",
        "CLOUDSDK_AUTH_ACCESS_TOKEN GOOGLE_CREDENTIALS GOOGLE_OAUTH_ACCESS_TOKEN",
    ),
    login("gem", ".gem/credentials .local/share/gem/credentials", "GEM_HOST_API_KEY"),
    login(
        "gh",
        ".config/gh .config/hub $GH_CONFIG_DIR",
        "GH_TOKEN GH_ENTERPRISE_TOKEN GITHUB_TOKEN GITHUB_ENTERPRISE_TOKEN GITHUB_PAT GITHUB_PERSONAL_ACCESS_TOKEN
         HOMEBREW_GITHUB_API_TOKEN",
    ),
    login(
        "git",
        ".git-credentials .config/git/credentials .git-credential-cache/socket .cache/git/credential/socket .gcm",
        "",
    ),
    login("glab", ".config/glab-cli $GLAB_CONFIG_DIR", "GITLAB_TOKEN GITLAB_ACCESS_TOKEN CI_JOB_TOKEN"),
    login("gpg", ".gnupg $GNUPGHOME", ""),
    login("heroku", "", "HEROKU_API_KEY"),
    login(
        "huggingface",
        ".cache/huggingface/token .cache/huggingface/stored_tokens $HF_HOME/token $HF_HOME/stored_tokens",
        "HF_TOKEN HUGGING_FACE_HUB_TOKEN",
    ),
    login("keyring", ".local/share/keyrings .local/share/kwalletd .local/share/python_keyring", ""),
    login("kube", ".kube $KUBECONFIG", ""),
    login("mysql", ".my.cnf .mylogin.cnf", "MYSQL_PWD"),
    login("netlify", ".config/netlify .netlify/config.json", "NETLIFY_AUTH_TOKEN"),
    login("netrc", ".netrc $NETRC", ""),
    login("npm", ".npmrc", "NPM_TOKEN NPM_AUTH_TOKEN NODE_AUTH_TOKEN YARN_NPM_AUTH_TOKEN"),
    login("op", ".config/op .op", "OP_SESSION_* OP_CONNECT_TOKEN OP_SERVICE_ACCOUNT_TOKEN"),
    login("pass", ".password-store $PASSWORD_STORE_DIR", ""),
    login("postgres", ".pgpass $PGPASSFILE", ""),
    login(
        "pypi",
        ".pypirc .config/pypoetry/auth.toml",
        "TWINE_PASSWORD PYPI_TOKEN POETRY_PYPI_TOKEN_* UV_PUBLISH_PASSWORD UV_PUBLISH_TOKEN",
    ),
    login("ssh", ".ssh $SSH_AUTH_SOCK", ""),
    login("ssh-agent", "$SSH_AUTH_SOCK", ""),
    login(
        "terraform",
        ".terraform.d/credentials.tfrc.json .pulumi/credentials.json",
        "TF_TOKEN_* TFE_TOKEN PULUMI_ACCESS_TOKEN",
    ),
    login("vault", ".vault-token", "VAULT_TOKEN"),
    login("vercel", ".local/share/com.vercel.cli", "VERCEL_TOKEN"),
];

impl Login {
    pub fn named(name: &str) -> Option<&'static Self> {
        LOGINS.iter().find(|login| login.name == name)
    }

    pub fn has_variable(&self, name: &str) -> bool {
        let fits = |it: &str| it.strip_suffix('*').map_or(it == name, |it| name.starts_with(it));
        self.variables.split_whitespace().any(fits)
    }
}

/// The error names a word that is no login's, and lists those that are.
pub fn parse<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Logins, String> {
    let unknown = |name: &str| {
        let known: Vec<_> = LOGINS.iter().map(|login| login.name).collect();
        let name = crate::visible::headline(name, 40);
        format!("`{name}` is not a login's name. The names are: {}", known.join(", "))
    };
    names.into_iter().map(|name| Login::named(name).ok_or_else(|| unknown(name))).collect()
}

/// Such as "ssh and gh logins".
pub fn phrase(names: &[impl AsRef<str>]) -> Option<String> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.split_last()? {
        (only, []) => Some(format!("{only} login")),
        (last, others) => Some(format!("{} and {last} logins", others.join(", "))),
    }
}
