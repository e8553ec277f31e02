// Keeps the open proposals in step with the server, and closes each when it is settled.

import * as vscode from "vscode";
import { subscriptions, tabUri, tabsWhere } from "../editor";
import { report } from "../messages";
import type { Server } from "../server";
import { PROPOSED_SCHEME, Proposal } from "./proposal";

const LOOK_EVERY_MS = 20_000;

export class Proposals {
  private readonly open = new Map<string, Proposal>();
  private readonly changed = new vscode.EventEmitter<Proposal>();
  readonly onDidChange = this.changed.event;
  private refreshing = false;
  private outdated = false;
  private lastLook = Date.now();

  constructor(private readonly server: Server) {
    subscriptions.push(
      server.onDidChange(() => void this.refresh().catch(report)),
      vscode.window.onDidChangeVisibleTextEditors(() => void this.refresh().catch(report)),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.noteLook(textEditor.document.uri)),
      vscode.workspace.onDidChangeTextDocument((event) => {
        if (event.document.uri.scheme === PROPOSED_SCHEME) this.at(event.document.uri)?.follow(event);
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

  async load(id: string): Promise<Proposal> {
    const review = await this.server.request("countersign/review", { id });
    const proposal = this.open.get(id) ?? new Proposal(this.server, review, (it) => this.changed.fire(it));
    this.open.set(id, proposal);
    proposal.take(review);
    return proposal;
  }

  /** Hands the server what the user has typed in a proposal, in a draft's files, or anywhere. */
  async flush(id?: string): Promise<void> {
    const within = [...this.open.values()].filter((it) => !id || it.id === id || it.latest.approval.edit?.draft === id);
    await Promise.all(within.map((proposal) => proposal.flush()));
  }

  /** Status changes come with each keystroke in the real file, so only one round of requests is in flight. */
  async refresh(): Promise<void> {
    this.outdated = true;
    if (this.refreshing) return;
    this.refreshing = true;
    try {
      while (this.outdated) {
        this.outdated = false;
        // A draft's file has no tab of its own in the multi-file editor.
        const inTabs = tabsWhere(({ scheme }) => scheme === PROPOSED_SCHEME).map((tab) => tabUri(tab)?.query);
        const shown = new Set([...inTabs, ...vscode.window.visibleTextEditors.map((it) => it.document.uri.query)]);
        const due = [...this.open.values()].filter(({ id }) => shown.has(id) || !this.server.approval(id));
        await Promise.all(due.map((proposal) => this.update(proposal, shown.has(proposal.id))));
      }
    } finally {
      this.refreshing = false;
    }
  }

  /** Asking for a review restarts the approval's clock, so that it does not expire under the cursor. */
  private noteLook({ scheme }: vscode.Uri): void {
    if (scheme !== PROPOSED_SCHEME || Date.now() - this.lastLook < LOOK_EVERY_MS) return;
    this.lastLook = Date.now();
    void this.refresh().catch(report);
  }

  private async update(proposal: Proposal, isShown: boolean): Promise<void> {
    // A draft itself keeps the amendments that it was sent.
    const holdsTyping = proposal.typed !== undefined || (proposal.wasAmended && !proposal.latest.approval.edit?.draft);
    if (this.server.approval(proposal.id)) {
      // A draft's file comes back under the same id after a round.
      if (proposal.state === "void") proposal.state = "pending";
      // It can be settled before the request arrives, and then another status follows.
      await proposal.refresh().catch((error) => this.server.output.debug(String(error)));
    } else if (proposal.state !== "deciding") {
      proposal.state = proposal.state !== "closing" && holdsTyping && isShown ? "void" : "closing";
      this.changed.fire(proposal);
      if (proposal.state === "void") return;
      await proposal.close();
      this.open.delete(proposal.id);
    }
  }
}
