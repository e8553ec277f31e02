// A command acts on the text and the conversation that the user is looking at.

import { expect, test } from "./support/fixtures.mjs";
import { bash, write } from "./support/model.mjs";

test("a selection is sent as it was made, and a denied mention cannot be sent anyway", async ({
  open,
  project,
  model,
}) => {
  project.write("notes.txt", "chosen-words rest-of-line\nother-line\n");
  project.write("private/diary.txt", "private-words\n");
  const code = await open({ config: 'deny = [{ read = "private" }]' });
  await code.openFile(project.path("notes.txt"));
  for (let count = 0; count < "chosen-words".length; count++) await code.keyboard.press("Shift+ArrowRight");
  await code.command("Countersign: Ask About Selection");
  const chips = code.view.getByRole("list", { name: "Attachments" }).getByRole("listitem");
  await expect(chips).toHaveText([/notes\.txt:1/]);

  await code.goToEndOf("other-line");
  await code.keyboard.press("Control+Home");
  await code.keyboard.type("slipped-in\n".repeat(5));
  await code.composer.fill("Compare with @private/diary.txt please");
  await expect(chips).toHaveText([/notes\.txt:6/, /diary\.txt is withheld: a rule/]);
  await expect(chips.getByRole("button", { name: "Send anyway" })).toHaveCount(0);
  await code.picture("moved-selection");
  await code.composer.press("Enter");
  await code.finished();
  const told = await model.told();
  expect(told).toContain("chosen-words");
  expect(told).not.toMatch(/slipped-in|rest-of-line|private-words/);
});

test("an export is saved where the user chooses, and outlives its conversation", async ({ open, project }) => {
  const code = await open();
  await code.startTurn("Describe the walrus");
  await code.finished();
  await code.command("Countersign: Export Conversation as Markdown…");
  await expect(code.input).toHaveValue(project.path("describe-the-walrus.md"));
  await code.picture("export");
  await code.answer("Export Conversation", project.path("talk.md"));
  await expect(code.tab("talk.md")).toBeVisible();

  await code.command("Countersign: New Conversation");
  await code.view.locator(".welcome").waitFor();
  await code.command("Countersign: Export Conversation as Markdown…");
  // Folded, a notification is cut after one line.
  await expect(code.toast("nothing to export").locator(".notification-list-item")).toHaveClass(/expanded/);
  await code.command("Countersign: Delete Conversation…");
  await code.pick("Describe the walrus");
  await code.dialog.getByRole("button", { name: "Delete" }).click();
  await code.command("Countersign: Resume Conversation…");
  await expect(code.row("Describe the walrus")).toBeHidden();
  expect(project.read("talk.md")).toContain("# Describe the walrus");
});

test("an idle conversation stops no other, and discards no other's draft", async ({ open, project, model }) => {
  await model.script(write("new.txt", "x\n"));
  const code = await open();
  await code.command("Countersign: Choose Mode…");
  await code.pick("Draft");
  await code.startTurn("Make a draft");
  await expect(code.status).toContainText("1 approval waiting");
  await code.command("Countersign: New Conversation");
  await code.view.locator(".welcome").waitFor();
  await model.script(bash("touch marker"));
  await code.startTurn("Keep working");
  await expect(code.status).toContainText("2 approvals waiting");
  await code.command("Countersign: New Conversation");
  await code.view.locator(".welcome").waitFor();

  await code.command("Countersign: Interrupt");
  const offer = code.toast("Another is still at work: Keep working");
  await expect(offer).toBeVisible();
  await expect(code.status).toContainText("2 approvals waiting");
  await code.picture("idle-interrupt");
  await offer.getByRole("button", { name: "Interrupt that one" }).click();
  await expect(code.status).toContainText("1 approval waiting");

  await code.command("Countersign: Discard Draft…");
  await code.toast("has no draft").getByRole("button", { name: "Review That Draft" }).click();
  await code.titleButton(/^Land Draft/).click();
  await expect.poll(() => project.read("new.txt")).toBe("x\n");
});

test("the demo offers no rule, and the next prompt goes to the real agent", async ({ open, model }) => {
  const code = await open();
  await code.command("Countersign: Play the Demo Turn");
  await expect(code.card).toContainText("countersign-demo.md");
  await expect(code.card.getByText(/Always allow/)).toHaveCount(0);
  await code.command("Countersign: Interrupt");
  await expect(code.view.getByRole("status")).toContainText("Turn interrupted");

  await code.composer.fill("Describe the narwhal");
  await expect(code.view.locator("footer").getByRole("button", { name: "claude", exact: true })).toBeVisible();
  await code.composer.press("Enter");
  await code.finished();
  expect(await model.told()).toContain("Describe the narwhal");
});

test("with no conversation open, undo asks which", async ({ open, project, model }) => {
  await model.script(bash("touch made"));
  const code = await open();
  await code.startTurn("Make a file");
  await code.decideOnCard(/^Approve/);
  await code.finished();
  await code.command("Countersign: New Conversation");
  await code.startTurn("Another");
  await expect(code.view.getByText("Make a file")).toHaveCount(0);
  await code.finished();
  await code.command("Countersign: Delete Conversation…");
  await code.pick("Another");
  await code.dialog.getByRole("button", { name: "Delete" }).click();
  await expect(code.view.getByText("Another")).toHaveCount(0);

  await code.command("Countersign: Undo Turn");
  await expect(code.row("Make a file")).toBeVisible();
  expect(project.read("made")).toBe("");
  await code.picture("which-conversation");
  await code.pick("Make a file");
  await expect.poll(() => project.read("made")).toBeUndefined();
});

test("a diff that loses the focus as it opens still gets its lenses", async ({ open, model }) => {
  await model.script(write("a.txt", "first\n"));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toContainText("a.txt");
  await code.page.evaluate(() => {
    // The focus leaves again and again, so that it does so just after whatever made VS Code want lenses.
    const leave = ({ target }) => {
      if (!target.closest(".monaco-diff-editor")) return;
      target.ownerDocument.removeEventListener("focusin", leave);
      const visit = () => {
        target.focus();
        target.blur();
      };
      for (let delay = 0; delay < 900; delay += 60) setTimeout(visit, delay);
    };
    globalThis.document.addEventListener("focusin", leave);
  });
  await code.review();
  await expect(code.proposed.locator(".codelens-decoration")).toContainText("Accept");
});
