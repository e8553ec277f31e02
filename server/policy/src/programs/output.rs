//! What common programs print, since that may become a path, a query or code further on.

use std::path::Path;

use super::requests::{CURL_VALUED, WGET_VALUED};
use super::{Damage, Effect, Invocation, Options, table};
use crate::paths::{base_name, listed};
use crate::text::{self, DOWNLOAD, NAME, STAR, TEMPORARY, UNKNOWN};

const GREP_VALUED: &str = "-e -f -m -A -B -C -g -t --regexp --file --glob --type";

/// Other programs that print what they fetch, as forms of [`table`].
const DOWNLOADS: &[(&str, &str)] =
    &[("gh", "api"), ("gh", "gist view"), ("gsutil", "cat"), ("aws", "s3 cp"), ("socat", "")];

/// Programs that print settings or completions for the shell to take in.
const SHELL_SET_UPS: &[(&str, &str)] = &[
    ("ssh-agent dircolors", ""),
    ("pyenv rbenv nodenv goenv jenv starship zoxide", "init|virtualenv-init"),
    ("brew", "shellenv"),
    ("fnm opam mise docker-machine", "env|activate"),
    ("direnv", "hook|export"),
    ("minikube", "docker-env"),
    ("conda mamba micromamba pixi", "shell.*|shell|shell-hook"),
    ("poetry", "env activate"),
    ("luarocks", "path"),
    ("aws", "configure export-credentials"),
    ("kubectl helm gh npm rustup docker", "completion|completions"),
];

/// A format is used again for each of this many arguments at most.
const FORMAT_ROUNDS: usize = 64;

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let parse = |valued| Options::parse(call.args, valued);
    let line = |text: &str| Effect::print_line(text);
    match call.program {
        "echo" => {
            let words = call.args.iter().skip_while(|arg| listed("-n -e -ne -en", arg));
            vec![line(&text::unescape(&Vec::from_iter(words.cloned()).join(" ")))]
        }
        "printf" => vec![Effect::Print(printf(Options::leading(call.args, "").1))],
        "cat" | "sort" | "uniq" | "tac" | "pv" => match parse("-k -t").operands.as_slice() {
            [] | ["-"] => vec![Effect::Print(call.input.to_owned())],
            paths => paths.iter().map(|path| Effect::PrintFile((*path).to_owned())).collect(),
        },
        "head" | "tail" if parse("-n -c").operands.is_empty() => {
            vec![Effect::Print(some_lines(call.input))]
        }
        "grep" | "egrep" | "rg" => grep(&parse(GREP_VALUED), call.input),
        "ls" => ls(&parse("")),
        "curl" => {
            let options = parse(CURL_VALUED);
            let remote_name = remote_name(&options).filter(|_| options.has("-O --remote-name"));
            download(options.value("-o --output").or(remote_name))
        }
        "wget" => {
            let options = parse(WGET_VALUED);
            download(options.value("-O --output-document").or(remote_name(&options)))
        }
        "http" | "https" | "xh" | "fetch" | "lynx" | "nc" | "ncat" | "netcat" => download(None),
        _ if table::has_any_form(DOWNLOADS, call.program, call.args) => download(None),
        // These programs print only what is harmless to `eval`.
        _ if table::has_any_form(SHELL_SET_UPS, call.program, call.args) => {
            vec![line(":")]
        }
        "mktemp" => vec![line(TEMPORARY)],
        "date" | "uuidgen" | "nproc" | "seq" | "hostname" | "uname" => {
            vec![Effect::print_line(NAME)]
        }
        "whoami" | "logname" | "id" => vec![Effect::PrintUser],
        "realpath" | "readlink" => {
            parse("").operands.iter().map(|path| Effect::PrintPath((*path).to_owned())).collect()
        }
        "which" => {
            parse("").operands.iter().map(|name| line(&format!("{UNKNOWN}/{name}"))).collect()
        }
        "command" if parse("").has("-v") => effects(&Invocation { program: "which", ..*call }),
        "basename" => match parse("-s").operands.first() {
            Some(path) => vec![line(base_name(path.trim_end_matches('/')))],
            None => Vec::new(),
        },
        "dirname" => parse("").operands.iter().map(|path| line(&dirname(path))).collect(),
        "true" | "false" | ":" | "test" | "[" | "mkdir" | "sleep" => {
            vec![Effect::Print(String::new())]
        }
        _ => Vec::new(),
    }
}

fn printf(args: &[String]) -> String {
    let Some((format, values)) = args.split_first() else { return String::new() };
    let format = text::unescape(format);
    let mut values = values.iter();
    let mut output = String::new();
    for _ in 0..FORMAT_ROUNDS {
        let mut pieces = format.split('%');
        output += pieces.next().unwrap_or_default();
        for piece in pieces {
            output += values.next().map_or("", String::as_str);
            output += piece
                .split_once(|c: char| c.is_ascii_alphabetic())
                .map_or(piece, |(_, after)| after);
        }
        if values.len() == 0 || !format.contains('%') {
            return output;
        }
    }
    output + &UNKNOWN.to_string()
}

/// What is left of a listing when only some of its lines are kept.
fn some_lines(input: &str) -> String {
    input.replace(&format!("{STAR}/{STAR}"), &NAME.to_string()).replace(STAR, &NAME.to_string())
}

fn grep(options: &Options, input: &str) -> Vec<Effect> {
    let paths = options
        .operands
        .get(usize::from(!options.has("-e -f --regexp --file"))..)
        .unwrap_or_default();
    if options.has("-l --files-with-matches --files") {
        let roots = if paths.is_empty() { &["."] } else { paths };
        return roots.iter().map(|root| Effect::Print(format!("{root}/{NAME}\n"))).collect();
    }
    match paths {
        [] if options.has("-v --invert-match") => vec![Effect::Print(input.to_owned())],
        [] if !options.has("-o --only-matching") => vec![Effect::Print(some_lines(input))],
        _ => Vec::new(),
    }
}

fn ls(options: &Options) -> Vec<Effect> {
    let listing = |path: &&str| {
        if options.has("-d") || text::has_marks(path) { (*path).to_owned() } else { STAR.into() }
    };
    match options.operands.as_slice() {
        [] | ["."] => vec![Effect::print_line(STAR)],
        paths => paths.iter().map(|path| Effect::print_line(listing(path))).collect(),
    }
}

fn remote_name<'a>(options: &Options<'a>) -> Option<&'a str> {
    options.operands.last().map(|url| base_name(url.split('?').next().unwrap_or(url)))
}

fn download(file: Option<&str>) -> Vec<Effect> {
    match file.filter(|path| !matches!(*path, "-" | "/dev/stdout")) {
        Some(path) => vec![
            Damage::Write.to(path),
            Effect::Store { path: path.to_owned(), contents: DOWNLOAD.into() },
            Effect::Print(String::new()),
        ],
        None => vec![Effect::Print(DOWNLOAD.into())],
    }
}

pub(super) fn dirname(path: &str) -> String {
    match Path::new(path).parent().map(Path::to_string_lossy) {
        _ if text::is_unknown(path) || path.trim_end_matches('/') == TEMPORARY => UNKNOWN.into(),
        Some(parent) if parent.is_empty() => ".".to_owned(),
        Some(parent) => parent.into_owned(),
        None => "/".to_owned(),
    }
}
