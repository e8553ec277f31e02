// Keeps the open proposals in step with the server, and closes each when it is settled.

import * as vscode from "vscode";
import { tabsWhere } from "../editor";
import { report } from "../messages";
import type { Server } from "../server";
import { PROPOSED_SCHEME, Proposal } from "./proposal";

export class Proposals implements vscode.Disposable {
  private readonly open = new Map<string, Proposal>();
  private readonly changed = new vscode.EventEmitter<Proposal>();
  private readonly settled = new vscode.EventEmitter<Proposal>();
  readonly onDidChange = this.changed.event;
  readonly onDidSettle = this.settled.event;
  private readonly listeners: vscode.Disposable;
  private refreshing = false;
  private outdated = false;

  constructor(private readonly server: Server) {
    this.listeners = vscode.Disposable.from(
      server.onDidChange(() => void this.refresh().catch(report)),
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

  async show(id: string): Promise<void> {
    await this.open.get(id)?.refresh();
    if (!this.open.has(id)) {
      const review = await this.server.request("countersign/review", { id });
      if (!this.open.has(id)) this.open.set(id, new Proposal(this.server, review, (it) => this.changed.fire(it)));
    }
    await this.open.get(id)?.reveal();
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

  private async update(proposal: Proposal): Promise<void> {
    if (this.server.approval(proposal.id)) {
      // It can be settled before the request arrives, and then another status follows.
      if (proposal.tabs.length > 0) await proposal.refresh().catch((error) => this.server.output.debug(String(error)));
    } else if (proposal.state === "deciding") {
      return;
    } else if (proposal.state !== "closing" && proposal.document?.isDirty) {
      proposal.state = "void";
      this.changed.fire(proposal);
    } else {
      await proposal.close();
      this.open.delete(proposal.id);
      this.settled.fire(proposal);
    }
  }
}
