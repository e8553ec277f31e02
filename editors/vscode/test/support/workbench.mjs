// The parts of a VS Code window, and what a person does with them.

import path from "node:path";
import { expect } from "@playwright/test";

export class Workbench {
  constructor(page) {
    this.page = page;
    this.keyboard = page.keyboard;
    this.status = page.locator('.statusbar-item[id$="countersign.status"]');
    this.quickInput = page.locator(".quick-input-widget");
    this.input = this.quickInput.locator(".quick-input-box input");
    this.dialog = page.locator(".monaco-dialog-box");
    this.editor = page.locator(".editor-group-container.active .editor-container");
    this.proposed = this.editor.locator(".monaco-diff-editor .editor.modified");
    this.current = this.editor.locator(".monaco-diff-editor .editor.original");
    this.pending = page.getByRole("tree", { name: "Pending Approvals" }).getByRole("treeitem");
    this.view = page.frameLocator('iframe.webview.ready[src*="extensionId=countersign"]').frameLocator("#active-frame");
    this.composer = this.view.getByRole("textbox", { name: "Prompt" });
    this.card = this.view.locator(".card");
  }

  tab(name) {
    return this.page.locator(".tabs-container .tab", { hasText: name });
  }

  toast(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  titleButton(name) {
    return this.page.locator(".editor-group-container.active .editor-actions").getByRole("button", { name });
  }

  /** The lenses of the active editor that have this title. */
  lens(title, editor = this.editor) {
    const hasText = new RegExp(`^\\s*${title.replaceAll(" ", "\\s")}\\s*$`);
    return editor.locator(".codelens-decoration > *", { hasText });
  }

  /** Takes as long as a person who looks at what has come up. Until then, the extension lets nothing decide it. */
  async look() {
    await this.page.waitForTimeout(450);
  }

  async clickLens(title, editor) {
    await this.lens(title, editor).waitFor();
    if (title.includes("hunk")) await this.look();
    await this.lens(title, editor).click();
  }

  /** Opens a file from the pending list. VS Code drops a click on a row that it is redrawing. */
  async openPending(name) {
    await expect(async () => {
      await this.pending.filter({ hasText: name }).click();
      await expect(this.tab(`${name} (Proposed`).and(this.page.locator(".active"))).toBeVisible({ timeout: 5000 });
    }).toPass({ timeout: 60_000 });
  }

  /** One file's part of the multi-file editor. */
  entry(name) {
    return this.editor.locator(".multiDiffEntry", { has: this.page.locator(".header", { hasText: name }) });
  }

  row(label) {
    return this.quickInput.locator(".quick-input-list .label-name").getByText(label, { exact: true }).first();
  }

  /** Clicks a row of the open quick pick. Enter would race with the filter. */
  async pick(label) {
    await this.row(label).click();
  }

  async command(title) {
    // An editor that is still opening takes the focus, which closes the palette.
    await expect(async () => {
      await this.keyboard.press("F1");
      await this.input.fill(`>${title}`, { timeout: 5000 });
      await this.row(title).click({ timeout: 10_000 });
    }).toPass({ timeout: 40_000 });
  }

  /** code-server can open a workspace file without its folders, for no known reason. */
  async reloadUntilRootsShow(names) {
    const explorer = this.page.getByRole("tree", { name: "Files Explorer" });
    let loads = 0;
    await expect(async () => {
      if (loads++ > 0) await this.page.reload();
      for (const name of names) await explorer.getByRole("treeitem", { name, exact: true }).waitFor();
    }).toPass({ timeout: 120_000 });
  }

  /** Takes an absolute path, since the search by name keeps an old list of files. */
  async openFile(name) {
    await this.keyboard.press("F1");
    await this.input.fill(name);
    await this.pick(path.basename(name));
    // The pointer is left on a tab, whose tooltip would cover the first line.
    await this.page.mouse.move(0, 0);
    await expect(this.tab(path.basename(name)).and(this.page.locator(".active"))).toBeVisible();
    await this.editor.locator(".view-line").first().waitFor();
  }

  async answer(title, text) {
    await this.quickInput.locator(".quick-input-title", { hasText: title }).waitFor();
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  async startTurn(prompt = "Go on") {
    await this.command("Countersign: Start Turn");
    await this.answer("Start Turn", prompt);
  }

  /** Opens the oldest pending approval from the status bar. */
  async review() {
    await expect(this.status).toContainText("waiting");
    await this.status.click();
  }

  /** Clicks a card's button, as late as a person who has read the card would. */
  async decideOnCard(name) {
    await this.card.getByRole("button", { name }).first().click({ delay: 450 });
  }

  async allowOnCard(name) {
    await this.card.getByText("Always allow…").first().click();
    await this.picture("rules");
    await this.decideOnCard(name);
  }

  /** Puts the cursor at the end of the line that has `text`. */
  async goToEndOf(text, editor = this.editor) {
    // Lenses move the lines below them when they appear.
    if (editor !== this.editor) await editor.locator(".codelens-decoration > *").first().waitFor();
    await editor
      .locator(".view-lines:not(.line-delete) > .view-line", { hasText: text })
      .first()
      .click({ position: { x: 4, y: 8 } });
    await this.keyboard.press("End");
  }

  async typeComment(line, text) {
    await this.goToEndOf(line, this.proposed);
    await this.command("Comments: Add Comment on Current Selection");
    await this.page.locator(".review-widget .view-lines:visible").last().click();
    await this.keyboard.type(text);
  }

  async comment(line, text) {
    await this.typeComment(line, text);
    await this.page.locator(".review-widget .monaco-button", { hasText: "Add Comment" }).click();
    await expect(this.page.locator(".review-comment")).toContainText(text);
  }

  /** Chooses an entry of the open quick-fix menu, which ignores clicks until the mouse has moved. */
  async chooseAction(title) {
    const row = this.page.locator(".action-widget .monaco-list-row", { hasText: title }).first();
    await row.waitFor();
    const { x, y, width, height } = await row.boundingBox();
    await this.page.mouse.move(x + width / 2, y + height / 2, { steps: 4 });
    await row.click();
  }

  /** Drags the side bar's edge, and returns the width that it had. */
  async resizeSideBar(to) {
    const { x, width } = await this.page.locator(".part.sidebar").boundingBox();
    await this.page.mouse.move(x + width, 400);
    await this.page.mouse.down();
    await this.page.mouse.move(x + to, 400, { steps: 5 });
    await this.page.mouse.up();
    return width;
  }

  async serverIsIdle() {
    await expect(this.status).toHaveText(/^\s*Countersign( · .*)?$/, { timeout: 120_000 });
  }

  /** A new conversation takes its settings from the last one. */
  async chooseDefaults() {
    await this.view.locator(".welcome").waitFor();
    for (const [command, choice] of [
      ["Choose Agent…", "claude"],
      ["Choose Mode…", "Confirm"],
    ]) {
      const button = this.view.locator("footer").getByRole("button", { name: choice, exact: true });
      if (await button.isVisible()) continue;
      await this.command(`Countersign: ${command}`);
      await this.pick(choice);
      await button.waitFor();
    }
  }

  /** Leaves nothing running, typed or open for the next test. */
  async tidy() {
    await this.keyboard.press("Escape");
    if (/waiting|working/.test(await this.status.innerText())) await this.command("Countersign: Interrupt");
    await expect(this.status).not.toContainText(/waiting|working/);
    if (await this.composer.isVisible()) await this.composer.fill("");
    const tabs = this.page.locator(".tabs-container .tab");
    for (let open = await tabs.count(); open > 0; open = await tabs.count()) {
      await this.command("View: Revert and Close Editor");
      await expect.poll(() => tabs.count()).toBeLessThan(open);
    }
    if ((await this.toast("").count()) > 0) await this.command("Notifications: Clear All Notifications");
  }

  /** With PICTURES naming a folder, saves the window there in a dark and a light theme. */
  async picture(name) {
    if (!process.env.PICTURES) return;
    for (const [colorScheme, theme] of [
      ["dark", "vs-dark"],
      ["light", "vs"],
    ]) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.locator(`.monaco-workbench.${theme}`).waitFor();
      if (await this.composer.isVisible()) await this.view.locator(`body.vscode-${colorScheme}`).waitFor();
      await this.page.screenshot({ path: path.join(process.env.PICTURES, `${name}-${colorScheme}.png`) });
    }
  }

  /** Waits for the model's last words, and for the turn to end. */
  async finished(words = "done") {
    await expect(this.view.getByRole("status")).toContainText(`Turn completed. ${words}`);
  }
}
