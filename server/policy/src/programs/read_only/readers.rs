//! Programs that only read, and the options with which that holds.
//!
//! An option that is not listed makes the command ask. It might write, run a program, follow links, or take a value
//! and so change which words are files.

use super::Reading;
use crate::paths::listed;
use crate::programs::{Options, owned};
use crate::text;

#[derive(Clone, Copy)]
enum Operands {
    /// No operand is a file.
    Text,
    Files,
    /// A second file would be written.
    OneFile,
    /// The first is a pattern, unless one of these options is given.
    PatternThenFiles(&'static str),
}
use Operands::*;

struct Reader {
    programs: &'static str,
    operands: Operands,
    /// Short options that take no value.
    letters: &'static str,
    /// Long options that take no value, or take one only after `=`.
    long: &'static str,
    /// Options whose value is not a file.
    valued: &'static str,
}

const fn reader(
    programs: &'static str,
    operands: Operands,
    [letters, long, valued]: [&'static str; 3],
) -> Reader {
    Reader { programs, operands, letters, long, valued }
}

const GREP: [&str; 3] = [
    "0123456789EFGHILPUZabchilnoqrsvwxz",
    "--extended-regexp --fixed-strings --perl-regexp --ignore-case --invert-match --word-regexp --line-regexp --count
     --color --colour --files-with-matches --files-without-match --only-matching --quiet --no-messages --with-filename
     --no-filename --line-number --recursive --text --null --line-buffered --binary-files --context",
    "-e -m -A -B -C --regexp --max-count --include --exclude --exclude-dir --after-context --before-context",
];

const RG: [&str; 3] = [
    "0.FHINPSUabcilnopqsuvwx",
    "--files --files-with-matches --files-without-match --count --count-matches --fixed-strings --ignore-case
     --smart-case --case-sensitive --invert-match --word-regexp --line-regexp --line-number --no-line-number --column
     --heading --no-heading --with-filename --no-filename --only-matching --hidden --no-ignore --no-ignore-vcs
     --multiline --multiline-dotall --pcre2 --json --vimgrep --stats --trim --null --quiet --text --no-messages
     --no-config --pretty --passthru --type-list --max-columns-preview --unrestricted",
    "-e -g -t -T -m -A -B -C -M -j -r -d --regexp --glob --iglob --type --type-not --type-add --max-count --max-depth
     --max-columns --max-filesize --context --after-context --before-context --replace --sort --sortr --color",
];

#[rustfmt::skip]
const READERS: &[Reader] = &[
    reader("true false pwd whoami nproc dirname seq", Text, ["LP", "", ""]),
    reader("uname which", Text, ["amnoprsv", "", ""]),
    reader("basename", Text, ["a", "", "-s"]),
    reader("tr", Text, ["cds", "", ""]),
    reader("cat", Files, ["AETbenstv", "--number --show-all", ""]),
    reader("tac rev", Files, ["", "", ""]),
    reader("nl", Files, ["", "", "-b -n -s -v -w"]),
    reader("head tail", Files, ["0123456789qv", "--quiet", "-n -c --lines --bytes"]),
    reader("wc", Files, ["Lclmw", "--bytes --chars --lines --words --max-line-length", ""]),
    reader("ls", Files, [
        "1ABCFGHRSUXacdfghiklmnopqrstuvx",
        "--all --almost-all --color --classify --directory --full-time --group-directories-first --human-readable
         --recursive --reverse --sort --time-style --ignore",
        "",
    ]),
    reader("tree", Files, ["CDFadfhinprstu", "--dirsfirst --gitignore --noreport --prune --du --charset", "-L -I -P"]),
    reader("stat", Files, ["L", "", "-c --format --printf"]),
    reader("du", Files, ["abchkmsx", "--all --apparent-size --human-readable --summarize --total", "-d --max-depth --exclude"]),
    reader("file", Files, ["Lbi", "--brief --mime --mime-type --mime-encoding", ""]),
    reader("realpath readlink", Files, ["efmn", "--canonicalize --relative-to", ""]),
    reader("md5sum sha1sum sha256sum sha512sum shasum cksum", Files, ["b", "--tag", "-a"]),
    reader("od", Files, ["abcdovx", "", "-A -N -j -t"]),
    reader("hexdump", Files, ["Cbcdovx", "", "-n -s"]),
    reader("cmp comm", Files, ["123bls", "--silent", ""]),
    reader("diff", Files, ["BNabciqrsuwy", "--brief --color --recursive --unified --side-by-side", "-U -x --exclude"]),
    reader("cut", Files, ["s", "--complement", "-b -c -d -f --characters --delimiter --fields"]),
    reader("paste", Files, ["s", "", "-d"]),
    reader("column", Files, ["t", "", "-c -s"]),
    reader("sort", Files, ["Vbdfghnrsuz", "--numeric-sort --reverse --unique --version-sort", "-k -t --key"]),
    reader("uniq", OneFile, ["cdiu", "--count --repeated --unique", "-f -s"]),
    reader("grep egrep fgrep", PatternThenFiles("-e --regexp"), GREP),
    reader("rg", PatternThenFiles("-e --regexp --files"), RG),
    reader("jq", PatternThenFiles(""), ["CMRSacejnrs", "--compact-output --raw-output --slurp --sort-keys --tab", "--indent"]),
];

pub(super) fn reading(program: &str, args: &[String]) -> Option<Reading> {
    let reader = READERS.iter().find(|reader| listed(reader.programs, program))?;
    let options = Options::parse(args, reader.valued);
    let is_known = |name: &str| {
        listed(reader.long, name)
            || listed(reader.valued, name)
            || name.len() == 2 && reader.letters.contains(&name[1..])
    };
    // Outside GNU, options end at the first operand, so a later one's value is a file.
    let late_values = Options::parse(Options::leading(args, reader.valued).1, reader.valued);
    let may_lead_out = |value: &&str| value.starts_with('/') || value.contains("..");
    if !options.names().all(is_known)
        || program != "rg" && late_values.values(reader.valued).iter().any(may_lead_out)
    {
        return None;
    }
    let operands = options.operands.as_slice();
    let mut paths = match reader.operands {
        Text if !operands.iter().any(|operand| text::is_glob(operand)) => &[],
        OneFile if operands.len() > 1 || args.iter().any(|arg| text::is_glob(arg)) => return None,
        Text | Files | OneFile => operands,
        // A pattern that the shell expands may turn into files.
        PatternThenFiles(given) => match operands {
            [pattern, paths @ ..] if !options.has(given) && !text::is_glob(pattern) => paths,
            _ => operands,
        },
    }
    .to_vec();
    // An option's value may turn into files too, unless it is joined to its option.
    let values =
        args.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-'));
    paths.extend(values.map(|pair| pair[1].as_str()).filter(|value| text::is_glob(value)));
    // `jq` can print the environment, and load modules from anywhere.
    if program == "jq" && operands.first().is_some_and(|filter| reaches_beyond_input(filter)) {
        return None;
    }
    let recursive = listed("grep egrep fgrep", program) && options.has("-r --recursive");
    Some(Reading { paths: owned(&paths), searches: recursive || listed("rg diff", program) })
}

fn reaches_beyond_input(filter: &str) -> bool {
    let mut names = filter.split(|c: char| !c.is_alphanumeric() && c != '.');
    names.any(|name| listed("env ENV import include", name.split('.').next().unwrap_or_default()))
}
