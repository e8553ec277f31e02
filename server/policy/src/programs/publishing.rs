//! Tools that publish to a registry, or withdraw from one.

use countersign_core::verdict::Risk;

use super::table::HarmfulForms;

pub(super) const TABLE: &[HarmfulForms] = &[
    HarmfulForms {
        risk: Risk::Warn,
        consequence: "publish a release, which cannot be taken back",
        forms: &[
            // JavaScript.
            ("npm pnpm yarn bun lerna changeset jsr deno vsce ovsx rush", "publish"),
            ("yarn", "npm publish"),
            ("yarn", "workspace|workspaces .. publish"),
            ("pnpm", "recursive publish"),
            ("nx", "release !version !changelog !plan !--skip-publish !-d"),
            ("semantic-release release-it np", "!-d !--preview"),
            // Python.
            ("twine maturin", "upload"),
            ("uv poetry pdm hatch flit rye maturin", "publish"),
            ("setup.py", ".. upload"),
            // Rust.
            ("cargo", "publish !-n"),
            ("cargo", "workspaces|ws publish"),
            ("cargo", "release -x|--execute"),
            ("wasm-pack", "publish"),
            // The JVM and .NET.
            ("mvn mvnw", ".. deploy|deploy:deploy*|release:perform"),
            (
                "gradle gradlew",
                ".. publish|*:publish|publishPlugins|publishToSonatype|publishToMavenCentral !-m",
            ),
            ("sbt", ".. publish|publishSigned"),
            ("lein", "deploy"),
            ("dotnet", "nuget push"),
            ("nuget choco", "push"),
            // Others.
            ("gem", "push"),
            ("rake", "release"),
            ("pod", "trunk push"),
            ("mix", "hex.publish"),
            ("dart flutter", "pub publish !-n"),
            ("cabal stack luarocks conan anaconda", "upload"),
            ("goreleaser", "release !--snapshot !--skip=publish !--skip-publish"),
            ("gh glab", "release create !--draft !-d"),
            ("docker podman nerdctl buildah helm", "push"),
            ("docker podman", "image|manifest|compose push"),
            ("docker", "build|buildx --push"),
        ],
    },
    HarmfulForms {
        risk: Risk::Warn,
        consequence: "withdraw a release that others may depend on",
        forms: &[
            ("npm pnpm yarn vsce", "unpublish|deprecate"),
            ("cargo gem", "yank !--undo"),
            ("dotnet", "nuget delete"),
            ("pod", "trunk delete"),
        ],
    },
];
