// Opening approvals, and the title-bar, list and keyboard commands that decide the one in view.

import * as vscode from "vscode";
import { registerCommands, sameUri, setContext, subscriptions, tabUri, tabsWhere } from "../editor";
import { Failure, literal, tell } from "../messages";
import type { FilesChange } from "../pending/files";
import type { Approval, Decision, OfferedAction } from "../protocol";
import type { Server } from "../server";
import type { Drafts } from "./drafts";
import { CURRENT_SCHEME, PROPOSED_SCHEME, proposedUri } from "./proposal";
import type { Proposals } from "./proposals";
import { answerQuestions } from "./questions";

/** A title bar passes its document, the list passes its row, and the palette and keys pass nothing. */
type Target = vscode.Uri | string | undefined;

export function registerReviewCommands(server: Server, proposals: Proposals, drafts: Drafts): void {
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
  const all = () => [...server.status.approvals, ...server.files.byId.values()];

  /** Only an approval that is on screen, or named by its row, can be decided. A row has no button that approves. */
  function find(target: Target = activeUri()): Approval | undefined {
    if (!(target instanceof vscode.Uri)) return server.approval(target ?? "");
    if (target.scheme === PROPOSED_SCHEME || target.scheme === CURRENT_SCHEME) return server.approval(target.query);
    return all().find(({ page }) => sameUri(page, target));
  }

  function inView(target: Target): Approval {
    const approval = find(target);
    if (!approval) throw new Failure("Open a pending request first, with Countersign: Next Approval.");
    return approval;
  }

  /** A key or a fixed button does not show the action's title, so it asks before it lands a draft or saves. */
  async function run(actions: OfferedAction[], command: string, save?: true): Promise<void> {
    const action = actions.find((it) => it.command === command);
    if (!action) throw new Failure("That is decided already, or has a conflict to resolve first.");
    const question = "This is the draft's last undecided change.";
    if (action.lands && !(await vscode.window.showWarningMessage(question, { modal: true }, action.title))) return;
    const decision = action.argument as Decision;
    await server.invoke(command, { ...decision, save: action.lands ? decision.save : save });
  }

  async function decide(command: string, target: Target, save?: true): Promise<void> {
    const approval = inView(target);
    const proposal = typeof target === "string" ? undefined : proposals.get(approval.id);
    // Typing may have resolved a conflict, and only then is approving on offer.
    if (command === "countersign.approve") await proposal?.flush();
    await run((proposal?.shown.approval ?? approval).actions, command, save);
  }

  async function decideHunk(command: string): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const proposal = editor?.document.uri.scheme === PROPOSED_SCHEME ? proposals.at(editor.document.uri) : undefined;
    const hunk = editor && proposal?.hunkAt(editor.selection.active.line);
    if (!hunk) throw new Failure("Put the cursor on a change, on the right side of a proposal.");
    await run(hunk.actions, command);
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
    const isDue = (file: Approval) => file === here || file.edit?.state === "undecided";
    const approvals = [...server.files.of(here?.edit?.draft ?? "").filter(isDue), ...server.status.approvals];
    const position = approvals.findIndex(({ id }) => id === (putOff ?? (here ?? drafts.inView())?.id));
    const approval = approvals[(position + 1) % approvals.length];
    putOff = approval?.kind === "question" ? approval.id : undefined;
    if (approval) await show(approval.id);
    else tell("info", "Nothing is waiting for a decision.");
  }

  async function reviewFile(file = activeUri()): Promise<void> {
    const approval = all().find(({ edit }) => edit && file && sameUri(edit.uri, file));
    if (approval) await show(approval.id);
  }

  let earlier: Approval[] = [];
  function update({ files }: FilesChange): void {
    const { approvals } = server.status;
    const settled = [...earlier, ...files].filter(({ id, page }) => server.approval(id)?.page !== page);
    earlier = approvals;
    const pagePaths = approvals.map(({ page }) => vscode.Uri.parse(page).path);
    const saving = approvals.filter(({ edit, actions }) => edit && actions.some(({ saves }) => saves)).map(proposedUri);
    const savingPaths = saving.map(({ path }) => path);
    setContext("pages", pagePaths);
    setContext("unsavedProposals", savingPaths);
    const pages = new Set(settled.map(({ page }) => vscode.Uri.parse(page).toString()));
    const leftOpen = tabsWhere((uri) => pages.has(uri.toString())).filter((tab) => !tab.isDirty);
    if (leftOpen.length > 0) void vscode.window.tabGroups.close(leftOpen, true);
  }

  registerCommands({
    nextApproval: next,
    review: show,
    reviewFile,
    approve: (target: Target) => decide("countersign.approve", target),
    saveAndApprove: (target: Target) => decide("countersign.approve", target, true),
    reject: (target: Target) => decide("countersign.reject", target),
    chooseDecision,
    acceptHunk: () => decideHunk("countersign.acceptHunk"),
    rejectHunk: () => decideHunk("countersign.rejectHunk"),
  });
  subscriptions.push(server.onDidChange(update));
}
