//! Publishes small packages on a forge, each as its language's registry would.

use crate::services::Forge;
use crate::support::*;

pub struct Registry {
    pub url: String,
    _forge: Forge,
}

impl Registry {
    pub fn start(world: &World) -> Self {
        let forge = Forge::start(world);
        Self { url: format!("http://127.0.0.1:{}", forge.port), _forge: forge }
    }

    /// `folder` holds the package.
    pub fn publish_for_node(&self, world: &World, folder: &std::path::Path) {
        let mut manifest: Value =
            serde_json::from_str(&world.read(folder.join("package.json"))).unwrap();
        let [name, version] =
            ["name", "version"].map(|it| manifest[it].as_str().unwrap().to_owned());
        let sum = world.shell(&format!(
            "cd ../forge; cp -r {folder:?} package; tar czf {name}.tgz package; rm -r package
             openssl sha512 -binary {name}.tgz | base64 -w0"
        ));
        manifest["dist"] = json!({ "tarball": format!("{}/{name}.tgz", self.url), "integrity": format!("sha512-{sum}") });
        let listing = json!({ "name": name, "dist-tags": { "latest": version }, "versions": { version: manifest } });
        world.write(format!("../forge/{name}"), listing.to_string());
    }

    /// A module that exports its own name, and has a program that prints it.
    pub fn publish_small_for_node(&self, world: &World, name: &str) {
        let folder = world.root.join("forge/sources").join(name);
        world.write(
            folder.join("package.json"),
            json!({ "name": name, "version": "1.0.0", "bin": "cli.js" }).to_string(),
        );
        world.write(folder.join("index.js"), format!("module.exports = '{name}';\n"));
        world
            .write(folder.join("cli.js"), format!("#!/usr/bin/env node\nconsole.log('{name}');\n"));
        self.publish_for_node(world, &folder);
    }

    /// A module `right`, under `/simple`.
    pub fn publish_for_python(&self, world: &World) {
        for (name, text) in [
            ("right.py", "ANSWER = 42\n"),
            ("right-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: right\nVersion: 1\n"),
            (
                "right-1.dist-info/WHEEL",
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            ),
            (
                "right-1.dist-info/RECORD",
                "right.py,,\nright-1.dist-info/METADATA,,\nright-1.dist-info/WHEEL,,\nright-1.dist-info/RECORD,,\n",
            ),
        ] {
            world.write(format!("../forge/{name}"), text);
        }
        world.shell("cd ../forge; mkdir -p simple/right; python3 -m zipfile -c simple/right/right-1-py3-none-any.whl right.py right-1.dist-info");
    }
}
