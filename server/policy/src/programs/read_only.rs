//! The plainly read-only commands, and the paths that each reads.

use super::{Options, owned};
use crate::paths::listed;
use crate::text;

pub(crate) struct Reading {
    pub paths: Vec<String>,
    /// It may print the contents of files that it does not name.
    pub searches: bool,
}

#[derive(Clone, Copy)]
enum Operands {
    /// None of them is a file.
    Text,
    Files,
    /// A second file would be written.
    OneFile,
    /// The first is a pattern, unless one of these options gives it.
    PatternThenFiles(&'static str),
}

struct Reader {
    programs: &'static str,
    operands: Operands,
    /// Options whose value is not a file.
    valued: &'static str,
    /// Options that write, run a program, follow links or take the names of files from elsewhere.
    unsafe_options: &'static str,
}

const fn reader(
    programs: &'static str,
    operands: Operands,
    valued: &'static str,
    unsafe_options: &'static str,
) -> Reader {
    Reader { programs, operands, valued, unsafe_options }
}

const GREP_VALUED: &str = "-e -m -A -B -C --regexp --max-count --include --exclude --exclude-dir";
const RG_VALUED: &str =
    "-e -g -t -T -m -A -B -C -M -j -r -d --regexp --glob --iglob --type --type-not --max-count
    --max-depth --max-columns --context --after-context --before-context --replace --sort --color";

const READERS: &[Reader] = &[
    reader(
        "echo true false pwd whoami uname nproc basename dirname tr seq which",
        Operands::Text,
        "",
        "",
    ),
    reader("printf", Operands::Text, "", "-v"),
    reader("cat tac nl rev comm paste cmp od strings realpath readlink", Operands::Files, "", ""),
    reader("md5sum sha1sum sha256sum shasum cksum", Operands::Files, "-a", "-c --check"),
    reader("ls", Operands::Files, "-I --ignore", "-L --dereference"),
    reader("stat", Operands::Files, "-c --format --printf", ""),
    reader("head tail", Operands::Files, "-n -c --lines --bytes", ""),
    reader("wc", Operands::Files, "", "--files0-from"),
    reader(
        "du",
        Operands::Files,
        "-d --max-depth --exclude",
        "-L -X --dereference --files0-from --exclude-from",
    ),
    reader("cut", Operands::Files, "-d -f -c -b --delimiter --fields", ""),
    reader("column", Operands::Files, "-s -c", ""),
    reader(
        "file",
        Operands::Files,
        "",
        "-C -f -m -z -Z --compile --files-from --magic-file --uncompress",
    ),
    reader("tree", Operands::Files, "-L -I -P", "-o -l -R --fromfile"),
    reader(
        "sort",
        Operands::Files,
        "-k -t",
        "-o -T --output --compress-program --files0-from --temporary-directory",
    ),
    reader("uniq", Operands::OneFile, "-f -s -w", ""),
    reader(
        "diff",
        Operands::Files,
        "-U -x --exclude",
        "-X -l --exclude-from --from-file --to-file --paginate",
    ),
    reader(
        "grep egrep fgrep",
        Operands::PatternThenFiles("-e --regexp"),
        GREP_VALUED,
        "-f -R -S -d -D --file --dereference-recursive --directories --exclude-from",
    ),
    reader(
        "rg",
        Operands::PatternThenFiles("-e --regexp --files"),
        RG_VALUED,
        "-f -L -z --file --follow --pre --search-zip --hostname-bin --ignore-file",
    ),
    reader(
        "jq",
        Operands::PatternThenFiles(""),
        "--indent",
        "-f -L --from-file --rawfile --slurpfile --library-path --run-tests",
    ),
];

const FIND_UNSAFE: &str =
    "-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls -files0-from -follow -L -f";

/// Git's subcommands that only read, whatever their operands.
const GIT_READERS: &str =
    "status diff log show blame shortlog describe grep rev-parse rev-list ls-files ls-tree
    merge-base show-ref for-each-ref check-ignore count-objects";
const GIT_VALUED: &str = "-e -n -G -S --grep --author --since --until";
const GIT_UNSAFE: &str =
    "-O -f --output --ext-diff --no-index --open-files-in-pager --contents --exclude-from -X
    --show-signature --ignore-revs-file --help";
const GIT_BRANCH_LISTING: &str =
    "-a -r -v -l --all --remotes --verbose --list --show-current --merged --no-merged
    --contains --points-at --sort --format --no-color";

/// What the command reads, if that is plainly all it does. A program named by its path could be anything.
pub(crate) fn reading(words: &[String]) -> Option<Reading> {
    let (program, args) = words.split_first()?;
    let mut reading = match (program.as_str(), args) {
        ("cd", [folder]) if !folder.starts_with('-') => files(&[folder]),
        ("test" | "[", [option, path, ..])
            if listed("-e -f -d -s -r -x -L", option) && args.len() <= 3 =>
        {
            files(&[path])
        }
        ("command", [option, _]) if option == "-v" => files(&[]),
        ("find", _) => find(args)?,
        ("sed", _) => sed(args)?,
        ("git", _) => git(args)?,
        _ => from_table(program, args)?,
    };
    // A glob can match a secret file, or a file whose name reads as an option.
    reading.searches |=
        args.iter().any(|arg| text::is_glob(arg) && (arg.contains("/.") || !starts_plainly(arg)));
    Some(reading)
}

fn starts_plainly(glob: &str) -> bool {
    glob.starts_with(|c: char| c.is_alphanumeric() || c == '/') || glob.starts_with("./")
}

fn files(paths: &[&str]) -> Reading {
    Reading { paths: owned(paths), searches: false }
}

fn from_table(program: &str, args: &[String]) -> Option<Reading> {
    let reader = READERS.iter().find(|reader| listed(reader.programs, program))?;
    let options = Options::parse(args, reader.valued);
    // These two take no abbreviations, and `--files` is not `--file`.
    let exact = listed("rg jq", program);
    if options.has(reader.unsafe_options) || !exact && options.may_have(reader.unsafe_options) {
        return None;
    }
    let operands = options.operands.as_slice();
    let paths = match reader.operands {
        Operands::Text if !operands.iter().any(|operand| text::is_glob(operand)) => &[],
        Operands::Text | Operands::Files => operands,
        Operands::OneFile
            if operands.len() > 1 || operands.iter().any(|path| text::is_glob(path)) =>
        {
            return None;
        }
        Operands::OneFile => operands,
        // A pattern that the shell expands may turn into files.
        Operands::PatternThenFiles(given) => match operands {
            [pattern, paths @ ..] if !options.has(given) && !text::is_glob(pattern) => paths,
            _ => operands,
        },
    };
    // `jq` can print the environment, and load modules from anywhere.
    if program == "jq" && operands.first().is_some_and(|filter| reaches_beyond_input(filter)) {
        return None;
    }
    let recursive = listed("grep egrep fgrep", program) && options.may_have("-r --recursive");
    Some(Reading { paths: owned(paths), searches: recursive || listed("rg diff", program) })
}

fn reaches_beyond_input(filter: &str) -> bool {
    let mut names = filter.split(|c: char| !c.is_alphanumeric() && c != '.');
    names.any(|name| listed("env ENV import include", name.split('.').next().unwrap_or_default()))
}

fn find(args: &[String]) -> Option<Reading> {
    let roots: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .take_while(|arg| !arg.starts_with(['-', '(', '!']))
        .collect();
    // Options before the roots, as in `find -H /etc`, would hide them.
    let hides_roots = roots.is_empty()
        && args.first().is_some_and(|first| first.len() <= 3 && first.starts_with('-'));
    (!hides_roots && !args.iter().any(|arg| listed(FIND_UNSAFE, arg))).then(|| files(&roots))
}

/// Only the printing of line ranges, as in `sed -n 10,20p`. Other scripts can write files and run commands.
fn sed(args: &[String]) -> Option<Reading> {
    let options = Options::parse(args, "");
    let (script, paths) = options.operands.split_first()?;
    let prints_lines = script.chars().all(|c| c.is_ascii_digit() || ",;$+pq ".contains(c));
    (options.only("-n") && prints_lines).then(|| files(paths))
}

fn git(args: &[String]) -> Option<Reading> {
    let (globals, rest) = Options::leading(args, "-C");
    let (subcommand, args) =
        rest.split_first().filter(|_| globals.only("-C -P --no-pager --no-optional-locks"))?;
    let options =
        Options::parse(args, if listed("log grep", subcommand) { GIT_VALUED } else { "" });
    let action = options.operands.first().copied();
    let only_reads = match subcommand.as_str() {
        "branch" | "tag" => {
            let selects = options.has("-l --list --contains --merged --no-merged --points-at");
            options.only(GIT_BRANCH_LISTING) && (action.is_none() || selects)
        }
        "remote" => options.only("-v --verbose") && matches!(action, None | Some("get-url")),
        "stash" => args.first().is_some_and(|first| listed("list show", first)),
        "worktree" => action == Some("list"),
        "reflog" => matches!(action, None | Some("show")),
        other => listed(GIT_READERS, other),
    };
    if !only_reads || options.may_have(GIT_UNSAFE) {
        return None;
    }
    let folder: std::path::PathBuf = globals.values("-C").into_iter().collect();
    let is_search = subcommand == "grep";
    let pattern = usize::from(is_search && !args.iter().any(|arg| arg.starts_with("-e")));
    let operands = options.operands.iter().skip(pattern).chain(&["."]);
    // In `HEAD:path`, what follows the colon is the file.
    let paths = operands.map(|operand| folder.join(operand.rsplit(':').next().unwrap_or(operand)));
    Some(Reading {
        paths: paths.map(|path| path.to_string_lossy().into_owned()).collect(),
        searches: is_search,
    })
}
