// One code-server for the run, on a throwaway machine, and a new project and window for each test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { test as base, chromium } from "@playwright/test";
import { startModel } from "./model.mjs";
import * as tools from "./tools.mjs";
import { Workbench } from "./workbench.mjs";

export { expect } from "@playwright/test";

const SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "security.workspace.trust.enabled": false,
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "editor.minimap.enabled": false,
  // The web build saves after a delay by default; the desktop one does not.
  "files.autoSave": "off",
  "git.enabled": false,
  "chat.disableAIFeatures": true,
};

class Folder {
  constructor(root) {
    this.root = root;
    fs.mkdirSync(root, { recursive: true });
  }

  path(name) {
    return path.join(this.root, name);
  }

  write(name, text) {
    fs.mkdirSync(path.dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), text);
  }

  /** `undefined` where there is no such file. */
  read(name) {
    return fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), "utf8") : undefined;
  }
}

async function startCodeServer(machine, model) {
  const [home, bin, tmp] = ["home", "bin", "tmp"].map((name) => new Folder(machine.path(name)));
  fs.symlinkSync(tools.claude(), bin.path("claude"));
  const server = spawn(
    path.join(tools.codeServerBin(), "code-server"),
    [
      ...["--user-data-dir", machine.path("data"), "--extensions-dir", path.join(tools.installation, "extensions")],
      ...["--bind-addr", "127.0.0.1:0", "--auth", "none"],
      ...["--disable-telemetry", "--disable-update-check", "--disable-proxy"],
    ],
    {
      env: {
        HOME: home.root,
        TMPDIR: tmp.root,
        PATH: `${bin.root}:${tools.codeServerBin()}:/usr/bin:/bin`,
        SHELL: "/bin/bash",
        LANG: "C.UTF-8",
        EXTENSIONS_GALLERY: "{}",
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_AUTH_TOKEN: "dummy-token-5f3a9c1e7b2d4680",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      },
      // In a process group of its own, so that the extension hosts end with it.
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    },
  );
  const exited = once(server, "exit");
  for await (const line of createInterface(server.stdout)) {
    const url = /HTTP server listening on (\S+)/.exec(line)?.[1];
    if (!url) continue;
    server.stdout.resume();
    return { url, pid: server.pid, stop: () => process.kill(-server.pid) && exited };
  }
  throw new Error("code-server ended before it listened");
}

export const test = base.extend({
  machine: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      // Outside /tmp, which the sandbox replaces.
      const machine = new Folder(fs.realpathSync(fs.mkdtempSync("/var/tmp/cs-")));
      await use(machine);
      fs.rmSync(machine.root, { recursive: true, force: true, maxRetries: 5 });
    },
    { scope: "worker" },
  ],
  model: [
    // eslint-disable-next-line no-empty-pattern -- As above.
    async ({}, use) => {
      const model = await startModel();
      await use(model);
      model.stop();
    },
    { scope: "worker" },
  ],
  codeServer: [
    async ({ machine, model }, use) => {
      const server = await startCodeServer(machine, model);
      const browser = await chromium.launch({
        executablePath: tools.chromium(),
        args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
      });
      const context = await browser.newContext({ viewport: { width: 1360, height: 820 }, locale: "en-US" });
      context.setDefaultTimeout(30_000);
      await use({ ...server, context });
      await browser.close();
      await server.stop();
    },
    { scope: "worker" },
  ],

  project: ({ machine }, use) => use(new Folder(path.join(fs.mkdtempSync(machine.path("work-")), "shop"))),

  /** Opens the window, once the test has written its files. */
  open: async ({ machine, model, codeServer, project }, use, testInfo) => {
    const page = await codeServer.context.newPage();
    await model.clear();
    await use(async ({ settings, machineSettings = {}, config = "", roots, waitForServer = true } = {}) => {
      machine.write("data/User/settings.json", JSON.stringify({ ...SETTINGS, ...settings }));
      machine.write("data/Machine/settings.json", JSON.stringify(machineSettings));
      machine.write("home/.config/countersign/config.toml", config);
      if (roots) project.write("all.code-workspace", JSON.stringify({ folders: roots.map((path) => ({ path })) }));
      const query = new URLSearchParams(
        roots ? { workspace: project.path("all.code-workspace") } : { folder: project.root },
      );
      await page.goto(`${codeServer.url}?${query}`, { timeout: 90_000 });
      const workbench = new Workbench(page);
      if (waitForServer) await workbench.status.getByText("Countersign", { exact: true }).waitFor({ timeout: 90_000 });
      return workbench;
    });
    if (testInfo.status !== testInfo.expectedStatus) await page.screenshot({ path: testInfo.outputPath("window.png") });
    // Leaving the page ends its extension host; closing it would leave that waiting for a reconnection.
    page.on("dialog", (dialog) => dialog.accept());
    await page.goto("about:blank");
    await page.close();
  },
});
