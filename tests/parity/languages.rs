//! Cargo, Go, Maven and make.

use crate::case::{COMMIT, Case, Stopped, commands, install};
use crate::registry::Registry;
use crate::support::*;

cases!(cargo_in_a_draft: 0, cargo: 3, cargo_from_a_member_of_a_workspace: 4, go: 0, maven: 2, make: 5);

fn manifest(name: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n")
}

fn with_crate(world: &mut World) -> Registry {
    install(world, "rust");
    let registry = Registry::start(world);
    world.write("../forge/left-0.1.0/Cargo.toml", manifest("left"));
    world.write("../forge/left-0.1.0/src/lib.rs", "pub const NAME: &str = \"left\";\n");
    let sum =
        world.shell("cd ../forge; tar czf left.crate left-0.1.0; sha256sum left.crate | cut -c-64");
    let settings =
        json!({ "dl": format!("{}/{{crate}}.crate", registry.url), "auth-required": true });
    world.write("../forge/config.json", settings.to_string());
    let entry =
        json!({ "name": "left", "vers": "0.1.0", "deps": [], "cksum": sum.trim(), "features": {} });
    world.write("../forge/le/ft/left", entry.to_string());
    let own = format!(
        "[registries.own]\nindex = 'sparse+{}/'\ncredential-provider = 'cargo:token'\n",
        registry.url
    );
    world.write(
        in_home(world, ".cargo/config.toml"),
        format!("[alias]\ngo = 'run -q'\n[target.'cfg(all())']\nlinker = 'cc'\n{own}"),
    );
    world.write(
        in_home(world, ".cargo/credentials.toml"),
        "[registries.own]\ntoken = 'planted-token'\n",
    );
    world.write("Cargo.toml", manifest("app"));
    world.write("src/main.rs", "fn main() { println!(\"{}\", left::NAME) }\n");
    registry
}

fn cargo_in_a_draft(mut world: World) {
    let _registry = with_crate(&mut world);
    // A draft has no logins.
    let settings = world.read("../forge/config.json").replace("true", "false");
    world.write("../forge/config.json", settings);
    world.write(".gitignore", "target\n");
    world.commit();
    let calls = commands(&["cargo add -q left --registry own && cargo go", COMMIT]);
    Case { calls, approvals: 2, afterwards: "cargo go", ..Case::default() }
        .check_as_draft(&mut world);
}

fn cargo(mut world: World) {
    let _registry = with_crate(&mut world);
    let calls = commands(&["cargo add -q left --registry own && cargo fetch -q", "cargo go"]);
    let stopped = Stopped {
        command: "cargo install -q --debug --path . # needs login cargo",
        explanation: ".cargo/",
        action: "Run outside the sandbox",
    };
    let afterwards = "cargo go; ~/.cargo/bin/app";
    Case {
        calls,
        approvals: 3,
        stopped: Some(stopped),
        afterwards,
        unstable: &["target"],
        ..Case::default()
    }
    .check(&mut world);
}

fn cargo_from_a_member_of_a_workspace(mut world: World) {
    install(&mut world, "rust");
    world.write("Cargo.toml", "[workspace]\nmembers = ['app']\nresolver = '2'\n");
    world.write("app/Cargo.toml", manifest("app"));
    world.write("app/src/lib.rs", "");
    world.commit();
    let (calls, root) = (commands(&["cargo check 2>&1"]), Some(world.path("app")));
    Case {
        calls,
        approvals: 1,
        root,
        afterwards: "cargo check 2>&1",
        unstable: &["target"],
        ..Case::default()
    }
    .check(&mut world);
}

fn go(mut world: World) {
    install(&mut world, "go");
    let registry = Registry::start(&world);
    let module = "example.invalid/left";
    world.write(
        format!("../forge/{module}@v1.0.0/left.go"),
        "package left\n\nconst Name = \"left\"\n",
    );
    world.write(format!("../forge/{module}/@v/list"), "v1.0.0\n");
    world.write(format!("../forge/{module}/@v/v1.0.0.info"), r#"{ "Version": "v1.0.0" }"#);
    world.write(format!("../forge/{module}/@v/v1.0.0.mod"), format!("module {module}\n"));
    let pack = format!(
        "import zipfile; zipfile.ZipFile('{module}/@v/v1.0.0.zip', 'w').write('{module}@v1.0.0/left.go')"
    );
    world.shell(&format!(
        "cd ../forge; python3 -c \"{pack}\"; mkdir -p ~/go/bin ~/.cache; go telemetry off
         go env -w GOPROXY={} GOSUMDB=off GOTOOLCHAIN=local GOFLAGS=-modcacherw CGO_ENABLED=0",
        registry.url
    ));
    world.write("go.mod", "module app\n\ngo 1.22\n");
    world
        .write("app.go", format!("package app\n\nimport \"{module}\"\n\nconst Name = left.Name\n"));
    let calls = commands(&["go mod tidy", "go build ./... && gofmt -l ."]);
    Case {
        calls,
        approvals: 2,
        afterwards: "go build ./... 2>&1 | grep -v downloading || go list -m all",
        ..Case::default()
    }
    .check(&mut world);
}

/// With no plugins to be had, Maven gets as far as fetching the project's parent.
fn maven(mut world: World) {
    let registry = Registry::start(&world);
    let names = "<groupId>a</groupId><artifactId>parent</artifactId><version>1</version>";
    let project =
        |rest: &str| format!("<project><modelVersion>4.0.0</modelVersion>{rest}</project>");
    world.write(
        "../forge/a/parent/1/parent-1.pom",
        project(&format!("{names}<packaging>pom</packaging>")),
    );
    world.write(
        "pom.xml",
        project(&format!("<parent>{names}</parent><artifactId>app</artifactId>")),
    );
    let mirror =
        format!("<mirror><id>own</id><mirrorOf>*</mirrorOf><url>{}</url></mirror>", registry.url);
    world.write(
        in_home(&world, ".m2/settings.xml"),
        format!("<settings><mirrors>{mirror}</mirrors></settings>"),
    );
    // Java takes the home folder from the account.
    world.set_env(
        "MAVEN_OPTS",
        format!("-Duser.home={} -XX:TieredStopAtLevel=1 -XX:-UsePerfData", world.home.display()),
    );
    let calls = commands(&["mvn -B validate 2>&1 | grep -o 'BUILD [A-Z]*'"]);
    Case {
        calls,
        approvals: 2,
        afterwards: "mvn -B validate 2>&1 | grep -o 'BUILD [A-Z]*'",
        ..Case::default()
    }
    .check(&mut world);
}

fn make(mut world: World) {
    world.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
    let install = "install: hello\n\tinstall hello $(HOME)/apps/\n";
    world.write("Makefile", format!("check: hello\n\t./hello | tee $$(mktemp)\n{install}"));
    world.shell("mkdir ~/apps");
    let stopped = Stopped { command: "make install", explanation: "apps/hello", action: "Take in" };
    let calls = commands(&["make -j2 check"]);
    Case {
        calls,
        approvals: 2,
        stopped: Some(stopped),
        afterwards: "~/apps/hello",
        ..Case::default()
    }
    .check(&mut world);
}
