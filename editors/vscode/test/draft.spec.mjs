// Draft mode, and a task handed to another agent.

import { execSync } from "node:child_process";
import { expect, test } from "./support/fixtures.mjs";
import { bash, edit, say, use, write } from "./support/model.mjs";

const spread = (...lines) => `${lines.join(`\n${[..."abcdefgh"].join("\n")}\n`)}\n`;

async function startDraft(code) {
  await code.command("Countersign: Choose Mode…");
  await code.pick("Draft");
  await code.startTurn("Renumber everything");
}

test("a draft of five files lands, but for one hunk, around what the user typed meanwhile", async ({
  open,
  project,
  model,
}) => {
  const names = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
  const before = [spread("one = 1", "two = 2"), spread("top", "b = 1"), "c = 1\n", "d = 1\n", "e = 1\n"];
  names.forEach((name, index) => project.write(name, before[index]));
  await model.script(
    write("a.txt", spread("one = 10", "two = 20")),
    ...[..."bcd"].map((name) => edit(`${name}.txt`, "= 1", "= 2")),
    bash("grep 2 e.txt"),
    edit("e.txt", "= 1", "= 2"),
    bash("grep 2 e.txt"),
    { ...say("Renumbered"), held: true },
  );
  const code = await open();
  await startDraft(code);
  await code.openFile(project.path("b.txt"));
  await code.goToEndOf("top");
  await code.keyboard.type(" mine");
  await model.release();
  await expect(code.card).toContainText("Land this draft?", { timeout: 90_000 });
  await expect(code.card.locator("pre")).toContainText(/a\.txt[^]*e\.txt/);
  await expect(code.card).toContainText("grep 2 e.txt");
  await expect(code.status).toContainText("1 approval waiting");

  await code.command("Countersign: Review Turn");
  await expect(code.tab("Draft")).toContainText("5 files");
  await code.clickLens("Reject hunk 2 of 2");
  await expect(code.editor).toContainText("Rejected");
  await code.picture("draft");
  expect(names.map((name) => project.read(name))).toEqual(before);

  // A decided file opens at its hunk, where it can be decided again.
  const decided = code.pending.filter({ hasText: "b.txt" });
  await decided.click();
  await expect(code.tab("b.txt (Proposed)")).toBeVisible();
  await code.titleButton(/^Reject/).click();
  await code.answer("Reject", "");
  await expect(decided).toContainText("rejected");
  await expect(code.tab("b.txt (Proposed)")).toBeHidden();
  await decided.click();
  await expect(code.tab("b.txt (Proposed)")).toBeVisible();
  await expect(code.page.locator(".statusbar")).toContainText("Ln 10,");
  // A click can miss a lens that VS Code is still redrawing in an editor that was opened again.
  await expect(async () => {
    if (await code.lens("Decide it again").isVisible()) await code.lens("Decide it again").click({ timeout: 2000 });
    await expect(decided).not.toContainText("rejected", { timeout: 2000 });
  }).toPass();
  await code.tab("Draft").click();

  await code.titleButton("Land Draft").click();
  await expect(code.dialog).toContainText("b.txt");
  await code.dialog.getByRole("button", { name: "Save and Land" }).click();
  await code.serverIsIdle();
  await expect(code.tab("Draft")).toBeHidden();
  await expect
    .poll(() => names.map((name) => project.read(name)))
    .toEqual([spread("one = 10", "two = 2"), spread("top mine", "b = 2"), "c = 2\n", "d = 2\n", "e = 2\n"]);
});

test("a draft runs the user's command, takes comments for another round, and is discarded", async ({
  open,
  project,
  model,
}) => {
  project.write("a.txt", "old\n");
  await model.script(
    edit("a.txt", "old", "first-try"),
    write("b.txt", "new\n"),
    say("Drafted"),
    edit("a.txt", "first-try", "second-try"),
  );
  const code = await open();
  await startDraft(code);
  await code.card.getByRole("button", { name: "Run a command…" }).click();
  await code.answer("Run in Draft", "cat a.txt; exit 3");
  await expect(code.page.locator(".output-view")).toContainText(/first-try[^]*Exit\sstatus\s3/);
  await code.picture("draft-command");
  await code.command("View: Toggle Panel Visibility");

  await code.openPending("a.txt");
  await code.comment("first-try", "Try once more");
  await code.command("Countersign: Revise Draft…");
  await code.answer("Revise Draft", "See my comment");
  await expect.poll(() => model.told()).toMatch(/Try once more[^]*See my comment/);
  await expect(code.card).toContainText("Land this draft?");

  await code.review();
  await expect(code.editor).toContainText("second-try");
  await code.titleButton("Land Draft").waitFor();
  await code.goToEndOf("second-try", code.proposed);
  await code.keyboard.type(" amended");
  await code.keyboard.press("Control+Alt+a");
  await code.keyboard.press("y");
  await expect(code.pending.filter({ hasText: "a.txt" })).toContainText("accepted");
  await code.command("Countersign: Preview Landing");
  await expect(code.tab("Landing Preview")).toContainText("2 files");
  await expect(code.editor).toContainText(/second-try\samended/);
  await code.tab("Draft").click();
  await code.titleButton("Discard Draft").click();
  await code.answer("Discard the Draft", "");
  await code.serverIsIdle();
  await expect(code.tab("Draft")).toBeHidden();
  expect([project.read("a.txt"), project.read("b.txt")]).toEqual(["old\n", undefined]);
});

test("every kind of change is decided in the draft's editor, and can be decided again", async ({
  open,
  project,
  model,
}) => {
  project.write("gone.txt", "bye\n");
  project.write("old.txt", spread("kept", "whole"));
  await model.script(bash("rm gone.txt; mv old.txt moved.txt; mkdir pkg; touch pkg/__init__.py 2>&1"));
  const code = await open();
  await startDraft(code);
  const summary = code.card.locator("pre");
  await expect(summary).toContainText(/gone\.txt[^]*pkg\/__init__\.py[^]*2>&1/);
  await code.review();
  await expect(code.tab("Draft")).toContainText("3 files");
  await expect(code.entry("moved.txt")).toBeVisible();
  const top = async (name) => (await code.entry(name).boundingBox()).y;
  await expect.poll(async () => (await top("moved.txt")) - (await top("__init__.py"))).toBeGreaterThan(0);
  await code.picture("kinds");

  await code.clickLens("Reject", code.entry("gone.txt"));
  await code.answer("Reject", "");
  await expect(code.lens("Rejected", code.entry("gone.txt"))).toBeVisible();
  await expect(code.pending.filter({ hasText: "gone.txt" })).toContainText("rejected");
  await expect(summary).not.toContainText(/[Dd]elete.*gone\.txt/);
  await code.clickLens("Reject", code.entry("moved.txt"));
  await code.answer("Reject", "");
  await expect(code.lens("Approve, and land the draft", code.entry("__init__.py"))).toBeVisible();
  await code.picture("decided");
  await code.clickLens("Decide it again", code.entry("gone.txt"));
  await code.clickLens("Approve", code.entry("__init__.py"));
  await code.clickLens("Approve, and land the draft", code.entry("gone.txt"));
  await code.serverIsIdle();
  const names = ["gone.txt", "old.txt", "moved.txt", "pkg/__init__.py"];
  await expect
    .poll(() => names.map((name) => project.read(name)))
    .toEqual([undefined, spread("kept", "whole"), undefined, ""]);
});

test("a key that would land the draft asks first", async ({ open, project, model }) => {
  await model.script(write("a.txt", "first\n"), say("Drafted"));
  const code = await open();
  await startDraft(code);
  await code.openPending("a.txt");
  const pressApprove = async () => {
    await code.goToEndOf("first", code.proposed);
    await code.keyboard.press("Control+Alt+a");
    await code.keyboard.press("Shift+y");
    await expect(code.dialog).toContainText("last undecided change");
  };
  await pressApprove();
  await code.picture("lands-by-key");
  await code.dialog.getByRole("button", { name: "Cancel" }).click();
  await expect(code.lens("Approve, and land the draft")).toBeVisible();
  expect(project.read("a.txt")).toBeUndefined();
  await pressApprove();
  await code.dialog.getByRole("button", { name: "Approve, and land the draft" }).click();
  await expect.poll(() => project.read("a.txt")).toBe("first\n");
});

test("a draft's comments and typing outlive a reload, and go with a prompt from the composer", async ({
  open,
  project,
  model,
}) => {
  await model.script(write("a.txt", "first\nsecond\n"), say("Drafted"));
  const code = await open();
  await startDraft(code);
  await code.openPending("a.txt");
  await code.comment("first", "Name it better");
  await code.goToEndOf("second", code.proposed);
  await code.keyboard.type(" amended");
  await expect(code.lens("Go back to the agent's proposal")).toBeVisible();

  await code.page.reload();
  await expect(code.status).toContainText("1 approval waiting", { timeout: 120_000 });
  await expect(code.card).toContainText("Land this draft?");
  await code.picture("reloaded");
  await code.openPending("a.txt");
  await expect(code.page.locator(".review-comment")).toContainText("Name it better");
  await code.composer.fill("Once more");
  await code.goToEndOf(/second\samended/, code.proposed);
  await code.keyboard.type(" twice");
  await code.composer.press("Enter");
  await expect.poll(() => model.told()).toMatch(/Name it better[^]*Once more/);
  expect(await model.told()).toContain("second amended twice");
  await code.decideOnCard("Land the draft");
  await expect.poll(() => project.read("a.txt")).toBe("first\nsecond amended twice\n");
});

test("a large draft keeps all its files, in order, as one is decided", async ({ open, project, model }) => {
  await model.script(bash("for n in $(seq 100 159); do echo $n > f$n.txt; done"));
  const code = await open();
  await startDraft(code);
  await code.openPending("f100.txt");
  await code.clickLens("Reject");
  await code.answer("Reject", "");
  await expect(code.pending.nth(1)).toContainText(/f100\.txt.*rejected/);
  await expect(code.pending.nth(2)).toContainText("f101.txt");
  await expect(code.pending.nth(2)).toHaveAttribute("aria-setsize", "60");
  await code.decideOnCard("Land the draft");
  await expect.poll(() => ["f100.txt", "f159.txt"].map((name) => project.read(name))).toEqual([undefined, "159\n"]);
});

test("a delegated task's requests are decided from the conversation that waits for it", async ({
  open,
  project,
  model,
}) => {
  const task = "Leave a second opinion";
  await model.script(
    use("mcp__countersign__delegate", { agent: "codex", task }),
    { ...bash("echo agreed > opinion.txt"), route: task },
    { ...say("I agree"), route: task },
    say("Codex agrees"),
  );
  const code = await open();
  await code.startTurn();
  await expect(code.card).toContainText(task);
  await code.decideOnCard("Approve");
  await expect(code.card).toContainText("codex (for claude)", { timeout: 90_000 });
  await code.picture("delegation");
  expect(project.read("opinion.txt")).toBeUndefined();
  await code.decideOnCard("Approve");
  await code.finished("Codex agrees");
  expect(project.read("opinion.txt")).toBe("agreed\n");

  await code.command("Countersign: Choose Agent…");
  await code.picture("agents");
  await code.pick("codex");
  await expect(code.view.getByTitle("Choose the agent")).toHaveText("codex");
  await code.startTurn();
  await code.finished();
});

test("a draft's server, commits, terminal and tests are tried, and it lands as one commit with what it installed", async ({
  open,
  project,
  model,
}) => {
  const git = (line) => execSync(line, { cwd: project.path("."), encoding: "utf8" });
  project.write(".gitignore", "node_modules\n");
  project.write("test.sh", "ls *.txt\n");
  git("git init -q; git config user.name Ada; git config user.email a@example.invalid; git add -A; git commit -qm One");
  await model.script(
    bash("mkdir node_modules && touch node_modules/left && echo a > a.txt && echo b > b.txt"),
    bash("sh test.sh && git switch -qc feature && git add -A && git commit -qm 'Add two'"),
    use("Bash", { command: "python3 -m http.server -b 127.0.0.1 8000", run_in_background: true }),
  );
  const code = await open();
  await startDraft(code);
  await expect(code.card).toContainText("Add two");
  const address = await code.card.getByRole("button", { name: /^localhost:/ }).innerText();
  expect(await (await fetch(`http://${address}/a.txt`)).text()).toBe("a\n");
  await code.picture("draft-commits");
  await code.decideOnCard("Show its commits");
  await expect(code.editor).toContainText(/Add\stwo/);

  await code.decideOnCard("Open a terminal in the draft");
  await expect(code.page.locator(".terminal-wrapper.active")).toContainText("inside the draft");
  await code.keyboard.type("echo c > c.txt; exit\n");
  await expect(code.card).toContainText("Added c.txt");
  await code.review();
  await code.clickLens("Reject", code.entry("b.txt"));
  await code.answer("Reject", "");
  await expect(code.card).toContainText("as one commit");
  await code.decideOnCard("Test what will land");
  await expect(code.card).toContainText("It ran on exactly what will land");
  await expect(code.page.locator(".output-view")).toContainText(/Exit\sstatus/);
  await expect(code.tab("Draft")).toBeVisible();

  await code.decideOnCard("as one commit");
  await code.answer("Land as One Commit", "Add one");
  await expect(code.card).toContainText("mkdir node_modules && touch node_modules/left");
  await code.picture("follow-up");
  await code.decideOnCard("Approve");
  await expect.poll(() => git("ls node_modules || true")).toBe("left\n");
  expect(git("git status -sb; git log -1 --format=%s")).toBe("## feature\n?? c.txt\nAdd one\n");
  await code.command("View: Toggle Panel Visibility");
});
