//! What a draft's review says of its tests is what the test program said.

use crate::drafts::{draft, whole};
use crate::support::*;

on_every_machine!(a_piped_test_run_is_judged_by_the_test_programs_own_status);

const FAILING: &str = "def test_a():\n    assert 1 == 2\n";
const PASSING: &str = "def test_a():\n    assert True\n";
const PIPED: &str = "pytest -q 2>&1 | tail -20";

fn project(world: World) -> World {
    world.write(".gitignore", "__pycache__\n");
    world
}

fn a_piped_test_run_is_judged_by_the_test_programs_own_status(world: World) {
    let world = project(world);
    let mut editor = world.editor();
    let failed =
        draft(&mut editor, [write("test_a.py", FAILING), bash(PIPED), bash("pytest --version")]);
    assert_eq!(failed.warnings, ["The last test run failed with exit status 1."]);
    assert_has!(failed.detail, &format!("exit 0   {PIPED}  (tests: exit 1)"));
    let told = &world.model.tool_results()[1];
    assert!(!told.is_error && told.text.contains("1 failed"), "{}", told.text);

    let passed = draft(&mut editor, [write("test_a.py", PASSING), bash("pytest | grep -c FAILED")]);
    assert_has!(passed.detail, "The last test run passed", "No file changed after it");
    assert!(passed.warnings.is_empty(), "{:?}", passed.warnings);
}

#[test]
fn the_terminal_does_not_land_a_draft_whose_piped_tests_failed() {
    let world = project(World::new());
    world.model.script([write("test_a.py", FAILING), bash(PIPED)]);
    let ran = world.cli(&["run", "--mode", "draft", "--yes", "go"], "");
    assert_has!(ran.stdout, "failed with exit status 1", "The draft is kept");
    assert!(!world.exists("test_a.py"));
}

#[test]
fn a_status_that_cannot_be_known_a_later_change_and_an_earlier_failure_each_warn() {
    let world = project(World::new());
    world.write("test_b.py", FAILING);
    let mut editor = world.editor();
    let calls = [write("test_a.py", PASSING), bash("ls test_*.py | xargs pytest | tail -1")];
    assert_eq!(
        draft(&mut editor, calls).warnings,
        ["The outcome of the last test run is unknown."]
    );

    let stale = draft(&mut editor, [bash("pytest test_a.py && echo '# later' >> test_a.py")]);
    assert_eq!(stale.warnings, ["Files changed after the last test run."]);

    let partial = draft(&mut editor, [bash(PIPED), bash("pytest test_a.py")]);
    assert_has!(partial.warnings[0], "An earlier test run of the same files failed", PIPED);

    let ran: CommandResult = editor.command(RUN_IN_DRAFT, "pytest test_b.py | tail -1");
    assert_eq!(ran.status, 0);
    assert_eq!(whole(&editor).warnings, ["The last test run failed with exit status 1."]);
}
