//! Version control other than git itself.

use super::table::{HarmfulForms, deny, warn};

pub(super) const TABLE: &[HarmfulForms] = &[
    deny(super::git::REWRITES_REMOTE, &[("hg", "push -f|--force")]),
    warn(
        "discard uncommitted changes or untracked files",
        &[
            ("hg sl", "revert|purge|clean !-p|--print !-n"),
            ("hg sl", "update|up|checkout|goto -C|--clean"),
            ("svn", "revert"),
            ("svn", "cleanup --remove-unversioned|--remove-ignored"),
        ],
    ),
    warn("drop or replace commits", &[("hg", "strip|rollback"), ("gh", "repo sync --force")]),
];
