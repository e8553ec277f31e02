// Packages the extension and installs the .vsix, once for the whole run.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { packageExtension } from "../../build.mjs";
import { codeServerBin, countersign, installation } from "./tools.mjs";

export default async function install() {
  fs.rmSync(installation, { recursive: true, force: true });
  const vsix = path.join(installation, "countersign.vsix");
  await packageExtension(countersign(), vsix);
  execFileSync(
    path.join(codeServerBin(), "code-server"),
    ["--extensions-dir", path.join(installation, "extensions"), "--install-extension", vsix],
    {
      env: {
        PATH: `${codeServerBin()}:/usr/bin:/bin`,
        HOME: path.join(installation, "home"),
        EXTENSIONS_GALLERY: "{}",
      },
    },
  );
}
