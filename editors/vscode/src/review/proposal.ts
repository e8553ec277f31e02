// One proposed edit or plan, open in an editor where the user can amend it.

import * as path from "node:path";
import * as vscode from "vscode";
import { openDocument, sameUri, saveAsIs, standIn, tabsWhere } from "../editor";
import { Failure } from "../messages";
import type { Decision, Hunk, Lines, Review } from "../protocol";
import type { Server } from "../server";

export const PROPOSED_SCHEME = "countersign-proposed";
/** The left side is a read-only copy, because saving a diff saves both of its sides. */
export const CURRENT_SCHEME = "countersign-current";

export class Proposal {
  readonly uri: vscode.Uri;
  readonly currentUri: vscode.Uri;
  /** What the file system serves for `uri`. */
  stored: string;
  modified = Date.now();
  /** The review that the text on screen was made from. It stays behind `latest` while the user is typing. */
  shown: Review;
  /** The hunks of `shown`, with their `proposed` lines following the user's typing. */
  hunks: Hunk[];
  private wasSaved = false;
  /** `void` is an approval that went away under amendments, which stay on screen. */
  state: "pending" | "deciding" | "closing" | "void" = "pending";

  constructor(
    private readonly server: Server,
    public latest: Review,
    private readonly changed: (proposal: Proposal) => void,
  ) {
    const { id, edit } = latest.approval;
    this.uri = edit
      ? standIn(PROPOSED_SCHEME, edit, id)
      : vscode.Uri.from({ scheme: PROPOSED_SCHEME, path: "/Plan.md", query: id });
    this.currentUri = this.uri.with({ scheme: CURRENT_SCHEME });
    this.shown = latest;
    this.hunks = latest.edit?.hunks ?? [];
    this.stored = latest.edit?.proposed ?? latest.approval.detail;
  }

  get id(): string {
    return this.latest.approval.id;
  }

  get document(): vscode.TextDocument | undefined {
    return openDocument(this.uri);
  }

  get tabs(): vscode.Tab[] {
    return tabsWhere((uri) => sameUri(uri, this.uri));
  }

  /** It has no tab of its own in a draft's multi-file editor. */
  get isOnScreen(): boolean {
    return this.tabs.length > 0 || vscode.window.visibleTextEditors.some(({ document }) => document === this.document);
  }

  /** Names what is on screen. */
  get reference(): Decision {
    return { id: this.id, digest: this.shown.approval.digest };
  }

  /** The user's text, where the server does not have it yet. */
  get amendment(): string | undefined {
    const document = this.document;
    if (document?.isDirty) return document.getText();
    return this.latest.edit || this.stored === this.latest.approval.detail ? undefined : this.stored;
  }

  /** Whether closing it would lose typing. A draft itself holds what was saved to it. */
  get holdsTyping(): boolean {
    return Boolean(this.document?.isDirty) || (this.wasSaved && !this.latest.approval.edit?.draft && this.isOnScreen);
  }

  async reveal(): Promise<void> {
    const document = await vscode.workspace.openTextDocument(this.uri, { encoding: "utf8" });
    const options = { preview: false, viewColumn: this.tabs[0]?.group.viewColumn };
    const edit = this.latest.approval.edit;
    if (!edit) {
      await vscode.window.showTextDocument(document, options);
      return;
    }
    const kind = { added: "Proposed New File", modified: "Proposed", deleted: "Proposed Deletion" }[edit.change];
    const title = `${path.posix.basename(this.uri.path)} (${kind})`;
    await vscode.commands.executeCommand("vscode.diff", this.currentUri, this.uri, title, options);
  }

  async refresh(): Promise<void> {
    this.latest = await this.server.request("countersign/review", { id: this.id });
    this.sync();
  }

  /** Brings the screen up to `latest`, unless that would discard the user's typing. */
  sync(): void {
    const edit = this.latest.edit;
    const document = this.document;
    if (edit && !document?.isDirty) {
      if (this.stored !== edit.proposed) this.store(edit.proposed);
      if (!document || this.showsLatest()) {
        this.shown = this.latest;
        this.hunks = edit.hunks;
      }
    }
    this.changed(this);
  }

  follow(changes: readonly vscode.TextDocumentContentChangeEvent[]): void {
    for (const { range, text } of changes) {
      const added = text.split("\n").length - 1 - (range.end.line - range.start.line);
      const move = (line: number) => (line > range.start.line ? Math.max(line + added, range.start.line) : line);
      this.hunks = this.hunks.map((hunk) => ({
        ...hunk,
        proposed: { start: move(hunk.proposed.start), end: move(hunk.proposed.end) },
      }));
    }
    this.sync();
  }

  /** Saving amends the proposal and leaves it pending. */
  async save(text: string): Promise<void> {
    if (this.state === "void") throw new Failure("This proposal is no longer pending, so it cannot be saved.");
    if (this.state !== "closing" && this.shown.edit && text !== this.stored) {
      const { id, digest } = this.latest.approval;
      this.latest = await this.server.send("countersign.amend", { id, digest, text, base: this.shown.edit.base });
    }
    this.wasSaved ||= text !== this.stored;
    this.store(text);
  }

  /** Adds the user's amendment to a decision that can carry one. */
  withAmendment(decision: Decision): Decision {
    const text = this.amendment;
    if (text === undefined || !this.knows(decision)) return decision;
    return { ...decision, digest: this.latest.approval.digest, text, base: this.shown.edit?.base };
  }

  /** Saves with no formatter, which needs the proposal in a tab of its own for a moment. */
  async saveAmendment(): Promise<void> {
    // The workbench gives a dirty document a plain tab by itself.
    const hadTab = !this.latest.edit || this.tabs.some(({ input }) => input instanceof vscode.TabInputTextDiff);
    if (this.document) await saveAsIs(this.document, () => this.reveal());
    if (!hadTab) await vscode.window.tabGroups.close(this.tabs);
  }

  /** Saves the user's amendment, and points the decision at the result. */
  async afterSaving(decision: Decision): Promise<Decision> {
    const document = this.document;
    if (!document?.isDirty || !this.knows(decision)) return decision;
    const onScreen = decision.digest === this.reference.digest;
    const lines = this.hunks.find(({ index }) => onScreen && index === decision.hunk)?.proposed;
    await this.saveAmendment();
    const hunk = lines && this.latest.edit?.hunks.find(({ proposed }) => overlap(proposed, lines));
    if (!this.showsLatest() || (decision.hunk != null && !hunk)) {
      throw new Failure("Your amendment was saved and the changes have moved. Look at them, then decide again.");
    }
    return { ...decision, digest: this.latest.approval.digest, hunk: hunk?.index };
  }

  hunkAt(line: number): Hunk | undefined {
    return this.hunks.find(({ proposed }) => overlap(proposed, { start: line, end: line + 1 }));
  }

  async close(): Promise<void> {
    this.state = "closing";
    // A dirty tab would ask before it closes.
    if (this.document?.isDirty) await this.document.save();
    await vscode.window.tabGroups.close(this.tabs, true);
  }

  /** A decision about other content goes on unchanged, for the server to refuse. */
  private knows({ digest }: Decision): boolean {
    return digest === this.shown.approval.digest || digest === this.latest.approval.digest;
  }

  private showsLatest(): boolean {
    // The editor gives every line of a document the same ending.
    const unified = (text?: string) => text?.replace(/\r\n?/g, "\n");
    return unified(this.document?.getText()) === unified(this.latest.edit?.proposed);
  }

  private store(text: string): void {
    this.stored = text;
    this.modified = Math.max(Date.now(), this.modified + 1);
  }
}

/** An empty range, which is a deletion, counts as the line that follows it. */
function overlap(a: Lines, b: Lines): boolean {
  return a.start < Math.max(b.end, b.start + 1) && b.start < Math.max(a.end, a.start + 1);
}
