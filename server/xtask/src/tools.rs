//! Installs the pinned tools under `target/tools`, and checks for those that the system provides.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::shell::{command, on_path, repository, run};

/// A conda-forge package, installed in a folder of its own.
pub struct Conda {
    folder: &'static str,
    package: &'static str,
    version: &'static str,
    /// More packages for the same folder, each with its version.
    companions: &'static [(&'static str, &'static str)],
}

pub const NVIM: Conda = Conda::new("nvim", "nvim", "0.12.2");
pub const OLDEST_NVIM: Conda = Conda::new("nvim-0.10", "nvim", "0.10.4");
pub const HELIX: Conda = Conda::new("helix", "helix", "25.07.1");
pub const CODE_SERVER: Conda = Conda::new("code-server", "code-server", "4.114.0");
/// The oldest that conda-forge has, for Linux. Like the 3.2 of macOS, it can misread a command.
pub const OLD_BASH: Conda = Conda::new("bash-4.4", "bash", "4.4.18");
/// The `rust-version` of the workspace, with what it takes to check code for Arm Linux and macOS.
pub const OLDEST_RUST: Conda = Conda::new("rust", "rust", RUST_VERSION).with(&[
    ("rust-std-aarch64-apple-darwin", RUST_VERSION),
    ("rust-std-aarch64-unknown-linux-gnu", RUST_VERSION),
]);
const RUST_VERSION: &str = concat!(env!("CARGO_PKG_RUST_VERSION"), ".0");
/// A system's package would also start a server.
pub const OPENSSH: Conda = Conda::new("openssh", "openssh", "10.5p1");
pub const POSTGRESQL: Conda = Conda::new("postgresql", "postgresql", "18.6");
pub const GH: Conda = Conda::new("gh", "gh", "2.102.0");
/// What the parity suite drives, besides the system's own.
pub const TOOLCHAINS: [Conda; 9] = [
    Conda::new("direnv", "direnv", "2.37.1"),
    Conda::new("git-lfs", "git-lfs", "3.7.1"),
    Conda::new("go", "go-nocgo", "1.26.3"),
    Conda::new("mise", "mise", "2026.4.3"),
    Conda::new("pnpm", "pnpm", "10.33.0"),
    Conda::new("poetry", "poetry", "2.5.1"),
    Conda::new("pre-commit", "pre-commit", "4.7.0"),
    Conda::new("uv", "uv", "0.12.21"),
    Conda::new("yarn", "yarn", "4.13.0"),
];
pub const NODE: Conda = Conda::new("node", "nodejs", "22.22.3");
pub const ACTIONLINT: Conda = Conda::new("actionlint", "actionlint", "1.7.12");
pub const STYLUA: Conda = Conda::new("stylua", "stylua", "2.5.2");
pub const LUA_LS: Conda = Conda::new("lua-language-server", "lua-language-server", "3.17.1");

/// A Debian package, and the program or absolute path that shows it is there.
pub struct System {
    package: &'static str,
    provides: &'static str,
    linux_only: bool,
}

pub const GIT: System = System { package: "git", provides: "git", linux_only: false };
pub const NPM: System = System { package: "npm", provides: "npm", linux_only: false };
pub const SSH: System = System { package: "openssh-client", provides: "ssh", linux_only: false };
pub const PIP: System =
    System { package: "python3-pip", provides: "/usr/bin/pip3", linux_only: true };
pub const IPROUTE: System = System { package: "iproute2", provides: "ip", linux_only: true };
pub const CURL: System = System { package: "curl", provides: "curl", linux_only: false };
pub const GPG: System =
    System { package: "gnupg", provides: "gpg-connect-agent", linux_only: true };
pub const MAKE: System = System { package: "make", provides: "make", linux_only: true };
pub const MAVEN: System = System { package: "maven", provides: "mvn", linux_only: true };
pub const TMUX: System = System { package: "tmux", provides: "tmux", linux_only: false };
pub const RIPGREP: System = System { package: "ripgrep", provides: "rg", linux_only: false };
pub const CHROMIUM: System =
    System { package: "chromium", provides: "chromium", linux_only: false };
pub const BUBBLEWRAP: System =
    System { package: "bubblewrap", provides: "bwrap", linux_only: true };
pub const SOCAT: System = System { package: "socat", provides: "socat", linux_only: true };
pub const VALGRIND: System = System { package: "valgrind", provides: "valgrind", linux_only: true };
pub const PYTEST: System =
    System { package: "python3-pytest", provides: "/usr/bin/pytest", linux_only: true };
pub const FONTS: System = System {
    package: "fonts-dejavu-core",
    provides: "/usr/share/fonts/truetype/dejavu",
    linux_only: true,
};

fn folder() -> PathBuf {
    repository().join("target/tools")
}

/// Held while installing, as several checkouts may share the folder.
fn lock() -> Result<File> {
    fs::create_dir_all(folder())?;
    let file = File::create(folder().join(".lock"))?;
    file.lock()?;
    Ok(file)
}

impl Conda {
    pub const fn new(folder: &'static str, package: &'static str, version: &'static str) -> Self {
        Self { folder, package, version, companions: &[] }
    }

    pub const fn with(self, companions: &'static [(&'static str, &'static str)]) -> Self {
        Self { companions, ..self }
    }

    pub fn prefix(&self) -> PathBuf {
        folder().join(self.folder)
    }

    pub fn program(&self) -> PathBuf {
        self.prefix().join("bin").join(self.package)
    }

    pub fn install(&self) -> Result<()> {
        let _lock = lock()?;
        let packages = [&[(self.package, self.version)], self.companions].concat();
        if packages.iter().all(|(package, version)| self.has(package, version)) {
            return Ok(());
        }
        let specs: Vec<_> =
            packages.iter().map(|(package, version)| format!("{package}={version}")).collect();
        let spec = specs.join(" with ");
        let micromamba = on_path("micromamba").with_context(|| {
            format!("{spec} comes from conda-forge, and `micromamba` is not on PATH. Install it and run this again.")
        })?;
        remove(&self.prefix())?;
        let options = [
            "create",
            "--quiet",
            "--yes",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ];
        run(command(micromamba).args(options).arg(self.prefix()).args(&specs))
            .with_context(|| format!("could not install {spec} from conda-forge"))
    }

    fn has(&self, package: &str, version: &str) -> bool {
        let record = format!("{package}-{version}-");
        let mut records =
            fs::read_dir(self.prefix().join("conda-meta")).into_iter().flatten().flatten();
        records.any(|entry| entry.file_name().to_string_lossy().starts_with(&record))
    }
}

/// Installs the agent CLIs that `tests/tools` pins.
pub fn install_agents() -> Result<()> {
    install_npm("tests/tools", "npm", &[]).context("could not install the agent CLIs from npm")
}

/// Installs the lock file in `pins` as the tool folder `name`.
pub fn install_npm(pins: &str, name: &str, options: &[&str]) -> Result<()> {
    let _lock = lock()?;
    let (pins, installed) = (repository().join(pins), folder().join(name));
    if fs::read(installed.join("package-lock.json")).ok()
        == Some(fs::read(pins.join("package-lock.json"))?)
    {
        return Ok(());
    }
    // A failed install must not look like a finished one, nor break the one in use.
    let staged = installed.with_extension("new");
    fs::create_dir_all(&staged)?;
    for name in ["package.json", "package-lock.json"] {
        fs::copy(pins.join(name), staged.join(name))?;
    }
    run(npm_ci(&staged).args(options))?;
    remove(&installed)?;
    Ok(fs::rename(staged, installed)?)
}

pub fn npm_ci(project: &Path) -> std::process::Command {
    let mut npm = command("npm");
    npm.args(["ci", "--no-audit", "--no-fund"]).current_dir(project);
    npm
}

/// Installs what is missing if it can do so without asking for a password. Otherwise it says what to install.
pub fn install_system(wanted: &[System]) -> Result<()> {
    let applies = |system: &&System| cfg!(target_os = "linux") || !system.linux_only;
    let missing = wanted.iter().filter(applies).filter(|system| on_path(system.provides).is_none());
    let packages: Vec<_> = missing.map(|system| system.package).collect();
    if packages.is_empty() {
        return Ok(());
    }
    if !rustix::process::geteuid().is_root() || on_path("apt-get").is_none() {
        let names = packages.join(" ");
        bail!(
            "the tests need these from your system's packages: {names}\nOn Debian: sudo apt-get install {names}"
        );
    }
    run(command("apt-get").args(["update", "-qq"]))?;
    let options = ["install", "-qq", "--yes", "--no-install-recommends"];
    run(command("apt-get").args(options).args(packages).env("DEBIAN_FRONTEND", "noninteractive"))
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("could not remove {}", folder.display()))?;
    }
    Ok(())
}
