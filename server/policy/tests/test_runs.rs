//! A test run's own status is noted, and the line around it does what it did. Only a script of our own is run.

use std::fs;
use std::process::Command;

use countersign_policy::shell::{Place, analyse};

/// `sh test.sh N` prints two lines and exits with N. Each case is a line and its verdict.
const CASES: &[(&str, Option<i32>)] = &[
    ("sh test.sh 0", Some(0)),
    ("sh test.sh 3 2>&1 | tail -1", Some(3)),
    ("sh test.sh 0 | grep absent", Some(0)),
    ("sh test.sh 3 || true", Some(3)),
    ("sh test.sh 3; echo $? ${PIPESTATUS[0]} $_", Some(3)),
    ("sh test.sh 3 |& cat; echo ${PIPESTATUS[*]}", Some(3)),
    ("set -e; sh test.sh 3; echo unreached", Some(3)),
    ("set -eo pipefail; trap 'echo trapped' ERR; sh test.sh 3 | cat; echo unreached", Some(3)),
    ("false; sh test.sh $? >out # é", Some(1)),
    ("echo é && A='x y' \\\n  timeout 9 sh test.sh 3>/dev/null 2>&1;echo", Some(0)),
    ("! sh test.sh 3", Some(3)),
    ("(cd . && sh test.sh 3) > out; cat out", Some(3)),
    ("if sh test.sh 3; then echo yes; else echo no; fi", Some(3)),
    ("for s in 0 4 0; do sh test.sh $s; done | cat", Some(4)),
    ("run() { sh test.sh 3 | cat; }; run", Some(3)),
    ("out=\"$(sh test.sh 3 2>&1)\"; echo \"$out\"", Some(3)),
    ("sh -c 'sh test.sh 3 | cat'", Some(3)),
    ("env A=1 bash -ec \"cd . && sh test.sh 3 | cat\"", Some(3)),
    ("cat > in <<'EOF'\nsh test.sh 9\nEOF\nsh test.sh 3 <<EOF | cat\ninput\nEOF", Some(3)),
    ("sh test.sh 3; sh test.sh 0", Some(3)),
    ("false && sh test.sh 0; true", None),
    ("sh test.sh 141 | cat", None),
    ("sh test.sh 3 & wait", None),
    ("echo 3 | xargs sh test.sh | cat", None),
    ("sh test.sh 0; eval 'sh test.sh 3 | cat'", None),
];

#[test]
fn the_status_is_the_test_programs_own_and_the_line_behaves_as_before() {
    let folder = tempfile::tempdir().unwrap();
    let (root, record) = (folder.path(), folder.path().join("record"));
    fs::write(root.join("test.sh"), "echo \"out $A\"; echo error >&2; exit $1\n").unwrap();
    let place = Place { workspace: root.into(), cwd: root.into(), home: "/home/dev".into() };
    let run = |line: &str| {
        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", "/usr/bin:/bin").current_dir(root);
        bash.args(["--norc", "-c", line]).output().unwrap()
    };
    for (line, verdict) in CASES {
        let tests = analyse(line, &place).tests;
        assert!(!tests.is_empty(), "{line}");
        fs::write(&record, "").unwrap();
        let noting = tests.noting(line, &record);
        assert_eq!(run(&noting), run(line), "{noting}");
        assert_eq!(tests.status(&fs::read_to_string(&record).unwrap()), *verdict, "{noting}");
    }
    for line in ["python3 test_a.py", "docker compose run web pytest"] {
        let tests = analyse(line, &place).tests;
        assert_eq!((tests.is_empty(), tests.status("0 0")), (false, None), "{line}");
    }
    for line in ["cat > x <<EOF\npytest\nEOF", "echo 'a; pytest'", "for a in pytest; do :; done"] {
        assert!(analyse(line, &place).tests.is_empty(), "{line}");
    }
}
