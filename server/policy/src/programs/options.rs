//! Splits arguments into options and operands, as `getopt` does.

use crate::paths::listed;

#[derive(Default)]
pub(crate) struct Options<'a> {
    /// Each option with its dashes, and its value. `-rf` counts as `-r` and `-f`.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// How many operands came before `--`.
    pub separator: Option<usize>,
}

impl<'a> Options<'a> {
    /// Options may follow operands. `valued` lists those that take a value.
    pub fn parse(args: &'a [String], valued: &str) -> Self {
        let mut parsed = Self::default();
        let mut rest = args;
        loop {
            rest = parsed.take_options(rest, valued);
            let taken = if parsed.separator.is_some() { rest.len() } else { rest.len().min(1) };
            parsed.operands.extend(rest[..taken].iter().map(String::as_str));
            rest = &rest[taken..];
            if rest.is_empty() {
                return parsed;
            }
        }
    }

    /// The options before the first operand, and everything from there on.
    pub fn leading(args: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut parsed = Self::default();
        let rest = parsed.take_options(args, valued);
        (parsed, rest)
    }

    fn take_options(&mut self, mut args: &'a [String], valued: &str) -> &'a [String] {
        while let [arg, rest @ ..] = args
            && arg.len() > 1
            && arg.starts_with('-')
        {
            args = rest;
            if arg == "--" {
                self.separator = Some(self.operands.len());
                break;
            }
            if self.take_option(arg, valued)
                && let ([value, rest @ ..], Some(option)) = (args, self.options.last_mut())
            {
                option.1 = Some(value);
                args = rest;
            }
        }
        args
    }

    /// Whether the next argument is this one's value.
    fn take_option(&mut self, arg: &'a str, valued: &str) -> bool {
        if arg.starts_with("--") || listed(valued, arg) {
            let (name, value) =
                arg.split_once('=').map_or((arg, None), |(name, value)| (name, Some(value)));
            self.options.push((name.to_owned(), value));
            return value.is_none() && listed(valued, name);
        }
        for (index, letter) in arg.char_indices().skip(1) {
            let name = format!("-{letter}");
            let takes_value = listed(valued, &name);
            let attached = Some(&arg[index + letter.len_utf8()..])
                .filter(|rest| takes_value && !rest.is_empty());
            self.options.push((name, attached));
            if takes_value {
                return attached.is_none();
            }
        }
        false
    }

    pub fn has(&self, names: &str) -> bool {
        self.names().any(|name| listed(names, name))
    }

    /// Like [`Self::has`], for a program that accepts the start of a long option, as in `--recur`.
    pub fn may_have(&self, names: &str) -> bool {
        let abbreviates = |name: &str| {
            name.len() > 2 && names.split_whitespace().any(|full| full.starts_with(name))
        };
        self.has(names) || self.names().any(abbreviates)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.options.iter().map(|(name, _)| name.as_str())
    }

    /// Whether no option but these is given.
    pub fn only(&self, names: &str) -> bool {
        self.names().all(|name| listed(names, name))
    }

    pub fn values(&self, names: &str) -> Vec<&'a str> {
        let given = self.options.iter().filter(|(name, _)| listed(names, name));
        given.filter_map(|(_, value)| *value).collect()
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }
}
