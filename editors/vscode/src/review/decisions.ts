// Completes a decision with what only the editor has: a reason, comments, an amendment and a saved buffer.

import * as vscode from "vscode";
import { openDocument, saveAsIs } from "../editor";
import { count, literal } from "../messages";
import type { Decision } from "../protocol";
import type { Server } from "../server";
import type { Comments } from "./comments";
import type { Proposals } from "./proposals";

const DECISIONS = [
  "countersign.approve",
  "countersign.reject",
  "countersign.acceptHunk",
  "countersign.rejectHunk",
  "countersign.allowAlways",
] as const;

export function interceptDecisions(server: Server, proposals: Proposals, comments: Comments): void {
  async function decide(command: (typeof DECISIONS)[number], offered: Decision): Promise<void> {
    const approval = server.approval(offered.id);
    // The server words the refusal of a stale decision.
    if (!approval) return void (await server.send(command, offered));

    const proposal = proposals.get(offered.id);
    const lineComments = proposal ? comments.of(proposal) : [];
    let decision = lineComments.length > 0 ? { ...offered, comments: lineComments } : offered;
    if (command === "countersign.reject" && decision.reason == null) {
      const reason = await askReason(approval.title, lineComments.length);
      if (reason === undefined) return;
      decision = { ...decision, reason: reason.trim() || null };
    }
    if (proposal) {
      const carriesText = command === "countersign.approve" || command === "countersign.reject";
      decision = carriesText ? proposal.withAmendment(decision) : await proposal.afterSaving(decision);
    }
    const file = decision.save && approval.edit ? openDocument(approval.edit.uri) : undefined;
    if (file?.isDirty) await saveAsIs(file, () => vscode.window.showTextDocument(file, { preview: false }));
    if (proposal?.state !== "pending") return void (await server.send(command, decision));

    proposal.state = "deciding";
    let settled = false;
    try {
      await server.send(command, decision);
      const { approvals } = await server.request("countersign/status", {});
      settled = !approvals.some(({ id }) => id === proposal.id);
    } finally {
      proposal.state = settled ? "closing" : "pending";
      await proposals.refresh();
    }
  }

  for (const command of DECISIONS) server.intercept(command, (decision) => decide(command, decision));
}

function askReason(title: string, comments: number): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: `Reject: ${literal(title)}`,
    placeHolder: "Tell the agent why, or what to do instead",
    prompt: `The reason is optional.${comments > 0 ? ` Sent with ${count(comments, "line comment")}.` : ""}`,
    ignoreFocusOut: true,
  });
}
