// The conversation view, and what goes with a prompt.

import { expect, test } from "./support/fixtures.mjs";
import { bash, say, together, use, write } from "./support/model.mjs";

test("the model's Markdown is rendered, and is never HTML, an image or a command link", async ({
  open,
  project,
  model,
}) => {
  project.write("src/cart.py", "first\nsecond\nthird\n");
  for (const file of ["src/shop/till.py", "src/twin.py", "lib/twin.py"]) project.write(file, "first\nsecond\n");
  await model.script(
    say(
      [
        "**Bold**, <b id=raw>markup</b> and <script>document.title = 'ran'</script>",
        "![chart](https://example.invalid/chart.png) [run](command:workbench.action.closeWindow)",
        "See `src/cart.py:3`, not `src/gone.py` or [this](../../data/User/settings.json).",
        'Also `till.py:2`, not `twin.py:1`, and File "src/cart.py", line 1, in src/cart.py::test_sum',
        "```python\nreturn 42\n```",
      ].join("\n\n"),
    ),
  );
  const code = await open();
  await code.startTurn("<i>Explain</i>");
  await code.finished("**Bold**");

  const log = code.view.getByRole("log");
  await expect(log.getByRole("article", { name: "You" })).toHaveText("<i>Explain</i>");
  await expect(log.locator("strong")).toHaveText("Bold");
  await expect(log).toContainText("<b id=raw>markup</b>");
  await expect(log.locator("img, script, b, i")).toHaveCount(0);
  await expect(log.locator("pre .hljs-keyword")).toHaveText("return");
  await expect(log.getByRole("link")).toHaveText([
    "Image: chart",
    "src/cart.py:3",
    "till.py:2",
    'src/cart.py", line 1',
    "src/cart.py::test_sum",
  ]);
  await log.getByRole("link", { name: "till.py:2" }).click();
  await expect(code.tab("till.py")).toBeVisible();
  await log.getByRole("link", { name: "src/cart.py:3" }).press("Enter");
  await expect(code.tab("cart.py")).toBeVisible();
  await expect(code.page.locator(".statusbar")).toContainText("Ln 3");
  await code.picture("markdown");
});

test("the composer completes mentions and commands, shows attachments and withholds a secret", async ({
  open,
  project,
  model,
}) => {
  project.write("src/my cart.txt", "the-cart-contents\n");
  project.write("notes.txt", "selected-line\nother-line\n");
  project.write(".env", "KEY=planted-secret\n");
  const code = await open();
  await code.openFile(project.path("notes.txt"));
  await code.keyboard.press("Shift+ArrowDown");
  await code.command("Countersign: Ask About Selection");
  await expect(code.composer).toBeFocused();
  const chips = code.view.getByRole("list", { name: "Attachments" }).getByRole("listitem");
  await expect(chips).toHaveText([/notes\.txt/]);

  await code.keyboard.type("Compare @myca");
  await expect(code.view.getByRole("option", { selected: true })).toContainText("my cart.txt");
  await code.keyboard.press("Enter");
  await code.keyboard.type("with @.env please");
  await expect(chips).toHaveText([/notes\.txt/, /my cart\.txt/, /\.env.*withheld/]);
  await code.picture("attachments");
  await code.keyboard.press("Enter");
  await code.finished();
  await expect(code.composer).toBeEmpty();
  const told = await model.told();
  expect(told).toContain("selected-line");
  expect(told).toContain("the-cart-contents");
  expect(told).not.toContain("other-line");
  expect(told).not.toContain("planted-secret");

  await code.keyboard.type("/compa");
  await expect(code.view.getByRole("option").first()).toContainText("compact");
  await code.picture("completion");
});

test("a quick fix sends another tool's problem to the agent", async ({ open, project, model }) => {
  project.write("data.json", '{\n  "a": 1\n  "b": 2\n}\n');
  const code = await open();
  await code.openFile(project.path("data.json"));
  await code.editor.locator(".squiggly-error").waitFor();
  await code.keyboard.press("F8");
  await code.editor.locator(".lightBulbWidget, .glyph-margin-widgets [class*=lightbulb]").first().waitFor();
  await code.keyboard.press("Control+.");
  await code.chooseAction("Fix with Countersign");
  await code.finished();
  expect(await model.told()).toContain("Expected comma");
});

test("a stored rule covers the next command until it is revoked, and output is kept", async ({
  open,
  project,
  model,
}) => {
  await model.script(
    bash("mkdir -v first"),
    bash("mkdir -v first/inner"),
    say("Made both"),
    bash("mkdir -v first/again"),
  );
  const code = await open();
  await code.startTurn();
  await code.review();
  await expect(code.editor).toContainText(/mkdir\s-v\sfirst/);
  await code.picture("command-page");
  await code.allowOnCard(/Always allow.*mkdir/);
  await code.finished("Made both");
  await expect(code.page.locator(".tabs-container .tab")).toHaveCount(0);
  const second = code.view.locator("details", { hasText: "first/inner" });
  await second.locator("summary").press("Enter");
  await expect(second.getByLabel("Output")).toContainText("created directory");
  await expect(second).toContainText(/rule/);
  await code.picture("output");

  await code.command("Countersign: Manage Rules…");
  await code.quickInput.getByRole("option", { name: /mkdir/ }).click();
  await code.dialog.getByRole("button", { name: "Revoke" }).click();
  await expect(code.input).toHaveAttribute("placeholder", "There are no rules yet");
  await code.keyboard.press("Escape");
  await code.startTurn();
  await expect(code.card).toContainText("first/again");
  expect(project.read("first/again")).toBeUndefined();
});

test("a command's card names its host and login, and another host asks while it waits", async ({
  open,
  machine,
  model,
}) => {
  machine.write("home/.ssh/id_ed25519", "a key");
  const line = "ssh -V forge.example; bash -c ': > /dev/tcp/thief.example/443'";
  await model.script(bash(line), say("It was refused"));
  const code = await open();
  await code.startTurn();
  await expect(code.card).toContainText("It can reach forge.example:22.");
  await expect(code.card).toContainText("It can use your ssh login.");
  await code.picture("access");
  await code.decideOnCard(/^Approve$/);
  await expect(code.card).toContainText("wants to reach thief.example:443");
  await code.picture("connection");
  await code.decideOnCard(/^Reject$/);
  await code.answer("Reject", "Not that host");
  await code.finished("It was refused");
  const row = code.view.locator("details", { hasText: "ssh -V" });
  await row.locator("summary").press("Enter");
  await expect(row).toContainText("not allowed to reach thief.example:443");
  await code.picture("refused-host");
});

test("questions take several choices and free text, and close when they are withdrawn", async ({ open, model }) => {
  const question = (text, multiSelect, ...labels) => ({
    question: text,
    header: "Choice",
    multiSelect,
    options: labels.map((label) => ({ label, description: `Use ${label}` })),
  });
  const questions = [
    question("Which formats?", true, "JSON", "TOML", "YAML"),
    question("Which name?", false, "alpha", "beta"),
  ];
  await model.script(use("AskUserQuestion", { questions }));
  const code = await open();
  await code.startTurn();
  await expect(code.card.getByRole("listitem").first()).toHaveText("JSON Use JSON");
  await code.card.getByRole("button", { name: "Answer…" }).click();
  await code.pick("JSON");
  await code.pick("YAML");
  await code.picture("question");
  await code.answer("Which formats?", "CSV");
  await code.answer("Which name?", "alphabet soup");
  await code.finished();
  expect(await model.told()).toMatch(/JSON, YAML, CSV[^]*alphabet soup/);

  await model.script(use("AskUserQuestion", { questions }));
  await code.startTurn();
  await code.card.getByRole("button", { name: "Answer…" }).click();
  await code.row("JSON").waitFor();
  await code.view.getByRole("button", { name: "Interrupt" }).click();
  await expect(code.quickInput).toBeHidden();
});

test("a plan opens as Markdown and can be amended, and its card follows", async ({ open, model }) => {
  const code = await open();
  await code.command("Countersign: Choose Mode…");
  await code.pick("Plan");
  await code.startTurn();
  await code.finished();
  // The agent names the file that the model is to write its plan in.
  const [file] = /\S*\/\.claude\/plans\/\S*/.exec(await model.told());
  await model.script(write(file, "# The plan\n\n[//]: # (and more)\n\n1. Measure\n"), use("ExitPlanMode", {}));
  await code.startTurn();
  await expect(code.card).toContainText("(and more)");
  await code.card.getByRole("button", { name: "Review" }).click();
  await expect(code.tab("Plan.md")).toBeVisible();
  await code.picture("plan");
  await code.goToEndOf("Measure");
  await code.keyboard.type(" twice");
  await expect(code.card).toContainText("Measure twice");
  await code.keyboard.type(", cut once");
  await code.titleButton(/^Approve/).click();
  await code.finished();
  await expect(code.tab("Plan.md")).toBeHidden();
  expect(await model.told()).toContain("Measure twice, cut once");
});

test("a transcript of 5,000 messages keeps a bounded page, and earlier ones load on request", async ({
  open,
  model,
}) => {
  await model.script(together(...Array.from({ length: 5000 }, (_, index) => say(`Message **${index + 1}**`))));
  const code = await open();
  await code.startTurn();
  const messages = code.view.getByRole("article", { name: "Agent" });
  await expect(messages.last()).toHaveText("Message 5000", { timeout: 120_000 });
  await expect(messages.last()).toBeInViewport();
  await expect(messages).toHaveCount(300);
  await code.view.getByRole("button", { name: "Show earlier messages" }).click();
  await expect(messages.first()).toHaveText("Message 4601");
  await expect(messages.nth(100)).toBeInViewport();
});
