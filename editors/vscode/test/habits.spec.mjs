// What a user does without thinking: familiar keys, a second click, and a reason typed where the page invites one.

import { once } from "node:events";
import net from "node:net";
import { expect, test } from "./support/fixtures.mjs";
import { bash, edit, read, say, together, write } from "./support/model.mjs";

test("a reason typed on a command's page goes with any rejection", async ({ open, model }) => {
  await model.script(bash("touch one"), bash("touch two"));
  const code = await open();
  await code.startTurn();
  await code.review();
  for (const [name, reject] of [
    ["one", () => code.keyboard.press("Alt+n")],
    ["two", () => code.decideOnCard("Reject")],
  ]) {
    await code.editor.getByText(new RegExp(`Run\\stouch\\s${name}`)).waitFor();
    await code.lens("Approve").waitFor();
    await code.goToEndOf(/Your\sreply/);
    await code.keyboard.press("Control+End");
    await code.keyboard.type(`Not ${name}`);
    await code.look();
    await reject();
    await expect.poll(async () => model.told()).toContain(`Not ${name}`);
  }
  await code.finished();
  await expect(code.tab("")).toHaveCount(0);
});

test("the review goes on past a question that its command withdraws", async ({ open, project, model }) => {
  const service = net.createServer().listen(0, "127.0.0.1").unref();
  await once(service, "listening");
  const { port } = service.address();
  project.write("check.sh", `curl -s http://127.0.0.1:${port}/ &\nuntil [ -e go ]; do sleep 0.1; done\nkill $!\n`);
  await model.script(bash("sh check.sh"), { ...bash("touch after"), held: true });
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.lens("Approve").waitFor();
  await code.keyboard.press("Alt+y");
  await expect(code.editor).toContainText(`:${port}`);
  await code.look();
  project.write("go", "");
  await expect(code.tab("")).toHaveText(["Next request"]);
  await model.release();
  await expect(code.editor).toContainText(/Run\stouch\safter/);
  service.close();
});

test("Escape interrupts, the view says so, and one Enter sends a whole command", async ({ open, model }) => {
  await model.script(bash("touch one"));
  const code = await open();
  await code.startTurn();
  await code.card.waitFor();
  await code.composer.fill("Not\\");
  for (const key of ["Enter", "a", "Alt+Enter", "b"]) await code.composer.press(key);
  await expect(code.composer).toHaveValue("Not\na\nb");
  await code.composer.press("Enter");
  const steering = code.view.getByRole("article", { name: "You" }).last();
  await expect(steering).toContainText("Goes after your decision");
  await expect(code.composer).toBeEmpty();
  await code.composer.fill("/comp");
  await code.view.getByRole("option").first().waitFor();
  await code.composer.press("Escape");
  await code.look();
  await expect(code.card).toBeVisible();
  await code.composer.press("Escape");
  const notice = code.view.getByText("The last turn was cut short");
  await expect(notice).toBeVisible();
  await expect(steering).toContainText("Goes with your next prompt");
  await steering.getByRole("button", { name: "Withdraw" }).click();

  await code.composer.fill("/context");
  await expect(code.view.getByRole("option", { selected: true })).toContainText("/context");
  await code.composer.press("Enter");
  await expect(code.view.getByRole("article", { name: "You" }).last()).toHaveText("/context");
  await expect(notice).toBeHidden();
});

test("the commands of Claude Code's own terminal run the editor's", async ({ open, model }) => {
  await model.script(write("src/a.txt", "a\n"), say("Written"), say("A plan"));
  const code = await open();
  await code.startTurn();
  await code.decideOnCard("Approve");
  await code.finished("Written");
  async function send(text) {
    await code.composer.fill(text);
    if (!text.includes(" ")) await expect(code.view.getByRole("option", { selected: true })).toContainText(text);
    await code.composer.press("Enter");
  }

  for (const [command, title] of [
    ["/rewind", "Rewind: Go Back to Before"],
    ["/resume", "Resume Conversation"],
    ["/permissions", "Manage Rules"],
    ["/export", "Export Conversation"],
  ]) {
    await send(command);
    await expect(code.quickInput.locator(".quick-input-title")).toHaveText(title);
    await code.input.press("Escape");
    await expect(code.composer).toBeFocused();
    await expect(code.composer).toHaveValue("");
  }
  // The page presses the keys, so that a slow driver cannot make the second one late.
  await code.composer.evaluate((box) => {
    const { KeyboardEvent } = box.ownerDocument.defaultView;
    for (const key of ["Escape", "Escape"]) box.dispatchEvent(new KeyboardEvent("keydown", { key }));
  });
  await expect(code.row("Go on")).toBeVisible();
  await code.input.press("Escape");
  await expect(code.composer).toBeFocused();
  await send("/export notes.md");
  await expect(code.toast("Send /export with no other text")).toBeVisible();
  await expect(code.composer).toHaveValue("/export notes.md");

  const mode = (name) => code.view.locator("footer").getByRole("button", { name, exact: true });
  await send("/plan");
  await expect(mode("Plan")).toBeVisible();
  await expect(code.composer).toHaveValue("");
  await code.composer.press("Shift+Tab");
  await expect(mode("Confirm")).toBeVisible();
  await send("/plan a second file");
  await code.finished("A plan");
  await expect(code.view.getByRole("article", { name: "You" })).toHaveText(["Go on", "a second file"]);
  expect(await model.told()).toContain("Plan mode is active");

  await send("/diff");
  await expect(code.tab("Changes in Turn 1")).toBeVisible();
  await expect(code.entry("a.txt").locator(".label-description").first()).toHaveText("src");
});

test("Shift+Tab changes the mode, unless the user is tabbing through the view", async ({ open, model }) => {
  await model.script({ ...say("A plan"), held: true });
  const code = await open();
  await code.command("Countersign: Open Conversation");
  await expect(code.composer).toBeFocused();
  const mode = (name) => code.view.locator("footer").getByRole("button", { name, exact: true });
  await code.keyboard.press("Shift+Tab");
  await expect(mode("Draft")).toBeVisible();
  await code.keyboard.type("Think first");
  await code.keyboard.press("Shift+Tab");
  await code.keyboard.press("Enter");
  await expect
    .poll(async () => model.told())
    .toMatch(/Think first[^]*Plan mode is active|Plan mode is active[^]*Think first/);

  // While the agent works, the key leaves out the draft, which would restart it.
  for (const name of ["Confirm", "Plan", "Confirm"]) {
    await code.keyboard.press("Shift+Tab");
    await expect(mode(name)).toBeVisible();
  }
  await model.release();
  await code.finished("A plan");

  for (const key of ["Tab", "Shift+Tab", "Shift+Tab"]) await code.keyboard.press(key);
  await expect(code.view.getByRole("log").locator(":focus")).toHaveCount(1);
  await code.composer.click();
  await code.composer.evaluate((box) => box.ownerDocument.body.classList.add("vscode-using-screen-reader"));
  await code.keyboard.press("Shift+Tab");
  await expect(code.composer).not.toBeFocused();
  await code.composer.evaluate((box) => box.ownerDocument.body.classList.remove("vscode-using-screen-reader"));
  await expect(mode("Confirm")).toBeVisible();
});

test("a pasted log takes little room, and a row that is opened keeps its heading in sight", async ({ open, model }) => {
  await model.script(bash("seq 40"), say(`Counted${"\n\nand so on".repeat(11)}`));
  const code = await open();
  await code.command("Countersign: Open Conversation");
  await code.composer.fill("a line of a log\n".repeat(200));
  await code.composer.press("Enter");
  await code.finished("Counted");
  expect((await code.view.getByRole("article", { name: "You" }).boundingBox()).height).toBeLessThan(400);
  const row = code.view.locator(".tool");
  await row.locator("summary").click();
  await expect(row.getByLabel("Output")).toContainText("40");
  await code.look();
  await expect(row.locator("summary")).toBeInViewport({ ratio: 0.9 });
});

test("a tall card keeps its file's name in sight, and a stray click decides nothing", async ({ open, model }) => {
  await model.script(write("tall.txt", `${"many words ".repeat(6)}\n`.repeat(17)));
  const code = await open();
  await code.startTurn();
  await expect(code.card.getByRole("button", { name: "Approve" })).toBeInViewport();
  await expect(code.card.getByRole("heading")).not.toBeInViewport();
  await expect(code.card.getByText("tall.txt")).toBeInViewport();

  const rule = code.card.getByRole("button", { name: "Allow all edits for this turn" });
  await code.card.getByText("Always allow…").click();
  await expect(rule).toBeVisible();
  await code.look();
  await code.page.mouse.down();
  await code.page.mouse.up();
  await expect(rule).toBeHidden();
  await code.look();

  // A prompt box that grows moves the card. The page clicks, so that a slow driver cannot make the click late.
  await code.card.getByRole("button", { name: "Approve" }).evaluate(async (button) => {
    button.ownerDocument.querySelector("textarea").style.height = "120px";
    const frame = () => new Promise((resolve) => button.ownerDocument.defaultView.requestAnimationFrame(resolve));
    await frame().then(frame);
    button.click();
    button.ownerDocument.querySelector("textarea").style.height = "";
  });
  await code.look();
  await expect(code.status).toContainText("1 approval waiting");
});

test("an editor closes once it has nothing to show", async ({ open, project, model }) => {
  for (const file of ["a.txt", "b.txt"]) project.write(file, "old\n");
  await model.script(together(edit("a.txt", "old", "new"), edit("b.txt", "old", "new")), say("Both"));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toHaveCount(2);
  await code.decideOnCard("Show all the edits that wait");
  await expect(code.tab("Edits Waiting in Turn 1")).toBeVisible();
  await code.decideOnCard("Approve all");
  await code.finished("Both");
  await expect(code.tab("")).toHaveCount(0);

  await code.view.getByRole("button", { name: "Review changes" }).click();
  await code.tab("Changes in Turn 1").dblclick();
  await code.command("Countersign: Show Log");
  await expect(code.tab("")).toHaveText([/Changes in Turn 1/, "Audit Trail"]);
  await code.page.reload();
  await code.finished("Both");
  await expect(code.tab("")).toHaveCount(0);
  // The agent is not running since the reload, and has yet to list its commands.
  await code.composer.fill("/");
  await expect(code.view.getByRole("option", { name: /^\/compact/ })).toBeVisible();
});

test("a narrow side bar keeps a file's name, a card's heading and a diff's signs readable", async ({
  open,
  project,
  model,
}) => {
  const file = "src/shop/checkout/payment/till.py";
  project.write(file, "old\n");
  const call = "        a_name_that_is_too_long_for_one_row()";
  await model.script(read(file), together(edit(file, "old", call), write("b.txt", "b\n")));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toHaveCount(2);
  const usual = await code.resizeSideBar(200);
  try {
    const card = code.card.first();
    await expect.poll(async () => (await card.boundingBox()).width).toBeLessThan(200);
    await expect(card.getByRole("button", { name: "Show all the edits" })).toBeInViewport({ ratio: 1 });
    expect((await card.getByRole("heading").boundingBox()).height).toBeLessThan(45);
    const rowsOfSignAndName = await card.locator(".inserted").evaluate((line) => {
      const text = line.ownerDocument
        .createTreeWalker(line, line.ownerDocument.defaultView.NodeFilter.SHOW_TEXT)
        .nextNode();
      const range = line.ownerDocument.createRange();
      range.setStart(text, 0);
      range.setEnd(text, text.data.indexOf("a") + 1);
      return range.getClientRects().length;
    });
    expect(rowsOfSignAndName).toBe(1);
    const name = code.view.locator(".tool").getByText("/till.py", { exact: true });
    await name.scrollIntoViewIfNeeded();
    await expect(name).toBeInViewport({ ratio: 0.9 });
  } finally {
    await code.resizeSideBar(usual);
  }
});

test("a card whose diff holds an amendment offers the agent's own proposal", async ({ open, project, model }) => {
  project.write("a.txt", "old\n");
  await model.script(edit("a.txt", "old", "new"));
  const code = await open();
  await code.startTurn();
  await code.review();
  await code.goToEndOf("new", code.proposed);
  await code.keyboard.type(" and mine");
  await expect(code.card).toContainText("new and mine");
  await code.decideOnCard("Go back to the agent's proposal");
  await expect(code.card).not.toContainText("and mine");
  await code.decideOnCard("Approve");
  await code.finished();
  expect(project.read("a.txt")).toBe("new\n");
});
