//! Shells and interpreters: whether their code comes from an argument, a file or their input.

use super::{Effect, Invocation, Language, Options, inline_code};
use crate::paths::listed;
use crate::text::{DOWNLOAD, UNKNOWN};

const SHELLS: &str = "sh bash zsh dash ksh mksh ash fish csh tcsh rbash yash";
const STANDARD_INPUT: &str = "- /dev/stdin /dev/fd/0 /proc/self/fd/0";

/// Programs, their options that take code, and their other options that take a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c", "-W -X"),
    ("node nodejs bun tsx ts-node", "-e -p --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r -R", "-d"),
    ("lua luajit rscript julia osascript", "-e", ""),
    ("pwsh powershell", "-c -Command", ""),
];

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    let program = without_version(call.program);
    match (program, call.args) {
        (_, [path, arguments @ ..]) if listed("source .", call.program) => {
            let arguments = (!arguments.is_empty()).then(|| Effect::Arguments(arguments.to_vec()));
            arguments.into_iter().chain(script(Language::Shell, path, call.input)).collect()
        }
        ("awk" | "gawk" | "mawk", _) => {
            let options = Options::parse(call.args, "-F -v -f");
            options.operands.first().map(|code| inline_code::effects(code)).unwrap_or_default()
        }
        ("deno", [eval, code, ..]) if eval == "eval" => inline_code::effects(code),
        ("deno", [run, rest @ ..]) if run == "run" => interpreter(rest, call.input, "", ""),
        _ if listed(SHELLS, program) => shell(call),
        _ => match INTERPRETERS.iter().find(|(programs, ..)| listed(programs, program)) {
            Some((_, code_options, valued)) => {
                interpreter(call.args, call.input, code_options, valued)
            }
            None => Vec::new(),
        },
    }
}

pub(super) fn is_interpreter(program: &str) -> bool {
    let program = without_version(program);
    listed(SHELLS, program) || INTERPRETERS.iter().any(|(programs, ..)| listed(programs, program))
}

/// `python3.12` is `python`.
fn without_version(program: &str) -> &str {
    program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn script(language: Language, path: &str, input: &str) -> Vec<Effect> {
    if listed(STANDARD_INPUT, path) {
        return vec![Effect::TakeInput, Effect::Code { language, code: input.to_owned() }];
    }
    if path.starts_with("https://") || path.starts_with("http://") {
        return vec![Effect::Code { language, code: DOWNLOAD.into() }];
    }
    vec![Effect::RunFile { language, path: path.to_owned() }]
}

fn shell(call: &Invocation) -> Vec<Effect> {
    // `+e` and `+o name` turn settings off, which changes nothing here.
    let as_option = |arg: &String| match arg.strip_prefix('+') {
        Some(letters) if letters.chars().all(|c| c.is_ascii_alphabetic()) => {
            format!("-{}", letters.replace('n', "e"))
        }
        _ => arg.clone(),
    };
    let args: Vec<String> = call.args.iter().map(as_option).collect();
    let (options, rest) = Options::leading(&args, "-o -O --rcfile --init-file");
    let rest = &call.args[args.len() - rest.len()..];
    let (path, arguments) = match rest {
        _ if options.has("-n") => return Vec::new(),
        [code, arguments @ ..] if options.has("-c --command") => {
            let name = arguments.first().cloned().unwrap_or_else(|| UNKNOWN.into());
            let arguments = Effect::Arguments(arguments.iter().skip(1).cloned().collect());
            return vec![Effect::Set("0".to_owned(), name), arguments, Effect::shell(code)];
        }
        [path, arguments @ ..] if !options.has("-s") => (path.as_str(), arguments),
        _ => ("-", rest),
    };
    let mut effects = vec![Effect::Arguments(arguments.to_vec())];
    effects.extend(script(Language::Shell, path, call.input));
    effects
}

fn interpreter(args: &[String], input: &str, code_options: &str, valued: &str) -> Vec<Effect> {
    // A module's own options follow it directly.
    let is_python = listed(code_options, "-c");
    if let Some(at) = args.iter().position(|arg| arg == "-m" || is_python && arg.starts_with("-m"))
        && args[..at].iter().all(|arg| arg.starts_with('-'))
    {
        let joined = Some(args[at][2..].to_owned()).filter(|it| !it.is_empty());
        return vec![Effect::Run(joined.into_iter().chain(args[at + 1..].to_vec()).collect())];
    }
    let (options, rest) = Options::leading(args, &format!("{code_options} {valued}"));
    if let Some(code) = options.value(code_options) {
        let code = if code == "-" { input } else { code };
        let code = if inline_code::evaluates_input(code) { input } else { code };
        return vec![Effect::Code { language: Language::Other, code: code.to_owned() }];
    }
    match rest.first().filter(|_| options.separator.is_none() || input.is_empty()) {
        // Scripts such as `manage.py` and `artisan` are programs with tables of their own.
        Some(path) if is_known_script(path) => vec![Effect::Run(rest.to_vec())],
        Some(path) => script(Language::Other, path, input),
        None => script(Language::Other, "-", input),
    }
}

fn is_known_script(path: &str) -> bool {
    listed("manage.py setup.py artisan console ace rails rake", crate::paths::base_name(path))
}
