//! Tells a command that runs tests from one that only names them, such as `npm install jest` or `ruff check tests`.

use crate::paths::{base_name, listed};
use crate::programs::Options;

const TEST_PROGRAMS: &str = "pytest py.test unittest nose2 cargo-nextest ctest jest vitest mocha ava tap karma \
                             jasmine rspec phpunit pest tox nox bats busted prove gotestsum";
/// With one of these options, a test program runs no test.
const RUNS_NOTHING: &str = "-h --help --version --collect-only --co --no-run --list --listTests --dry-run \
                            --fixtures --markers --showConfig --notest --listenvs --list-sessions -list -DskipTests \
                            -Dmaven.test.skip";

/// Programs that run the command in their arguments and end with its status: their words, and their options with values.
const LAUNCHERS: &[(&str, &str)] = &[
    ("env", "-u -C"),
    ("command", ""),
    ("time", "-f -o"),
    ("nice", "-n"),
    ("nohup", ""),
    ("stdbuf", "-i -o -e"),
    ("timeout", "-k -s"),
    ("xvfb-run", "-n -s"),
    ("cross-env", ""),
    ("dotenv", "-e"),
    ("c8", ""),
    ("nyc", ""),
    ("npx", "-p --package"),
    ("bunx", ""),
    ("uvx", "--with --from --python -p"),
    ("uv run", "--with --extra --group --python -p --project --directory --package --env-file"),
    ("poetry run", ""),
    ("pipenv run", ""),
    ("pdm run", ""),
    ("conda run", "-n -p"),
    ("bundle exec", ""),
    ("npm exec", ""),
    ("pnpm exec", ""),
    ("yarn exec", ""),
];

/// Programs whose first operand, after any `run`, names a task.
const TASK_RUNNERS: &str = "cargo go npm pnpm yarn bun deno just task hatch pixi bazel dotnet swift mix rails \
                            composer zig stack cabal flutter dart meson turbo nx playwright ng";
const TASK_OPTIONS: &str = "-C -F -w --filter --prefix --cwd --dir --workspace --manifest-path";
/// Programs that take several tasks.
const BUILD_TOOLS: &str = "make gmake ninja mvn mvnw gradle gradlew rake sbt";
const INTERPRETERS: &str = "sh bash zsh dash node tsx ts-node ruby php perl lua coverage";
const SHELLS: &str = "sh bash zsh dash";

/// The command that is left once its launchers are taken away.
pub(super) fn launched(mut words: &[String]) -> &[String] {
    loop {
        let launcher = LAUNCHERS.iter().find_map(|(launcher, valued)| {
            let (program, subcommand) = launcher.split_once(' ').unwrap_or((launcher, ""));
            let args = words.get(1..).filter(|_| base_name(&words[0]) == program)?;
            let args = match subcommand {
                "" => args,
                _ => Options::leading(args, valued).1.strip_prefix(&[subcommand.into()])?,
            };
            let (options, rest) = Options::leading(args, valued);
            // `command -v` only looks a program up, and the first operand of `timeout` is the time.
            let rest = if program == "command" && options.has("-v -V") { &[] } else { rest };
            rest.get(usize::from(program == "timeout")..)
        });
        let Some(rest) = launcher else { return words };
        words = &rest[rest.iter().take_while(|word| word.contains('=')).count()..];
    }
}

/// Where among these words a shell is given a script to run.
pub(super) fn shell_script_at(words: &[String]) -> Option<usize> {
    let (program, args) = words.split_first()?;
    let (options, rest) = Options::leading(args, "-o -O");
    let has_script = listed(SHELLS, base_name(program)) && options.has("-c") && !rest.is_empty();
    has_script.then(|| words.len() - rest.len())
}

/// Whether the exit status of this command is that of a test run.
pub(super) fn runs_tests(words: &[String]) -> bool {
    let Some((program, args)) = launched(words).split_first() else { return false };
    let name = base_name(program);
    let is_idle = |arg: &String| listed(RUNS_NOTHING, arg.trim_end_matches("=true"));
    if args.iter().any(is_idle) || does_other_work(name, args) {
        return false;
    }
    // A variable for a program is nearly always an interpreter.
    if name.starts_with("python") || name.starts_with('$') || listed(INTERPRETERS, name) {
        return interprets_tests(args.strip_prefix(&["run".into()]).unwrap_or(args));
    }
    if listed(TASK_RUNNERS, name) {
        let operands = Options::parse(args, TASK_OPTIONS).operands;
        let is_task = |word: &&str| {
            !word.starts_with('+') && !listed("run run-script xtask workspaces foreach", word)
        };
        let skipped = if operands.first() == Some(&"workspace") { 2 } else { 0 };
        let task = operands.into_iter().skip(skipped).find(is_task).unwrap_or_default();
        return names_tests(task) || listed("t nextest", task) || listed(TEST_PROGRAMS, task);
    }
    if listed(BUILD_TOOLS, name) {
        let options = Options::parse(args, "-C -f -x -p -pl");
        let is_test = |task: &&str| names_tests(task) || listed("check verify spec", task);
        return !options.has("-n") && options.operands.iter().any(is_test);
    }
    listed(TEST_PROGRAMS, name) || program.contains(['/', '.']) && is_test_script(name, args)
}

/// Whether a test program is asked to list, compile or lint.
fn does_other_work(name: &str, args: &[String]) -> bool {
    let options = Options::parse(args, "-e -s --session");
    match name {
        "tox" | "nox" => {
            let chosen = options.values("-e -s --session");
            let is_test = |it: &str| {
                names_tests(it)
                    || it.starts_with(|c: char| c == 'p' || c.is_ascii_digit())
                        && !it.starts_with("pre")
            };
            options.has("-l -a")
                || !chosen.is_empty() && !chosen.iter().flat_map(|it| it.split(',')).any(is_test)
        }
        "ctest" => args.iter().any(|arg| arg == "-N"),
        "go" => args.iter().any(|arg| arg == "-c"),
        "cargo" | "cargo-nextest" | "vitest" => {
            options.operands.iter().take(2).any(|it| *it == "list") && options.operands[0] != "test"
        }
        _ => false,
    }
}

/// Python runs a file of pytest's tests without running one of them, so only a failure tells anything.
pub(super) fn proves_little(words: &[String]) -> bool {
    let Some((program, args)) = launched(words).split_first() else { return false };
    let is_test_module = |arg: &String| {
        let name = base_name(arg);
        name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py")
    };
    let (options, rest) = Options::leading(args, "-m -W -X");
    base_name(program).starts_with("python")
        && !options.has("-m")
        && rest.first().is_some_and(is_test_module)
}

fn interprets_tests(args: &[String]) -> bool {
    let (options, rest) = Options::leading(args, "-m -W -X -o -r -I --import --require");
    match (options.values("-m").first().copied(), rest.split_first()) {
        (Some(module), _) => {
            let after = args.iter().position(|arg| arg.ends_with(module)).map_or(0, |at| at + 1);
            runs_tests(&[&[module.to_owned()], &args[after..]].concat())
        }
        _ if options.has("--test") => true,
        // These options take a script as text, or only check its syntax.
        _ if options.has("-c -n -l --check --eval") => false,
        (None, Some((script, args))) => is_test_script(base_name(script), args),
        (None, None) => false,
    }
}

/// As in `test`, `test:unit`, `unit-tests` and `:app:testDebugUnitTest`, but not `test:clean` or `build-tests`.
fn names_tests(task: &str) -> bool {
    const OTHER_WORK: &str = "clean build compile lint format gen generate setup install deps seed make create \
         start stop up down reset prepare serve server db data env";
    let task = task.to_ascii_lowercase();
    let mut parts = task.split(|c: char| !c.is_ascii_alphanumeric());
    !task.contains(['=', '/'])
        && !parts.clone().any(|part| listed(OTHER_WORK, part))
        && parts.any(|it| {
            listed("test tests runtests", it) || it.starts_with("test") && it.ends_with("test")
        })
}

fn is_test_script(name: &str, args: &[String]) -> bool {
    let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
    let is_managed =
        listed("manage artisan setup", stem) && args.first().is_some_and(|it| it == "test");
    // `/usr/bin/test` compares things.
    is_managed
        || name.contains(".spec.")
        || names_tests(name) && (name != "test" || args.is_empty())
}

#[cfg(test)]
mod tests {
    fn runs_tests(line: &str) -> bool {
        super::runs_tests(&line.split(' ').map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn test_runs_are_told_from_commands_that_only_name_tests() {
        let runs = "pytest -x|.venv/bin/pytest|python3.12 -m pytest -m slow|$PY -m unittest|coverage run -m pytest|\
                    uv run --with pytest pytest|timeout 60 env CI=1 npx jest|cargo +nightly test -p a|cargo nextest run|\
                    go test ./...|npm t|npm run test:unit|pnpm --filter web test|yarn vitest|node --test|\
                    node a.test.js|make -j4 all check|./gradlew :app:testDebugUnitTest|mvn -q verify|sh -e test.sh|\
                    ./run_tests.sh|script/test|python manage.py test|python tests/test_a.py|bundle exec rspec|\
                    make -j test|uv -q run pytest|yarn workspace web test|cargo xtask test|tox -e lint,py312|cargo test list";
        let others = "cat tests/a.py|test -f x|/usr/bin/test -f x|cargo build --tests|cargo new test|git add test.sh|./latest|\
                      pytest --version|pytest --collect-only|cargo test --no-run|npm install jest|uv add pytest|\
                      uv run --with pytest python a.py|uv run ruff check tests|npx eslint test|go vet ./test|\
                      python -m pip install pytest|python -m py_compile test_a.py|python -c test|bash -n test.sh|\
                      python tools/gen_tests.py|make clean-test|make -n test|make -C tests|npm run build:test|\
                      command -v pytest|gradle build -x test|mvn verify -DskipTests=true|tox -e lint|tox -l|\
                      nox -s docs|cargo nextest list|vitest list|ctest -N|go test -c|bash start-test-db.sh";
        runs.split('|').for_each(|line| assert!(runs_tests(line), "{line}"));
        others.split('|').for_each(|line| assert!(!runs_tests(line), "{line}"));
    }
}
