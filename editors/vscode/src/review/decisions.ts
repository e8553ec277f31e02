// Completes a decision with what only the editor has: the latest typing, a reason and saved buffers.

import * as vscode from "vscode";
import { activeUri, saveAsIs } from "../editor";
import { detailsOf, keepingTyped, literal, report } from "../messages";
import type { Decision } from "../protocol";
import type { Origin, Server } from "../server";
import { typedReply } from "./editors";
import type { Guard } from "./guard";
import type { Proposals } from "./proposals";
import type { Queue } from "./queue";

const VERBS = [
  "approve",
  "reject",
  "acceptHunk",
  "rejectHunk",
  "allowAlways",
  "runUnsandboxed",
  "resolve",
  "reopen",
  "reset",
] as const;
type Command = `countersign.${(typeof VERBS)[number]}`;

export function interceptDecisions(server: Server, proposals: Proposals, queue: Queue, guard: Guard): void {
  async function decide(command: Command, offered: Decision, origin: Origin): Promise<void> {
    if (origin !== "card" && guard.holdsBack(offered)) return;
    const decidedAt = performance.now();
    const approval = server.approval(offered.id);
    // The box that asks for a reason is also the last chance to keep a draft.
    const takesReply = command === "countersign.reject" && approval && approval.kind !== "draft";
    const reply = takesReply ? await typedReply(server, approval) : undefined;
    if (reply) {
      offered = { ...offered, reason: reply.text };
      // A page with unsaved text would stay open.
      await reply.document.save();
    } else if (offered.reason === "") {
      offered = { ...offered, reason: null };
    } else if (approval && command === "countersign.reject" && offered.reason == null) {
      const reason = await vscode.window.showInputBox({
        title: approval.kind === "draft" ? "Discard the Draft" : `Reject: ${literal(approval.title)}`,
        placeHolder: "Tell the agent why, or what to do instead",
        prompt: "The reason is optional. Your line comments go with it.",
        ignoreFocusOut: true,
      });
      if (reason === undefined) return;
      offered = { ...offered, reason: reason.trim() || null };
    }
    if (offered.commits === "one") {
      const [subject] = (offered.text ?? "").split("\n");
      const typed = await vscode.window.showInputBox({
        title: "Land as One Commit",
        prompt: "The commit's message. Unchanged, it keeps the rest of the agent's messages too.",
        value: subject,
        ignoreFocusOut: true,
      });
      if (typed === undefined) return;
      if (typed !== subject) offered = { ...offered, text: typed };
    }
    // An amendment that the server refuses must not stand in the way of a rejection.
    const flushed = proposals.flush(approval?.edit?.draft ?? offered.id);
    await (command === "countersign.reject" ? flushed.catch(report) : flushed);
    const proposal = proposals.get(offered.id);
    if (proposal?.state !== "pending") return queue.follow(offered.id, () => send(command, offered));

    const decision = proposal.updated(offered);
    proposal.state = "deciding";
    let isGone = false;
    const isUndecided = () => !isGone && proposal.latest.approval.edit?.state === "undecided";
    const wasUndecided = isUndecided();
    try {
      await queue.follow(proposal.id, async () => {
        if (!(await send(command, decision))) return false;
        await proposal.refresh().catch(() => (isGone = true));
        if (isUndecided() && decision.hunk != null && command !== "countersign.reopen") {
          queue.followHunk(proposal, decision.hunk, decidedAt);
        }
        return isGone || (wasUndecided && !isUndecided());
      });
    } finally {
      proposal.state = isGone ? "closing" : "pending";
      await proposals.refresh();
    }
  }

  /** The server names the buffers that a decision would write, and the editor saves them before it consents. */
  async function send(command: Command, { save, ...decision }: Decision): Promise<boolean> {
    // The amendments of the edits that are approved along with it are written too, so their tabs need not stay.
    const along = (decision.along ?? []).flatMap(({ id }) => proposals.get(id) ?? []);
    along.forEach((proposal) => (proposal.wasAmended = false));
    try {
      await keepingTyped(decision.reason, server.send(command, decision));
    } catch (error) {
      const { problem, unsaved = [] } = detailsOf(error);
      if (problem !== "unsaved") throw error;
      const names = unsaved.map((uri) => vscode.workspace.asRelativePath(vscode.Uri.parse(uri)));
      const options = { modal: true, detail: literal(names.join("\n")) };
      const question = "This writes files that have unsaved changes. Save them too?";
      const button = server.approval(decision.id)?.kind === "draft" ? "Save and Land" : "Save and Write";
      if (!save && !(await vscode.window.showWarningMessage(question, options, button))) return false;
      const proposal = proposals.get(decision.id);
      const wasInView = proposal && String(activeUri()) === String(proposal.uri);
      await saveAsIs(unsaved);
      // Saving shows the real file, and the review goes on only from the proposal.
      if (wasInView) await proposal.reveal();
      await server.send(command, { ...decision, save: true });
    }
    return true;
  }

  for (const verb of VERBS) {
    server.intercept(`countersign.${verb}`, (it, origin) => decide(`countersign.${verb}`, it, origin));
  }
  server.beforeWork = () => proposals.flush().catch(report);
}
