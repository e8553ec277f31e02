// Serves the two sides of a proposal's diff from memory.

import * as vscode from "vscode";
import { subscriptions } from "../editor";
import { literal } from "../messages";
import { CURRENT_SCHEME, PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

export function registerSides(proposals: Proposals): void {
  const proposedChanged = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  const currentChanged = new vscode.EventEmitter<vscode.Uri>();
  const announced = new WeakMap<Proposal, { modified: number; base?: string }>();

  const gone = () => Promise.reject(vscode.FileSystemError.FileNotFound("This proposal is no longer pending."));
  // A draft outlives the window, so a document restored from the last one can still have its review.
  const find = async (uri: vscode.Uri) => proposals.at(uri) ?? proposals.load(uri.query).catch(gone);
  const refuse = (): never => {
    throw vscode.FileSystemError.NoPermissions("Only the text of a proposal can be changed.");
  };

  const proposed: vscode.FileSystemProvider = {
    onDidChangeFile: proposedChanged.event,
    watch: () => vscode.Disposable.from(),
    async stat(uri) {
      const { modified, stored, latest } = await find(uri);
      const permissions = latest.approval.edit?.change === "deleted" ? vscode.FilePermission.Readonly : undefined;
      return { type: vscode.FileType.File, ctime: 0, mtime: modified, size: Buffer.byteLength(stored), permissions };
    },
    readFile: async (uri) => Buffer.from((await find(uri)).stored),
    async writeFile(uri, content) {
      try {
        await (await find(uri)).save(new TextDecoder().decode(content));
      } catch (error) {
        throw vscode.FileSystemError.Unavailable(literal(error instanceof Error ? error.message : String(error)));
      }
    },
    readDirectory: () => [],
    createDirectory: refuse,
    delete: refuse,
    rename: refuse,
  };

  subscriptions.push(
    vscode.workspace.registerFileSystemProvider(PROPOSED_SCHEME, proposed, { isCaseSensitive: true }),
    vscode.workspace.registerTextDocumentContentProvider(CURRENT_SCHEME, {
      onDidChange: currentChanged.event,
      provideTextDocumentContent: (uri) => proposals.at(uri)?.shown.edit?.current ?? "",
    }),
    proposals.onDidChange((proposal) => {
      const before = announced.get(proposal);
      const now = { modified: proposal.modified, base: proposal.shown.edit?.base };
      announced.set(proposal, now);
      if (now.modified !== before?.modified) {
        proposedChanged.fire([{ type: vscode.FileChangeType.Changed, uri: proposal.uri }]);
      }
      if (now.base !== before?.base) currentChanged.fire(proposal.currentUri);
    }),
  );
}
