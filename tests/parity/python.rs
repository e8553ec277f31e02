//! Python, with a venv, uv and Poetry.

use crate::case::{COMMIT, Case, commands, install};
use crate::registry::Registry;
use crate::support::*;

cases!(a_venv: 2, pip_in_a_draft: 2, uv: 4, poetry: 1);

const CHECK: &str = "python -c 'import right; print(right.ANSWER)'";
const PROJECT: &str =
    "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = []\n";

/// Returns the index's address too.
fn with_index(world: &World) -> (Registry, String) {
    let registry = Registry::start(world);
    registry.publish_for_python(world);
    world.shell("mkdir -p ~/.cache");
    let index = format!("{}/simple", registry.url);
    (registry, index)
}

fn with_pip(world: &World) -> Registry {
    let (registry, index) = with_index(world);
    world.write(
        in_home(world, ".config/pip/pip.conf"),
        format!("[global]\nindex-url = {index}\ndisable-pip-version-check = true\n"),
    );
    world.write(
        "test_it.py",
        "import right\n\ndef test_it(tmp_path):\n    assert right.ANSWER == 42\n",
    );
    registry
}

fn pip_in_a_draft(mut world: World) {
    let _registry = with_pip(&world);
    world.write(".gitignore", ".venv\n__pycache__\n");
    world.commit();
    let calls = commands(&[
        "python3 -m venv --without-pip --system-site-packages .venv",
        "echo right >> requirements.txt && source .venv/bin/activate && python -m pip install -q -r requirements.txt && python -m pytest -q | tail -1",
        COMMIT,
    ]);
    let afterwards = &format!(". .venv/bin/activate; {CHECK}; cat requirements.txt");
    Case { calls, approvals: 3, afterwards, ..Case::default() }.check_as_draft(&mut world);
}

fn a_venv(mut world: World) {
    let _registry = with_pip(&world);
    let calls = commands(&[
        "python3 -m venv --without-pip --system-site-packages .venv",
        "source .venv/bin/activate && python -m pip install -q right && python -m pytest -q | tail -1",
    ]);
    let afterwards = &format!(". .venv/bin/activate; {CHECK}");
    Case { calls, approvals: 2, afterwards, unstable: &["__pycache__"], ..Case::default() }
        .check(&mut world);
}

fn uv(mut world: World) {
    install(&mut world, "uv");
    let (_registry, index) = with_index(&world);
    world.write(
        in_home(&world, ".config/uv/uv.toml"),
        format!("python-downloads = 'never'\n[[index]]\nurl = '{index}'\ndefault = true\n"),
    );
    world.write("pyproject.toml", PROJECT);
    let calls = commands(&["uv add right 2>&1", &format!("uv run {CHECK}")]);
    let afterwards = &format!("uv run --offline {CHECK}");
    Case { calls, approvals: 2, afterwards, unstable: &["__pycache__"], ..Case::default() }
        .check(&mut world);
}

fn poetry(mut world: World) {
    install(&mut world, "poetry");
    let (_registry, index) = with_index(&world);
    let source = format!(
        "[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = 'own'\nurl = '{index}'\n"
    );
    world.write("pyproject.toml", format!("{PROJECT}{source}"));
    world.write(
        in_home(&world, ".config/pypoetry/config.toml"),
        "virtualenvs.options.no-pip = true\nkeyring.enabled = false\n",
    );
    let calls = commands(&["poetry add -q right", &format!("poetry run {CHECK}")]);
    Case { calls, approvals: 2, afterwards: &format!("poetry run {CHECK}"), ..Case::default() }
        .check(&mut world);
}
