// Keeps the review open after a decision: the next hunk or request takes its place, or else a page that waits for one.
// Nothing here takes the focus, since an extension cannot tell whether the user has gone to a terminal or a view.

import * as vscode from "vscode";
import { activeUri, sameUri, subscriptions, tabsWhere } from "../editor";
import { belongsTo } from "../labels";
import { report } from "../messages";
import type { Approval } from "../protocol";
import type { Server } from "../server";
import { approvalAt, prepareEditor } from "./editors";
import type { Guard } from "./guard";
import { goToHunk, undecided } from "./hunks";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

const WAITING = vscode.Uri.from({ scheme: "countersign-waiting", path: "/Next request" });
const isWaitingPage = (uri?: vscode.Uri) => uri?.scheme === WAITING.scheme;

interface Run {
  decided: Approval;
  conversation: string;
}

export class Queue {
  /** Resolves once the latest decision's successor is on screen, so that the decided editor can close. */
  moved: Promise<unknown> = Promise.resolve();
  /** It lasts as long as the waiting page is the active editor. */
  private run: Run | undefined;
  /** The request that came up last, unless it is a proposal, which may hold the user's typing. */
  private shown: { run: Run; approval: Approval } | undefined;
  /** When the user last moved the cursor with a key or the mouse. */
  private cursorMoved = -Infinity;
  private readonly pageChanged = new vscode.EventEmitter<vscode.Uri>();

  constructor(
    private readonly server: Server,
    private readonly proposals: Proposals,
    private readonly guard: Guard,
  ) {
    const update = () => void (this.run && this.inTurn(() => this.stopWaiting()).catch(report));
    subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(WAITING.scheme, {
        onDidChange: this.pageChanged.event,
        provideTextDocumentContent: () => (this.run ? this.waitingText(this.run) : ""),
      }),
      server.onDidChange(update),
      server.onDidChange(() => this.passWithdrawn()),
      vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
        const { Keyboard, Mouse } = vscode.TextEditorSelectionChangeKind;
        if (kind === Keyboard || kind === Mouse) this.cursorMoved = performance.now();
      }),
      vscode.window.tabGroups.onDidChangeTabs(update),
      vscode.window.tabGroups.onDidChangeTabGroups(update),
    );
    // One restored from the last window waits for nothing.
    void vscode.window.tabGroups.close(tabsWhere(isWaitingPage), true);
  }

  /** Runs `decide`, which tells whether it settled the approval. If that was in view, the next takes its place. */
  follow(id: string, decide: () => Promise<boolean>): Promise<void> {
    const [decided, uri] = [approvalAt(this.server), activeUri()];
    if (decided?.id !== id || decided.kind === "draft") return decide().then(() => undefined);
    const isStillInView = () => String(activeUri()) === String(uri);
    return this.inTurn(async () => {
      if (!(await decide()) || !isStillInView()) return;
      const { conversations, current } = this.server.status;
      const isDelegated = conversations.some(({ id, delegated }) => delegated && id === decided.conversation);
      const run = { decided, conversation: (isDelegated && current) || decided.conversation };
      await this.moveOn(run, isStillInView);
    });
  }

  /** Puts the cursor on the next undecided hunk, once the proposal's text shows the decision on this one. */
  followHunk(proposal: Proposal, index: number, decidedAt: number): void {
    if (undecided(proposal).every((hunk) => hunk.index === index)) return;
    void this.guard.during(proposal.id, "hunk", async () => {
      await proposal.whenShown();
      const editor = vscode.window.visibleTextEditors.find(({ document }) => document === proposal.document);
      const hunk = undecided(proposal).find((it) => it.index > index) ?? undecided(proposal)[0];
      // A user who has placed the cursor since the decision may be about to type there.
      const isInUse = proposal.typed !== undefined || this.cursorMoved > decidedAt;
      if (editor && hunk && !isInUse) goToHunk(editor, hunk);
    });
  }

  private async moveOn(run: Run, isWanted: () => boolean): Promise<void> {
    const { id, edit } = run.decided;
    this.shown = undefined;
    if (await this.showNext(run, isWanted)) {
      // A draft's file stays open to a decision, so nothing else would close it.
      if (edit?.draft) await this.proposals.get(id)?.close();
    } else if (!edit?.draft && this.isUnderWay(run) && isWanted()) {
      this.run = run;
      this.pageChanged.fire(WAITING);
      await vscode.window.showTextDocument(WAITING, { preview: false, preserveFocus: true });
      await this.stopWaiting();
    }
  }

  /** A request can go undecided, as a question about a host does when its command ends. The review goes on past it. */
  private passWithdrawn(): void {
    const { shown } = this;
    if (!shown || this.server.approval(shown.approval.id)) return;
    const isInView = () => sameUri(activeUri() ?? WAITING, shown.approval.page);
    this.inTurn(async () => {
      if (this.shown !== shown) return;
      this.shown = undefined;
      if (isInView()) await this.moveOn(shown.run, isInView);
    }).catch(report);
  }

  private inTurn(task: () => Promise<void>): Promise<void> {
    const done = this.moved.then(task);
    this.moved = done.catch(() => undefined);
    return done;
  }

  /** Another conversation's request would pass for the next of this one. The status may still list the decided one. */
  private next({ decided, conversation }: Run): Approval | undefined {
    const { status, files } = this.server;
    if (decided.edit?.draft) return files.nextUndecided(decided.edit.draft, decided.id);
    return status.approvals.find((it) => it.id !== decided.id && belongsTo(status, it, conversation));
  }

  private isUnderWay(run: Run): boolean {
    const { conversations } = this.server.status;
    return Boolean(this.next(run)) || conversations.some((it) => it.id === run.conversation && it.activity !== "idle");
  }

  private async showNext(run: Run, isWanted: () => boolean): Promise<boolean> {
    const next = this.next(run);
    // A quick pick and the multi-file editor cannot open without taking the focus.
    if (!next || next.kind === "question" || next.kind === "draft") return false;
    // It can be settled before it is fetched, and then another status follows.
    const reveal = await prepareEditor(this.server, this.proposals, next).catch(() => undefined);
    if (!reveal || !isWanted()) return false;
    await this.guard.during(next.id, "request", () => reveal(true));
    this.shown = this.proposals.get(next.id) ? undefined : { run, approval: next };
    return true;
  }

  /** Closes the waiting page if the next request has come, the turn has ended, or the user has gone elsewhere. */
  private async stopWaiting(): Promise<void> {
    const { run } = this;
    if (!run) return;
    const isInView = () => isWaitingPage(activeUri());
    if (isInView() && !(await this.showNext(run, isInView)) && this.isUnderWay(run))
      return this.pageChanged.fire(WAITING);
    this.run = undefined;
    await vscode.window.tabGroups.close(tabsWhere(isWaitingPage), true);
  }

  private waitingText(run: Run): string {
    const next = this.next(run);
    const state = next
      ? `${next.asker} is waiting for you. Countersign: Next Approval opens its ${next.kind}.`
      : "The agent is working. Its next request comes up here.";
    return `Decided: ${run.decided.title}\n\n${state}\nTo leave the review, go to another editor.\n`;
  }
}
