// Keeps the open proposals in step with the server, and closes each when it is settled.

import * as vscode from "vscode";
import { tabsWhere } from "../editor";
import { report } from "../messages";
import type { Server } from "../server";
import { PROPOSED_SCHEME, Proposal } from "./proposal";

const LOOK_EVERY_MS = 20_000;

export class Proposals implements vscode.Disposable {
  private readonly open = new Map<string, Proposal>();
  private readonly changed = new vscode.EventEmitter<Proposal>();
  private readonly settled = new vscode.EventEmitter<Proposal>();
  readonly onDidChange = this.changed.event;
  readonly onDidSettle = this.settled.event;
  private readonly listeners: vscode.Disposable;
  private refreshing = false;
  private outdated = false;
  private lastLook = Date.now();

  constructor(private readonly server: Server) {
    this.listeners = vscode.Disposable.from(
      server.onDidChange(() => void this.refresh().catch(report)),
      vscode.window.onDidChangeVisibleTextEditors(() => void this.refresh().catch(report)),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.noteLook(textEditor.document.uri)),
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document.uri.scheme === PROPOSED_SCHEME) this.at(document.uri)?.follow(contentChanges);
      }),
    );
    // Tabs restored from the last window belong to a server that is gone. A dirty one holds the user's typing.
    const restored = tabsWhere((uri) => uri.scheme === PROPOSED_SCHEME).filter((tab) => !tab.isDirty);
    void vscode.window.tabGroups.close(restored, true);
  }

  get(id: string): Proposal | undefined {
    return this.open.get(id);
  }

  /** The proposal that either side of a diff belongs to. */
  at(uri: vscode.Uri): Proposal | undefined {
    return this.open.get(uri.query);
  }

  ofDraft(draft: string): Proposal[] {
    return [...this.open.values()].filter(({ latest }) => latest.approval.edit?.draft === draft);
  }

  async load(id: string): Promise<Proposal> {
    const review = await this.server.request("countersign/review", { id });
    const proposal = this.open.get(id) ?? new Proposal(this.server, review, (it) => this.changed.fire(it));
    this.open.set(id, proposal);
    proposal.latest = review;
    proposal.sync();
    return proposal;
  }

  /** Hands the server what the user has typed in a draft's files, and says whether there was any. */
  async saveAmendments(draft: string): Promise<boolean> {
    const amended = this.ofDraft(draft).filter(({ state, document }) => state === "pending" && document?.isDirty);
    for (const proposal of amended) await proposal.saveAmendment();
    return amended.length > 0;
  }

  /** Status changes come with each keystroke in the real file, so only one round of requests is in flight. */
  async refresh(): Promise<void> {
    this.outdated = true;
    if (this.refreshing) return;
    this.refreshing = true;
    try {
      while (this.outdated) {
        this.outdated = false;
        await Promise.all([...this.open.values()].map((proposal) => this.update(proposal)));
      }
    } finally {
      this.refreshing = false;
    }
  }

  dispose(): void {
    this.listeners.dispose();
  }

  /** Asking for a review restarts the approval's clock, so that it does not expire under the cursor. */
  private noteLook({ scheme }: vscode.Uri): void {
    if (scheme !== PROPOSED_SCHEME || Date.now() - this.lastLook < LOOK_EVERY_MS) return;
    this.lastLook = Date.now();
    void this.refresh().catch(report);
  }

  private async update(proposal: Proposal): Promise<void> {
    if (this.server.approval(proposal.id)) {
      // It can be settled before the request arrives, and then another status follows.
      if (proposal.isOnScreen) await proposal.refresh().catch((error) => this.server.output.debug(String(error)));
    } else if (proposal.state === "deciding") {
      return;
    } else if (proposal.state !== "closing" && proposal.holdsTyping) {
      proposal.state = "void";
      this.changed.fire(proposal);
    } else {
      await proposal.close();
      this.open.delete(proposal.id);
      this.settled.fire(proposal);
    }
  }
}
