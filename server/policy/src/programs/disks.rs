//! Programs that format, partition or wipe disks. On an image file in the workspace they are harmless.

use super::table::{self, HarmfulForms, deny};
use super::{Damage, Effect, Invocation};
use crate::paths::listed;
use crate::text;

/// Programs, and the form in which they overwrite the device that they are given.
const WRITERS: &[(&str, &str)] = &[
    (
        "mkfs mke2fs mkswap mkdosfs mkntfs newfs blkdiscard pvcreate pvremove nwipe cfdisk cgdisk",
        "",
    ),
    ("wipefs", "-a|--all|-o|--offset !-n|--no-act"),
    ("fdisk gdisk", "!-l|--list|-x"),
    ("sfdisk", "!-l|--list|-d|--dump|-J|--json|-V|--verify|-s|-n|--no-act|-F|--list-free"),
    (
        "sgdisk",
        "-Z|--zap-all|-z|--zap|-o|--clear|-d|--delete|-n|--new|-g|-l|--load-backup|-R|--replicate",
    ),
    ("parted", ".. mklabel|mktable|mkpart|rm|resizepart"),
    ("cryptsetup", "luksFormat|erase|luksErase|reencrypt|luksKillSlot"),
    ("badblocks", "-w"),
    ("tar", "cf|cvf|czf|czvf"),
    ("tar", "-c|--create"),
    ("scrub flashcp nandwrite", ""),
    ("openssl", "-out"),
    ("mkudffs mkexfatfs make-bcache", ""),
    ("hdparm", "--security-erase*|--trim-sector-ranges|--write-sector"),
    ("nvme", "format|sanitize|delete-ns|write-zeroes"),
    ("mdadm", "--zero-superblock|--create|-C"),
];

pub(super) const TABLE: &[HarmfulForms] = &[deny(
    "erase a disk or volume and all that is on it",
    &[
        ("diskutil", "erase*|zeroDisk|randomDisk|secureErase|partitionDisk|reformat"),
        ("diskutil", "apfs delete*|erase*"),
        ("lvremove vgremove", "!-t|--test"),
        ("zpool zfs", "destroy|labelclear !-n"),
    ],
)];

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let program = family(call.program);
    if listed("dd gdd dcfldd dc3dd", program) {
        let outputs = call.args.iter().filter_map(|arg| arg.strip_prefix("of="));
        return outputs.flat_map(overwrite).collect();
    }
    if listed("ddrescue bmaptool", program) {
        let operands = call.args.iter().filter(|arg| !arg.starts_with('-') && *arg != "copy");
        return operands.skip(1).flat_map(|path| overwrite(path)).collect();
    }
    if listed("qemu-img e2image pv", program) {
        let last = call.args.last().filter(|last| last.starts_with("/dev/"));
        let is_output = call.args.iter().any(|arg| listed("convert -ra -o", arg));
        return last.filter(|_| is_output).map(|path| overwrite(path)).unwrap_or_default();
    }
    if table::has_any_form(WRITERS, program, call.args) {
        let devices = call.args.iter().filter(|arg| {
            arg.starts_with("/dev/")
                || !listed("tar openssl", program) && arg.starts_with(text::UNKNOWN)
        });
        return devices.flat_map(|path| overwrite(path)).collect();
    }
    table::look_up(TABLE, call)
}

pub(super) fn is_writer(program: &str) -> bool {
    WRITERS.iter().any(|(programs, _)| listed(programs, family(program)))
}

/// `mkfs.ext4` and `newfs_apfs` are `mkfs` and `newfs`.
fn family(program: &str) -> &str {
    program.split(['.', '_']).next().unwrap_or_default()
}

fn overwrite(path: &str) -> Vec<Effect> {
    let mut effects = vec![Damage::Overwrite.to(path)];
    if path.ends_with([text::UNKNOWN, text::STAR]) && text::is_unknown(path) {
        effects.push(Effect::warn("overwrite a file or disk that is only known when it runs"));
    }
    effects
}
