//! A command is lent the logins that it evidently needs, and no others.

use std::path::{Path, PathBuf};

use countersign_core::logins::{Login, Logins};
use countersign_policy::needs::{self, Machine, Needs, Origin};
use countersign_policy::shell::{Place, analyse};

/// Git's settings in the workspace. The repository in `sub` has a remote over SSH.
struct Settings(&'static str);

impl Machine for Settings {
    fn home(&self) -> &Path {
        Path::new("/home/u")
    }

    fn has_stand_ins(&self) -> bool {
        false
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "GOPROXY").then(|| "https://go.example.invalid,direct".into())
    }

    fn text(&self, file: &Path) -> String {
        match file.to_str() {
            Some("/home/u/.ssh/config") => {
                "Include config *.conf\nHost other\n HostName no\nHost w*k\n HostName git.example.invalid\n Port=2222\n"
            }
            Some("/home/u/.ssh/lab.conf") => {
                "Host lab-* !lab-open\r\n ProxyJump me@work,inner\r\nHost loop\r\n ProxyJump loop"
            }
            Some("/home/u/.config/gh/hosts.yml") => "github.com:\n    git_protocol: ssh\n",
            Some("/home/u/.npmrc") => {
                "# registry=https://old.example.invalid\nregistry=https://npm.example.invalid/\n"
            }
            Some("/home/u/app/.npmrc") => "@a:registry=http://127.0.0.1:4873\n",
            _ => "",
        }
        .into()
    }

    fn paths_in(&self, folder: &Path) -> Vec<PathBuf> {
        ["config", "lab.conf"].map(|name| folder.join(name)).into()
    }

    fn git_settings(&self, folder: &Path) -> Vec<(String, String)> {
        let text = if folder.ends_with("sub") { "remote.origin.url=work:sub.git" } else { self.0 };
        let pairs = text.split(';').filter_map(|it| it.trim().split_once('='));
        pairs.map(|(key, value)| (key.into(), value.into())).collect()
    }

    fn places(&self, login: &Login) -> Vec<PathBuf> {
        login.places.split_whitespace().map(|it| Path::new("/home/u").join(it)).collect()
    }

    fn ssh_agent_has(&self, file: &Path) -> bool {
        file == Path::new("/home/u/.ssh/loaded.pub")
    }

    fn settings(&self, login: &Login) -> String {
        if login.name == "kube" { "exec:\n  command: /usr/bin/aws\n" } else { "{}" }.into()
    }
}

fn needs(line: &str, settings: &'static str) -> Result<Needs, String> {
    let cwd = PathBuf::from("/home/u/app");
    let place = Place { workspace: cwd.clone(), cwd: cwd.clone(), home: "/home/u".into() };
    needs::of_command(line, &cwd, &analyse(line, &place), &Settings(settings))
}

/// Each case is a command, and the names of its logins. Those that only the user can grant follow a `?`.
#[track_caller]
fn check(settings: &'static str, cases: &[(&str, &str)]) {
    let names = |logins: &Logins, mark| {
        Vec::from_iter(logins.iter().map(|it| format!("{mark}{}", it.name)))
    };
    for (line, expected) in cases {
        let found =
            needs(line, settings).map(|it| [names(&it.evident, ""), names(&it.asked_for, "?")]);
        assert_eq!(found.map(|it| it.concat().join(" ")).as_deref(), Ok(*expected), "{line}");
    }
}

#[test]
fn a_program_gets_its_own_login_however_it_is_wrapped() {
    check(
        "",
        &[
            ("gh pr view 12 --json title | jq .title", "gh"),
            ("timeout 60 env A=1 /usr/bin/aws s3 ls", "aws"),
            ("gh repo clone me/app", "gh ssh"),
            ("npx vercel deploy", "vercel"),
            ("for n in 1 2; do gh issue view $n; done", "gh"),
            ("kubectl -n web get pods", "aws kube"),
            ("docker compose up -d", "docker"),
            ("docker compose exec web pytest", "docker"),
            ("ssh work 'gh auth status'", "ssh"),
            ("npm ci", "npm"),
            ("yarn", "npm"),
            ("pnpm --filter web add left-pad", "npm"),
            ("python3 -m pip install -r requirements.txt", "netrc"),
            ("pip install git+ssh://git@example.invalid/a.git", "netrc ssh"),
            ("rsync -a dist/ web:/srv", "ssh"),
            ("cargo publish", "cargo"),
            ("terraform plan", "aws azure gcloud terraform"),
        ],
    );
}

#[test]
fn what_runs_a_projects_code_gets_none() {
    let commands = "npm test; npm run install; pnpm build; cargo build; cargo test; go test ./...; make deploy; \
        ./deploy.sh; uv run pytest; rsync -a a/ b/; terraform fmt; echo gh aws ssh; npm test -- ssh://x; \
        git status; git commit -sm 'Use gh and GH_TOKEN'; git remote -v; git switch main; git tag v1";
    let cases: Vec<_> = commands.split("; ").map(|line| (line, "")).collect();
    check("remote.origin.url=git@example.invalid:a.git", &cases);
}

#[test]
fn git_gets_the_login_of_the_remote_that_it_talks_to() {
    check(
        "remote.origin.url=git@example.invalid:a.git; remote.web.url=https://example.invalid/a; remote.near.url=../a;
         credential.https://example.invalid.helper=!/usr/bin/gh auth git-credential",
        &[
            ("git push -u origin HEAD", "ssh"),
            ("git push web main:main", "gh git netrc"),
            ("git fetch near", ""),
            ("git pull", "gh git netrc ssh"),
            ("git clone ssh://example.invalid/b", "ssh"),
            ("git clone work:b.git", "ssh"),
            ("git clone ../a copy", ""),
            ("git submodule update --init", "gh git netrc ssh"),
        ],
    );
    check("", &[("git -C sub push", "ssh"), ("cd sub && git fetch", "ssh"), ("git push", "")]);
    check(
        "",
        &[("git remote add origin git@example.invalid:a.git && git push -u origin main", "ssh")],
    );
    check(
        "remote.origin.url=https://example.invalid/a; credential.helper=!gh auth git-credential",
        &[("./release.sh # needs login git", "?gh ?git ?netrc")],
    );
    check("remote.origin.url=git@example.invalid:a.git", &[("gh pr create --fill", "gh ssh")]);
    check(
        "remote.origin.url=https://example.invalid/a; url.git@example.invalid:.insteadof=https://example.invalid/;
         remote.origin.promisor=true",
        &[("git push", "git netrc ssh"), ("git switch main", "git netrc ssh")],
    );
}

#[test]
fn git_gets_the_key_that_it_signs_with() {
    check("", &[("git commit -S -m a", "gpg"), ("git tag -s v1", "gpg")]);
    check(
        "commit.gpgsign=true; gpg.format=ssh; user.signingkey=~/.ssh/loaded.pub",
        &[("git commit -m a", "ssh-agent"), ("git commit -m a && ssh work", "ssh")],
    );
    check(
        "commit.gpgsign=true; gpg.format=ssh; user.signingkey=~/.ssh/other",
        &[("git commit -m a", "ssh"), ("git commit --no-gpg-sign -m a", ""), ("git add .", "")],
    );
}

#[test]
fn any_other_login_has_to_be_asked_for() {
    check(
        "",
        &[
            ("make deploy # needs login aws", "?aws"),
            ("./release.sh\n# needs logins: gh, ssh\n", "?gh ?ssh"),
            ("gh api user # needs login gh", "gh"),
            ("curl -H \"Authorization: Bearer ${GITHUB_TOKEN}\" https://example.invalid", "?gh"),
            ("npm test -- ~/.config/gh/hosts.yml", "?gh"),
            ("ls ~/.ssh", "?ssh"),
            ("ls ~", ""),
            ("gh pr view | jq .title && git add -A; mkdir a", "gh"),
            ("gh pr view; ./probe", "?gh"),
            ("npm ci && npm test", "?npm"),
            ("gh pr checkout 1 && npm ci", "npm ?gh"),
            ("yarn build", "?npm"),
        ],
    );
    let error = needs("make # needs login everything", "").unwrap_err();
    assert!(
        error.starts_with("`everything` is not a login's name. The names are: aws,"),
        "{error}"
    );
}

#[test]
fn hosts_come_from_the_line_the_remote_and_the_tools_settings() {
    for (line, expected) in [
        ("curl -sS https://Example.invalid/a | jq .", "example.invalid"),
        ("curl localhost:1 http://127.0.0.1:8080/x", "localhost:8080"),
        ("curl https://$HOST/a https://.invalid", ""),
        ("npm test -- --url=https://example.invalid", "?example.invalid"),
        ("git commit -m 'See https://example.invalid'; echo https://example.invalid", ""),
        ("git push", "example.invalid:22"),
        ("git push https://other.invalid/a", "?other.invalid"),
        ("git -C sub fetch", "git.example.invalid:2222"),
        ("ssh -p 23 me@work uptime", "git.example.invalid:23"),
        ("ssh lab-1", "git.example.invalid:2222"),
        ("ssh lab-open", "lab-open:22"),
        ("ssh -J gate.invalid:23,inner work", "gate.invalid:23"),
        ("ssh loop", ""),
        ("ssh box.invalid -p 23 tar -xJf a.tar.xz", "box.invalid:23"),
        ("ssh box.invalid docker run -p 80 web", "box.invalid:22"),
        ("scp a.txt other.invalid:", "other.invalid:22"),
        ("npm ci", "npm.example.invalid project:localhost:4873"),
        ("npm run build", ""),
        ("go mod tidy", "go.example.invalid"),
        ("cargo build", ""),
    ] {
        let hosts = needs(line, "remote.origin.url=git@example.invalid:a.git").unwrap().hosts;
        let names = hosts.iter().map(|host| match host.origin {
            Origin::Settings | Origin::Tool => host.name.clone(),
            Origin::Line => format!("?{}", host.name),
            Origin::Project => format!("project:{}", host.name),
        });
        assert_eq!(names.collect::<Vec<_>>().join(" "), expected, "{line}");
    }
}

#[test]
fn a_flag_does_not_swallow_the_host_and_a_containers_programs_install_nothing_here() {
    for line in ["rsync -avP work:dir .", "scp -rp work:file ."] {
        let hosts = needs(line, "").unwrap().hosts;
        assert_eq!(Vec::from_iter(hosts.iter().map(|it| &*it.name)), ["git.example.invalid:2222"]);
    }
    assert_eq!(needs("docker exec web npm install -g tool", "").unwrap().outside, None);
}
