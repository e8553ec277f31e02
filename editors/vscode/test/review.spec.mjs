// Reviewing edits in the diff editor, with the real agent.

import { expect, test } from "./support/fixtures.mjs";
import { bash, edit, together, use, write } from "./support/model.mjs";

/** Three lines far enough apart to be three hunks. */
const settings = (first, second, third) =>
  [first, ..."abcdefgh", second, ..."ijklmnop", third].map((line) => `${line}\n`).join("");
const spread = (first, second) => `${[first, ..."abcdefgh", second].join("\n")}\n`;
const BEFORE = settings("one = 1", "two = 2", "three = 3");
const PROPOSED = settings("one = 10", "two = 20", "three = 30");

test("a turn goes through hunks, an amendment, comments, a command, a question and an undo", async ({
  open,
  project,
  model,
}) => {
  project.write("settings.txt", BEFORE);
  project.write("greeting.txt", "Hello\n");
  project.write("notes.txt", "first\nsecond\n");
  const options = [
    { label: "Small", description: "Quick" },
    { label: "Large", description: "Thorough" },
  ];
  await model.script(
    write("settings.txt", PROPOSED),
    edit("greeting.txt", "Hello", "Hello, world"),
    edit("notes.txt", "second", "a worse second"),
    bash("echo built > build.log", "Build it"),
    use("AskUserQuestion", { questions: [{ question: "Which size?", header: "Size", options, multiSelect: false }] }),
  );
  const code = await open();
  await code.startTurn("Tidy up");

  await test.step("only the accepted hunks land", async () => {
    await code.review();
    await code.clickLens("Reject hunk 2 of 3");
    await expect(code.proposed).toContainText("Rejected");
    await expect(code.proposed).not.toContainText(/two\s=\s20/);
    await code.clickLens("Accept hunk 1 of 3");
    await expect(code.proposed).toContainText("Accepted");
    await code.picture("hunks");
    expect(project.read("settings.txt")).toBe(BEFORE);
    await code.clickLens("Accept hunk 3 of 3");
    await expect(code.tab("settings.txt (Proposed)")).toBeHidden();
    expect(project.read("settings.txt")).toBe(settings("one = 10", "two = 2", "three = 30"));
  });

  await test.step("an amendment lands, and the model hears of it", async () => {
    await expect(code.card).toContainText("greeting.txt");
    await code.card.getByRole("button", { name: "Review" }).click();
    await code.goToEndOf(/Hello,\sworld/, code.proposed);
    await code.keyboard.type(" and moon");
    await code.titleButton(/^Approve/).click();
    await expect(code.card).toContainText("notes.txt");
    await expect(code.tab("greeting.txt (Proposed)")).toBeHidden();
    expect(project.read("greeting.txt")).toBe("Hello, world and moon\n");
    expect(await model.told()).toContain("and moon");
  });

  await test.step("a rejection carries its reason and line comments", async () => {
    await code.openPending("notes.txt");
    await code.comment(/a\sworse/, "This line was fine");
    await code.picture("comment");
    await code.titleButton(/^Reject/).click();
    await code.answer("Reject", "Leave my notes alone");
    await expect(code.card).toContainText("build.log");
    expect(project.read("notes.txt")).toBe("first\nsecond\n");
    expect(await model.told()).toMatch(/Leave my notes alone[^]*a worse second[^]*This line was fine/);
  });

  await test.step("a command runs only once it is approved", async () => {
    await expect(code.card.locator("pre")).toHaveText("echo built > build.log");
    await expect(code.card).toContainText("The model says: Build it");
    await code.picture("command");
    expect(project.read("build.log")).toBeUndefined();
    await code.decideOnCard(/^(Approve|Run)/);
    await expect(code.card).toContainText("Which size?");
    expect(project.read("build.log")).toBe("built\n");
  });

  await test.step("a question is answered in a quick pick", async () => {
    await code.review();
    await code.pick("Large");
    await code.finished();
    expect(await model.told()).toMatch(/Which size\?\W+Large/);
  });

  await test.step("the turn is reviewed, undone and redone", async () => {
    await code.command("Countersign: Review Turn");
    await expect(code.tab("Changes in Turn 1")).toContainText("3 files");
    await expect(code.editor.locator(".monaco-editor.focused")).toContainText("built");
    await code.picture("changes");
    await code.command("Countersign: Undo Turn");
    await code.toast("Redo").waitFor();
    expect(["settings.txt", "greeting.txt", "build.log"].map((name) => project.read(name))).toEqual([
      BEFORE,
      "Hello\n",
      undefined,
    ]);
    await code.command("Countersign: Redo Turn");
    await expect.poll(() => project.read("build.log")).toBe("built\n");
    await expect.poll(() => project.read("greeting.txt")).toBe("Hello, world and moon\n");
  });
});

test("an approval that arrives during typing takes no focus, and no key or save approves it", async ({
  open,
  project,
  model,
}) => {
  project.write("settings.ini", BEFORE);
  await model.script({ ...edit("settings.ini", "three = 3", "three = 30"), held: true });
  const code = await open();
  await code.openFile(project.path("settings.ini"));
  await code.startTurn();
  await expect(code.status).toContainText("working");
  await code.keyboard.type("before ");
  await model.release();
  await expect(code.card).toBeVisible();
  await code.keyboard.type("after\n y\n");
  await code.keyboard.press("Control+s");
  const typed = `before after\n y\n ${BEFORE}`;
  await expect.poll(() => project.read("settings.ini")).toBe(typed);

  await code.goToEndOf(/three\s=\s3/);
  await code.command("Auto Fix...");
  // It applies nothing: it either says so, or lists the actions.
  await code.page.locator(".monaco-editor-overlaymessage, .action-widget .monaco-list-row").first().waitFor();
  await code.keyboard.press("Escape");

  await code.review();
  await code.goToEndOf(/three\s=\s30/, code.proposed);
  await code.keyboard.type("0");
  await code.keyboard.press("Control+s");
  await expect(code.tab("(Proposed)")).not.toHaveClass(/dirty/);
  await expect(code.status).toContainText("1 approval waiting");
  expect(project.read("settings.ini")).toBe(typed);

  await test.step("closing the diff decides nothing, and the amendment is there when it is reopened", async () => {
    await code.command("View: Close Editor");
    await expect(code.tab("(Proposed)")).toBeHidden();
    await expect(code.pending).toHaveCount(1);
    await expect(code.editor.locator(".squiggly-warning, .squiggly-info").first()).toBeVisible();
    await expect(code.tab("settings.ini").locator(".monaco-icon-label")).toHaveAttribute(
      "aria-label",
      /waiting for your decision/,
    );
    await code.picture("pending");
    await code.titleButton("Review Proposed Edit").click();
    await expect(code.proposed).toContainText(/three\s=\s300/);
    await code.keyboard.press("Control+Alt+a");
    await code.keyboard.press("Shift+y");
    await code.finished();
    expect(project.read("settings.ini")).toBe(typed.replace("three = 3", "three = 300"));
  });
});

test("unsaved typing is merged, and saved unformatted only by Save and Approve", async ({ open, project, model }) => {
  const crlf = (text) => text.replaceAll("\n", "\r\n");
  const name = "[id] é #1 $x.txt";
  project.write(name, crlf(BEFORE));
  await model.script(edit(name, "three = 3", "three = 30"), bash("touch next"));
  const code = await open();
  await code.startTurn();
  await code.review();
  await expect(code.proposed).toContainText(/three\s=\s30/);

  await code.openFile(project.path(name));
  await code.goToEndOf(/one\s=\s1/);
  await code.keyboard.type(" mine");
  await code.tab("(Proposed)").click();
  await expect(code.proposed).toContainText("mine");
  await code.keyboard.press("Control+s");
  await expect(code.titleButton(/^Approve/)).toBeHidden();
  expect(project.read(name)).toBe(crlf(BEFORE));

  // An ordinary save would trim these spaces.
  await code.tab(name).filter({ hasNotText: "Proposed" }).click();
  await code.goToEndOf("mine");
  await code.keyboard.type("  ");
  await code.tab("(Proposed)").click();
  await expect(code.proposed).toContainText(/mine\s\s/);
  await code.titleButton("Save and Approve").click();
  // Saving shows the real file, which must not end the review.
  await expect(code.editor).toContainText(/Run\stouch\snext/);
  await code.decideOnCard("Approve");
  await code.finished();
  expect(project.read(name)).toBe(crlf(settings("one = 1 mine  ", "two = 2", "three = 30")));
  await expect(code.editor).toContainText(/three\s=\s30/);
  await code.goToEndOf(/two\s=\s2/);
  await code.keyboard.type("2");
  await code.keyboard.press("Control+s");
  await expect.poll(() => project.read(name)).toContain("two = 22");
});

test("typing that overlaps the proposal is shown as a conflict to resolve", async ({ open, project, model }) => {
  project.write("greeting.txt", "Hello\n");
  await model.script(edit("greeting.txt", "Hello", "Goodbye"));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toBeVisible();
  await code.openFile(project.path("greeting.txt"));
  await code.goToEndOf("Hello");
  await code.keyboard.type(" there");
  await code.review();
  await expect(code.proposed).toContainText("<<<<<<<");
  await expect(code.proposed).toContainText(/Keep\smine/);
  await code.picture("conflict");
  expect(project.read("greeting.txt")).toBe("Hello\n");

  await code.goToEndOf("Goodbye", code.proposed);
  await code.keyboard.press("Control+a");
  await code.keyboard.type("Goodbye there \n");
  await code.titleButton("Save and Approve").click();
  await code.finished();
  expect(project.read("greeting.txt")).toBe("Goodbye there \n");
});

test("a hunk is decided after an amendment has moved it", async ({ open, project, model }) => {
  project.write("settings.txt", BEFORE);
  await model.script(write("settings.txt", PROPOSED));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.goToEndOf(/one\s=\s10/, code.proposed);
  await code.keyboard.type("\n11\n12");
  await code.goToEndOf(/two\s=\s20/, code.proposed);
  await code.keyboard.press("Control+Alt+a");
  await code.keyboard.press("x");
  await expect(code.proposed).not.toContainText(/two\s=\s20/);
  await code.titleButton(/^Approve/).click();
  await code.finished();
  expect(project.read("settings.txt")).toBe(settings("one = 10\n11\n12", "two = 2", "three = 30"));
});

test("a rejected hunk that Ctrl+Z brings back is undecided, and a decision can be taken back", async ({
  open,
  project,
  model,
}) => {
  project.write("settings.txt", BEFORE);
  await model.script(write("settings.txt", PROPOSED));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.clickLens("Reject hunk 2 of 3");
  await expect(code.lens("Rejected")).toBeVisible();
  await code.goToEndOf(/one\s=\s10/, code.proposed);
  await code.keyboard.press("Control+z");
  await expect(code.proposed).toContainText(/two\s=\s20/);
  await expect(code.lens("Rejected")).toBeHidden();

  await code.goToEndOf(/one\s=\s10/, code.proposed);
  await code.keyboard.type("0");
  await expect(code.lens("Go back to the agent's proposal")).toBeVisible();
  await code.clickLens("Reject hunk 2 of 3");
  await expect(code.proposed).not.toContainText(/two\s=\s20/);
  await code.clickLens("Decide hunk 2 of 3 again");
  await expect(code.proposed).toContainText(/two\s=\s20/);
  await code.clickLens("Go back to the agent's proposal");
  await expect(code.proposed).not.toContainText("100");
  await code.titleButton(/^Approve/).click();
  await code.finished();
  expect(project.read("settings.txt")).toBe(PROPOSED);
});

test("a comment follows its line, and one that is typed but not added is sent too", async ({
  open,
  project,
  model,
}) => {
  project.write("notes.txt", spread("one", "two"));
  await model.script(write("notes.txt", spread("one\nmore\nstill more", "second")));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.comment("second", "Keep the numeral");
  await code.clickLens("Reject hunk 1 of 2");
  await expect(code.proposed).not.toContainText("still");
  await code.typeComment("one", "Never mind");
  await code.page
    .locator(".review-widget", { hasText: /Never\smind/ })
    .getByRole("button", { name: /Collapse|Delete/ })
    .click();
  await code.dialog.getByRole("button", { name: /Yes|Discard/ }).click();
  await code.typeComment("one", "Half a thought");
  await code.picture("unadded");
  await code.titleButton(/^Reject/).click();
  await code.answer("Reject", "");
  await code.finished();
  const told = await model.told();
  expect(told).toMatch(/ine 10\b.*second[^]*Keep the numeral/);
  expect(told).toContain("Half a thought");
  expect(told).not.toContain("Never mind");
});

test("work on an approval that expires reaches the model, and comes back with the proposal", async ({
  open,
  project,
  model,
}) => {
  await model.script(write("new.txt", "first\nsecond\n"));
  const code = await open({ config: 'approval_timeout = "10s"' });
  await code.startTurn();
  await code.review();
  await code.comment("first", "Name it better");
  await code.goToEndOf("second", code.proposed);
  await code.keyboard.type(" amended");
  await expect(code.proposed).toContainText("No longer pending");
  await code.serverIsIdle();
  await code.command("View: Revert and Close Editor");

  await model.script(write("new.txt", "first\nsecond\n"));
  await code.startTurn();
  await code.review();
  expect(await model.told()).toMatch(/second amended[^]*Name it better/);
  await expect(code.page.locator(".review-comment")).toContainText("Name it better");
  await code.picture("after-expiry");
  await code.titleButton(/^Approve/).click();
  await expect.poll(() => project.read("new.txt")).toBe("first\nsecond amended\n");
});

test("each conflict is marked where it is, until mine or theirs is chosen", async ({ open, project, model }) => {
  project.write("settings.txt", BEFORE);
  await model.script(write("settings.txt", PROPOSED));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toBeVisible();
  project.write("settings.txt", settings("one = 1", "two = mine", "three = 3"));
  await code.review();
  await expect(code.lens("Keep mine")).toBeVisible();
  await expect(code.lens("Take theirs")).toBeVisible();
  const marker = code.proposed.locator(".view-line", { hasText: "<<<<<<<" });
  // A lens has no box while it is being drawn again.
  const gap = async () => (await marker.boundingBox())?.y - (await code.lens("Keep mine").boundingBox())?.y;
  await expect.poll(async () => Math.abs((await gap()) - 20)).toBeLessThan(20);
  await code.picture("conflicts");
  await code.clickLens("Keep mine");
  await expect(marker).toBeHidden();
  await expect(code.lens("Conflict")).toBeHidden();
  await code.titleButton(/^Approve/).click();
  await code.finished();
  expect(project.read("settings.txt")).toBe(settings("one = 10", "two = mine", "three = 30"));
});

test("an undo over unsaved typing saves it first, and buffer and disk agree", async ({ open, project, model }) => {
  project.write("settings.txt", BEFORE);
  await model.script(edit("settings.txt", "two = 2", "two = 20"));
  const code = await open();
  await code.startTurn();
  await code.decideOnCard("Approve");
  await code.finished();
  await code.openFile(project.path("settings.txt"));
  await code.goToEndOf(/one\s=\s1/);
  await code.keyboard.type(" mine");
  await code.command("Countersign: Undo Turn");
  await code.dialog.getByRole("button", { name: "Save and Overwrite Them" }).click();
  await expect.poll(() => project.read("settings.txt")).toBe(settings("one = 1 mine", "two = 2", "three = 3"));
  await expect(code.editor).not.toContainText(/two\s=\s20/);
  await code.goToEndOf(/three\s=\s3/);
  await code.keyboard.type("3");
  await code.keyboard.press("Control+s");
  await expect.poll(() => project.read("settings.txt")).toBe(settings("one = 1 mine", "two = 2", "three = 33"));
});

test("a proposal withdrawn under unsaved amendments keeps them, and cannot be saved", async ({
  open,
  project,
  model,
}) => {
  await model.script(write("docs/new.txt", "fresh\n"));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.goToEndOf("fresh", code.proposed);
  await code.keyboard.type(" thought");
  await code.command("Countersign: Interrupt");
  await expect(code.proposed).toContainText("No longer pending");
  await code.keyboard.press("Control+s");
  await expect(code.toast("no longer pending")).toBeVisible();
  await expect(code.tab("new.txt")).toHaveClass(/dirty/);
  await expect(code.proposed).toContainText(/fresh\sthought/);
  expect(project.read("docs")).toBeUndefined();

  await code.page.reload();
  await expect(code.editor).toContainText(/fresh\sthought/);
  await expect(code.editor).toContainText("No longer pending");
});

test("a saved amendment stays on screen when its approval is withdrawn", async ({ open, model }) => {
  await model.script(write("new.txt", "fresh\n"));
  const code = await open();
  await code.startTurn();
  await expect(code.status).toContainText("waiting");
  await code.command("Countersign: Next Approval");
  await code.goToEndOf("fresh", code.proposed);
  await code.keyboard.type(" thought");
  await code.keyboard.press("Control+s");
  await expect(code.tab("new.txt")).not.toHaveClass(/dirty/);
  await code.command("Countersign: Interrupt");
  await expect(code.proposed).toContainText("No longer pending");
  await expect(code.proposed).toContainText(/fresh\sthought/);
});

test("edits to three files are all listed and viewable before any decision", async ({ open, project, model }) => {
  const names = ["a.txt", "b.txt", "c.txt"];
  for (const name of names) project.write(name, "old\n");
  // One agent asks for its edits one at a time, so three subagents each ask for one.
  await model.script(
    together(
      ...names.map((name) =>
        use("Agent", { description: name, prompt: `Rewrite ${name}`, subagent_type: "general-purpose" }),
      ),
    ),
    ...names.map((name) => ({ ...edit(name, "old", `new-${name}`), route: `Rewrite ${name}` })),
  );
  const code = await open();
  await code.startTurn();
  await expect(code.status).toContainText("3 approvals waiting");
  await expect(code.card).toHaveCount(3);
  await expect(code.page.locator(".activitybar").getByRole("tab", { name: /Countersign/ })).toContainText("3");
  for (const name of names) {
    await code.openPending(name);
    await expect(code.proposed).toContainText(`new-${name}`);
  }
  expect(names.map((name) => project.read(name))).toEqual(["old\n", "old\n", "old\n"]);

  await code.titleButton(/^Approve/).click();
  await expect(code.status).toContainText("2 approvals waiting");
  expect(names.map((name) => project.read(name))).toEqual(["old\n", "old\n", "new-c.txt\n"]);
});

test("an undo that overlaps later work asks first", async ({ open, project, model }) => {
  project.write("farewell.txt", "Hello\n");
  await model.script(edit("farewell.txt", "Hello", "Goodbye"));
  const code = await open();
  await code.startTurn();
  await code.decideOnCard("Approve");
  await code.finished();
  project.write("farewell.txt", "Goodbye, and mine\n");

  await code.view.getByRole("button", { name: "Undo turn" }).click();
  await expect(code.dialog).toContainText("farewell.txt");
  await code.picture("undo");
  await code.keyboard.press("Enter");
  await expect(code.tab("Undo Preview")).toBeVisible();
  await expect(code.editor).toContainText(/and\smine/);
  expect(project.read("farewell.txt")).toBe("Goodbye, and mine\n");
  await code.command("Countersign: Undo Turn");
  await code.dialog.getByRole("button", { name: "Overwrite Them" }).click();
  await expect.poll(() => project.read("farewell.txt")).toBe("Hello\n");
});
