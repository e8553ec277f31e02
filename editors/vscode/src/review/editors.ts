// The editor that shows an approval, and the approval that an editor shows.

import * as vscode from "vscode";
import { activeUri, sameUri } from "../editor";
import type { Approval } from "../protocol";
import type { Server } from "../server";
import { CURRENT_SCHEME, PROPOSED_SCHEME } from "./proposal";
import type { Proposals } from "./proposals";

export function approvalAt(server: Server, uri = activeUri()): Approval | undefined {
  if (!uri) return undefined;
  if (uri.scheme === PROPOSED_SCHEME || uri.scheme === CURRENT_SCHEME) return server.approval(uri.query);
  return [...server.status.approvals, ...server.files.byId.values()].find(({ page }) => sameUri(page, uri));
}

/** What the user has typed at the end of an approval's page, which invites a reason there. */
export async function typedReply(
  server: Server,
  { id, page }: Approval,
): Promise<{ text: string; document: vscode.TextDocument } | undefined> {
  const document = vscode.workspace.textDocuments.find(({ uri }) => sameUri(uri, page));
  const text = document && (await server.request("countersign/review", { id })).reply;
  return document && text ? { text, document } : undefined;
}

/** Fetches any request but a question or a whole draft. What it returns puts that on screen. */
export async function prepareEditor(
  server: Server,
  proposals: Proposals,
  { id, kind }: Approval,
): Promise<(preserveFocus?: boolean) => Thenable<unknown>> {
  if (kind === "edit" || kind === "plan") {
    const proposal = await proposals.load(id);
    await vscode.workspace.openTextDocument(proposal.uri, { encoding: "utf8" });
    return (preserveFocus) => proposal.reveal(preserveFocus);
  }
  const { uri } = await server.send("countersign.show", { what: "approval", id });
  const page = await vscode.workspace.openTextDocument(vscode.Uri.parse(uri));
  return (preserveFocus) => vscode.window.showTextDocument(page, { preview: false, preserveFocus });
}
