// One code-server for the run, on a throwaway machine, and one window that the tests share.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { test as base, chromium, expect } from "@playwright/test";
import { startModel } from "./model.mjs";
import * as tools from "./tools.mjs";
import { Workbench } from "./workbench.mjs";

export { expect };

const TOKEN = "dummy-token-5f3a9c1e7b2d4680";
const SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "security.workspace.trust.enabled": false,
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "workbench.reduceMotion": "on",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "window.autoDetectColorScheme": true,
  "editor.minimap.enabled": false,
  // The web build saves after a delay by default; the desktop one does not.
  "files.autoSave": "off",
  "files.trimTrailingWhitespace": true,
  // Everything that can fire on a save, for one kind of file.
  "[ini]": {
    "files.autoSave": "afterDelay",
    "files.autoSaveDelay": 200,
    "files.trimTrailingWhitespace": false,
    "editor.formatOnSave": true,
    "editor.codeActionsOnSave": { source: "always", "source.fixAll": "always", quickfix: "always" },
  },
  "editor.quickSuggestions": { other: "off" },
  "editor.cursorBlinking": "solid",
  "comments.openView": "never",
  "remote.autoForwardPorts": false,
  "git.enabled": false,
  "terminal.integrated.gpuAcceleration": "off",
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

  empty() {
    for (const name of fs.readdirSync(this.root)) fs.rmSync(this.path(name), { recursive: true });
  }

  /** `undefined` where there is no such file. */
  read(name) {
    return fs.existsSync(this.path(name)) ? fs.readFileSync(this.path(name), "utf8") : undefined;
  }
}

async function startCodeServer(machine, model) {
  const [home, bin, tmp] = ["home", "bin", "tmp"].map((name) => new Folder(machine.path(name)));
  fs.symlinkSync(tools.agent("claude"), bin.path("claude"));
  fs.symlinkSync(tools.agent("codex"), bin.path("codex"));
  const provider = `{ name = "mock", base_url = "${model.url}/v1", env_key = "MOCK_CREDENTIAL" }`;
  home.write(".codex/config.toml", `model = "gpt-5.5"\nmodel_provider = "mock"\nmodel_providers.mock = ${provider}\n`);
  const PATH = `${bin.root}:${tools.codeServerBin()}:/usr/bin:/bin`;
  // Extensions get the environment of a login shell.
  home.write(".profile", `export PATH="${PATH}"\n`);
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
        PATH,
        SHELL: "/bin/bash",
        LANG: "C.UTF-8",
        EXTENSIONS_GALLERY: "{}",
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_AUTH_TOKEN: TOKEN,
        MOCK_CREDENTIAL: TOKEN,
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

  /** A window takes longer to open than most tests take to run, so they share one. */
  shared: [
    async ({ machine, codeServer }, use) => {
      const page = await codeServer.context.newPage();
      page.on("dialog", (dialog) => dialog.accept());
      await use({ code: new Workbench(page), project: new Folder(machine.path("shop")), isOpen: false, loads: 0 });
    },
    { scope: "worker" },
  ],

  project: ({ shared }, use) => use(shared.project),

  /** Hands over the window once the test has written its files. With `anew` it is loaded for this test alone. */
  open: async ({ machine, model, codeServer, shared }, use, testInfo) => {
    const { code, project } = shared;
    await use(async ({ config = "", anew } = {}) => {
      machine.write("data/User/settings.json", JSON.stringify({ ...SETTINGS, ...anew?.settings }));
      machine.write("data/Machine/settings.json", JSON.stringify(anew?.machineSettings ?? {}));
      machine.write("home/.config/countersign/config.toml", config);
      // A window that is loaded again goes back to the last test's conversation, and to its unsent prompt.
      const isUsed = !anew && shared.loads > 0;
      if (anew || !shared.isOpen) {
        shared.loads++;
        const folders = anew?.roots?.map((path) => ({ path }));
        if (folders) project.write("all.code-workspace", JSON.stringify({ folders }));
        const query = folders ? { workspace: project.path("all.code-workspace") } : { folder: project.root };
        await code.page.goto(`${codeServer.url}?${new URLSearchParams(query)}`, { timeout: 120_000 });
        if (folders) await code.reloadUntilRootsShow(anew.roots);
        shared.isOpen = !anew;
        if (!anew) await code.serverIsIdle();
      }
      if (isUsed) {
        await code.command("Countersign: New Conversation");
        await expect(code.composer).toBeFocused();
        await code.chooseDefaults();
      }
      return code;
    });
    if (testInfo.status !== testInfo.expectedStatus) {
      // Playwright starts afresh after a failure.
      await code.page.screenshot({ path: testInfo.outputPath("window.png") });
      return;
    }
    if (shared.isOpen) await code.tidy();
    await model.clear();
    project.empty();
  },
});
