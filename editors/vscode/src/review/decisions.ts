// Completes a decision with what only the editor has: a reason, comments, an amendment and a saved buffer.

import * as vscode from "vscode";
import { filesOf } from "../approvals";
import { openDocument, saveAsIs } from "../editor";
import { count, literal } from "../messages";
import type { Approval, Decision } from "../protocol";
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

    if (approval.kind === "draft" && !(await maySettle(approval))) return;

    const proposal = proposals.get(offered.id);
    const isLast = await settles(offered);
    const lineComments = proposal && isLast ? comments.of(proposal) : [];
    let decision = lineComments.length > 0 ? { ...offered, comments: lineComments } : offered;
    if (command === "countersign.reject" && decision.reason == null) {
      const reason = await askReason(approval, lineComments.length);
      if (reason === undefined) return;
      decision = { ...decision, reason: reason.trim() || null };
    }
    if (proposal) {
      const carriesText = command === "countersign.approve" || command === "countersign.reject";
      decision = carriesText ? proposal.withAmendment(decision) : await proposal.afterSaving(decision);
    }
    const draft = isLast && draftLandedBy(command, approval);
    if (draft) {
      const dropped = command === "countersign.reject" ? approval.edit?.uri : undefined;
      const landing = await prepareLanding(draft, decision, dropped);
      if (!landing) return;
      decision = landing;
    } else if (decision.save && approval.edit && !approval.edit.draft) {
      await saveFile(approval.edit.uri);
    }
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

  /** A decision on the whole draft carries no comments on its files. */
  async function maySettle({ id }: Approval): Promise<boolean> {
    if (proposals.ofDraft(id).every((proposal) => comments.of(proposal).length === 0)) return true;
    const question = "Your line comments will not be sent. Revise Draft sends them.";
    return Boolean(await vscode.window.showWarningMessage(question, { modal: true }, "Go On Without Them"));
  }

  /** Whether it is a decision on the whole, or on the last undecided hunk. */
  async function settles({ id, hunk }: Decision): Promise<boolean> {
    if (hunk == null) return true;
    const { edit } = await server.request("countersign/review", { id });
    return !edit?.hunks.some(({ index, state }) => index !== hunk && state === "undecided");
  }

  /** A draft lands when it is approved, or when its last file is settled. */
  function draftLandedBy(command: string, approval: Approval): Approval | undefined {
    if (approval.kind === "draft") return command === "countersign.approve" ? approval : undefined;
    const draft = server.approval(approval.edit?.draft ?? "");
    return draft && filesOf(server.status, draft.id).length === 1 ? draft : undefined;
  }

  /** Saves amendments and, with consent, the files that landing writes. Without consent nothing is decided. */
  async function prepareLanding(
    { id, conversation }: Approval,
    decision: Decision,
    dropped?: string,
  ): Promise<Decision | undefined> {
    if (decision.id === id && server.approval(id)?.digest === decision.digest && (await proposals.saveAmendments(id))) {
      decision = { ...decision, digest: (await server.request("countersign/review", { id })).approval.digest };
    }
    const { files } = await server.request("countersign/changes", { conversation, draft: true });
    const unsaved = files.filter(({ uri }) => uri !== dropped && openDocument(uri)?.isDirty);
    if (unsaved.length === 0) return decision;
    const question = "Landing the draft writes files that have unsaved changes. Save them too?";
    const options = { modal: true, detail: literal(unsaved.map(({ path }) => path).join("\n")) };
    if (!decision.save && !(await vscode.window.showWarningMessage(question, options, "Save and Land"))) return;
    for (const { uri } of unsaved) await saveFile(uri);
    return { ...decision, save: true };
  }

  for (const command of DECISIONS) server.intercept(command, (decision) => decide(command, decision));
}

async function saveFile(uri: string): Promise<void> {
  const file = openDocument(uri);
  if (file?.isDirty) await saveAsIs(file, () => vscode.window.showTextDocument(file, { preview: false }));
}

function askReason({ kind, title }: Approval, comments: number): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: kind === "draft" ? "Discard the Draft" : `Reject: ${literal(title)}`,
    placeHolder: "Tell the agent why, or what to do instead",
    prompt: `The reason is optional.${comments > 0 ? ` Sent with ${count(comments, "line comment")}.` : ""}`,
    ignoreFocusOut: true,
  });
}
