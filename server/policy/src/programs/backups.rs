//! Tools that delete backups and snapshots, which are what is left when all else is lost.

use super::table::{HarmfulForms, warn};

pub(super) const TABLE: &[HarmfulForms] = &[
    warn(
        "delete backups or snapshots, which may be the only other copy",
        &[
            // Files.
            ("restic rustic resticprofile autorestic", "forget|prune !-n"),
            ("restic rustic", "rewrite --forget !-n"),
            ("restic rustic", "key remove"),
            ("borg borgmatic", "delete|prune|compact|recreate|rdelete|repo-delete !-n"),
            ("kopia", "snapshot|snap delete|remove|rm|expire"),
            ("kopia", "blob|content delete|remove|rm"),
            ("duplicity", "remove-*|cleanup --force"),
            ("duplicacy", "prune !-d"),
            ("tarsnap", "-d|--nuke"),
            ("rdiff-backup", "--remove-older-than"),
            ("rdiff-backup", "remove"),
            ("btrbk", "prune|clean !-n"),
            ("bup bupstash", "rm|prune-older|gc"),
            ("proxmox-backup-client", ".. forget|prune"),
            // Databases and clusters.
            ("pgbackrest", "expire|stanza-delete"),
            ("wal-g wal-e barman pg_probackup pbm", "delete|delete-*|cleanup"),
            ("velero", "backup|schedule delete"),
            ("velero", "delete"),
            // Snapshots of disks and machines.
            ("tmutil", "delete*|thinlocalsnapshots"),
            ("timeshift", "--delete|--delete-all"),
            ("snapper", "delete|remove|rm|cleanup"),
            ("btrfs", "subvolume|subvol|sub delete|del"),
            ("virsh", "snapshot-delete"),
            ("vssadmin wbadmin", "delete"),
        ],
    ),
    warn(
        "go back to a snapshot, and lose all that has changed since",
        &[
            ("zfs snapper", "rollback"),
            ("timeshift", "--restore"),
            ("virsh", "snapshot-revert"),
            ("restic", "restore --delete"),
        ],
    ),
];
