//! Programs that run another program: here or on another machine.

use super::table::after;
use super::{Effect, Invocation, Machine, Options};
use crate::paths::listed;

/// Programs, their options that take a value, and how many operands come before the command.
const WRAPPERS: &[(&str, &str, usize)] = &[
    (
        "nohup builtin setsid busybox toybox chronic unbuffer noglob nocorrect torsocks shx cross-env",
        "",
        0,
    ),
    ("coreutils eatmydata dbus-run-session dbus-launch tini dumb-init daemonize xcrun arch", "", 0),
    ("prlimit setpriv numactl cpulimit catchsegv rlwrap ccache sccache wsl", "-l", 0),
    ("screen", "-S -t -c -p", 0),
    ("nsenter", "-t -S -G --target", 0),
    ("exec", "-a", 0),
    ("time gtime", "-f -o --format --output", 0),
    ("timeout gtimeout", "-k -s --kill-after --signal", 1),
    ("nice", "-n --adjustment", 0),
    ("ionice", "-c -n --class --classdata", 0),
    ("stdbuf", "-i -o -e", 0),
    ("taskset chrt chroot setarch faketime", "", 1),
    ("caffeinate", "-t -w", 0),
    ("strace ltrace", "-e -o -p -s -u -E", 0),
    (
        "fakeroot valgrind unshare firejail proxychains proxychains4 systemd-run systemd-inhibit",
        "-p --unit",
        0,
    ),
    ("xvfb-run", "-n -s -e -f --server-args", 0),
    ("dotenv", "-e -f -c -v", 0),
    ("sshpass", "-p -f", 0),
];

/// Programs, and the subcommand with which they run a tool of the project.
const RUNNERS: &[(&str, &str)] = &[
    ("npx bunx pnpx uvx corepack", ""),
    ("npm pnpm yarn bun", "exec|x|dlx"),
    ("bundle rbenv pyenv asdf composer lerna", "exec"),
    (
        "uv poetry pipenv pdm hatch rye pipx conda mamba micromamba pixi dotenv doppler op infisical railway",
        "run",
    ),
    ("uv", "tool run"),
    ("direnv aws-vault", "exec *"),
    ("rustup", "run *"),
    ("devbox volta dotenvx", "run"),
    ("fnm nvm nodenv jenv opam stack cabal", "exec"),
    ("perf", "stat|record"),
    ("yarn", "workspace * exec"),
];
const RUNNER_VALUED: &str =
    "-p -n -w --package --from --with --python --project --directory --group --extra
    --env-file --name --prefix --workspace --filter --spec";

/// Programs that run a tool when given its name, and the tools that matter.
const SHORTHANDS: &[(&str, &str)] = &[
    (
        "npm pnpm yarn bun",
        "prisma supabase sequelize typeorm knex drizzle-kit lerna changeset vsce cdk rimraf wrangler
         mikro-orm sequelize-cli sst serverless sls vercel firebase semantic-release release-it shx del-cli",
    ),
    ("cargo", "sqlx"),
    ("microk8s k3s k0s minikube", "kubectl helm"),
    ("sail ddev", "artisan"),
    ("symfony", "console"),
    ("spring", "rails rake"),
];

const SSH_VALUED: &str = "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w";

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    match call.program {
        "env" | "genv" => env(call.args),
        "command" => match Options::leading(call.args, "") {
            (options, _) if options.has("-v -V") => Vec::new(),
            (_, command) => run(command),
        },
        "watch" => vec![Effect::shell(Options::leading(call.args, "-n --interval").1.join(" "))],
        "flock" => match Options::leading(call.args, "-w -E --timeout").1 {
            [_, option, code] if option == "-c" => vec![Effect::shell(code)],
            rest => run(rest.get(1..).unwrap_or_default()),
        },
        "script" | "nix-shell" | "sg" | "nodemon" => {
            let valued = "-c -x --command --run --exec";
            Vec::from_iter(Options::parse(call.args, valued).value(valued).map(Effect::shell))
        }
        "sops" => match after(call.args, "exec-env|exec-file") {
            Some([_, .., code]) => vec![Effect::shell(code)],
            _ => Vec::new(),
        },
        "ssh" => ssh(call),
        "at" | "batch" if !call.input.is_empty() => vec![Effect::shell(call.input)],
        "concurrently" | "hyperfine" => {
            let valued = "-n -c -p -w -r -L --names --prefix-colors --prefix --warmup --runs";
            let scripts = Options::parse(call.args, valued).operands;
            scripts.into_iter().map(|code| Effect::ForeignShell(code.to_owned())).collect()
        }
        "tmux" => tmux(call.args),
        "entr" | "watchexec" => {
            let valued = "-w -e -i -f -d --watch --exts --ignore --filter";
            match Options::leading(call.args, valued).1 {
                [code] => vec![Effect::TakeInput, Effect::shell(code)],
                command => run(command),
            }
        }
        "nix" | "gdb" | "mise" | "bwrap" => {
            let marker = match call.program {
                "nix" => "-c --command",
                "gdb" => "--args",
                _ => "--",
            };
            let start = call.args.iter().position(|arg| listed(marker, arg));
            start.map(|start| run(&call.args[start + 1..])).unwrap_or_default()
        }
        _ => wrapped(call).map(run).or_else(|| tool(call)).unwrap_or_default(),
    }
}

pub(crate) fn is_wrapper(program: &str) -> bool {
    let runners = RUNNERS.iter().chain(SHORTHANDS).map(|it| it.0);
    WRAPPERS.iter().map(|it| it.0).chain(runners).any(|programs| listed(programs, program))
}

fn run(command: &[String]) -> Vec<Effect> {
    let assignments = command
        .iter()
        .map_while(|word| word.split_once('=').filter(|(name, _)| !name.contains('/')));
    let mut effects: Vec<Effect> =
        assignments.map(|(name, value)| Effect::Set(name.to_owned(), value.to_owned())).collect();
    effects.push(Effect::Run(command[effects.len()..].to_vec()));
    effects
}

fn wrapped<'a>(call: &Invocation<'a>) -> Option<&'a [String]> {
    let (_, valued, operands) =
        WRAPPERS.iter().find(|(programs, ..)| listed(programs, call.program))?;
    let command = Options::leading(call.args, valued).1.get(*operands..)?;
    command.first().filter(|first| call.program != "dotenv" || *first != "run").map(|_| command)
}

fn tool(call: &Invocation) -> Option<Vec<Effect>> {
    let mut runners = RUNNERS.iter().filter(|(programs, _)| listed(programs, call.program));
    let Some(rest) = runners.find_map(|(_, subcommand)| after(call.args, subcommand)) else {
        let (_, tools) = SHORTHANDS.iter().find(|(programs, _)| listed(programs, call.program))?;
        let args = Options::leading(call.args, RUNNER_VALUED).1;
        let args = args.strip_prefix(&["run".to_owned()]).unwrap_or(args);
        return listed(tools, args.first()?).then(|| run(args));
    };
    let (options, command) = Options::leading(rest, &format!("{RUNNER_VALUED} -c --call"));
    if let Some(code) = options.value("-c --call").filter(|_| command.is_empty()) {
        return Some(vec![Effect::shell(code)]);
    }
    let mut command = command.to_vec();
    // `prisma@latest` runs `prisma`.
    if let Some(name) = command.first_mut()
        && let Some(at) = name.rfind('@').filter(|at| *at > 0)
    {
        name.truncate(at);
    }
    Some(run(&command))
}

fn env(args: &[String]) -> Vec<Effect> {
    let (options, command) = Options::leading(args, "-u -C -S -P --unset --chdir --split-string");
    let command = command.strip_prefix(&["-".to_owned()]).unwrap_or(command);
    let mut effects = Vec::from_iter(options.value("-C --chdir").map(Effect::cd));
    match options.value("-S --split-string") {
        Some(start) => effects.extend([
            Effect::Arguments(command.to_vec()),
            Effect::shell(format!("{start} \"$@\"")),
        ]),
        None => effects.extend(run(command)),
    }
    effects
}

fn tmux(args: &[String]) -> Vec<Effect> {
    let subcommands =
        "new|new-session|new-window|neww|split-window|splitw|run-shell|run|send-keys|send";
    let Some(rest) = after(args, subcommands) else { return Vec::new() };
    let words = Options::leading(rest, "-s -n -t -c -e -x -y").1;
    let typed = words.iter().map(String::as_str).filter(|word| !listed("Enter C-m", word));
    vec![Effect::ForeignShell(typed.collect::<Vec<_>>().join(" "))]
}

fn ssh(call: &Invocation) -> Vec<Effect> {
    let Some((_, rest)) = Options::leading(call.args, SSH_VALUED).1.split_first() else {
        return Vec::new();
    };
    let command = Options::leading(rest, SSH_VALUED).1;
    let code = if command.is_empty() { call.input.to_owned() } else { command.join(" ") };
    vec![Effect::MoveTo(Machine::Remote), Effect::shell(code)]
}
