//! Which commands run unasked as plainly read-only.

#![cfg(test)]

mod support;

use countersign_core::verdict::Verdict;
use support::Gate;

#[track_caller]
fn check(unasked: bool, commands: &str) {
    let gate = Gate::with(&[]);
    let is_allowed =
        |line: &str| matches!(gate.judge(&format!("run {line}")), Verdict::Allow { .. });
    let wrong: Vec<&str> =
        commands.lines().map(str::trim).filter(|line| is_allowed(line) != unasked).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn everyday_reading_goes_unasked() {
    check(
        true,
        r#"ls -lah src 2>/dev/null
           pwd && tree -L 2 -I node_modules
           cat -n src/*.rs | head -50
           tail -n +5 a.log | cut -d/ -f2 | sort -k2,2 -rn | uniq -c
           wc -l < a.rs
           rg -n --type rust -g '!target' '/api/users' src
           rg --files | sort
           rg process.env -A3
           grep -rniE 'a|b' . --include='*.ts' --exclude=a.ts --exclude-dir=dist
           grep -e -delete a.sh
           find . -name '*.rs' -not -path './target/*'
           sed -n '10,20p;30p' a.rs
           sed -n '/^fn main/,/^}/p' a.rs
           sed -E 's/[0-9]+/N/g' a.log
           jq -r '.scripts.env' package.json
           diff -u a.rs b.rs
           echo "--- a ---"; printf '%s\n' a; date +%F
           test -f a.rs && echo yes || echo no
           command -v cargo; which node
           git status --short && git --no-pager log --oneline -5 -S'a b'
           git -C app diff HEAD~1 -- src
           git show HEAD:src/a.rs
           git ls-files --others --exclude-standard
           git grep -n -A2 main -- '*.rs'
           git branch -a; git remote -v; git stash list; git tag -l 'v*'"#,
    );
}

#[test]
fn whatever_could_write_asks() {
    check(
        false,
        r"ls > a
          ls >& a
          cat <> a
          sort -o a b
          sort -uo a b
          sort --out=a b
          uniq a b
          uniq *.txt
          tree -o a
          file -C
          find . -fprint a
          find . -name a -delete
          sed -i s/a/b/ c
          sed -n 1p a -i
          sed -n 'w a' b
          sed 's/a/b/w c' d
          sed -n '/a/w b' c
          sed -n '/[/p;/]/w a/p' b
          sed 's/a\/b/p;/w c/p' d
          git diff --output=a
          git log --outp a
          git log --committer -- --output=a
          git branch topic
          git branch -m a b
          git tag v1
          git stash
          git remote add a b
          git reflog --all expire
          date 01010000",
    );
}

#[test]
fn whatever_could_run_a_program_asks() {
    check(
        false,
        r"rg --pre ./x a
          rg --pre-glob -e --pre=./x a
          rg --context-separator -- --pre=./x a
          rg -z a
          sort --compress-program=./x a
          find . -exec ./x {} +
          sed -n '1e ./x' a
          sed 's/a/b/e' c
          sed -f script a
          awk 1 a
          git -c core.fsmonitor=./x status
          git --exec-path=. status
          git diff --ext-diff
          git grep -O./x a
          git -p log
          PAGER=./x git log
          LD_PRELOAD=./x.so ls
          PATH=.; ls
          printf -v PATH .; ls
          printf %n PATH; ls
          test -v 'a[$(x)]'
          ./ls
          ls $(./x)
          ls *(e:./x:)
          ls | xargs cat",
    );
}

#[test]
fn whatever_could_read_beyond_the_workspace_or_its_masks_asks() {
    check(
        false,
        r"cat /etc/hosts
          cat src/../../a
          cat < /etc/hosts
          cat ~/*.txt
          echo /etc/*
          cat .*/a
          ls -I /etc
          cd; ls
          cd .. && ls
          head a -n /etc/hosts
          cut --output-delimiter -d /etc/hosts -f1
          grep --reg=root /etc/hosts
          grep -f /etc/hosts a
          grep -e /etc/* a
          grep -R a .
          rg -L a
          rg a /etc
          diff --from-file=/etc/hosts a
          wc --files0-from=a
          sha256sum -c a
          find -L .
          find -O003 /etc
          sed 'r /etc/hosts' a
          jq -n env
          jq -n --arg a b '$ENV'
          git -C .. log
          git diff /etc/hosts a
          git diff /etc/a:b c
          git blame -S/etc/hosts a
          git grep key HEAD
          git grep --cached key
          git cat-file -p 4f2a9c1",
    );
}

#[test]
fn whatever_would_describe_the_sandbox_or_never_end_asks() {
    check(
        false,
        "ps aux\npgrep node\nenv\nprintenv\nlsof -i\nss -lt\nmount\ndf\necho $PATH\ntail -f a.log",
    );
}
