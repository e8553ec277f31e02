//! Password managers, key rings and the secrets that hosting services keep.

use super::table::{HarmfulForms, warn};

pub(super) const TABLE: &[HarmfulForms] = &[warn(
    "delete secrets or keys, of which there may be no other copy",
    &[
        // Password managers.
        ("op", "vault|item|document|user|group delete|remove|rm"),
        ("op bw", "delete"),
        ("bws", "secret|project delete"),
        ("pass gopass passage lpass rbw", "rm|remove|delete"),
        ("keepassxc-cli", "rm|rmdir"),
        // Servers.
        ("vault bao", "delete"),
        ("vault bao", "kv delete|destroy"),
        ("vault bao", "kv metadata delete"),
        ("vault bao", "secrets|auth disable"),
        ("vault bao", "lease revoke -prefix|-force"),
        ("doppler infisical", "secrets|projects|configs|environments delete"),
        ("chamber credstash berglas", "delete"),
        // This machine's key rings, and hardware keys.
        ("security", "delete-*"),
        ("secret-tool", "clear"),
        ("keyring", "del"),
        ("gpg gpg2", "--delete-secret-*"),
        ("keytool", "-delete"),
        ("ykman", ".. reset|delete"),
        // Hosting services.
        ("docker podman", "secret rm|remove"),
        ("heroku dokku", "config:unset|config:remove|config:clear"),
        ("fly flyctl supabase", "secrets unset"),
        ("vercel pulumi esc", "env rm|remove"),
        ("netlify", "env:unset"),
        ("firebase", "functions:secrets:destroy|functions:secrets:prune"),
        ("dotnet", "user-secrets clear"),
    ],
)];
