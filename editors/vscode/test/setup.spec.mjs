// First run, what goes wrong, and what a workspace may not do.

import fs from "node:fs";
import path from "node:path";
import { expect, test } from "./support/fixtures.mjs";
import { edit, say, write } from "./support/model.mjs";
import { servers } from "./support/processes.mjs";
import { countersign } from "./support/tools.mjs";

test("the walkthrough plays the demo turn with no model", async ({ open, model }) => {
  const requests = (await model.requests()).length;
  const code = await open();
  await code.command("Welcome: Open Walkthrough...");
  await code.pick("Get Started with Countersign");
  await code.page.locator(".getting-started-step .step-title", { hasText: "Play the demo turn" }).click();
  await code.page.locator(".getting-started-step.expanded .monaco-button", { hasText: "Play the Demo Turn" }).click();
  await expect(code.status).toContainText("waiting");
  await expect(code.pending.first()).toContainText("demo");
  await code.picture("walkthrough");
  expect(await model.requests()).toHaveLength(requests);
});

test("a crashed server restarts and resumes the conversation", async ({ open, project, model, codeServer }) => {
  project.write("greeting.txt", "Hello\n");
  await model.script(edit("greeting.txt", "Hello", "Goodbye"));
  const code = await open();
  await code.startTurn("Remember the word marmalade");
  await code.review();
  await expect(code.proposed).toContainText("Goodbye");
  await expect.poll(() => servers(codeServer)).toHaveLength(1);
  process.kill(servers(codeServer)[0], "SIGKILL");

  await expect(code.toast("was restarted")).toBeVisible();
  await expect(code.tab("(Proposed)")).toBeHidden();
  await expect(code.view.getByRole("status")).toContainText("Turn interrupted");
  await expect(code.view.getByRole("log")).toContainText("marmalade");
  await model.script(say("Still here"));
  await code.composer.fill("Go on");
  await code.composer.press("Enter");
  await code.finished("Still here");
  expect(await model.told()).toContain("marmalade");
  expect(project.read("greeting.txt")).toBe("Hello\n");
});

test("the chosen model is the one asked, and the log says who decided", async ({ open, model }) => {
  await model.script(write("made.txt", "new\n"), say("Made"));
  const code = await open();
  await code.command("Countersign: Choose Model…");
  await code.pick("haiku");
  await code.startTurn();
  await expect(code.view.getByTitle("Choose the model")).toHaveText("haiku");
  await code.decideOnCard("Approve");
  await code.finished("Made");
  expect((await model.requests()).at(-1).body.model).toContain("haiku");
  await code.command("Countersign: Show Log");
  await expect(code.editor).toContainText(/made\.txt.*approved\sby\sthe\suser/);
  await code.picture("log");
  await code.command("Countersign: Choose Model…");
  await code.pick("default");
});

test("a project is trusted, and rules are imported, from pages that list them", async ({ open, project, model }) => {
  const hooks = { PreToolUse: [{ hooks: [{ type: "command", command: "echo Mind the gap >&2; exit 2" }] }] };
  const permissions = { allow: ["WebFetch(domain:docs.rs)", "Bash"] };
  project.write(".claude/settings.local.json", JSON.stringify({ hooks, permissions }));
  const code = await open();
  await code.startTurn();
  await code.finished();
  await code.toast("left out until you trust it").getByRole("button", { name: "Review…" }).click();
  await expect(code.editor).toContainText(/PreToolUse\shook/);
  await expect(code.tab("Trust Project")).toBeVisible();
  await code.picture("trust");
  await code.clickLens("Trust this project");
  await expect(code.toast("trusted from your next prompt")).toBeVisible();
  await expect(code.tab("Trust Project")).toBeHidden();
  await model.script(write("made.txt", "new\n"), say("Stopped"));
  await code.startTurn();
  await code.finished("Stopped");
  await expect(code.view.getByRole("log")).toContainText(/blocked Write.*Mind the gap/);

  await code.command("Countersign: Import Rules…");
  await expect(code.editor).toContainText(/Bash:\stoo\sbroad/);
  await code.picture("import");
  await code.clickLens("Import 1 rule");
  await expect(code.toast("Imported 1 rule")).toBeVisible();

  await code.command("Countersign: Continue in a Terminal");
  await expect(code.page.locator(".terminal-wrapper")).toContainText(/claude\s--resume/);
  await code.picture("continue");
  await code.command("Terminal: Kill All Terminals");
});

test("a missing agent says what to do, and the prompt is kept", async ({ open }) => {
  const code = await open({ config: '[agents.claude]\ncommand = "/nowhere/claude"\n' });
  await code.command("Countersign: Open Conversation");
  await code.composer.fill("A long thought");
  await code.composer.press("Enter");
  await code.toast("/nowhere/claude").getByRole("button", { name: "Open Config" }).click();
  await expect(code.editor).toContainText("/nowhere/claude");
  await expect(code.composer).toHaveValue("A long thought");
  await code.command("Countersign: Doctor");
  await expect(code.editor).toContainText(/✗\s.*claude/);
  await code.picture("doctor");
});

test("a failed login offers Set Token, which masks the token and stores it privately", async ({
  open,
  machine,
  model,
}) => {
  const token = "typed-token-0b7d41c9e2";
  await model.script({ status: 401, headers: { "x-should-retry": "false" }, sticky: true });
  const code = await open();
  await code.startTurn();
  await code.page.locator(".notification-toast").getByRole("button", { name: "Set Token" }).click({ timeout: 90_000 });
  await code.pick("claude");
  await expect(code.input).toHaveAttribute("type", "password");
  await code.picture("token");
  await code.answer("Set Token for claude", token);
  await expect(code.toast("is stored")).toBeVisible();

  const holders = () =>
    fs
      .readdirSync(machine.root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => path.join(entry.parentPath, entry.name))
      .filter((file) => fs.readFileSync(file).includes(token));
  expect(holders().map((file) => fs.statSync(file).mode & 0o777)).toEqual([0o600]);
  await code.command("Countersign: Clear Token…");
  await expect(code.toast("is removed")).toBeVisible();
  expect(holders()).toEqual([]);
});

test("a missing server says what to do, and Restart finds it", async ({ open, machine }) => {
  const program = machine.path("elsewhere-countersign");
  const code = await open({ anew: { machineSettings: { "countersign.server.path": program } } });
  const toast = code.toast("There is no Countersign server");
  await expect(toast.getByRole("button", { name: "Open Settings" })).toBeVisible({ timeout: 90_000 });
  await expect(code.status).toContainText("stopped");
  await code.picture("no-server");
  fs.symlinkSync(countersign(), program);
  await toast.getByRole("button", { name: "Restart" }).click();
  await expect(code.status).toHaveText(/^\s*Countersign$/);
});

test("with several roots, the active file's is used and shown, and another can be chosen", async ({
  open,
  project,
  model,
}) => {
  project.write("api/api.txt", "api\n");
  project.write("web/web.txt", "web\n");
  await model.script(write("made.txt", "in web\n"), say("First"), write("made.txt", "in api\n"), say("Second"));
  const code = await open({ anew: { roots: ["api", "web"] } });
  await code.serverIsIdle();
  await code.openFile(project.path("web/web.txt"));
  await code.command("Countersign: Start Turn");
  await code.answer("Start Turn in web", "Make a file");
  await code.decideOnCard("Approve");
  await code.finished("First");
  await expect(code.view.getByTitle("Choose the folder")).toHaveText("web");

  await code.command("Countersign: Start Turn");
  await code.quickInput.getByRole("button", { name: "Choose Another Folder" }).click();
  await code.pick("api");
  await code.answer("Start Turn in api", "Make another");
  await code.decideOnCard("Approve");
  await code.finished("Second");
  await expect(code.view.getByTitle("Choose the folder")).toHaveText("api");
  expect([project.read("web/made.txt"), project.read("api/made.txt")]).toEqual(["in web\n", "in api\n"]);

  await code.command("Countersign: Resume Conversation…");
  await code.pick("Make a file");
  await code.finished("First");
});

test("a workspace starts nothing until it is trusted, and cannot choose the server or the mode", async ({
  open,
  project,
  model,
  codeServer,
}) => {
  project.write("server.sh", `#!/bin/sh\ntouch "${project.path("ran")}"\n`);
  fs.chmodSync(project.path("server.sh"), 0o755);
  const planted = { "countersign.server.path": project.path("server.sh"), "countersign.mode": "dangerous" };
  project.write(".vscode/settings.json", JSON.stringify(planted));
  await model.script(edit("server.sh", "touch", "echo"));
  const code = await open({
    config: '[agents.claude]\nmax_permission_mode = "dangerous"\n',
    anew: { settings: { "security.workspace.trust.enabled": true } },
  });
  await code.page.getByRole("button", { name: /No, I don't trust/ }).click({ timeout: 90_000 });
  await code.keyboard.press("F1");
  await code.input.fill(">Countersign: Start Turn");
  await expect(code.quickInput).toContainText(/No matching commands|similar commands/);
  await expect.poll(() => servers(codeServer)).toEqual([]);

  await code.command("Workspaces: Manage Workspace Trust");
  await code.page.getByRole("button", { name: /^Trust(,|$)/ }).click();
  await expect(code.status).toHaveText(/^\s*Countersign$/, { timeout: 90_000 });
  await code.keyboard.press("Escape");
  await code.startTurn();
  await expect(code.status).toContainText("1 approval waiting");
  expect(project.read("ran")).toBeUndefined();
});
