//! Gives build tools caches of the workspace's own. The user's real ones stay read-only, since code in them runs
//! unconfined later.

use std::ffi::OsString;
use std::path::Path;

/// The variable that moves a tool's cache, and its folder in ours.
const REDIRECTED: &[(&str, &str)] = &[
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "ccache"),
    ("GOCACHE", "go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("PIP_CACHE_DIR", "pip"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
];

pub(super) fn variables(cache: &Path) -> Vec<(OsString, OsString)> {
    REDIRECTED.iter().map(|(name, folder)| (name.into(), cache.join(folder).into())).collect()
}
