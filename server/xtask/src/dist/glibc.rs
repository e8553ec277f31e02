//! Builds the Linux server against an old glibc, and checks that it needs nothing newer.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell::{command, output, run};
use crate::tools::Conda;

/// VS Code's server needs this version, so the extension's server runs wherever that does.
const GLIBC: &str = "2.28";
/// The newest symbol version in the libgcc of Debian 10 and RHEL 8, which came with that glibc.
const LIBGCC: &str = "7.0.0";

const GCC: &str = "15.2.0";
const IS_ARM: bool = cfg!(target_arch = "aarch64");
const TOOLCHAIN: Conda = if IS_ARM {
    Conda::new("old-glibc", "gcc_impl_linux-aarch64", GCC).with(&[("sysroot_linux-aarch64", GLIBC)])
} else {
    Conda::new("old-glibc", "gcc_impl_linux-64", GCC).with(&[("sysroot_linux-64", GLIBC)])
};
const LOADER: &str = if IS_ARM { "ld-linux-aarch64.so.1" } else { "ld-linux-x86-64.so.2" };

/// Makes a cargo build compile its C, and link, with a gcc that sees only the old glibc.
pub fn build_against(cargo: &mut Command) -> Result<()> {
    TOOLCHAIN.install()?;
    // This file's addition to gcc's built-in specs would make the server search our tools folder for libraries.
    let specs = TOOLCHAIN.prefix().join("lib/gcc").join(conda_target()).join(GCC).join("specs");
    if specs.exists() {
        fs::remove_file(&specs).with_context(|| format!("could not remove {}", specs.display()))?;
    }
    let target = format!("{ARCH}_unknown_linux_gnu");
    cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase()), tool("gcc"));
    cargo.env(format!("CC_{target}"), tool("gcc"));
    Ok(())
}

/// Reads what the server asks of the system, then starts it with the old glibc's own loader and libraries.
pub fn verify(server: &Path) -> Result<()> {
    let headers =
        output(command(tool("objdump")).arg("--private-headers").arg(server).env("LC_ALL", "C"))?;
    check_needs(&headers)
        .with_context(|| format!("{} is not fit for glibc {GLIBC}", server.display()))?;

    let glibc = TOOLCHAIN.prefix().join(conda_target()).join("sysroot/lib64");
    let libraries = env::join_paths([&glibc, &TOOLCHAIN.prefix().join("lib")])?;
    let mut loader = command(glibc.join(LOADER));
    loader.args(["--inhibit-cache", "--library-path"]).arg(libraries);
    // Binding every symbol at the start finds a missing one that `--version` would never call.
    run(loader.arg(server).arg("--version").env("LD_BIND_NOW", "1"))
}

fn conda_target() -> String {
    format!("{ARCH}-conda-linux-gnu")
}

fn tool(name: &str) -> PathBuf {
    TOOLCHAIN.prefix().join("bin").join(format!("{}-{name}", conda_target()))
}

/// `headers` is what `objdump --private-headers` prints.
fn check_needs(headers: &str) -> Result<()> {
    let (dynamic, references) =
        headers.split_once("Version References:").context("it lists no symbol versions")?;
    ensure!(
        !dynamic.split_whitespace().any(|word| ["RPATH", "RUNPATH"].contains(&word)),
        "it has a library search path of its own"
    );
    let needs = references.lines().filter(|line| !line.contains("required from"));
    let needs = needs.filter_map(|line| line.split_whitespace().last());
    let too_new: Vec<_> = needs.filter(|need| !is_old_enough(need)).collect();
    ensure!(too_new.is_empty(), "it needs {}", too_new.join(", "));
    Ok(())
}

/// A need with no number, such as `GLIBC_ABI_DT_RELR`, or of another library, is not known to be met.
fn is_old_enough(need: &str) -> bool {
    let (version, newest) = match need.split_once('_') {
        Some(("GLIBC", version)) => (version, GLIBC),
        Some(("GCC", version)) => (version, LIBGCC),
        _ => return false,
    };
    let numbers = |text: &str| text.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>();
    matches!((numbers(version), numbers(newest)), (Ok(version), Ok(newest)) if version <= newest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(dynamic: &str, need: &str) -> Option<String> {
        let headers = format!(
            "Dynamic Section:\n  NEEDED  libc.so.6\n{dynamic}\n\nVersion References:\n  \
             required from libc.so.6:\n    0x09691a75 0x00 02 GLIBC_2.2.5\n    0x06969188 0x00 03 {need}\n\n"
        );
        check_needs(&headers).err().map(|error| error.to_string())
    }

    #[test]
    fn only_versions_that_the_old_system_has_are_accepted() {
        for need in ["GLIBC_2.3.4", "GLIBC_2.9", "GLIBC_2.28", "GCC_4.2.0"] {
            assert_eq!(complaint("", need), None);
        }
        for need in ["GLIBC_2.29", "GLIBC_3.0", "GLIBC_ABI_DT_RELR", "GCC_12.0.0", "GLIBCXX_3.4"] {
            assert_eq!(complaint("", need), Some(format!("it needs {need}")));
        }
    }

    #[test]
    fn a_search_path_is_refused() {
        for entry in ["  RPATH  /build/lib", "  RUNPATH  /build/lib"] {
            assert!(complaint(entry, "GLIBC_2.28").unwrap().contains("search path"));
        }
    }

    #[test]
    fn headers_that_list_no_versions_do_not_pass() {
        assert!(check_needs("Dynamic Section:\n").is_err());
    }
}
