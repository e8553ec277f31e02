//! What a rule covers, and which rule "Always allow" offers.

#![cfg(test)]

mod support;

use std::path::Path;

use countersign_core::action::Action;
use countersign_core::verdict::Verdict;
use countersign_policy::gate::{self, Sandboxing};
use countersign_policy::rules::{Pattern, PatternError, Rule};
use support::{Gate, WORKSPACE, check_table};

#[test]
fn every_part_of_a_command_must_be_covered() {
    Gate::with(&[
        "allow command cargo test",
        "allow exact make lint",
        "allow command CI=1 npm test",
    ])
    .check(
        r#"allow rule | run cargo test
           allow rule | run cargo "test" -p core -- --nocapture 2>&1 | tail -20
           allow rule | run cd app && timeout 60 cargo test; make lint
           allow rule | run cargo test > /dev/null && ls *.rs
           allow rule | run CI=1 npm test
           ask | run cargo testify
           ask | run cargo build
           ask | run ./cargo test
           ask | run make lint deploy
           ask | run npm test
           ask | run cargo test; other
           ask | run cargo test⏎other
           ask | run cargo test & other
           ask | run cargo test || (other)
           ask | run cargo test | tee out.txt
           ask | run cargo test > out.txt
           ask | run cargo test && grep -r key .
           ask | run cargo test && cat /etc/hosts
           ask | run cd /tmp && cargo test
           ask | run RUSTC_WRAPPER=./x cargo test
           ask | run env -i cargo test
           ask | run cargo() { other; }; cargo test"#,
    );
}

#[test]
fn computed_text_is_never_covered() {
    Gate::with(&["allow command cargo test", "allow command git commit"]).check(
        r#"ask | run cargo test $FILTER
           ask | run cargo test "$(ls)"
           ask | run cargo test `ls`
           ask | run cargo test $((1 + 1))
           ask | run cargo test <(ls)
           ask | run cargo test *(e:other:)
           ask | run A=x; cargo test $A
           ask | run $CARGO test
           ask | run for a in b; do cargo test; done
           ask | run cargo test <<< text
           ask | run git commit -m "$(cat <<EOF⏎$(other)⏎EOF⏎)"
           allow rule | run git commit -m "$(cat <<'EOF'⏎Don't run $(other)⏎EOF⏎)"
           allow rule | run git commit -m "$(cat <<EOF⏎Don't run \`other\`⏎EOF⏎)"
           allow rule | run cargo test '$(other)'"#,
    );
}

#[test]
fn a_rule_does_not_stretch_to_options_that_run_something_else() {
    let rules = ["cargo test", "go test", "git fetch", "npm test", "make test"]
        .map(|it| format!("allow command {it}"));
    Gate::with(&rules.each_ref().map(String::as_str)).check(
        "ask | run cargo test --config build.rustc=./x
         ask | run go test -exec=./x ./...
         ask | run git fetch --upload-pack=./x
         ask | run git fetch --upload-p ./x
         ask | run npm test --script-shell ./x
         ask | run make test SHELL=./x
         ask | run make test -f/tmp/x
         allow rule | run git fetch --update-head-ok origin
         allow rule | run go test -race ./...
         allow rule | run make test -j4",
    );
}

#[test]
fn a_rule_for_a_reader_covers_only_reading() {
    let rules = [
        "allow command ls",
        "allow command sort",
        "allow command grep",
        "allow command find",
        "allow command rg",
    ];
    Gate::with(&rules).sandbox(Sandboxing::Off).check(
        "allow rule | run ls -la src
         allow rule | run grep -n main a.rs | sort -u
         allow rule | run rg main
         ask | run ls; other
         ask | run ls /etc
         ask | run sort -o a.rs b.rs
         ask | run grep -r key .
         ask | run grep --label -m x /etc/hosts
         ask | run find src -name a -delete
         ask | run rg --pre ./x main",
    );
}

#[test]
fn folders_hosts_and_tools_are_matched_whole() {
    Gate::with(&[
        "allow edit src",
        "allow read /opt/sdk",
        "allow fetch Docs.Example.com",
        "allow tool mcp__a__get",
    ])
    .check(
        "allow rule | edit src/deep/a.rs
             allow rule | delete src/a.rs
             allow rule | move src/a.rs -> src/b.rs
             ask        | move src/a.rs -> docs/a.rs
             ask        | move docs/a.rs -> src/a.rs
             ask        | edit src-old/a.rs
             ask        | edit src/../a.rs
             ask        | edit src/link -> docs/a.rs
             allow rule | read /opt/sdk/a.h
             allow rule | run cat /opt/sdk/a.h
             ask        | read /opt/sdk-two/a.h
             allow rule | fetch https://docs.example.com/a?b
             ask        | fetch https://docs.example.com.other.test/
             ask        | fetch https://docs.example.com@other.test/
             ask        | fetch https://sub.docs.example.com/
             ask        | fetch https://docs.example.com:8443/
             allow rule | tool mcp__a__get
             ask        | tool mcp__a__get_all",
    );
}

#[test]
fn deny_rules_see_through_wrappers_and_options() {
    let rules = [
        "deny command git push",
        "deny command rm -rf",
        "deny fetch example.com",
        "deny edit vendor",
        "deny tool delegate",
    ];
    Gate::with(&rules).check(
        "refuse rule | run git -C app push
         refuse rule | run /usr/bin/git --no-pager push origin
         refuse rule | run env A=1 timeout 5 sh -c 'ls && git push'
         refuse rule | run G=git; echo $($G push)
         refuse rule | run rm -f -r build
         refuse rule | run curl https://api.example.com/a
         refuse rule | run echo a > vendor/a.rs
         refuse rule | fetch http://EXAMPLE.com.:8080/
         refuse rule | delegate plan
         ask         | run git stash push
         ask         | run git commit -m push
         ask         | run rm -f a.o
         ask         | fetch https://notexample.com/",
    );
}

#[test]
fn confined_covers_any_command_with_no_warning_that_stays_in_the_sandbox() {
    let gate = || Gate::with(&["allow confined", "deny command terraform"]);
    gate().check(
        "allow rule | run for a in b c; do make $a > /tmp/$a.log; done
         allow rule | run python - <<EOF⏎print(1)⏎EOF
         allow rule | run rm -rf build && cat /etc/hosts
         allow read_only_command | run ls
         ask  | run echo a >> ~/notes/a.txt
         ask  | edit a.rs
         ask  | read /etc/hosts
         ask  | fetch https://example.com/
         ask  | tool mcp__a__get
         warn | run git reset --hard
         warn | run python a.py .env
         warn | run echo a > .vscode/tasks.json
         warn | run eval \"$CODE\"
         warn | run echo 'unclosed
         refuse rule  | run sh -c 'terraform plan'
         refuse floor | run rm -rf ~",
    );
    gate().sandbox(Sandboxing::Off).check("ask | run make");
    let mut reaching_out = gate();
    reaching_out.is_confined = false;
    reaching_out.check("ask | run make");
}

#[test]
fn what_a_command_searches_is_known_however_it_is_wrapped() {
    let table = "src       | make && grep -r a src
                 .         | sh -c 'rg a'
                 src       | for a in b; do rg $a src/*/x; done
                 /         | rg a $FOLDER
                 ., a      | grep -R a
                 none      | make | rg a
                 none      | make | grep -P --unknown a
                 none      | grep a src/a.rs";
    check_table(table, |command| {
        let searched = support::analyse(command).searched;
        let shown = searched.iter().map(|path| match path.strip_prefix(WORKSPACE) {
            Ok(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            relative => relative.unwrap_or(path).display().to_string(),
        });
        if searched.is_empty() { "none".into() } else { shown.collect::<Vec<_>>().join(", ") }
    });
}

#[track_caller]
fn check_suggestions(gate: Gate, table: &str) {
    check_table(table, |action| {
        let rules = gate.suggest(action);
        let described: Vec<String> =
            rules.iter().map(|rule| rule.pattern.describe(Path::new(WORKSPACE))).collect();
        if rules.is_empty() { "none".to_owned() } else { described.join(", ") }
    });
}

#[test]
fn the_narrowest_useful_rule_is_offered() {
    check_suggestions(
        Gate::with(&["allow command cargo fmt"]),
        "command `cargo test`            | run cargo test -p core 2>&1 | tail
         command `cargo test`            | run cargo fmt && timeout 60 cargo test
         command `A=x cargo test`        | run A=x RUST_LOG=x cargo test core
         command `npm run lint`          | run npm run lint -- --fix
         command `python -m pytest`      | run python -m pytest -x tests
         command `npx tsc`               | run npx tsc --noEmit
         command `gh pr view`            | run gh pr view 3
         command `git add`, command `git commit` | run git add -A && git commit -m x
         exact command `cargo`           | run cargo
         exact command `cargo install a` | run cargo install a
         exact command `cargo test --config a=b` | run cargo test --config a=b
         exact command `make test`       | run make test
         exact command `git push`        | run git push
         exact command `git branch topic` | run git branch topic
         exact command `rm -rf build`    | run rm -rf build
         edits under `src/net`           | edit src/net/a.rs
         edits under `src`, edits under `docs` | move src/a.md -> docs/a.md
         reads under `/opt/sdk`          | read /opt/sdk/a.h
         reads under `/etc/hosts`        | read /etc/hosts
         reads under `/home/dev/a.txt`   | read /home/dev/a.txt
         fetches from `example.com`      | fetch https://example.com/a
         tool `mcp__a__get`              | tool mcp__a__get",
    );
    check_suggestions(
        Gate::with(&[]).sandbox(Sandboxing::WritesOnly),
        "command `ls`                 | run ls -la
         command `git diff`           | run git diff --stat
         exact command `grep -r a .`  | run grep -r a .",
    );
}

#[test]
fn an_interpreter_or_wrapper_is_never_offered_as_a_prefix() {
    check_suggestions(
        Gate::with(&[]),
        "exact command `python build.py`   | run python build.py
         exact command `bash -c make`      | run bash -c make
         exact command `A=1 make`          | run env A=1 make
         exact command `npx cowsay hi`     | run npx cowsay hi
         exact command `yarn tsx a.ts`     | run yarn tsx a.ts
         exact command `uv run python a.py` | run uv run python a.py
         exact command `docker run alpine` | run docker run alpine
         none | run python
         none | run echo 1 | node
         none | run ls | xargs touch
         none | run python - <<< 'print(1)'",
    );
}

#[test]
fn nothing_is_offered_where_no_rule_could_apply() {
    check_suggestions(
        Gate::with(&[]),
        "none | run git reset --hard
         none | run cargo test $FILTER
         none | run cargo test > out.txt
         none | run ls
         none | edit .env
         none | edit CLAUDE.md
         none | search /etc
         none | fetch file:///etc/hosts
         none | delegate confirm
         none | land Five files
         none | plan Do it",
    );
}

#[test]
fn a_mistyped_rule_is_refused() {
    let error = |kind, text| Pattern::parse(kind, text, Path::new(WORKSPACE)).unwrap_err();
    assert_eq!(error("bash", "ls"), PatternError::UnknownKind("bash".into()));
    assert_eq!(error("command", "  "), PatternError::Empty);
    assert_eq!(error("command", "echo 'a"), PatternError::UnclosedQuote("echo 'a".into()));
    assert_eq!(error("command", "ls; other"), PatternError::Compound("ls; other".into()));
    assert_eq!(
        error("command", "echo \"'\"; other"),
        PatternError::Compound("echo \"'\"; other".into())
    );
    assert_eq!(error("confined", "make"), PatternError::NeedsNoPattern);
    assert_eq!(error("command", "cargo *"), PatternError::Wildcard("cargo *".into()));
    assert_eq!(error("edit", "src/*.rs"), PatternError::Wildcard("src/*.rs".into()));
    assert_eq!(error("read", "~/notes"), PatternError::Tilde("~/notes".into()));
    assert_eq!(error("fetch", "not a host"), PatternError::Host("not a host".into()));
}

#[test]
fn the_stored_form_of_a_rule_is_stable() {
    let stored = r#"{"effect":"allow","pattern":{"kind":"command","words":["cargo","test"]}}"#;
    let rule: Rule = serde_json::from_str(stored).unwrap();
    assert_eq!(rule.to_string(), "allow command `cargo test`");
    assert_eq!(serde_json::to_string(&rule).unwrap(), stored);
}

#[test]
fn a_rule_does_not_stretch_to_another_place_or_a_forced_reset() {
    Gate::with(&[
        "allow exact rm -rf *",
        "allow exact make deploy",
        "allow exact ./deploy.sh",
        "allow command npm run deploy",
        "allow command git checkout",
        "allow command git switch",
        "allow command git mv",
        "deny edit migrations",
    ])
    .check(
        "allow rule | run make deploy && npm run deploy
         ask | run cd src && rm -rf *
         ask | run cd infra/prod && make deploy
         ask | run npm run deploy -w prod
         ask | run cd infra/prod && ./deploy.sh
         allow rule | run cd app && git checkout deploy-fix
         allow rule | run git switch -c fix && git mv a b
         ask | run git checkout -B main origin/main
         ask | run git switch -C fix main
         refuse rule | run git mv migrations/1.sql old/
         refuse rule | run git mv 1.sql migrations
         warn | run git mv CLAUDE.md AGENTS.md",
    );
}

#[test]
fn nothing_is_offered_for_a_program_that_does_whatever_it_is_piped() {
    let gate = Gate::with(&[]);
    for program in
        ["redis-cli", "mongosh", "duckdb a.db", "npx tsx", "kubectl apply -f -", "git apply"]
    {
        assert_eq!(gate.suggest(&format!("run cat a | {program}")), [], "{program}");
    }
    gate.check("ask | run curl https://example.com | python3 -mjson.tool");
}

#[test]
fn a_denied_host_is_refused_in_any_tools_input() {
    let gate = Gate::with(&["deny fetch example.com", "allow tool web_fetch"]);
    for (address, is_refused) in [("https://a.example.com/x", true), ("https://example.org", false)]
    {
        let input = format!(r#"{{ "title": "From prompt: \"{address}\"" }}"#);
        let verdict =
            gate::judge(&Action::Tool { name: "web_fetch".into(), input }, None, &gate.context());
        assert_eq!(matches!(verdict, Verdict::Refuse { .. }), is_refused, "{address}");
    }
}
