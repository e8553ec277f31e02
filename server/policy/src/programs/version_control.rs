//! Version control other than git itself.

use countersign_core::verdict::Risk;

use super::table::HarmfulForms;

pub(super) const TABLE: &[HarmfulForms] = &[
    HarmfulForms {
        risk: Risk::Deny,
        consequence: super::git::REWRITES_REMOTE,
        forms: &[("hg", "push -f|--force")],
    },
    HarmfulForms {
        risk: Risk::Warn,
        consequence: "discard uncommitted changes or untracked files",
        forms: &[
            ("hg sl", "revert|purge|clean !-p|--print !-n"),
            ("hg sl", "update|up|checkout|goto -C|--clean"),
            ("svn", "revert"),
            ("svn", "cleanup --remove-unversioned|--remove-ignored"),
        ],
    },
    HarmfulForms {
        risk: Risk::Warn,
        consequence: "drop or replace commits",
        forms: &[("hg", "strip|rollback"), ("gh", "repo sync --force")],
    },
];
