//! Commands that run in a container, whose own files are disposable.

use super::table::after;
use super::{Effect, Invocation, Machine, Options};
use crate::paths::listed;

const ENGINES: &str = "docker podman nerdctl docker-compose podman-compose kubectl oc heroku";
const VALUED: &str =
    "-e -u -w -v -p -c -n -m -l -a -h --env --env-file --user --workdir --volume --publish --name --network
    --entrypoint --mount --platform --container --namespace --context --memory --label --index --app --add-host
    --cpus --gpus --hostname --cap-add --device --pull --restart";
/// Programs whose operands are paths, which may lead through a mount to this machine.
const FILE_TOOLS: &str = "rm chmod chown find shred";

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let subcommands = ["exec|run", "compose|container exec|run"];
    let rest = subcommands.iter().filter(|_| listed(ENGINES, call.program));
    let Some(rest) = rest.filter_map(|subcommand| after(call.args, subcommand)).next() else {
        return Vec::new();
    };
    let (options, rest) = Options::leading(rest, VALUED);
    let names_container = usize::from(call.program != "heroku");
    let command = Options::leading(rest.get(names_container..).unwrap_or_default(), VALUED).1;
    let through_mounts = through_mounts(command, &options.values("-v --volume")).map(Effect::Run);
    let inside = [Effect::MoveTo(Machine::Container), Effect::Run(command.to_vec())];
    through_mounts.into_iter().chain(inside).collect()
}

/// The command as it acts on this machine: with mounted paths translated, and the container's own left out.
fn through_mounts(command: &[String], mounts: &[&str]) -> Option<Vec<String>> {
    let (program, args) = command.split_first().filter(|(it, _)| listed(FILE_TOOLS, it))?;
    let outside = |path: &str| {
        mounts.iter().take(16).find_map(|mount| {
            let (source, target) = mount.split_once(':')?;
            let target = target.strip_suffix(":rw").unwrap_or(target);
            let rest =
                path.strip_prefix(target).filter(|it| it.is_empty() || it.starts_with('/'))?;
            source.starts_with(['/', '.']).then(|| format!("{source}{rest}"))
        })
    };
    args.iter().find_map(|arg| outside(arg))?;
    let translated = args
        .iter()
        .filter_map(|arg| if arg.starts_with('/') { outside(arg) } else { Some(arg.clone()) });
    Some([program.clone()].into_iter().chain(translated).collect())
}
