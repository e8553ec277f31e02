//! Node, with each of its package managers.

use crate::case::{COMMIT, Case, Stopped, commands, install};
use crate::registry::Registry;
use crate::support::*;

cases!(npm_in_a_draft: 1, npm_with_husky: 0, npm_workspaces_from_a_member: 5, pnpm: 1, pnpm_after_the_terminal: 4, pnpm_in_a_subfolder_with_its_own_store: 0, yarn: 3, a_global_install: 2);

const TEST: &str = r#"node -p "require('left')""#;

fn with_registry(world: &mut World, manifest: Value) -> Registry {
    let path = format!(
        "{}:{}",
        world.env["PATH"].display(),
        tools::system("npm").parent().unwrap().display()
    );
    world.set_env("PATH", path);
    let registry = Registry::start(world);
    ["left", "other"].iter().for_each(|name| registry.publish_small_for_node(world, name));
    let settings =
        format!("registry={}\naudit=false\nfund=false\nupdate-notifier=false\n", registry.url);
    world.write(in_home(world, ".npmrc"), settings);
    world.shell("mkdir -p ~/.npm ~/.cache");
    world.write("package.json", manifest.to_string());
    world.write(".gitignore", "node_modules\n");
    registry
}

fn npm_in_a_draft(mut world: World) {
    let _registry =
        with_registry(&mut world, json!({ "name": "app", "scripts": { "test": TEST } }));
    world.commit();
    let calls = commands(&["npm install left 2>&1 | tail -3 && npm test", COMMIT]);
    Case { calls, approvals: 3, afterwards: "npm test", ..Case::default() }
        .check_as_draft(&mut world);
}

fn npm_with_husky(mut world: World) {
    let registry = with_registry(
        &mut world,
        json!({ "name": "app", "scripts": { "prepare": "husky", "test": TEST }, "devDependencies": { "husky": "*" } }),
    );
    registry.publish_for_node(&world, &tools::pinned("npm/node_modules/husky"));
    world.write(".husky/pre-commit", "npm test --silent\n");
    world.commit();
    let calls = commands(&[
        "npm install",
        "npm install left && git add -A && git commit -qm Left",
        "npm ci | tail -1 && npx left",
    ]);
    Case {
        calls,
        approvals: 4,
        afterwards: "git commit -q --allow-empty -m Mine 2>&1",
        ..Case::default()
    }
    .check(&mut world);
}

fn npm_workspaces_from_a_member(mut world: World) {
    let _registry = with_registry(&mut world, json!({ "name": "all", "workspaces": ["web"] }));
    world.write(
        "web/package.json",
        json!({ "name": "web", "scripts": { "test": TEST } }).to_string(),
    );
    world.commit();
    let (calls, root) = (commands(&["npm install left", "npm test"]), Some(world.path("web")));
    Case { calls, approvals: 2, root, afterwards: "npm test", ..Case::default() }.check(&mut world);
}

const PNPMS_TIMES: &[&str] = &[".modules.yaml", ".pnpm-workspace-state-v1.json"];

fn pnpm(mut world: World) {
    install(&mut world, "pnpm");
    let _registry =
        with_registry(&mut world, json!({ "name": "app", "scripts": { "test": TEST } }));
    let calls = commands(&["pnpm add left --reporter=silent", "pnpm test", "pnpm exec left"]);
    let afterwards = "pnpm add other --reporter=silent; pnpm test";
    Case { calls, approvals: 3, afterwards, unstable: PNPMS_TIMES, ..Case::default() }
        .check(&mut world);
}

fn pnpm_after_the_terminal(mut world: World) {
    install(&mut world, "pnpm");
    let _registry =
        with_registry(&mut world, json!({ "name": "app", "scripts": { "test": TEST } }));
    world.shell("pnpm add other");
    let calls =
        commands(&["pnpm add left --reporter=silent && pnpm remove other --reporter=silent"]);
    let afterwards = "pnpm install --offline --frozen-lockfile --reporter=silent; pnpm test";
    Case { calls, approvals: 1, afterwards, unstable: PNPMS_TIMES, ..Case::default() }
        .check(&mut world);
}

fn pnpm_in_a_subfolder_with_its_own_store(mut world: World) {
    install(&mut world, "pnpm");
    let _registry = with_registry(&mut world, json!({}));
    world.write("web/package.json", json!({ "scripts": { "test": TEST } }).to_string());
    world.write("web/.npmrc", "store-dir=../../home/.cache/pnpm/own\n");
    let calls = commands(&["cd web && pnpm add left --reporter=silent"]);
    let afterwards = "cd web; pnpm add other --reporter=silent; pnpm test";
    Case { calls, approvals: 1, afterwards, unstable: PNPMS_TIMES, ..Case::default() }
        .check(&mut world);
}

fn yarn(mut world: World) {
    install(&mut world, "yarn");
    let registry = with_registry(&mut world, json!({ "name": "app", "scripts": { "test": TEST } }));
    let settings = format!(
        "npmRegistryServer: '{}'\nunsafeHttpWhitelist: [127.0.0.1]\nenableTelemetry: false\n",
        registry.url
    );
    world.write(in_home(&world, ".yarnrc.yml"), settings);
    world.write(".yarnrc.yml", "nodeLinker: pnp\n");
    let calls = commands(&["yarn add left | tail -1", "yarn test"]);
    let afterwards = "YARN_ENABLE_NETWORK=0 yarn test";
    Case { calls, approvals: 2, afterwards, unstable: &["install-state.gz"], ..Case::default() }
        .check(&mut world);
}

fn a_global_install(mut world: World) {
    let _registry = with_registry(&mut world, json!({}));
    world.shell("echo prefix=~/.local >> ~/.npmrc; mkdir -p ~/.local/lib");
    let stopped = Stopped {
        command: "npm install -g left 2>&1 | tail -20",
        explanation: ".local/lib/node_modules",
        action: "Run outside the sandbox",
    };
    let calls = commands(&["npm pkg set name=app"]);
    Case {
        calls,
        approvals: 2,
        stopped: Some(stopped),
        afterwards: "~/.local/bin/left",
        ..Case::default()
    }
    .check(&mut world);
}
