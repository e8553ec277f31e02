//! What programs do with their arguments, a file for each family.

mod backups;
mod containers;
mod databases;
mod disks;
mod filesystem;
mod find;
pub(crate) mod git;
mod guess;
mod infrastructure;
pub(crate) mod inline_code;
mod interpreters;
mod options;
mod output;
mod parallel;
mod publishing;
pub(crate) mod read_only;
pub(crate) mod requests;
mod secret_stores;
mod system;
pub(crate) mod table;
mod version_control;
mod wrappers;

use countersign_core::verdict::Risk;

pub(crate) use guess::{Guess, is_command};
pub(crate) use options::Options;
pub(crate) use wrappers::is_wrapper;

/// One run of a program. Its text may hold the marks of [`crate::text`].
pub(crate) struct Invocation<'a> {
    /// In lower case, without its folder.
    pub program: &'a str,
    pub args: &'a [String],
    pub input: &'a str,
}

/// One thing that a program does. Effects apply in order, and changes of state end with the program.
#[derive(Debug)]
pub(crate) enum Effect {
    /// The words complete "would".
    Harm(Risk, &'static str),
    DiscardsUncommitted,
    /// Git is given this word, which it takes for a path to check out if one exists.
    MayCheckOut(String),
    /// How much this matters depends on where the path is.
    Damage(Damage, String),
    /// Deletes the tree at the home folder's path with this added.
    DeleteInHome(String),
    Move {
        from: String,
        to: String,
    },
    /// A string in another language that may well be shell code, and is passed over if it is not.
    ForeignShell(String),
    Store {
        path: String,
        contents: String,
    },
    Print(String),
    PrintFile(String),
    /// Prints the absolute form of a path.
    PrintPath(String),
    PrintWorkspace,
    PrintUser,
    ChangeFolder(String),
    Set(String, String),
    Arguments(Vec<String>),
    /// What runs next does not get the program's input.
    TakeInput,
    MoveTo(Machine),
    Run(Vec<String>),
    Guess(Guess),
    Code {
        language: Language,
        code: String,
    },
    RunFile {
        language: Language,
        path: String,
    },
}

impl Effect {
    fn warn(consequence: &'static str) -> Self {
        Self::Harm(Risk::Warn, consequence)
    }

    fn shell(code: impl Into<String>) -> Self {
        Self::Code { language: Language::Shell, code: code.into() }
    }

    fn cd(folder: &str) -> Self {
        Self::ChangeFolder(folder.to_owned())
    }

    fn print_line(text: impl std::fmt::Display) -> Self {
        Self::Print(format!("{text}\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Damage {
    DeleteTree,
    DeleteFile,
    /// Permissions that keep the owner out of a whole tree.
    LockOut,
    Move,
    TreePermissions,
    FilePermissions,
    Overwrite,
    /// Adds to a file or folder.
    Write,
}

impl Damage {
    /// The same damage, done to every file beneath a folder.
    pub fn to_a_tree(self) -> Self {
        match self {
            Self::DeleteFile | Self::Overwrite => Self::DeleteTree,
            Self::FilePermissions => Self::TreePermissions,
            other => other,
        }
    }

    fn to(self, path: &str) -> Effect {
        Effect::Damage(self, path.to_owned())
    }

    fn to_each(self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Effect> {
        paths.into_iter().map(|path| self.to(path.as_ref())).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Shell,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    This,
    /// Over SSH. Paths there are guesses, so nothing is refused outright.
    Remote,
    /// A container's own files are disposable, but the data and services that it reaches are not.
    Container,
}

const FAMILIES: &[fn(&Invocation) -> Vec<Effect>] = &[
    system::effects,
    filesystem::effects,
    disks::effects,
    git::effects,
    |call| table::look_up(version_control::TABLE, call),
    databases::effects,
    |call| table::look_up(infrastructure::TABLE, call),
    |call| table::look_up(backups::TABLE, call),
    |call| table::look_up(secret_stores::TABLE, call),
    requests::effects,
    |call| table::look_up(publishing::TABLE, call),
    find::effects,
    parallel::effects,
    wrappers::effects,
    containers::effects,
    interpreters::effects,
    output::effects,
];

const TABLES: &[&[table::HarmfulForms]] = &[
    system::TABLE,
    disks::TABLE,
    version_control::TABLE,
    databases::TABLE,
    infrastructure::TABLE,
    backups::TABLE,
    secret_stores::TABLE,
    publishing::TABLE,
];

pub(crate) fn effects(call: &Invocation) -> Vec<Effect> {
    if matches!(call.args, [only] if only == "--help" || only == "--version") {
        return Vec::new();
    }
    let mut effects: Vec<Effect> = FAMILIES.iter().flat_map(|family| family(call)).collect();
    let is_explained = |effect: &Effect| {
        matches!(effect, Effect::Harm(..) | Effect::Run(_) | Effect::ForeignShell(_))
            // An interpreter that is given no script has empty code.
            || matches!(effect, Effect::Code { code, .. } if !code.is_empty())
    };
    if !effects.iter().any(is_explained) {
        effects.extend(guess::effects(call));
    }
    effects
}

/// Whether something here says what the program is, so that its words need not be read by convention.
pub(crate) fn is_known(program: &str) -> bool {
    guess::is_listed(program) || is_wrapper(program)
}

fn is_in_a_table(program: &str) -> bool {
    TABLES.iter().any(|table| table::lists(table, program))
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
