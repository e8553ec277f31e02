// One proposed edit or plan in an editor: typing goes to the server's review, and the review comes back.

import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { replaceText, standIn, tabsWhere, unified } from "../editor";
import { Failure, report } from "../messages";
import type { Approval, Decision, Hunk, LineComment, Lines, Review } from "../protocol";
import type { Server } from "../server";

export const PROPOSED_SCHEME = "countersign-proposed";
/** The left side is a read-only copy, because saving a diff saves both of its sides. */
export const CURRENT_SCHEME = "countersign-current";
const PAUSE_MS = 400;
const RELOAD_MS = 2000;

export function proposedUri({ id, edit }: Approval): vscode.Uri {
  return standIn(PROPOSED_SCHEME, { uri: edit?.uri, path: edit?.renamedTo ?? edit?.path ?? "Plan.md" }, id);
}

export class Proposal {
  readonly uri: vscode.Uri;
  readonly currentUri: vscode.Uri;
  /** What the file system serves for `uri`. The editor reloads a clean document when `modified` rises. */
  stored: string;
  modified = 0;
  /** The review that the text on screen was made from. It stays behind `latest` while the user is typing. */
  shown: Review;
  /** `void` is an approval that went away under amendments, which stay on screen. */
  state: "pending" | "deciding" | "closing" | "void" = "pending";
  wasAmended = false;
  /** The user's text, until the server has it. */
  typed: string | undefined;
  /** The hunks of each digest that only typing has replaced, with their lines following that typing. */
  private readonly places = new Map<string, Hunk[]>();
  /** The server's texts on their way into the document, whose arrival is not typing. */
  private readonly incoming = new Set<string>();
  private hasMatched = false;
  private readonly deferred = new Map<unknown, () => Promise<void>>();
  private sending: Promise<unknown> = Promise.resolve();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly server: Server,
    public latest: Review,
    private readonly changed: (proposal: Proposal) => void,
  ) {
    this.uri = proposedUri(latest.approval);
    this.currentUri = standIn(CURRENT_SCHEME, latest.approval.edit ?? { path: "Plan.md" }, this.id);
    this.shown = latest;
    this.stored = this.text;
  }

  get id(): string {
    return this.latest.approval.id;
  }

  get document(): vscode.TextDocument | undefined {
    return vscode.workspace.textDocuments.find(({ uri }) => uri.query === this.id && uri.scheme === PROPOSED_SCHEME);
  }

  get tabs(): vscode.Tab[] {
    return tabsWhere(({ scheme, query }) => query === this.id && scheme === PROPOSED_SCHEME);
  }

  get hunks(): Hunk[] {
    return this.places.get(this.shown.approval.digest) ?? this.shown.edit?.hunks ?? [];
  }

  private get text(): string {
    return unified(this.latest.edit?.proposed ?? this.latest.approval.detail);
  }

  /** A new tab opens at the first hunk to decide. With none left, the first hunk has the lens that decides it again. */
  async reveal(preserveFocus = false): Promise<void> {
    const [tab] = this.tabs;
    const first =
      this.shown.edit?.conflicts[0] ?? this.hunks.find(({ state }) => state === "undecided") ?? this.hunks[0];
    const selection = first && !tab ? new vscode.Range(first.proposed.start, 0, first.proposed.start, 0) : undefined;
    const options = { preview: false, preserveFocus, selection, viewColumn: tab?.group.viewColumn };
    const edit = this.latest.approval.edit;
    if (!edit) return void (await vscode.window.showTextDocument(this.uri, options));
    const kind = { added: "Proposed New File", modified: "Proposed", deleted: "Proposed Deletion" }[edit.change];
    const title = `${path.posix.basename(this.uri.path)} (${edit.renamedTo ? "Proposed Rename" : kind})`;
    await vscode.commands.executeCommand("vscode.diff", this.currentUri, this.uri, title, options);
  }

  async refresh(): Promise<void> {
    this.take(await this.server.request("countersign/review", { id: this.id }));
  }

  /** Resolves once the editor has the latest review's text, or has had time enough to load it. */
  async whenShown(): Promise<void> {
    const deadline = Date.now() + RELOAD_MS;
    while (this.shown !== this.latest && Date.now() < deadline) await sleep(10);
  }

  /** Brings the screen up to the review, unless that would discard the user's typing. */
  take(review = this.latest): void {
    if (review.approval.digest !== this.latest.approval.digest && this.typed === undefined) this.places.clear();
    this.latest = review;
    const { document, text } = this;
    const onScreen = document && unified(document.getText());
    // A dirty document that was never in step has been restored from the last window.
    if (document?.isDirty && !this.hasMatched) this.typed ??= onScreen;
    this.hasMatched ||= onScreen === text || this.typed !== undefined;
    if (this.typed === undefined && (onScreen ?? text) === text) {
      if (!document) this.stored = text;
      this.shown = review;
      this.places.set(review.approval.digest, review.edit?.hunks ?? []);
      this.incoming.clear();
    } else if (this.typed === undefined && document && !this.incoming.has(text)) {
      this.incoming.add(text);
      if (document.isDirty) void replaceText(document, (this.stored = text)).then(() => this.incoming.delete(text));
      else this.store(text);
    }
    this.changed(this);
  }

  follow({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
    const text = unified(document.getText());
    if (contentChanges.length > 0 && !this.incoming.delete(text)) {
      this.typed = text;
      this.sendAfterPause();
    }
    for (const { range, text } of contentChanges) {
      const added = text.split("\n").length - 1 - (range.end.line - range.start.line);
      const move = (line: number) => (line > range.start.line ? Math.max(line + added, range.start.line) : line);
      const moved = (it: Hunk) => ({ ...it, proposed: { start: move(it.proposed.start), end: move(it.proposed.end) } });
      for (const [digest, hunks] of this.places) this.places.set(digest, hunks.map(moved));
    }
    this.take();
  }

  /** Saving amends the proposal at once, and leaves it pending. */
  async save(text: string): Promise<void> {
    if (this.state === "void") throw new Failure("This proposal is no longer pending, so it cannot be saved.");
    await this.flush();
    this.store(text);
  }

  /** Runs `job` with the next amendment, in place of an earlier one with that key. */
  defer(key: unknown, job: () => Promise<void>): void {
    this.deferred.set(key, job);
    this.sendAfterPause();
  }

  /** Hands the server all that the user has typed. */
  flush(): Promise<void> {
    clearTimeout(this.timer);
    const sent = this.sending.then(async () => {
      if (this.state === "void" || this.state === "closing") return;
      await this.amend();
      for (const [key, job] of this.deferred) if (this.deferred.delete(key)) await job();
    });
    this.sending = sent.catch(() => undefined);
    return sent;
  }

  async comment(comment: LineComment): Promise<void> {
    const { id, digest } = this.latest.approval;
    const text = this.document?.getText();
    this.take(await this.server.send("countersign.comment", { id, digest, text, comments: [comment] }));
  }

  /** Points a decision from before the user's typing at the result. Any other goes on for the server to judge. */
  updated(decision: Decision): Decision {
    const { digest } = this.latest.approval;
    const hunks = this.places.get(decision.digest);
    if (!hunks || decision.digest === digest || decision.conflict != null) return decision;
    if (decision.hunk == null) return { ...decision, digest };
    const before = hunks.find(({ index }) => index === decision.hunk);
    const now = before && this.hunkAt(before.proposed.start, before.proposed.end);
    const settles = ({ actions }: Hunk) => actions.some((action) => action.settles);
    if (!now || this.shown !== this.latest || (settles(now) && !settles(before))) {
      throw new Failure("Your amendment has moved the hunks. Look at them, then decide again.");
    }
    return { ...decision, digest, hunk: now.index };
  }

  hunkAt(start: number, end = start + 1): Hunk | undefined {
    return this.hunks.find(({ proposed }) => overlap(proposed, { start, end }));
  }

  async close(): Promise<void> {
    // A dirty tab would ask before it closes.
    if (this.document?.isDirty) await this.document.save();
    if (this.tabs.length > 0) await vscode.window.tabGroups.close(this.tabs, true);
  }

  private sendAfterPause(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.flush().catch(report), PAUSE_MS);
  }

  private async amend(): Promise<void> {
    const text = this.typed;
    if (text === undefined) return;
    this.wasAmended = true;
    if (text !== this.text) {
      const { id, digest } = this.latest.approval;
      if (!this.places.has(digest)) this.places.set(digest, []);
      this.latest = await this.server.send("countersign.amend", { id, digest, text, base: this.shown.edit?.base });
    }
    if (this.typed === text) this.typed = undefined;
    this.take();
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
