//! No input makes the analyser panic, and what it cannot follow is never ordinary.

#![cfg(test)]

mod support;

use countersign_core::limits::COMMAND_BYTES;
use countersign_core::verdict::Risk;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use support::{Gate, analyse};

/// The reason given when `analyse` catches a panic.
const PANICKED: &str = "the shell parser failed on it";

const SYNTAX: &[&str] = &[
    " ",
    " ",
    ";",
    "\n",
    "&&",
    "|",
    "&",
    "(",
    ")",
    "{",
    "}",
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "$(",
    "${",
    "$((",
    "$'",
    "<",
    ">",
    "<<",
    "<<<",
    "<(",
    "[[",
    "]]",
    "[",
    "*",
    "~",
    "#",
    "%",
    "=",
    ",",
    "..",
    "/",
    "-",
    "é",
    "a",
    "1",
    "E",
    "if ",
    "then ",
    "fi",
    "for a in ",
    "do ",
    "done",
    "case ",
    "esac",
    "rm -rf ",
    "eval ",
    "$(cat <<E\n",
    "\nE\n)",
];
const PROGRAMS: &str = "rm mv cp chmod chown dd tar rsync find fd xargs parallel git sed grep rg jq printf echo cd pushd
    read set shift alias trap eval source env timeout flock ssh tmux nix npx npm uv docker bash python3 node awk curl psql
    redis-cli kill sudo test unknown restic http gh";
const WORDS: &str = r#"- -- -é --é -c -e -m -v -C -I -x -o -rf -exec -name -delete \( \) \; ! + {} ::: '' é . .. / ~ *
    a=é a:é $A "$@" ${A%é*} ${A//é/a} run exec push grep bisect submodule foreach checkout sé s/é/ %é '\xé' 'rm(é' 'run(["é'
    | ; delete éA:é-é {1} {é} {0} :::: -X DELETE --command 'rm é' git $TMPDIR/.."#;

fn check(command: &str) -> Result<(), TestCaseError> {
    let analysis = analyse(command);
    prop_assert!(!analysis.reasons.concat().contains(PANICKED));
    prop_assert!(analysis.complete || analysis.risk >= Risk::Warn && !analysis.literal);
    prop_assert_eq!(analysis.risk == Risk::Ok, analysis.reasons.is_empty());
    // Suggesting judges the command with and without the new rules.
    let suggested = Gate::with(&["deny command git push -f"]).suggest(&format!("run {command}"));
    prop_assert!(suggested.is_empty() || analysis.literal && analysis.risk == Risk::Ok);
    Ok(())
}

fn one_of(list: &'static str) -> impl Strategy<Value = &'static str> {
    select(list.split_whitespace().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn scraps_of_syntax(scraps in prop::collection::vec(select(SYNTAX), 0..16)) {
        check(&scraps.concat())?;
    }

    #[test]
    fn known_programs_with_odd_arguments(
        calls in prop::collection::vec((one_of(PROGRAMS), prop::collection::vec(one_of(WORDS), 0..6)), 1..4)
    ) {
        for (program, args) in calls {
            check(&format!("A=éaé; {program} {}", args.join(" ")))?;
            check(&format!("{program} {}", args.join(" ")))?;
        }
    }
}

#[test]
fn valid_syntax_that_the_parser_lacks_is_a_warning() {
    for command in ["for a in 1; { ls; }", r#"echo "$(case a in a) ls;; esac)""#] {
        assert_eq!(analyse(command).risk, Risk::Warn, "{command}");
    }
}

#[test]
fn input_built_to_exhaust_the_analyser_is_a_warning() {
    let commands = [
        "a".repeat(COMMAND_BYTES + 1),
        "$(".repeat(3000),
        "(".repeat(3000),
        "{ ".repeat(3000),
        "env ".repeat(3000) + "ls",
        "eval ".repeat(3000) + "ls",
        "echo ".to_owned() + &"{a,b}".repeat(40),
        "A=aa;".to_owned() + &"A=$A$A;".repeat(64),
        "A=aa;".to_owned() + &"A=${A//a/$A};".repeat(64),
        "for a in {1..9}; do ".repeat(12) + ":" + &"; done".repeat(12),
        "unknown ".to_owned() + &"node ".repeat(300),
        "<<E$[\t\t".to_owned(),
        "ls\0".to_owned(),
    ];
    for command in commands {
        let analysis = analyse(&command);
        assert_eq!((analysis.risk, analysis.complete), (Risk::Warn, false), "{command:.40}");
    }
}
