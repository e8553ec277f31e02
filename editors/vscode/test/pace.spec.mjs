// One key or click for each decision: the next request in place, the guard against stray keys, and diffs on cards.

import { execSync } from "node:child_process";
import { expect, test } from "./support/fixtures.mjs";
import { bash, edit, say, together, write } from "./support/model.mjs";
import { servers } from "./support/processes.mjs";

/** Lines "line 0" and on, with those listed in capitals. */
const lines = (changed = [], length = 30) =>
  Array.from({ length }, (_, line) => `${changed.includes(line) ? "LINE" : "line"} ${line}\n`).join("");
/** The editor draws a space as another character. */
const drawn = (text) => new RegExp(text.replaceAll(" ", "\\s"));
const git = (project, line) => execSync(line, { cwd: project.root, encoding: "utf8" });
const SET_UP =
  "git init -q; git config user.name Ada; git config user.email a@example.invalid; git add -A; git commit -qm One";
const COMMANDS = [
  ...["sh build.sh one", "sh test.sh two", "git add a.txt", "git commit -qm First"],
  ...["sh build.sh three", "sh test.sh four", "git add -u", "git commit -qm Second"],
];

test("a small edit is decided on its card, and a large one leads to its diff", async ({ open, project, model }) => {
  project.write("a.txt", lines());
  const markup = '<img src="x"> [link](command:x) \u202e and enough words to make the line wrap';
  await model.script(edit("a.txt", "line 12\n", `${markup}\n`), write("b.txt", lines()));
  const code = await open();
  await code.startTurn();
  const diff = code.card.getByRole("group", { name: "Diff" });
  await expect(diff.locator(".deleted")).toHaveText("-line 12");
  await expect(diff.locator(".inserted")).toHaveText(`+${markup.replace("\u202e", "⟨U+202E⟩")}`);
  await code.picture("card-diff");
  await code.decideOnCard("Approve");
  await expect(code.card).toContainText("b.txt");
  expect(project.read("a.txt")).toContain(markup);
  await expect(diff).toBeHidden();
  await expect(code.card.locator("button.primary")).toHaveText("Review");
  await expect(code.tab("")).toHaveCount(0);
});

test("eight edits in five files and eight commands take one key each", async ({ open, project, model }) => {
  const files = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
  for (const file of files) project.write(file, lines());
  for (const script of ["build.sh", "test.sh"]) project.write(script, "echo $1 >> ran.log\n");
  git(project, SET_UP);
  await model.script(
    ...COMMANDS.flatMap((command, step) => [
      together(say(`Step ${step} is next.`), edit(files[step % 5], `line ${step + 10}\n`, `LINE ${step + 10}\n`)),
      bash(command),
    ]),
  );
  const code = await open();
  await code.startTurn();
  await code.review();
  const accept = async (shown, name) => {
    await code.editor.getByText(shown).first().waitFor();
    await expect(code.tab("")).toHaveCount(1);
    await code.look();
    if (name) await code.picture(name);
    await code.keyboard.press("Alt+y");
  };
  await code.lens("The model's note: Step 0 is next.").waitFor();
  for (const [step, command] of COMMANDS.entries()) {
    await accept(drawn(`LINE ${step + 10}`), step === 1 && "next-edit");
    await accept(drawn(`Run ${command}`), step === 1 && "next-command");
  }
  await code.finished();
  await expect(code.tab("")).toHaveCount(0);

  const changed = [[10, 15], [11, 16], [12, 17], [13], [14]];
  expect(files.map((file) => project.read(file))).toEqual(changed.map((each) => lines(each)));
  expect(project.read("ran.log")).toBe("one\ntwo\nthree\nfour\n");
  expect(git(project, "git log --format=%s")).toBe("Second\nFirst\nOne\n");
});

test("the review waits for the next request, takes no focus, and a held key decides nothing new", async ({
  open,
  project,
  model,
}) => {
  project.write("mine.txt", "mine\n");
  const held = (name) => ({ ...bash(`touch ${name}`), held: true });
  await model.script(bash("touch one"), held("two"), held("three"), held("four"));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.lens("Approve").waitFor();

  await test.step("a held key", async () => {
    const second = code.editor.getByText(drawn("Run touch two"));
    await code.keyboard.down("Alt");
    await code.keyboard.down("y");
    await code.tab("Next request").waitFor();
    const repeats = setInterval(() => void code.keyboard.down("y"), 30);
    await model.release();
    await second
      .waitFor()
      .then(() => code.page.waitForTimeout(1000))
      .finally(() => clearInterval(repeats));
    await code.keyboard.up("y");
    await code.keyboard.up("Alt");
    await code.look();
    expect([project.read("one"), project.read("two")]).toEqual(["", undefined]);
    await expect(code.toast("")).toHaveCount(0);
    await code.keyboard.press("Alt+n");
    await expect(code.editor).toContainText(drawn("Its next request comes up here"));
    await code.picture("waiting");
  });

  await test.step("typing in the composer goes on, and a chord types nothing there", async () => {
    await code.composer.click();
    await code.keyboard.type("half");
    await model.release();
    await expect(code.editor).toContainText(drawn("Run touch three"));
    await code.keyboard.type(" and half");
    await expect(code.tab("")).toHaveCount(1);
    await code.look();
    await code.keyboard.press("Control+Alt+a");
    await code.keyboard.press("Shift+Y");
    await expect.poll(() => project.read("three")).toBe("");
    await expect(code.composer).toHaveValue("half and half");
  });

  await test.step("another editor ends the review", async () => {
    await code.tab("Next request").waitFor();
    await code.openFile(project.path("mine.txt"));
    await expect(code.tab("Next request")).toBeHidden();
    await model.release();
    await expect(code.card).toContainText("touch four");
    await code.look();
    await code.keyboard.press("Alt+y");
    await expect(code.tab("")).toHaveText(["mine.txt"]);
    expect([project.read("two"), project.read("four")]).toEqual([undefined, undefined]);
  });
});

test("keys go from hunk to hunk, and a proposal never passes for its file", async ({ open, project, model }) => {
  project.write("long.txt", lines([], 200));
  await model.script(write("long.txt", lines([60, 120, 180], 200)));
  const code = await open();
  await code.startTurn();
  await code.review();
  const cursor = code.page.locator('.statusbar-item[id="status.editor.selection"]');
  await code.lens("3 left").first().waitFor();
  for (const [key, line] of [
    ["j", 121],
    ["j", 181],
    ["j", 61],
    ["k", 181],
    ["k", 121],
  ]) {
    await code.keyboard.press(`Alt+${key}`);
    await expect(cursor).toContainText(`Ln ${line},`);
  }
  await code.keyboard.press("Alt+n");
  await expect(cursor).toContainText("Ln 181,");
  await expect(code.lens("2 left").last()).toBeInViewport();
  await code.look();
  await code.picture("next-hunk");
  await code.keyboard.press("Alt+y");
  await expect(cursor).toContainText("Ln 61,");

  await code.command("Open Active Diff Side");
  await expect(code.tab("")).toHaveText(["long.txt (Proposed)", "long.txt (proposed)"]);
  await expect(code.proposed).toBeHidden();
  // This editor opens at the top, so the first press only shows the hunk.
  await expect(cursor).toContainText("Ln 1,");
  await code.look();
  await code.keyboard.press("Alt+y");
  await code.lens("1 left").waitFor();
  await code.look();
  expect(project.read("long.txt")).toBe(lines([], 200));
  await code.keyboard.press("Alt+y");
  await code.finished();
  expect(project.read("long.txt")).toBe(lines([60, 180], 200));
});

test("a slow decision leaves the cursor where the user has put it since", async ({
  open,
  project,
  model,
  codeServer,
}) => {
  project.write("a.txt", lines());
  await model.script(write("a.txt", lines([2, 20])));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.lens("2 left").first().waitFor();
  const paused = servers(codeServer);
  for (const pid of paused) process.kill(pid, "SIGSTOP");
  try {
    await code.clickLens("Accept hunk 1 of 2");
    await code.look();
    await code.goToEndOf(drawn("line 10"), code.proposed);
    await code.look();
  } finally {
    for (const pid of paused) process.kill(pid, "SIGCONT");
  }
  await code.lens("1 left").waitFor();
  await code.look();
  await expect(code.page.locator(".statusbar")).toContainText("Ln 11,");
});

test("the draft's editor keeps its place after a decision", async ({ open, project, model }) => {
  const names = [..."abcdefgh"].map((name) => `${name}.txt`);
  for (const name of names) project.write(name, lines([], name === "f.txt" ? 10 : 30));
  await model.script(bash("sed -i 's/line 5$/LINE 5/; s/line 25$/LINE 25/' *.txt"));
  const code = await open();
  await code.command("Countersign: Choose Mode…");
  await code.pick("Draft");
  await code.startTurn();
  await code.review();
  await code.lens("Accept hunk 1 of 2").first().waitFor();
  await code.editor.hover();
  const entry = code.entry("e.txt");
  const top = async () => (await entry.evaluateAll((all) => all[0]?.getBoundingClientRect().y)) ?? Infinity;
  while ((await top()) > 130) {
    await code.page.mouse.wheel(0, 200);
    // The wheel does not wait for the page to scroll.
    await code.page.waitForTimeout(150);
  }
  await code.lens("Accept hunk 1 of 2", entry).waitFor();
  await code.look();
  const place = await top();
  await code.clickLens("Reject hunk 1 of 2", entry);
  await code.lens("Rejected", entry).waitFor();
  await expect.poll(top).toBe(place);
  // Playwright would scroll to a lens that is out of view.
  await expect(code.lens("Reject", code.entry("f.txt"))).toBeInViewport();
  await code.clickLens("Reject", code.entry("f.txt"));
  await code.answer("Reject", "");
  await code.lens("Rejected", code.entry("f.txt")).waitFor();
  await code.picture("draft-place");
  await expect.poll(top).toBe(place);
  await code.review();
  await code.look();
  await expect.poll(top).toBe(place);

  await test.step("past a decided file, a key opens those that are left, one after another", async () => {
    await code.goToEndOf(drawn("LINE 25"), entry.locator(".editor.modified"));
    for (const [key, outcome] of [
      ["y", code.lens("Accepted", entry)],
      ["y", code.tab("g.txt (Proposed)")],
      ["n", code.lens("1 left")],
      ["y", code.tab("h.txt (Proposed)")],
    ]) {
      await code.look();
      await code.keyboard.press(`Alt+${key}`);
      await outcome.waitFor();
      await code.editor.locator(".codelens-decoration > *").first().waitFor();
    }
    await expect(code.tab("g.txt")).toBeHidden();
  });
  await code.decideOnCard("Land the draft");
  await expect
    .poll(() => ["e.txt", "f.txt", "g.txt"].map((name) => project.read(name)))
    .toEqual([lines([25]), lines([], 10), lines([25])]);
});

test("the edits of one message are looked at and approved together", async ({ open, project, model }) => {
  for (const file of ["a.txt", "b.txt"]) project.write(file, lines());
  const raise = (file, line) => edit(file, `line ${line}\n`, `LINE ${line}\n`);
  await model.script(together(raise("a.txt", 10), raise("b.txt", 11), raise("a.txt", 25)));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toHaveCount(3);
  // The card in sight is the first, or else the one whose diff is in the editor.
  const heading = (index) => code.card.nth(index).getByRole("heading");
  await expect(heading(0)).toBeInViewport();
  await code.openPending("b.txt");
  await expect(code.card.nth(1)).toHaveAttribute("aria-current", "true");
  await expect(heading(1)).toBeInViewport();
  await expect(heading(0)).not.toBeInViewport();
  await code.look();
  await code.card.last().getByRole("button", { name: "Show all the edits that wait" }).click();
  await expect(code.tab("Edits Waiting in Turn 1")).toBeVisible();
  await expect(code.entry("a.txt").getByText(drawn("LINE 25")).last()).toBeVisible();
  await code.picture("one-message");
  await code.card.last().getByRole("button", { name: "Approve all 3 edits, in 2 files" }).click();
  await code.finished();
  expect([project.read("a.txt"), project.read("b.txt")]).toEqual([lines([10, 25]), lines([11])]);
});

test("the offers for the turn settle eight edits and eight commands in two decisions", async ({
  open,
  project,
  model,
}) => {
  const files = ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt"];
  for (const file of files) project.write(file, lines());
  for (const script of ["build.sh", "test.sh"]) project.write(script, "echo $1 >> ran.log\n");
  git(project, SET_UP);
  const raise = (line) => edit(files[line % 5], `line ${line}\n`, `LINE ${line}\n`);
  await model.script(...COMMANDS.flatMap((command, step) => [raise(step + 10), bash(command)]));
  const code = await open();
  await code.startTurn();
  await code.allowOnCard("Allow all edits for this turn");
  await expect(code.card).toContainText("build.sh");
  await code.picture("offers");
  await code.allowOnCard("Allow all sandboxed commands for this turn");
  await code.finished();
  expect(git(project, "git log --format=%s")).toBe("Second\nFirst\nOne\n");
  expect(project.read("c.txt")).toBe(lines([12, 17]));
});
