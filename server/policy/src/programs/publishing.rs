//! Tools that publish to a registry, or withdraw from one.

use super::table::{HarmfulForms, warn};

pub(super) const TABLE: &[HarmfulForms] = &[
    warn(
        "publish a release, which cannot be taken back",
        &[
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
    ),
    warn(
        "withdraw a release that others may depend on",
        &[
            ("npm pnpm yarn vsce", "unpublish|deprecate"),
            ("cargo gem", "yank !--undo"),
            ("dotnet", "nuget delete"),
            ("pod", "trunk delete"),
        ],
    ),
];
