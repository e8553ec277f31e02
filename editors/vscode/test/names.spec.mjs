// Files whose names are not UTF-8, which the editor itself cannot open.

import fs from "node:fs";
import { expect, test } from "./support/fixtures.mjs";
import { bash, say } from "./support/model.mjs";

test("a draft of names that are not UTF-8 lands, and one of them is undone", async ({ open, project, model }) => {
  const files = ["caf\xe8.txt", "caf\xe9.txt", "two\nlines #1?.txt"].map((name) =>
    Buffer.from(project.path(name), "latin1"),
  );
  const texts = () => files.map((file) => fs.readFileSync(file, "utf8"));
  files.forEach((file, index) => fs.writeFileSync(file, `old${index}\n`));
  await model.script(bash("sed -i s/old/new/ ./*"), say("Renewed"));
  const code = await open();
  await code.command("Countersign: Choose Mode…");
  await code.pick("Draft");
  await code.startTurn();
  await expect(code.card).toContainText("Land this draft?", { timeout: 90_000 });
  for (const name of ["caf\\xE8.txt", "caf\\xE9.txt", "two⟨U+000A⟩lines"]) await expect(code.card).toContainText(name);

  await code.review();
  await expect(code.tab("Draft")).toContainText("3 files");
  for (const text of ["caf\\xE8.txt", "caf\\xE9.txt", "two⟨U+000A⟩lines", "new0", "new1", "new2"])
    await expect(code.editor).toContainText(text);
  await code.picture("names");
  await code.titleButton("Land Draft").click();
  await expect.poll(texts).toEqual(["new0\n", "new1\n", "new2\n"]);
  await code.serverIsIdle();

  await code.command("Countersign: Undo One File…");
  await code.pick("caf\\xE9.txt");
  await expect.poll(texts).toEqual(["new0\n", "old1\n", "new2\n"]);
  // The fixture removes files by their names as text.
  for (const file of files) fs.rmSync(file);
});
