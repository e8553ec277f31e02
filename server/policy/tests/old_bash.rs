//! What a bash before 5.2 could misread is found, and a commit message is made safe for it.

use countersign_policy::shell::{Misreading, Place, analyse, with_messages_apart};

fn misreading(line: &str) -> &'static str {
    let place = Place { workspace: "/w".into(), cwd: "/w".into(), home: "/home/dev".into() };
    match analyse(line, &place).misreading {
        Misreading { in_line: true, .. } => "line",
        Misreading { in_script: true, .. } => "script",
        Misreading { in_messages: true, .. } => "messages",
        _ => "none",
    }
}

#[test]
fn a_bracket_that_an_old_bash_may_take_for_the_end_is_found() {
    for (line, expected) in [
        ("echo \"$(cat <<'EOF'\n1) make `touch MARK` optional\nEOF\n)\"", "messages"),
        ("echo \"$(tr a b <<'EOF'\n1 `touch MARK`\nEOF\n)\"", "line"),
        ("echo \"$(echo a # ) `touch MARK`\n)\"", "line"),
        ("echo \"$(echo a # b\n)\"", "line"),
        ("echo \"${x:-$(sort <<'EOF'\nb\nEOF\n)}\"", "line"),
        ("cat <(echo a # ) ; touch MARK\n)", "line"),
        ("cat <(cat <<'EOF'\n) ; touch MARK\nEOF\n)", "line"),
        ("cat <<A\n$(echo a # b\n)\nA", "line"),
        ("echo \"$(cat <<A\n$(echo a # b\n)\nA\n)\"", "line"),
        ("sh -c 'echo $(sort <<\\EOF\na\nEOF\n)'", "script"),
        ("cat > a.sh <<'A'\nx=$(cat <<B # c\nB\n)\nA", "none"),
        ("echo $(date) $((1 << 2)) ${#x} $(cat <<< a) # b", "none"),
        ("awk '{ print $(NF) } # c' a; diff <(ls a) <(ls b) # needs network", "none"),
    ] {
        assert_eq!(misreading(line), expected, "{line}");
    }
}

#[test]
fn a_message_leaves_the_brackets() {
    assert_eq!(
        with_messages_apart("git commit -m \"$(cat <<'EOF'\n1) it's `a`\nEOF\n)\" && ls"),
        "__countersign_message_0='cat <<'\\''EOF'\\''\n1) it'\\''s `a`\nEOF'; \
         git commit -m \"$(eval \"$__countersign_message_0\")\" && ls"
    );
}
