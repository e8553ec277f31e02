//! What an agent starts in place of bash, so that no shell has to start only to run the wrapper.
//!
//! It guards nothing: with the real bash in its place, every command still goes through the wrapper.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use super::run_folder::BASH_NAME;
use super::wrapper;
use crate::helper::WRAPPER_NAME;

/// `link` is the path by which it was started.
pub(crate) fn run(link: &Path, args: Vec<OsString>) -> io::Result<i32> {
    let run_folder = link.ancestors().nth(2).unwrap_or(link);
    let (bash, wrapper) = (run_folder.join(BASH_NAME).read_link()?, run_folder.join(WRAPPER_NAME));
    // The agent names its shell in `SHELL`, and a command cannot see this one.
    let real = |value: OsString| if value == link { bash.clone().into() } else { value };
    let env = Vec::from_iter(env::vars_os().map(|(name, value)| (name, real(value))));
    match script_for(&wrapper, &args) {
        Some(script) => wrapper::run(&wrapper, script.into(), env),
        None => Err(Command::new(&bash).args(args).envs(env).exec()),
    }
}

/// The wrapper's argument, if bash would do nothing with `args` but run the wrapper.
fn script_for(wrapper: &Path, args: &[OsString]) -> Option<String> {
    let [flag, line] = args else { return None };
    let (program, script) = line.to_str()?.split_once(' ')?;
    let is_wrapper = wrapper == program || *wrapper == unquoted(program).unwrap_or_default();
    unquoted(script).filter(|_| flag == "-c" && is_wrapper)
}

/// The text of a word that is wholly in single quotes, apart from the single quotes in it.
fn unquoted(mut word: &str) -> Option<String> {
    let mut text = String::new();
    loop {
        let (part, rest) = word.strip_prefix('\'')?.split_once('\'')?;
        text += part;
        if rest.is_empty() {
            return Some(text);
        }
        word = rest.strip_prefix(r"\'").or(rest.strip_prefix(r#""'""#))?;
        text.push('\'');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_needs_no_shell_goes_straight_to_the_wrapper() {
        let script = |args: &[&str]| {
            script_for(Path::new("/run/wrapper"), &Vec::from_iter(args.iter().map(Into::into)))
        };
        for (line, expected) in [
            ("/run/wrapper 'echo $A\n\\!'", Some("echo $A\n\\!")),
            (r#"'/run/wrapper' 'a '\''b'"'"''"#, Some("a 'b'")),
            (r#"/run/wrapper "$A""#, None),
            ("/run/wrapper 'a' 'b'", None),
            ("/run/wrapper 'a'; b", None),
            ("/run/wrapper 'a", None),
            ("/run/other 'a'", None),
        ] {
            assert_eq!(script(&["-c", line]).as_deref(), expected, "{line}");
        }
        assert_eq!(script(&["-c", "-l", "/run/wrapper 'a'"]), None);
        assert_eq!(script(&["-lc", "/run/wrapper 'a'"]), None);
    }
}
