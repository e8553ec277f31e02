//! What checkpoints and mentions leave out, beside what git itself says is ignored.

use std::collections::BTreeSet;

use countersign_host::checkpoint::{Exclude, Store};
use countersign_host::git::Git;
use countersign_host::mentions::Index;
use countersign_host::paths::Workspace;

use crate::support::{Setting, World};

/// A checkpoint takes smaller files even if they are ignored.
const FILES: &str = "mkdir -p lib/deep src/lib docs/a/b
    truncate -s 1100000 a.log A.LOG keep.log a1 ab '{a,b}' a b '#x' '!y' 'sp ' '$z' é lib/t lib/u lib/deep/t src/lib/v docs/a/b/c.md";

/// Each changes the repository that the one before it left.
const STEPS: [&str; 12] = [
    "git init -q; git add lib/t lib/deep/t a.log; git commit -qm one",
    r"printf '*.log\n!keep.log\nlib/\n!lib/u\n' > .gitignore",
    r"printf '\357\273\277{a,b}\r\na[[:digit:]]\r\n\\#x\r\n\\!y\r\nsp\\ \r\n$z\r\n/docs/**/*.md' >> .gitignore",
    "git rm -q --cached lib/deep/t; git add -f lib/u",
    "echo ab > .git/info/exclude; echo b > .ignore",
    "mkdir -p ~/.config/git; echo é > ~/.config/git/ignore",
    "echo 'a*' > ~/mine; printf '[core]\nexcludesFile = ~/mine\n' > ~/included; git config --global include.path ~/included",
    "echo '!a' >> .git/info/exclude",
    "git config core.ignoreCase true; git config core.excludesFile /dev/null",
    "echo '*' > all; ln -s ../all docs/.gitignore; truncate -s 1100000 docs/seen",
    "git update-index --split-index --index-version 4; git add -f src/lib/v",
    "git init -q nested; truncate -s 1100000 nested/own.log nested/not; echo not > nested/.git/info/exclude",
];

#[tokio::test]
async fn checkpoints_and_mentions_agree_with_git_as_the_repository_changes() {
    let world = World::new(Setting::BUBBLEWRAP);
    world.shell(FILES);
    let git = Git::new(world.finder.clone(), world.env.clone());
    let workspace = Workspace::new(&world.workspace).unwrap();
    let open = |name: &str| {
        let exclude = Exclude { git: git.clone(), ..Exclude::default() };
        Store::open(world.root.join(name), workspace.clone(), exclude).unwrap()
    };
    let store = open("store");
    let names = |script: &str| -> BTreeSet<String> {
        world.shell(script).split_terminator('\0').map(Into::into).collect()
    };
    for (number, step) in STEPS.into_iter().enumerate() {
        world.shell(step);
        let list = "git ls-files -z --cached --others --exclude-standard";
        let all = names(
            "find * .gitignore .ignore -name .git -prune -o -type f -print0 2>/dev/null || :",
        );
        let in_nested = format!("[ ! -d nested ] || (cd nested; {list} | sed -z s,^,nested/,)");
        let expected = &names(&format!("{list}; {in_nested}")) & &all;

        let kept = |store: &Store| {
            let snapshot = store.snapshot().unwrap();
            BTreeSet::from_iter(
                all.iter().filter(|path| snapshot.content(path.as_ref()).is_ok()).cloned(),
            )
        };
        assert_eq!(kept(&open(&format!("new-{number}"))), expected, "after {step}");
        // A file that has been saved once goes on being saved.
        assert!(kept(&store).is_superset(&expected), "after {step}");
        let offered = Index::new(workspace.clone(), git.clone()).complete("", 100).paths;
        let files = offered.into_iter().filter(|path| !path.ends_with('/'));
        assert_eq!(BTreeSet::from_iter(files), expected, "after {step}");
    }
}
