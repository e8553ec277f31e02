//! For each kind of rule that "Always allow" offers: the commands that it covers again, and the nearby ones that it must not.

#![cfg(test)]

mod support;

use std::path::Path;

use countersign_core::verdict::Verdict;
use countersign_policy::rules::Pattern;
use support::{Gate, WORKSPACE};

/// A block begins with a command, `=>` and the rules that it is offered. With those, `+` lines run and `-` lines do not.
#[track_caller]
fn check(blocks: &str) {
    let (mut gate, mut wrong) = (Gate::with(&[]), String::new());
    for line in blocks.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some((command, expected)) = line.split_once(" => ") {
            gate.rules.clear();
            gate.rules = gate.suggest(&format!("run {command}"));
            let typed = gate.rules.iter().map(|rule| {
                let (kind, text) = rule.pattern.typed().unwrap();
                assert_eq!(
                    Pattern::parse(kind, &text, Path::new(WORKSPACE)).unwrap(),
                    rule.pattern
                );
                if kind == "exact" { kind.to_owned() } else { text }
            });
            let offered = typed.collect::<Vec<_>>().join(", ");
            if offered != expected {
                wrong += &format!("{line}\n    is offered `{offered}`\n");
            }
        } else {
            let (sign, command) = line.split_once(' ').unwrap();
            let runs = matches!(gate.judge(&format!("run {command}")), Verdict::Allow { .. });
            if runs != (sign == "+") {
                wrong += &format!("{line}\n    with {:?}\n", gate.rules);
            }
        }
    }
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn any_tool_is_offered_its_subcommand() {
    check(
        "tracker show 12 => tracker show
           + tracker show 13 --json
           - tracker close 13
           - tracker showall
           - tracker --db other show 12
           - ./tracker show 12
           - tracker show 12 --exec ./x
           - tracker show 12 -X POST
         tracker logs web => tracker logs
           - tracker logs clear
           - tracker logs web --delete
           - tracker logs bash -c make
         tracker dep list a-1 => tracker dep list
           + tracker dep list a-2
           - tracker dep add a-1 a-2
           - tracker dep
         tracker notes a-1 => tracker notes
           + tracker notes a-2 --json
           - tracker notes add a-1 text
           - tracker notes --as me set a-1
           - tracker notes a-1 --delete
           - tracker notes a-1 -- ./x
           - tracker notes bash
         tracker board frobnicate 3 => tracker board frobnicate
           - tracker board twiddle 3
         tracker --readonly search word => tracker --readonly search
           + tracker --readonly search other
           - tracker search other
           - tracker --readonly update 1
         tracker --profile prod 12 => exact
         tracker create --help => exact
           + tracker dep add --help
           - tracker create thing
           - tracker create thing.txt --help
           - tracker exec other --help
           - tracker bash script --help
         ./deploy.sh --help => exact
           - ./deploy.sh prod --help
         tracker deploy --dry-run => exact
           - tracker deploy
         tasks run lint => tasks run lint
           + tasks run lint --fix
           - tasks run deploy
           - tasks run lint deploy
           - tasks run lint ::: other
         ./scripts/db.sh status => ./scripts/db.sh status
           - ./scripts/db.sh migrate",
    );
}

#[test]
fn a_read_covers_no_write() {
    check(
        "gh pr view 3 => gh pr view
           + gh pr view 4 --json title
           - gh pr merge 3
           - gh pr close 3
           - gh pr view 3 --web
         gh pr merge 3 --squash => gh pr merge
           - gh pr merge 3 --admin
         gh pr merge --help => exact
         gh pr review 3 --comment => exact
         gh auth status => exact
           - gh auth status --show-token
         gh api repos/a/b/pulls --jq .title => gh api
           + gh api repos/a/b/issues --paginate -H 'Accept: application/json'
           + gh api -X GET search/issues -f q=word
           + gh api graphql -f query='{ viewer { login } }'
           - gh api -X POST repos/a/b/issues
           - gh api -XPUT repos/a/b/pulls/3/merge
           - gh api -iX PUT repos/a/b/pulls/3/merge
           - gh api repos/a/b --method=PATCH
           - gh api -X GET -X POST repos/a/b/issues
           - gh api repos/a/b/issues -f title=x
           - gh api repos/a/b/issues -ftitle=x
           - gh api repos/a/b/issues --field=title=x
           - gh api repos/a/b/issues --input body.json
           - gh api -X GET search/issues -F q=@notes.txt
           - gh api repos/a/b -H 'X-HTTP-Method-Override: PUT'
           - gh api repos/a/b --hostname other.example
           - gh api graphql -f query='mutation { addStar { id } }'
           - gh api graphql -F query=@change.graphql
           - gh api /graphql -X GET -f query='mutation { addStar { id } }'
           - gh api *
           - gh api repos/a/b --jq *
           + gh api repos/a/b --jq '[.[]]'
         gh api repos/a/b/issues/3/comments -f body=x => gh api repos/a/b/issues/3/comments
           + gh api repos/a/b/issues/3/comments -f body=y
           - gh api repos/a/b/pulls/3/merge -X PUT
           - gh api repos/a/b/issues/3/comments -X DELETE
         gh api graphql -f query='mutation { addStar { id } }' => exact
         aws ec2 describe-instances --output json => aws ec2 describe-instances
           - aws ec2 stop-instances
         aws logs describe-log-groups => aws logs describe-log-groups
         aws logs tail web => exact
         az webapp log show => exact
         npm version => exact
         aws s3 cp a ls => exact
         aws secretsmanager get-secret-value --secret-id a => exact
         kubectl get pods => kubectl get pods
           - kubectl get secrets
         git fetch origin => git fetch
           + git fetch origin main --prune
           - git push origin
           - git fetch --upload-pack=./x
         git rebase main => git rebase
           - git rebase -x ./x main
           - git rebase --exec ./x main
         git restore --staged a.rs => git restore
           - git restore .
         git rm a.rs => git rm
           - git rm -rf .
         git branch -m topic => git branch -m
           - git branch -m -f topic main
           - git branch -D topic
         git config --get user.name => git config --get
           - git config user.name Other
         git push => exact
         git push origin main => exact
         git push -u origin fix/parser => git push -u origin
           + git push -u origin docs-typo
           - git push -u origin
           - git push -u origin main
           - git push -u origin HEAD
           - git push -u origin release/2
           - git push -u origin v2
           - git push -u origin topic:main
           - git push -u origin topic main
           - git push -u origin refs/heads/main
           - git push -u origin --tags
           - git push -u origin topic --no-verify
           - git push -u origin topic --force-with-lease
           - git push -u other topic
         tmux list-windows -a => tmux list-windows
           - tmux list-windows ';' kill-window
           - tmux list-windows -F '#(./x)'
           - tmux send-keys ls
         curl -sSL https://example.com/a?b | jq . => curl https://example.com
           + curl -H 'Accept: text/plain' https://example.com/c
           + curl -s -o /dev/null -w '%{http_code}' https://example.com
           - curl https://example.com -d a=b
           - curl https://example.com -X POST
           - curl https://example.com -T notes.txt
           - curl https://example.com -o a.sh
           - curl https://example.com -K options
           - curl https://example.com -n
           - curl https://example.com -m *
           - curl https://example.com -H @headers
           - curl https://example.com https://other.test
           - curl https://example.com.other.test/
           - curl https://example.com@other.test/
           - curl https://example.com:8443/
           - curl http://example.com/
           - https_proxy=http://other.test curl https://example.com/
         curl -d a=b https://example.com/a => exact",
    );
}

#[test]
fn a_rule_sees_through_where_and_how_long_a_command_runs() {
    check(
        "git -C /home/dev/project add a.rs => git add
           + git add b.rs
           + git -C app --no-pager add b.rs
           - git -C /home/dev/other add b.rs
           - git -C .. add b.rs
           - git -C app -C ../.. add b.rs
           - git -C add push
           - git -c core.fsmonitor=./x add b.rs
           - git --git-dir=other add b.rs
           - git --exec-path=. add b.rs
         pnpm --filter web test => pnpm test
           + pnpm -F api test -- --run
           + pnpm -r test
           + pnpm -C apps/web test
           - pnpm --filter test add left-pad
           - pnpm --filter web exec sh
           - pnpm -C /home/dev/other test
           - pnpm --config.script-shell=./x test
         yarn workspace web build => yarn build
           - yarn workspace build add left-pad
         .venv/bin/python -m pytest tests/a.py => python -m pytest
           + python -m pytest -x
           + /home/dev/project/api/.venv/bin/python -m pytest
           - .venv/bin/python -m pip install a
           - .venv/bin/python -c 'print(1)'
           - /home/dev/other/.venv/bin/python -m pytest
           - tools/python -m pytest
         gh issue list => gh issue list
           - .venv/bin/gh issue list
           - node_modules/.bin/gh issue list
         env CI=1 timeout -k 5 60 cargo test => cargo test
           + NO_COLOR=1 RUST_BACKTRACE=full cargo test
           + timeout 5 env TZ=UTC cargo test
           - env RUSTC_WRAPPER=./x cargo test
           - PATH=. cargo test
           - LD_PRELOAD=./x.so cargo test
           - LANG=../x cargo test
           - PAGER=./x cargo test
           - env -C /home/dev/other cargo test
           - env -S 'other' cargo test
           - timeout 5 other cargo test
           - nohup cargo test
         env GOCACHE=/tmp/go go test ./... => go test
           - GOCACHE=/tmp/../home/dev go test
           - GOFLAGS=-exec=./x go test
         env PYTHONPATH=. pytest -q => PYTHONPATH=. pytest
           + PYTHONPATH=. pytest tests
           - PYTHONPATH=/opt pytest
         go run ./cmd/app --help => go run ./cmd/app
           - go run ./cmd/other
         go run example.com/tool@latest => exact
         cargo test > /tmp/own.log 2>&1 => cargo test
           + cargo test >> /tmp/own.log; tail /tmp/own.log
           - cargo test > /tmp/users.log
           - cargo test > /tmp/own.log/../../home/dev/project/a.rs
           - cargo test > /tmp/own.*
           - cargo test > own.log
           - ls > /tmp/own.log
         cargo test | rg failed; echo status $? => cargo test
           + cargo test | rg -v ok
           - cargo test | rg key .
           - cargo test | rg key < /dev/null
           - cargo test | rg key <&-
           - cargo test; rg key
           - cargo test $?
           - cargo test; echo $TOKEN
           - cargo test; echo ${!?}",
    );
}

#[test]
fn an_interpreter_or_wrapper_gets_no_rule_for_whatever_it_runs() {
    check(
        "wrap git add a.rs => wrap git add
           + wrap git add b.rs
           - wrap git push
           - wrap bash
         wrap cargo test => wrap cargo test
           - wrap cargo test --config a=b
         wrap bash build.sh => exact
         wrap env other => exact
         wrap prod bash a.sh => exact
         wrap prod ./x -- other => exact
         tool exec ls => exact
         tool box exec ls => exact
         tool run python a.py => exact
         tool sql 'select 1' => exact
         tool api users => exact
         python build => exact
         node build => exact
         bash test => exact
         nohup build => exact
         tmux new make => exact
         ping status => exact
         wrap prod nohup => exact
         docker exec web ls => exact
         just test => exact
         gradle test => exact
         rm build => exact
         cp list other => exact",
    );
}

#[test]
fn an_exact_rule_can_be_typed_whatever_its_words_hold() {
    check(
        r#"python -c 'print("a"); print("$b")' => exact
           python -c "print('a;b', \"c|d\")" => exact
           python -c 'a `b` \c' '#d' '' '*' => exact"#,
    );
}

#[test]
fn a_rule_stops_where_the_job_changes() {
    check(
        "hasura migrate status => hasura migrate status
           - hasura migrate apply --down all
         npx payload migrate status => npx payload migrate status
           - npx payload migrate fresh
         uv run tracker logs web => uv run tracker logs
           + uv run tracker logs api
           - uv run tracker logs clear
           - uv run tracker logs web --delete
         gh api repos/a/b --verbose => exact
           - gh api repos/a/b -X PATCH -F private=false
         make -C infra/staging deploy => exact
           - make -C infra/prod deploy
         pnpm --filter docs run deploy => exact
           - pnpm --filter api run deploy
         docker compose build => docker compose build
           - docker compose build --push
         gh pr close 3 => gh pr close
           - gh pr close 4 --delete-branch
           - gh pr close 4 -d
         git rm --cached a.rs => git rm
           - git rm -rf src
         git fetch origin => git fetch
           - git fetch -f origin main:topic
           - git fetch origin +main:topic",
    );
}
