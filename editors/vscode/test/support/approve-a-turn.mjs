// Starts a turn in a running code-server, and approves an edit and a command: `node approve-a-turn.mjs URL`.
// `cargo xtask dist --check` uses it on an installed package.

import { chromium, expect } from "@playwright/test";
import * as tools from "./tools.mjs";
import { Workbench } from "./workbench.mjs";

const browser = await chromium.launch({
  executablePath: tools.chromium(),
  args: ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage({ viewport: { width: 1360, height: 820 }, locale: "en-US" });
page.setDefaultTimeout(180_000);
const patiently = expect.configure({ timeout: 180_000 });
try {
  await page.goto(process.argv[2]);
  const code = new Workbench(page);
  await code.status.getByText("Countersign", { exact: true }).waitFor();
  await code.startTurn();
  await code.card.getByRole("button", { name: "Review" }).click();
  await code.proposed.waitFor();
  await code.titleButton(/^Approve/).click();
  await patiently(code.card.locator("pre")).toHaveText("cp notes.txt copy.txt");
  await code.decideOnCard(/^(Approve|Run)/);
  await patiently(code.view.getByRole("status")).toContainText("Turn completed");
} finally {
  await page.screenshot({ path: `${tools.repository}/target/tmp/screens/packaged-vscode.png` });
  await browser.close();
}
