// Seeing and steering a turn: notes, output, the background, tasks, the context and the prompt.

import fs from "node:fs";
import { expect, test } from "./support/fixtures.mjs";
import { bash, read, say, think, together, use, write } from "./support/model.mjs";

test("notes and output show as they come, and a command, a prompt and a server can each be stopped", async ({
  open,
  project,
  model,
}) => {
  project.write("src/cart.py", "first\nsecond\nthird\n");
  project.write("build", "seq 20; printf '\\033[31msrc/cart.py:2: too long\\033[0m\\n50%%\\r90%%'; sleep 600");
  const server = use("Bash", { command: "python3 -u -m http.server --bind 127.0.0.1 0", run_in_background: true });
  await model.script(
    together(
      think(`${"The cart needs a server before its tests can run. ".repeat(12)}\n\nSo that comes first.`),
      server,
    ),
    together(think("Now the build. ".repeat(25)), bash("sh build")),
    say("The build was stopped."),
  );
  const code = await open();
  await code.startTurn("Build the shop");
  await expect(code.card).toContainText("The model's note: So that comes first.");
  await expect(code.view.getByRole("button", { name: "Reasoning" })).toBeVisible();
  await code.picture("note");
  await code.decideOnCard("Approve");
  await expect(code.card).toContainText("sh build");
  expect((await code.card.getByText("The model's note").boundingBox()).height).toBeLessThan(60);
  await code.decideOnCard("Approve");
  await expect(code.composer).toBeFocused();

  const build = code.view.locator(".tool", { hasText: "sh build" });
  await expect(build.getByLabel("Output")).toHaveText("17\n18\n19\n20\nsrc/cart.py:2: too long\n90%");
  await expect(build.locator("summary")).toContainText(/\d s/);
  const background = code.view.getByRole("group", { name: "In the background" });
  await expect(background).toContainText(/localhost:\d+/);
  await expect(code.page.locator(".statusbar")).toContainText("1 in the background");
  await code.composer.fill("Use tabs");
  await code.composer.press("Enter");
  const steering = code.view.getByRole("article", { name: "You" }).last();
  await expect(steering).toContainText("Waiting for the model");
  await code.picture("running");

  await steering.getByRole("button", { name: "Withdraw" }).click();
  await expect(steering).toContainText("Withdrawn");
  await build.getByRole("link", { name: "src/cart.py:2" }).click();
  await expect(code.page.locator(".statusbar")).toContainText("Ln 2");
  await build.getByRole("button", { name: "Open output" }).click();
  await expect(code.editor).toContainText(/too\slong/);
  await expect(code.tab("Command Output")).toBeVisible();
  await build.getByRole("button", { name: "Stop" }).click();
  await code.finished("The build was stopped.");
  await expect(build).toContainText("Interrupted");
  expect(await model.told()).not.toContain("Use tabs");

  await code.page.locator(".statusbar-item", { hasText: "1 in the background" }).click();
  await code.quickInput.getByText("http.server").click();
  await code.pick("Stop");
  await expect(background).toHaveCount(0);
});

test("tasks, a subagent, the context and a failure each look like what they are", async ({ open, project, model }) => {
  project.write("src/cart.py", "first\n");
  const create = (subject) => use("TaskCreate", { subject, description: "" });
  const answer =
    "# Result\n\n## Details\n\n- [x] Found\n- [ ] Fixed\n\n| File | Lines |\n|---|--:|\n| src/cart.py:1 | 1 |";
  await model.script(
    ...["Find the rounding bug", "Fix it", "Run the tests"].map(create),
    use("TaskUpdate", { taskId: "1", status: "completed" }),
    use("TaskUpdate", { taskId: "2", status: "in_progress" }),
    use("Agent", {
      description: "Look for rounding",
      prompt: "the errand",
      subagent_type: "general-purpose",
      run_in_background: false,
    }),
    { ...together(say("Reading the cart."), read("src/cart.py")), route: "the errand" },
    { ...say(`${answer}\n\n\`\`\`sh\nmake test\n\`\`\``), inputTokens: 162_000 },
  );
  const code = await open();
  await code.view.getByRole("button", { name: "Model", exact: true }).click();
  await code.pick("Another model…");
  await code.answer("Choose Model", "claude-sonnet-4-5");
  await code.view.getByRole("button", { name: "claude-sonnet-4-5" }).waitFor();
  await code.startTurn("Fix the rounding");
  await code.finished("# Result");

  const log = code.view.getByRole("log");
  await expect(log.getByRole("list", { name: "Tasks" }).getByRole("checkbox", { checked: true })).toHaveCount(1);
  await expect(code.view.locator(".dock")).toContainText("1 of 3 done");
  const subagent = log.getByRole("group", { name: "Subagent: Look for rounding" });
  await subagent.locator("summary").first().click();
  await expect(subagent).toContainText(/Reading the cart.*Read src\/cart.py/);
  await expect(log.getByRole("article", { name: "Agent" }).last().getByRole("checkbox")).toHaveCount(2);
  await expect(log.getByRole("table").getByRole("link")).toHaveText("src/cart.py:1");
  await expect(code.view.locator(".gauge")).toContainText("81%");
  await expect(code.toast("81% full")).toBeVisible();
  await code.picture("tasks");
  await log.locator(".code-block").hover();
  await log.getByRole("button", { name: "Copy code" }).click();
  await expect(log).toContainText("Copied");

  await code.view.getByRole("button", { name: "Compact" }).click();
  await expect(log).toContainText("summarised its context");
  await expect(code.view.locator(".gauge")).not.toContainText("81%");
  await model.script({ status: 400, sticky: true });
  await code.startTurn("Go on");
  await expect(log.locator(".failure")).toContainText("scripted 400");
  await code.picture("failure");
  await model.clear();
  await log.getByRole("button", { name: "Try again" }).click();
  await code.finished();
});

test("an unsent prompt belongs to its conversation and outlives a reload, and it is plain which one waits", async ({
  open,
  project,
  model,
}) => {
  fs.copyFileSync(new URL("../media/icon.png", import.meta.url), project.path("logo.png"));
  await model.script(bash("touch one"));
  const code = await open({ anew: {} });
  await code.serverIsIdle();
  await code.command("Countersign: New Conversation");
  await code.startTurn("The first");
  await code.card.waitFor();
  await code.composer.fill("Half a thought about @logo.png and @gone.png ");
  const chips = code.view.getByRole("list", { name: "Attachments" });
  await expect(chips).toContainText("@gone.png is withheld: no file or folder has that name");
  await expect(chips.locator("img")).toHaveJSProperty("complete", true);
  await code.picture("thumbnail");

  await code.command("Countersign: New Conversation");
  await expect(code.composer).toBeEmpty();
  await code.composer.press("ArrowUp");
  await expect(code.composer).toHaveValue("The first");
  await code.composer.fill("The second");
  await code.composer.press("Enter");
  await code.finished();
  await expect(code.card).toHaveCount(0);
  const other = code.view.getByRole("group", { name: "Another conversation" });
  await expect(other).toContainText(/The first.*waits for you/);
  await code.picture("elsewhere");
  await other.getByRole("button", { name: "Show" }).click();
  await expect(code.composer).toHaveValue(/^Half a thought/);
  await expect(chips).toContainText("@gone.png");
  await code.decideOnCard("Approve");
  await code.finished();

  await code.command("Developer: Reload Window");
  await code.page.waitForEvent("load");
  await expect(code.view.getByRole("article", { name: "You" })).toHaveText("The first", { timeout: 60_000 });
  await expect(code.composer).toHaveValue(/^Half a thought/);
  await code.composer.fill("");
});

test("a held git setting is reviewed, and a stopped write is run again with its folder taken in", async ({
  open,
  project,
  model,
}) => {
  const line = "echo two > ../shared-lib/a.txt";
  project.write("../shared-lib/a.txt", "one\n");
  await model.script(bash("git init -q && git config core.hooksPath own"), bash(line), say("Stopped."), bash(line));
  const code = await open();
  await code.startTurn("Set up");
  await code.decideOnCard("Approve");
  await expect(code.card).toContainText(/held back: `core.hookspath` can make git run a program/);
  await code.picture("held");
  await code.decideOnCard("Approve");
  await expect(code.card).toContainText(line);
  await code.decideOnCard("Approve");
  await code.finished("Stopped.");
  await code.toast("The sandbox stopped").waitFor();
  await code.picture("blocked");
  await code
    .toast("The sandbox stopped")
    .getByRole("button", { name: /Take in/ })
    .click();
  await code.finished();
  expect(project.read("../shared-lib/a.txt")).toBe("two\n");
  expect(project.read(".git/config")).toContain("hooksPath = own");
});

test("an edit outside the workspace is reviewed as a diff, and a half-written first prompt stays", async ({
  open,
  project,
  model,
}) => {
  await model.script(write("../outside-lib/new.txt", "one\n"));
  project.write("../outside-lib/old.txt", "old\n");
  const code = await open();
  await code.command("Countersign: Open Conversation");
  // The view takes the focus once it has loaded, which would cut into the next command.
  await expect(code.composer).toBeFocused();
  await code.composer.fill("Half a thought");
  await code.startTurn("Add it");
  await code.review();
  await expect(code.proposed).toContainText("one");
  await expect(code.composer).toHaveValue("Half a thought");
  await code.picture("outside");
  await code.decideOnCard("Approve");
  await code.finished();
  expect(project.read("../outside-lib/new.txt")).toBe("one\n");
  await code.composer.fill("");
});
