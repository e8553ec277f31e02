//! Programs that delete, move, overwrite or change the permissions of the paths that they are given.

use super::{Damage, Effect, Invocation, Options};
use crate::paths::base_name;
use crate::text::{self, STAR};

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let parse = |valued| Options::parse(call.args, valued);
    match call.program {
        "rm" | "grm" | "srm" | "wipe" => {
            let options = parse("");
            let tree = options.may_have("-r -R --recursive");
            if tree { Damage::DeleteTree } else { Damage::DeleteFile }.to_each(&options.operands)
        }
        "rimraf" | "del-cli" | "premove" | "trash" | "trash-put" | "trash-cli" => {
            Damage::DeleteTree.to_each(&parse("").operands)
        }
        "unlink" => Damage::DeleteFile.to_each(&parse("").operands),
        "shred" => {
            Damage::DeleteFile.to_each(&parse("-n -s --iterations --size --random-source").operands)
        }
        "truncate" => Damage::Overwrite.to_each(&parse("-s -r --size --reference").operands),
        "touch" | "mkdir" => {
            Damage::Write.to_each(&parse("-d -r -t -m --date --reference --mode").operands)
        }
        "tee" | "sponge" => tee(&parse(""), call.input),
        "mv" | "gmv" => transfer(&parse("-t -S --target-directory --suffix"), true),
        "cp" | "ln" => transfer(&parse("-t -S --target-directory --suffix"), false),
        "install" => {
            transfer(&parse("-t -S -m -o -g --target-directory --mode --owner --group"), false)
        }
        "chmod" | "gchmod" => chmod(call.args),
        "chown" | "gchown" | "chgrp" | "chattr" | "chflags" => {
            let options = parse("");
            permissions(&options)
                .to_each(options.operands.iter().skip(usize::from(!options.has("--reference"))))
        }
        "setfacl" => {
            let options = parse("-m -x -M -X --modify --remove --set");
            permissions(&options).to_each(&options.operands)
        }
        "sed" | "gsed" | "perl" => {
            let options = parse("-e -E -f --expression --file");
            let script = usize::from(!options.has("-e -E -f --expression --file"));
            let edited =
                options.operands.iter().skip(script).filter(|_| options.has("-i --in-place"));
            Damage::Write.to_each(edited)
        }
        "zip" if parse("").has("-m --move") => {
            Damage::Move.to_each(parse("-x -i").operands.iter().skip(1))
        }
        "rsync" => rsync(&parse(RSYNC_VALUED)),
        "tar" if parse("").has("--remove-files") => {
            let options = parse("-f -C --file --directory --exclude");
            let folder = options.value("-C --directory").map(Effect::cd);
            folder.into_iter().chain(Damage::Move.to_each(&options.operands)).collect()
        }
        _ => Vec::new(),
    }
}

fn tee(options: &Options, input: &str) -> Vec<Effect> {
    let mut effects = if options.has("-a --append") { Damage::Write } else { Damage::Overwrite }
        .to_each(&options.operands);
    let store =
        |path: &&str| Effect::Store { path: (*path).to_owned(), contents: input.to_owned() };
    effects.extend(options.operands.first().map(store));
    effects.push(Effect::Print(input.to_owned()));
    effects
}

fn transfer(options: &Options, moves: bool) -> Vec<Effect> {
    let (destination, sources) =
        match (options.value("-t --target-directory"), options.operands.split_last()) {
            (Some(folder), _) => (folder, &options.operands[..]),
            (None, Some((last, sources))) if !sources.is_empty() => (*last, sources),
            _ => return Vec::new(),
        };
    let relocation =
        |source: &&str| Effect::Move { from: (*source).to_owned(), to: destination.to_owned() };
    let mut effects: Vec<Effect> = sources.iter().filter(|_| moves).map(relocation).collect();
    if moves && destination == "/dev/null" {
        effects.extend(Damage::DeleteTree.to_each(sources));
    }
    let empties = matches!(sources, ["/dev/null" | "/dev/zero" | "/dev/urandom"]);
    effects.push(if empties { Damage::Overwrite } else { Damage::Write }.to(destination));
    // The destination may be a folder, in which each source keeps its name.
    if !destination.starts_with("/dev/") {
        let inside = sources.iter().map(|source| format!("{destination}/{}", base_name(source)));
        effects.extend(Damage::Write.to_each(inside));
    }
    effects
}

fn permissions(options: &Options) -> Damage {
    if options.may_have("-R --recursive") {
        Damage::TreePermissions
    } else {
        Damage::FilePermissions
    }
}

fn chmod(args: &[String]) -> Vec<Effect> {
    // A mode such as `-rwx` looks like options.
    let is_mode =
        |arg: &&String| arg.strip_prefix('-').is_none_or(|rest| rest.starts_with(['r', 'w', 'x']));
    let mode = args.iter().find(is_mode).map_or("", String::as_str);
    let options = Options::parse(args, "");
    let has_mode_operand = !mode.starts_with('-') && !options.has("--reference");
    let paths = options.operands.iter().skip(usize::from(has_mode_operand));
    match permissions(&options) {
        Damage::TreePermissions if locks_out_owner(mode) => Damage::LockOut.to_each(paths),
        damage => damage.to_each(paths),
    }
}

fn locks_out_owner(mode: &str) -> bool {
    if let Ok(bits) = u32::from_str_radix(mode, 8) {
        return bits & 0o400 == 0;
    }
    let removes_reading = |clause: &str| {
        let Some(at) = clause.find(['-', '=']) else { return false };
        let (who, change) = clause.split_at(at);
        (who.is_empty() || who.contains(['u', 'a']))
            && change.starts_with('-') == change.contains('r')
    };
    mode.rsplit(',').next().is_some_and(removes_reading)
}

const RSYNC_VALUED: &str =
    "-e -f --rsh --filter --exclude --include --exclude-from --include-from --files-from
    --link-dest --backup-dir --chmod --chown --rsync-path --log-file --bwlimit --port --timeout";

fn rsync(options: &Options) -> Vec<Effect> {
    let Some((destination, sources)) = options.operands.split_last() else { return Vec::new() };
    if sources.is_empty() || options.has("-n --dry-run --list-only") {
        return Vec::new();
    }
    let mut effects =
        Damage::Move.to_each(sources.iter().filter(|_| options.has("--remove-source-files")));
    let deletes =
        options.has("--del --delete --delete-before --delete-during --delete-delay --delete-after --delete-excluded");
    let remote = destination.split('/').next().is_some_and(|start| start.contains(':'));
    if deletes && remote {
        let consequence = "delete whatever on the other machine is missing from the source";
        effects.push(Effect::warn(consequence));
    } else if deletes {
        // Only a source that ends in a slash is mirrored onto the destination itself.
        let mirror = |source: &&str| match base_name(source) {
            "" | "." => format!("{destination}/{STAR}"),
            name if text::is_glob(name) => format!("{destination}/{}", text::NAME),
            name => format!("{destination}/{name}"),
        };
        effects.extend(Damage::DeleteTree.to_each(sources.iter().map(mirror)));
    } else if !remote {
        effects.push(Damage::Write.to(destination));
    }
    effects
}
