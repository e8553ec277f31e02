//! Programs that pick files and hand them to another: `find`, `fd` and `xargs`.

use super::{Damage, Effect, Invocation, Options};
use crate::paths::listed;
use crate::text::{self, FILE, NAME, STAR, UNKNOWN};

const NAME_TESTS: &str = "-name -iname";
const PATH_TESTS: &str = "-path -ipath -wholename -iwholename";
const NARROWING_TESTS: &str =
    "-regex -iregex -lname -empty -size -perm -xtype -inum -samefile -links -newer
    -newermt -mtime -mmin -atime -amin -ctime -cmin -nouser -nogroup";
const RUNNING_ACTIONS: &str = "-exec -execdir -ok -okdir";

/// More paths or input lines than this are treated as one unknown.
pub(super) const ITEMS: usize = 64;

pub(super) fn effects(call: &Invocation) -> Vec<Effect> {
    match call.program {
        "find" | "gfind" => find(call.args),
        "fd" | "fdfind" => fd(call.args),
        "xargs" | "gxargs" => xargs(call),
        _ => Vec::new(),
    }
}

fn find(args: &[String]) -> Vec<Effect> {
    let args = &args[args.iter().take_while(|arg| listed("-H -L -P -E -x", arg)).count()..];
    let is_root = |arg: &&String| !arg.starts_with('-') && !listed("( !", arg);
    let (roots, expression) = args.split_at(args.iter().take_while(is_root).count());
    let here = [".".to_owned()];
    let roots = if roots.is_empty() { &here } else { roots };

    let mut selection = Selection::default();
    let mut effects = Vec::new();
    let mut words = expression.iter();
    while let Some(word) = words.next().filter(|_| effects.len() < ITEMS * ITEMS) {
        if word == "-delete" {
            effects.extend(Damage::DeleteTree.to_each(selection.paths(roots)));
        } else if listed(RUNNING_ACTIONS, word) {
            let command: Vec<String> =
                words.by_ref().take_while(|word| !listed("; +", word)).cloned().collect();
            effects.extend(
                selection.paths(roots).iter().map(|path| Effect::Run(fill(&command, "{}", path))),
            );
            // A command is also a test.
            selection.narrow(NAME.into());
        } else {
            selection.take(word, &mut words);
        }
    }
    if effects.is_empty() {
        effects.push(Effect::print_line(selection.paths(roots).join("\n")));
    }
    effects
}

/// What the tests of a `find` expression have let through so far, relative to a root.
#[derive(Default)]
struct Selection {
    /// What each finished alternative selects; `None` is everything.
    alternatives: Vec<Option<String>>,
    current: Option<String>,
    /// What was selected before each open bracket, and whether the bracket is negated.
    brackets: Vec<(Option<String>, bool)>,
    negated: bool,
    pruned: bool,
}

impl Selection {
    fn take<'a>(&mut self, word: &str, rest: &mut impl Iterator<Item = &'a String>) {
        let mut pattern = || text::plain(rest.next().map_or("", String::as_str));
        match word {
            "!" | "-not" => return self.negated = !self.negated,
            "(" => self.brackets.push((self.current.clone(), self.negated)),
            ")" => drop(self.brackets.pop()),
            "-prune" => self.pruned = true,
            "-o" | "-or" => {
                let outer = self.brackets.last().and_then(|(outer, _)| outer.clone());
                let finished = std::mem::replace(&mut self.current, outer);
                if std::mem::take(&mut self.pruned) {
                    self.alternatives.clear();
                } else if !self.is_negated() {
                    self.alternatives.push(finished);
                }
            }
            "-type" if pattern() == "l" => self.narrow(NAME.into()),
            _ if listed(NAME_TESTS, word) => match pattern().as_str() {
                "*" => {}
                name if name.starts_with('.') && text::may_match(&text::unquoted(name), ".git") => {
                    self.narrow(".git".into());
                }
                name => self.narrow(some_of(name)),
            },
            _ if listed(PATH_TESTS, word) => {
                let path = pattern();
                if !path.trim_matches(['*', '.', '/']).is_empty() {
                    self.narrow(some_of(path.trim_start_matches("*/").trim_start_matches('/')));
                }
            }
            _ if listed(NARROWING_TESTS, word) => self.narrow(NAME.into()),
            _ => {}
        }
        self.negated = false;
    }

    fn is_negated(&self) -> bool {
        self.negated || self.brackets.iter().take(ITEMS).any(|(_, negated)| *negated)
    }

    /// A negated test spares a few files, which leaves the rest selected.
    fn narrow(&mut self, name: String) {
        if !self.is_negated() && (self.current.is_none() || name != NAME.to_string()) {
            self.current = Some(name);
        }
    }

    fn paths(&self, roots: &[String]) -> Vec<String> {
        if roots.len() * (self.alternatives.len() + 1) > ITEMS {
            return vec![UNKNOWN.into()];
        }
        // A test after a bracket, as in `( -type f -o -type d ) -empty`, narrows its alternatives too.
        let names =
            self.alternatives.iter().filter(|name| name.is_some() || self.current.is_none());
        let everything = format!("{STAR}/{STAR}");
        let names: Vec<&String> =
            names.chain([&self.current]).map(|name| name.as_ref().unwrap_or(&everything)).collect();
        roots
            .iter()
            .flat_map(|root| names.iter().map(move |name| format!("{root}/{name}")))
            .collect()
    }
}

fn some_of(pattern: &str) -> String {
    pattern.replace(['*', '?'], &NAME.to_string())
}

fn fill(command: &[String], placeholder: &str, item: &str) -> Vec<String> {
    let uses: usize = command.iter().map(|word| word.matches(placeholder).count()).sum();
    let item = if uses > ITEMS { &UNKNOWN.to_string() } else { item };
    command.iter().map(|word| word.replace(placeholder, item)).collect()
}

/// Runs `command` on an item, which goes last unless `{}` says where.
fn fill_or_append(command: &[String], item: &str) -> Vec<String> {
    if command.iter().any(|word| word.contains("{}")) {
        return fill(command, "{}", item);
    }
    command.iter().cloned().chain([item.to_owned()]).collect()
}

fn fd(args: &[String]) -> Vec<Effect> {
    let is_action = |arg: &String| listed("-x -X --exec --exec-batch", arg);
    let (search, command) = args.split_at(args.iter().position(is_action).unwrap_or(args.len()));
    let options =
        Options::parse(search, "-e -t -d -E -S --extension --type --max-depth --exclude --size");
    let narrowed = options.has("-e -S --extension --size --changed-before --changed-within")
        || options
            .operands
            .first()
            .is_some_and(|pattern| !matches!(*pattern, "" | "." | ".*" | "*"));
    let selection = Selection { current: narrowed.then(|| NAME.into()), ..Selection::default() };
    let roots =
        super::owned(options.operands.get(1..).filter(|roots| !roots.is_empty()).unwrap_or(&["."]));
    let paths = selection.paths(&roots);
    match command.split_first() {
        Some((_, command)) => {
            paths.iter().map(|path| Effect::Run(fill_or_append(command, path))).collect()
        }
        None => vec![Effect::print_line(paths.join("\n"))],
    }
}

/// The items of a list, of which an unknown one may stand for many.
pub(super) fn items(input: &str, separators: &[char]) -> Vec<String> {
    let unknown = format!("{}{STAR}", text::derived_from(input));
    let items: Vec<&str> = input.split(separators).filter(|item| !item.is_empty()).collect();
    if items.is_empty() || items.len() > ITEMS {
        return vec![unknown];
    }
    items
        .into_iter()
        .map(|item| item.trim_matches(['"', '\'']).replace([UNKNOWN, FILE], &unknown))
        .collect()
}

fn xargs(call: &Invocation) -> Vec<Effect> {
    let valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-lines --max-chars";
    let (options, command) = Options::leading(call.args, valued);
    let input = if options.has("-a --arg-file") { "" } else { call.input };
    let placeholder =
        options.value("-I -J --replace").or(options.has("-i --replace").then_some("{}"));
    let mut effects = vec![Effect::TakeInput];
    match placeholder.filter(|placeholder| !placeholder.is_empty()) {
        _ if command.is_empty() => effects.push(Effect::Print(input.to_owned())),
        Some(placeholder) => {
            let lines = items(input, &['\n', '\0']);
            effects.extend(lines.iter().map(|line| Effect::Run(fill(command, placeholder, line))));
        }
        None => {
            effects.push(Effect::Run([command, &items(input, &[' ', '\t', '\n', '\0'])].concat()))
        }
    }
    effects
}
