//! Drafts on each back end: what commands see in one, and which changes come out of it.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use countersign_core::change::{Content, Why};
use countersign_core::limits::{DRAFT_COPY_BYTES, DRAFT_FILES};
use countersign_core::version::Version;
use countersign_host::checkpoint::{Exclude, Store};
use countersign_host::draft::{self, Draft, Error, Options};
use countersign_host::paths::Workspace;
use countersign_host::sandbox::WorkspaceSandbox;
use countersign_host::shell::{Confinement, GrantError};

use crate::support::{Ran, Setting, TOKEN, World, eventually, finish, own_files, write};

/// Each setting, with whether a copy is asked for.
const KINDS: [(Setting, bool); 4] = [
    (Setting::BUBBLEWRAP, false),
    (Setting::BUBBLEWRAP_IN_TMP, false),
    (Setting::BUBBLEWRAP, true),
    (Setting::LANDLOCK, false),
];

struct Drafted {
    draft: Draft,
    real: WorkspaceSandbox,
    is_overlay: bool,
    world: World,
}

fn options(world: &World, sandbox: &WorkspaceSandbox, name: &str, always_copy: bool) -> Options {
    let exclude = Exclude { path: Box::new(|path| path.ends_with(".env")), ..Exclude::default() };
    let state = world.root.join("home/.state");
    let workspace = Workspace::new(&world.workspace).unwrap();
    Options {
        folder: state.join("drafts").join(name),
        sandbox: sandbox.clone(),
        store: Arc::new(Store::open(state.join("checkpoints"), workspace, exclude).unwrap()),
        always_copy,
        copy_bytes: DRAFT_COPY_BYTES as u64,
    }
}

/// A draft of each kind, of a workspace that `setup` fills.
fn drafts(setup: &str) -> impl Iterator<Item = Drafted> {
    KINDS.into_iter().map(move |(setting, always_copy)| {
        let mut world = World::new(setting);
        world.shell(setup);
        let real = world.sandbox.clone();
        let options = options(&world, &real, "one", always_copy);
        let draft = Draft::create(options, &mut |_| true).unwrap();
        let is_overlay = !always_copy && setting.mechanism == Setting::BUBBLEWRAP.mechanism;
        assert_eq!(draft.caveats().is_empty(), is_overlay, "{:?}", draft.caveats());
        world.enter(draft.sandbox());
        Drafted { draft, real, is_overlay, world }
    })
}

impl Drafted {
    async fn run(&mut self, command: &str) -> Ran {
        self.draft.catch_up().unwrap();
        self.world.run(Confinement::Offline, command).await
    }

    /// Each change as `path: before -> after`.
    fn changes(&self) -> Vec<String> {
        let show = |version: &Version| match &version.content {
            None => "-".to_owned(),
            Some(Content::Symlink { target }) => format!("@{}", target.display()),
            Some(Content::File { mode, .. }) => {
                let text = version.text().unwrap();
                text.replace('\n', "") + if mode & 0o100 == 0 { "" } else { "*" }
            }
        };
        let files = self.draft.changes().unwrap().files;
        let line = |it: &countersign_host::draft::Changed| {
            format!("{}: {} -> {}", it.path.display(), show(&it.before), show(&it.after))
        };
        files.iter().map(line).collect()
    }

    fn real_tree(&self) -> String {
        self.world.shell(
            "find . -printf '%p %m %s %T@\\n' | sort; find . -type f | sort | xargs -r cat | cksum",
        )
    }
}

#[tokio::test]
async fn every_kind_of_change_is_collected_and_the_real_tree_stays_as_it_was() {
    let setup = "mkdir -p dir/sub again swap; for f in edit gone same run file dir/sub/a again/old again/kept swap/in; \
                 do echo $f > $f; done; git init -q; git add -A; git commit -qm one; rm -r .git/hooks";
    for mut drafted in drafts(setup) {
        let before = drafted.real_tree();
        let script = "sed -i s/edit/edited/ edit; rm gone; touch same; chmod +x run; mv dir moved; ln -s edit link; \
                      rm -r again swap file; mkdir again file; echo again/kept > again/kept; echo new > file/new; \
                      echo flat > swap; mkfifo pipe; git status --short";
        assert!(drafted.run(script).await.ok().contains(" D gone"));
        assert_eq!(
            drafted.changes(),
            [
                "again/old: again/old -> -",
                "dir/sub/a: dir/sub/a -> -",
                "edit: edit -> edited",
                "file: file -> -",
                "file/new: - -> new",
                "gone: gone -> -",
                "link: - -> @edit",
                "moved/sub/a: - -> dir/sub/a",
                "run: run -> run*",
                "swap: - -> flat",
                "swap/in: swap/in -> -",
            ]
        );
        assert!(drafted.draft.changes().unwrap().git.is_empty());
        assert_eq!(drafted.real_tree(), before);
    }
}

#[tokio::test]
async fn ignored_files_secrets_and_history_are_named_and_left_out() {
    let setup = "printf 'build/\\n*.log\\n' > .gitignore; mkdir build; echo warm > build/cache; echo a > a; \
                 git init -q; git add -A; git commit -qm one";
    for mut drafted in drafts(setup) {
        let script = "cat build/cache; echo b > a; git commit -qam two; echo out > build/out; : > x.log; \
                      echo dist > .gitignore; mkdir dist sub; : > dist/app; echo KEY > sub/.env";
        assert_eq!(drafted.run(script).await.ok(), "warm\n");
        assert_eq!(drafted.changes(), [".gitignore: build/*.log -> dist", "a: a -> b"]);
        let changes = drafted.draft.changes().unwrap();
        let left_out: Vec<_> =
            changes.left_out.iter().map(|it| (it.path.to_str().unwrap(), it.why)).collect();
        let ignored = Why::Ignored;
        assert_eq!(
            left_out,
            [("build", ignored), ("dist", ignored), ("sub/.env", Why::Secret), ("x.log", ignored)]
        );
        assert_eq!(changes.git, [Path::new(".git")]);
        assert_eq!(drafted.world.shell("git log --format=%s"), "one\n");
    }
}

#[tokio::test]
async fn the_users_own_edits_never_count_as_the_agents() {
    let setup = "for f in before after untouched deleted; do printf '1\\n2\\n3\\n4\\n' > $f; done";
    for mut drafted in drafts(setup) {
        drafted.run("cat *").await.ok();
        drafted.world.shell("sed -i s/1/U/ before untouched; echo mine > added; rm deleted");
        drafted.run("sed -i s/4/A/ before after").await.ok();
        drafted.world.shell("sed -i s/2/V/ before after");
        // Only an overlay shows the agent what the user has saved since it began.
        let before =
            if drafted.is_overlay { "before: U234 -> U23A" } else { "before: 1234 -> 123A" };
        assert_eq!(drafted.changes(), ["after: 1234 -> 123A", before]);
    }
}

#[tokio::test]
async fn a_command_has_no_network_token_or_secrets_and_writes_nothing_that_lasts() {
    let setup =
        "mkdir -p a ~/.ssh ~/.npm; echo private | tee .env a/key.pem ~/.ssh/id; git init -q";
    for mut drafted in drafts(setup) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!(": > /dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        drafted.run(&connect).await.failed();
        drafted.world.confined(&connect).await.ok();

        drafted.world.shell("echo private > a/later.pem");
        let real = drafted.world.workspace.display().to_string();
        let read = format!(
            "env; cat .env a/*.pem '{real}'/.env '{real}'/a/*.pem ~/.ssh/id ~/.state/journal"
        );
        for confinement in [Confinement::Offline, Confinement::Workspace] {
            let output = drafted.world.run(confinement, &read).await.failed();
            assert!(!output.contains("private") && !output.contains(TOKEN), "{output}");
        }

        let root = drafted.world.root.display().to_string();
        let write =
            format!("touch '{real}'/marker {root}/{{extra,outside}}/marker ~/marker ~/.npm/marker");
        drafted.run(&write).await.failed();
        drafted.run("mkdir -p $npm_config_cache && touch $npm_config_cache/marker").await.ok();
        assert_eq!(drafted.world.shell("find .. -name drafts -prune -o -name marker -print"), "");
        let refusal = drafted.world.broker.grant("ls", Confinement::Unconfined).unwrap_err();
        assert!(matches!(refusal, GrantError::InDraft));
    }
}

#[tokio::test]
async fn offline_commands_share_a_loopback_of_their_own() {
    let mut drafted = drafts("").next().unwrap();
    let server = "import socket; s = socket.create_server(('127.0.0.1', 4321)); open('ready', 'w'); s.accept()";
    drafted.run(&format!("python3 -c \"{server}\" > /dev/null 2>&1 &")).await.ok();
    eventually("the server", || drafted.draft.read(Path::new("ready")).unwrap().is_some()).await;
    drafted.run(": > /dev/tcp/127.0.0.1/4321").await.ok();
}

#[tokio::test]
async fn the_agent_its_commands_and_the_sidecar_see_the_same_files() {
    for mut drafted in drafts("echo real > a; git init -q") {
        let (own, real) = (own_files([drafted.world.broker.agent_tmp()]), drafted.real_tree());
        let confined = |it: &Drafted| Some(it.world.agents_sandbox(&own));
        finish(drafted.world.spawn("echo agent >> a", confined(&drafted))).await.ok();
        drafted.run("echo command >> a; mkdir d; ln -s d link").await.ok();
        assert_eq!(drafted.draft.read(Path::new("a")).unwrap().unwrap(), b"real\nagent\ncommand\n");

        let resolved = drafted.draft.resolve(&drafted.draft.root().join("link/new")).unwrap();
        assert_eq!(resolved, drafted.world.workspace.join("d/new"));
        let (a, file) = (Path::new("a"), |text: &str| Version::file(text.as_bytes(), 0o644));
        let held = file("real\nagent\ncommand\n");
        let outdated = drafted.draft.edit(a, &file("real\n"), &file("lost\n"), None);
        assert!(outdated.unwrap_err().to_string().contains("changed on disk"));
        drafted.draft.edit(a, &held, &file("sidecar\n"), Some(Path::new("d/new"))).unwrap();
        let seen = finish(drafted.world.spawn("cat link/new; ls", confined(&drafted))).await.ok();
        assert_eq!(seen, "sidecar\nd\nlink\n");

        let (root, env) = (drafted.draft.root().to_owned(), drafted.world.env.clone());
        let command = "echo dropped; cat d/new >&2; exit 3";
        let ran =
            drafted.world.broker.run(command, Confinement::Offline, root, env, 8).await.unwrap();
        assert_eq!((ran.code, &ran.output[..], ran.is_cut), (3, &b"sidecar\n"[..], true));
        assert_eq!(drafted.real_tree(), real);
    }
}

#[tokio::test]
async fn a_draft_outlives_its_process_and_its_checkpoints_and_is_apart_from_others() {
    // With no checkpoint, a file is its own base only if it is clearly older than the draft.
    for mut drafted in drafts("echo a > a; echo b > b; sleep 0.1") {
        drafted.run("echo one > a").await.ok();
        assert_eq!(drafted.changes(), ["a: a -> one"]);

        let other = options(&drafted.world, &drafted.real, "two", !drafted.is_overlay);
        drafted.draft = Draft::create(other, &mut |_| true).unwrap();
        drafted.world.enter(drafted.draft.sandbox());
        assert_eq!(drafted.run("cat a; echo two > b").await.ok(), "a\n");
        assert_eq!(drafted.changes(), ["b: b -> two"]);

        drafted.world.shell("rm -r ~/.state/checkpoints; echo user > a");
        let first = || options(&drafted.world, &drafted.real, "one", false);
        let (folder, again) = (first().folder, first());
        drafted.draft = Draft::reopen(first()).unwrap().unwrap();
        drafted.world.enter(drafted.draft.sandbox());
        assert_eq!(drafted.run("cat a; echo more >> b").await.ok(), "one\n");
        assert_eq!(drafted.changes(), ["a: a -> one", "b: b -> bmore"]);

        draft::discard(&folder).unwrap();
        assert!(!folder.exists() && Draft::reopen(again).unwrap().is_none());
        let drafts = folder.parent().unwrap();
        eventually("its removal", || fs::read_dir(drafts).unwrap().count() == 1).await;
    }
}

#[tokio::test]
async fn a_commit_in_a_linked_worktree_stays_in_the_draft() {
    let setup = "cd ../outside; git init -q; echo a > a; git add a; git commit -qm one; git worktree add -qb side \"$OLDPWD\"";
    for mut drafted in drafts(setup) {
        assert_eq!(drafted.run("echo b > a; git status --short").await.ok(), " M a\n");
        let committed = drafted.run("git commit -qam two").await;
        assert_eq!(
            committed.code == 0,
            drafted.draft.root() == drafted.world.workspace,
            "{committed:?}"
        );
        assert_eq!(drafted.world.shell("git log --format=%s; git status --short"), "one\n");
    }
}

#[tokio::test]
async fn a_copy_reports_progress_drops_ignored_files_to_fit_and_is_then_refused() {
    let world = World::new(Setting::BUBBLEWRAP);
    world
        .shell("echo big > .gitignore; head -c 1000 /dev/zero > big; head -c 96 /dev/zero > small");
    let limited =
        |copy_bytes| Options { copy_bytes, ..options(&world, &world.sandbox, "one", true) };
    let mut last = None;
    let draft =
        Draft::create(limited(100), &mut |now| last.insert(now).total_bytes == 100).unwrap();
    assert_eq!(last.unwrap().copied_bytes, 100);
    assert!(draft.caveats()[1].contains("Ignored files"));
    assert_eq!(draft.read(Path::new("big")).unwrap(), None);
    assert!(draft.changes().unwrap().files.is_empty());

    assert!(matches!(Draft::create(limited(99), &mut |_| true), Err(Error::TooLarge { .. })));
    assert!(matches!(Draft::create(limited(100), &mut |_| false), Err(Error::Stopped)));
    assert!(!limited(0).folder.exists());
}

#[tokio::test]
async fn too_many_changes_are_refused_until_they_are_ignored() {
    let mut drafted = drafts("").next().unwrap();
    write(&drafted.world.workspace.join("a"), "");
    drafted.run(&format!("mkdir out; cd out; seq 0 {DRAFT_FILES} | xargs touch; cd ..")).await.ok();
    assert!(drafted.draft.changes().unwrap_err().to_string().contains("most of them in out"));
    drafted.run("echo out > .gitignore").await.ok();
    assert_eq!(drafted.changes(), [".gitignore: - -> out"]);
}
