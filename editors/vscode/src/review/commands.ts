// Opening approvals, and the title-bar, list and keyboard commands that decide the one in view.

import * as vscode from "vscode";
import { needsSaving, requests } from "../approvals";
import { registerCommands, sameUri, setContext, standIn, tabUri, tabsWhere } from "../editor";
import { Failure, literal, tell } from "../messages";
import type { Approval, Decision } from "../protocol";
import type { Server } from "../server";
import type { Drafts } from "./drafts";
import { savesFile } from "./lenses";
import { CURRENT_SCHEME, PROPOSED_SCHEME } from "./proposal";
import type { Proposals } from "./proposals";
import { answerQuestions } from "./questions";

/** A title bar passes its document, the list passes its row, and the palette and keys pass nothing. */
type Target = vscode.Uri | Approval | undefined;

export function registerReviewCommands(server: Server, proposals: Proposals, drafts: Drafts): vscode.Disposable {
  async function show(id: string): Promise<void> {
    const approval = server.approval(id);
    if (!approval) throw new Failure("That request is no longer pending.");
    if (approval.kind === "question") return answerQuestions(server, approval);
    if (approval.kind === "draft") return drafts.show(approval);
    if (approval.kind === "edit" || approval.kind === "plan") return (await proposals.load(id)).reveal();
    const { uri } = await server.send("countersign.show", { what: "approval", id });
    await vscode.window.showTextDocument(vscode.Uri.parse(uri), { preview: false });
  }

  const activeUri = () => tabUri(vscode.window.tabGroups.activeTabGroup.activeTab);

  /** Only an approval that is on screen, or named by its row, can be decided. A row has no button that approves. */
  function find(target: Target = activeUri()): Approval | undefined {
    if (!(target instanceof vscode.Uri)) return target;
    if (target.scheme === PROPOSED_SCHEME || target.scheme === CURRENT_SCHEME) return server.approval(target.query);
    return server.status.approvals.find(({ page }) => sameUri(page, target));
  }

  function inView(target: Target): Approval {
    const approval = find(target);
    if (!approval) throw new Failure("Open a pending request first, with Countersign: Next Approval.");
    return approval;
  }

  function decide(command: string, target: Target, save?: true): Promise<unknown> {
    const { id, digest } = inView(target);
    const onScreen = target === undefined || target instanceof vscode.Uri ? proposals.get(id)?.reference : undefined;
    const decision: Decision = { id, digest, ...onScreen, save };
    return server.invoke(command, decision);
  }

  async function decideHunk(accept: boolean): Promise<unknown> {
    const editor = vscode.window.activeTextEditor;
    const proposal = editor?.document.uri.scheme === PROPOSED_SCHEME ? proposals.at(editor.document.uri) : undefined;
    const hunk = editor && proposal?.hunkAt(editor.selection.active.line);
    if (!proposal || !hunk) throw new Failure("Put the cursor on a change, on the right side of a proposal.");
    const decision: Decision = { ...proposal.reference, hunk: hunk.index, save: savesFile(proposal, hunk, accept) };
    if (decision.save) {
      const question = "This last decision writes the file, which has unsaved changes. Save them too?";
      if (!(await vscode.window.showWarningMessage(question, { modal: true }, "Save"))) return;
    }
    return server.invoke(accept ? "countersign.acceptHunk" : "countersign.rejectHunk", decision);
  }

  async function chooseDecision(target: Target): Promise<void> {
    const { title, actions } = inView(target);
    const items = actions.map((action) => ({ label: literal(action.title), action }));
    const chosen = await vscode.window.showQuickPick(items, { title: literal(title) });
    if (chosen) await server.invoke(chosen.action.command, chosen.action.argument);
  }

  /** A question has no editor to move on from. */
  let putOff: string | undefined;
  async function next(): Promise<void> {
    // From inside a draft, its files come in turn.
    const here = find(undefined);
    const approvals = here?.edit?.draft ? server.status.approvals : requests(server.status);
    const position = approvals.findIndex(({ id }) => id === (putOff ?? (here ?? drafts.inView())?.id));
    const approval = approvals[(position + 1) % approvals.length];
    putOff = approval?.kind === "question" ? approval.id : undefined;
    if (approval) await show(approval.id);
    else tell("info", "Nothing is waiting for a decision.");
  }

  async function reviewFile(file = activeUri()): Promise<void> {
    const approval = server.status.approvals.find(({ edit }) => edit && file && sameUri(edit.uri, file));
    if (approval) await show(approval.id);
  }

  let pages: string[] = [];
  function update(): void {
    const { approvals } = server.status;
    const edits = approvals.flatMap(({ edit }) => edit ?? []);
    const pathOf = (uri: string) => vscode.Uri.parse(uri).path;
    const settled = pages.filter((page) => !approvals.some((approval) => approval.page === page));
    pages = approvals.map(({ page }) => page);
    setContext("pages", pages.map(pathOf));
    setContext(
      "pendingFiles",
      edits.map(({ uri }) => pathOf(uri)),
    );
    setContext(
      "unsavedProposals",
      approvals.filter(needsSaving).flatMap(({ edit }) => (edit ? standIn(PROPOSED_SCHEME, edit, "").path : [])),
    );
    const leftOpen = tabsWhere((uri) => settled.some((page) => sameUri(page, uri))).filter((tab) => !tab.isDirty);
    if (leftOpen.length > 0) void vscode.window.tabGroups.close(leftOpen, true);
  }

  return vscode.Disposable.from(
    server.onDidChange(update),
    registerCommands({
      nextApproval: next,
      review: ({ id }: { id: string }) => show(id),
      reviewFile,
      approve: (target: Target) => decide("countersign.approve", target),
      saveAndApprove: (target: Target) => decide("countersign.approve", target, true),
      reject: (target: Target) => decide("countersign.reject", target),
      chooseDecision,
      acceptHunk: () => decideHunk(true),
      rejectHunk: () => decideHunk(false),
    }),
  );
}
