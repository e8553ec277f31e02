//! Opens the sample in a VS Code window with settings and extensions of its own.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Trial;
use crate::{dist, shell};

pub fn check() -> Result<()> {
    shell::on_path("code").context("VS Code (`code`) is not on PATH.")?;
    let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
    // There, `code` hands its work to the editor on the other side, which would install the extension for good.
    ensure!(
        !is_set("VSCODE_IPC_HOOK_CLI") && !is_set("WSL_DISTRO_NAME"),
        "Over WSL or a remote connection, VS Code cannot be kept apart from your own set-up. \
         docs/install.md says how to install the extension."
    );
    ensure!(
        cfg!(target_os = "macos") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY"),
        "VS Code has no display to open a window on."
    );
    shell::on_path("npm").context("Building the VS Code extension needs Node.js and `npm`.")?;
    Ok(())
}

pub fn open(trial: &Trial) -> Result<()> {
    let vsix = trial.folder.join("countersign.vsix");
    dist::package_as(&trial.server, &vsix, None)?;

    let data = trial.folder.join("vscode");
    let settings = json!({
        "countersign.agent": trial.agent,
        // This window only ever holds the sample.
        "security.workspace.trust.enabled": false,
        "telemetry.telemetryLevel": "off",
        "workbench.startupEditor": "none",
        "workbench.secondarySideBar.defaultVisibility": "hidden",
        "chat.disableAIFeatures": true,
    });
    fs::create_dir_all(data.join("User"))?;
    fs::write(data.join("User/settings.json"), format!("{settings:#}\n"))?;

    let code = || {
        let mut code = shell::command("code");
        code.arg("--user-data-dir").arg(&data).arg("--extensions-dir").arg(data.join("extensions"));
        code
    };
    shell::run(code().arg("--install-extension").arg(&vsix))?;
    eprintln!("In the new window, run \"Countersign: Start Turn\" from the Command Palette.");
    shell::run(code().arg(&trial.project).arg(trial.project.join("greet.py")))
}
