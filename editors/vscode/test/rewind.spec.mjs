// Going back: rewind, fork, and what an undo shows on its way.

import { existsSync, truncateSync } from "node:fs";

import { expect, test } from "./support/fixtures.mjs";
import { bash, say, write } from "./support/model.mjs";

async function play(code, model, prompt, call) {
  await model.script(call, say(`Finished: ${prompt}`));
  await code.startTurn(prompt);
  await code.decideOnCard("Approve");
  await code.finished(`Finished: ${prompt}`);
}

test("a prompt's buttons rewind and fork, and the prompt comes back to the composer", async ({
  open,
  project,
  model,
}) => {
  project.write("notes.txt", "attached-line\n");
  const code = await open();
  await play(code, model, "Add apple", write("apple.txt", "x\n"));
  await code.openFile(project.path("notes.txt"));
  await code.keyboard.press("Shift+ArrowDown");
  await play(code, model, "Add <b>banana</b>", write("banana.txt", "x\n"));
  await play(code, model, "Add cherry", write("cherry.txt", "x\n"));
  const prompts = code.view.getByRole("article", { name: "You" });
  const rewind = code.view.getByRole("button", { name: "Rewind to before turn 2" });

  await rewind.click();
  await expect(code.dialog).toContainText("Rewind to before turn 2?");
  await code.picture("rewind-question");
  await code.keyboard.press("Enter");
  await expect(code.tab("Rewind Preview to Before Turn 2")).toBeVisible();
  await expect(code.entry("cherry.txt")).toBeVisible();
  expect(project.read("banana.txt")).toBe("x\n");

  await code.composer.fill("half typed");
  await rewind.click();
  await code.dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(code.composer).toHaveValue("Add <b>banana</b>\n\nhalf typed");
  await expect(code.composer).toBeFocused();
  await expect(prompts).toHaveText(["Add apple"]);
  await expect(code.view.getByRole("list", { name: "Attachments" })).toContainText("notes.txt");
  expect(["apple", "banana", "cherry"].map((name) => project.read(`${name}.txt`))).toEqual([
    "x\n",
    undefined,
    undefined,
  ]);
  await code.picture("rewound");

  await model.script(say("Damson it is"));
  await code.composer.fill("Add damson");
  await code.keyboard.press("Enter");
  await code.finished("Damson it is");
  expect(await model.told()).toMatch(/Add apple.*attached-line.*Add damson/s);
  expect(await model.told()).not.toMatch(/banana|cherry/);

  await code.view.getByRole("button", { name: "Fork from before turn 4" }).click();
  await expect(code.composer).toHaveValue("Add damson");
  await expect(code.view.getByRole("log")).toContainText("Forked from");
  await expect(prompts).toHaveText(["Add apple"]);
  await code.picture("forked");

  await code.command("Countersign: Rewind…");
  await code.pick("Add apple");
  await code.dialog.getByRole("button", { name: "Rewind" }).click();
  await expect(code.composer).toHaveValue("Add apple");
  await expect(prompts).toHaveCount(0);
  await expect(code.view.getByRole("list", { name: "Attachments" })).toHaveCount(0);
  expect(project.read("apple.txt")).toBeUndefined();
});

test("a large undo shows its progress, and its button becomes Redo", async ({ open, project, model }) => {
  const code = await open();
  await play(code, model, "Make many", bash("mkdir many; for n in $(seq 4000); do echo $n > many/$n; done"));
  // Polling could miss a step, as each lasts only a moment.
  const texts = await code.view.getByRole("log").evaluateHandle((log) => {
    const texts = [];
    const observer = new log.ownerDocument.defaultView.MutationObserver(() => texts.push(log.textContent));
    observer.observe(log, { subtree: true, childList: true, characterData: true });
    return texts;
  });
  await code.view.getByRole("button", { name: "Undo turn" }).click();
  const redo = code.view.getByRole("button", { name: "Redo turn" });
  await redo.waitFor();
  expect(String(await texts.jsonValue())).toMatch(/(Checking|Writing) files/);
  expect(project.read("many/7")).toBeUndefined();
  await code.picture("undone");
  await redo.click();
  await code.view.getByRole("button", { name: "Undo turn" }).waitFor();
  expect(project.read("many/7")).toBe("7\n");
});

test("changes to git are shown, and an undo asks before it leaves something behind", async ({
  open,
  project,
  model,
}) => {
  project.write("notes", "old\n");
  const code = await open();
  const commit = "git -c user.name=A -c user.email=a@example.invalid commit -q --allow-empty -m One";
  await play(code, model, "Begin", bash(`git init -q -b main && ${commit}`));
  await play(code, model, "Tag", bash("git tag v1 && git tag v2"));
  await code.view.getByRole("button", { name: "Review changes" }).click();
  await expect(code.toast(/No files were changed\. In git: tag v1 [^:]*, tag v2/)).toBeVisible();
  await code.command("Countersign: Undo One File…");
  await expect(code.toast("Turn 2 has no file to undo")).toBeVisible();
  await code.command("Countersign: Undo Turn");
  await expect(code.toast("Undid turn 2")).toBeVisible();
  expect(project.read(".git/refs/tags/v1")).toBeUndefined();
  await code.toast("Undid turn 2").getByRole("button", { name: "Redo" }).click();
  // VS Code shows no fourth toast within a second, but still announces it.
  await expect(code.page.getByRole("alert").filter({ hasText: "Redid turn 2" })).toBeAttached();
  expect(project.read(".git/refs/tags/v1")).toBeDefined();
  await code.command("Notifications: Clear All Notifications");

  await play(code, model, "Branch", bash("git branch fix && rm notes && touch made"));
  await code.view.getByRole("button", { name: "Review changes" }).click();
  await expect(code.toast("In git: branch fix created")).toBeVisible();

  project.write("notes/mine.txt", "in the way\n");
  await code.view.getByRole("button", { name: "Undo turn" }).click();
  await expect(code.dialog).toContainText("cannot restore notes");
  await code.picture("undo-loses");
  expect(project.read("made")).toBe("");
  await code.dialog.getByRole("button", { name: "Go On" }).click();
  await expect(code.toast("Not restored: notes")).toBeVisible();
  expect(project.read("made")).toBeUndefined();
});

test("a running command asks before it destroys what cannot be kept", async ({ open, project, model }) => {
  project.write("huge.db", "");
  truncateSync(project.path("huge.db"), 2 ** 31);
  const code = await open();
  await model.script(bash("rm huge.db"), say("It stays"));
  await code.startTurn("Clean up");
  await code.decideOnCard("Approve");
  await expect(code.view.getByText("which undo could not bring back")).toBeVisible();
  await code.picture("loss-question");
  await code.decideOnCard("Reject");
  await code.answer("Reject", "");
  await code.finished("It stays");
  expect(existsSync(project.path("huge.db"))).toBe(true);
});
