//! The commands that change the shell's own state.

use brush_parser::ast::FunctionBody;
use countersign_core::verdict::Risk;

use super::state::ARGUMENTS;
use super::walk::Walker;
use crate::programs::Options;
use crate::text::{self, UNKNOWN};

impl Walker<'_> {
    /// The output, if `name` is such a command.
    pub(super) fn builtin(&mut self, name: &str, args: &[String], input: &str) -> Option<String> {
        let operand =
            args.iter().find(|arg| *arg == "-" || !arg.starts_with('-')).map(String::as_str);
        match name {
            "cd" => match operand {
                None => self.state.change_folder(&self.state.value("HOME")),
                Some("-") => self.state.change_folder(&self.state.value("OLDPWD")),
                Some(folder) => self.state.change_folder(folder),
            },
            "pushd" => {
                self.state.pushed.push(self.state.cwd.clone());
                let folder = operand.filter(|folder| !folder.starts_with('+'));
                self.state.change_folder(&folder.map_or(UNKNOWN.into(), str::to_owned));
            }
            "popd" => {
                let folder = self.state.pushed.pop().unwrap_or_else(|| UNKNOWN.into());
                self.state.change_folder(&folder);
            }
            "pwd" => return Some(format!("{}\n", self.state.cwd)),
            "set" => self.set(args),
            "shift" => {
                let count = operand.and_then(|count| count.parse().ok()).unwrap_or(1);
                if let Some(values) = self.state.get(ARGUMENTS) {
                    self.state.set_all(ARGUMENTS, values.iter().skip(count).cloned().collect());
                }
            }
            "alias" => {
                self.analysis.literal = false;
                for (name, code) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.state.set(&alias_variable(name), code);
                }
            }
            "unset" => args.iter().for_each(|name| self.state.set(name, "")),
            "read" => {
                let names = Options::parse(args, "-d -n -N -p -t -u").operands;
                let known = names.len() == 1 && !input.is_empty();
                let line = input.lines().next().filter(|_| known);
                let value = line.map_or_else(|| text::derived_from(input), str::to_owned);
                names.iter().for_each(|name| self.state.set(name, value.clone()));
            }
            "mapfile" | "readarray" => {
                let name = args.last().map_or("MAPFILE", String::as_str);
                self.state.set_all(name, input.lines().map(str::to_owned).collect());
            }
            "printf" if args.first().is_some_and(|first| first == "-v") => {
                let (name, rest) = args[1..].split_first()?;
                let value = self.run(&[&["printf".to_owned()], rest].concat(), "");
                self.state.set(name, value)
            }
            "eval" => {
                let code = args.join(" ");
                if text::is_unknown(&code) {
                    self.flag_computed_code(&code);
                }
                return Some(self.quoting(|walker| walker.script(&code, input)));
            }
            "trap" if args.len() > 1 => {
                let code = operand.filter(|code| *code != "-")?;
                self.subshell(|walker| walker.quoting(|walker| walker.script(code, "")));
            }
            _ => return self.call_alias(name, args, input),
        }
        Some(String::new())
    }

    fn call_alias(&mut self, name: &str, args: &[String], input: &str) -> Option<String> {
        let variable = alias_variable(name);
        let code = format!("{} \"$@\"", self.state.get(&variable)?.concat());
        Some(self.subshell(|walker| {
            walker.state.restore(&variable, None);
            walker.state.set_all(ARGUMENTS, args.to_vec());
            walker.quoting(|walker| walker.script(&code, input))
        }))
    }

    fn set(&mut self, args: &[String]) {
        for (index, arg) in args.iter().enumerate() {
            match arg.split_at_checked(1) {
                Some(("-", "-")) => {
                    return self.state.set_all(ARGUMENTS, args[index + 1..].to_vec());
                }
                Some((sign @ ("-" | "+"), flags)) if flags.contains('e') => {
                    self.state.exits_on_error = sign == "-"
                }
                _ => {}
            }
        }
    }

    pub(super) fn call_function(
        &mut self,
        words: &[String],
        body: &FunctionBody,
        input: &str,
    ) -> String {
        if self.calls.contains(&words[0]) {
            if self.state.forked {
                self.flag(Risk::Deny, "start copies of itself until the machine stops responding");
            }
            return UNKNOWN.into();
        }
        let arguments = self.state.get(ARGUMENTS);
        let forked = std::mem::take(&mut self.state.forked);
        self.state.set_all(ARGUMENTS, words[1..].to_vec());
        self.calls.push(words[0].clone());
        let output = self.redirected(&body.0, body.1.as_ref(), input);
        self.calls.pop();
        self.state.forked = forked;
        self.state.restore(ARGUMENTS, arguments);
        output
    }
}

/// An alias is kept as a variable whose name no script can write.
fn alias_variable(name: &str) -> String {
    format!("alias {name}")
}
