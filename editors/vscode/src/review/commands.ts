// Opening approvals, and the title-bar, list and keyboard commands that decide the one in view.

import * as vscode from "vscode";
import { activeUri, registerCommands, sameUri, setContext, subscriptions, tabsWhere } from "../editor";
import { Failure, literal, tell } from "../messages";
import type { FilesChange } from "../pending/files";
import type { Approval, Decision, OfferedAction } from "../protocol";
import type { Server } from "../server";
import type { Drafts } from "./drafts";
import { approvalAt, prepareEditor } from "./editors";
import type { Guard } from "./guard";
import { NOT_ON_A_HUNK, goToHunk, hunkAtCursor, hunkPast, isCursorInSight, undecided, underCursor } from "./hunks";
import { proposedUri } from "./proposal";
import type { Proposals } from "./proposals";
import { answerQuestions } from "./questions";
import type { Queue } from "./queue";

/** A title bar passes its document, the list passes its row, and the palette and keys pass nothing. */
type Target = vscode.Uri | string | undefined;

const isSaving = ({ edit, actions }: Approval) => Boolean(edit) && actions.some(({ saves }) => saves);

export function registerReviewCommands(
  server: Server,
  proposals: Proposals,
  drafts: Drafts,
  queue: Queue,
  guard: Guard,
): void {
  async function show(id: string): Promise<void> {
    const approval = server.approval(id);
    if (!approval) throw new Failure("That request is no longer pending.");
    if (approval.kind === "question") return answerQuestions(server, approval);
    if (approval.kind === "draft") return drafts.show(approval);
    const reveal = await prepareEditor(server, proposals, approval);
    await reveal();
  }

  const all = () => [...server.status.approvals, ...server.files.byId.values()];

  /** Only an approval that is on screen, or named by its row, can be decided. A row has no button that approves. */
  function find(target: Target): Approval | undefined {
    return typeof target === "string" ? server.approval(target) : approvalAt(server, target);
  }

  function inView(target: Target): Approval {
    const approval = find(target);
    if (!approval) throw new Failure("Open a pending request first, with Countersign: Next Approval.");
    return approval;
  }

  /** A key or a fixed button does not show the action's title, so it asks before it lands a draft or saves. */
  async function run(actions: OfferedAction[], command: string, more: Partial<Decision> = {}): Promise<void> {
    const action = actions.find((it) => it.command === command);
    if (!action) throw new Failure("That is decided already, or has a conflict to resolve first.");
    const decision = action.argument as Decision;
    if (guard.holdsBack(decision)) return;
    const question = "This is the draft's last undecided change.";
    if (action.lands && !(await vscode.window.showWarningMessage(question, { modal: true }, action.title))) return;
    await server.invoke(command, { ...decision, ...more, save: action.lands ? decision.save : more.save });
  }

  async function decide(command: string, target: Target, more?: Partial<Decision>): Promise<void> {
    const approval = inView(target);
    const proposal = typeof target === "string" ? undefined : proposals.get(approval.id);
    // Typing may have resolved a conflict, and only then is approving on offer.
    if (command === "countersign.approve") await proposal?.flush();
    await run((proposal?.shown.approval ?? approval).actions, command, more);
  }

  async function decideHunk(command: string): Promise<void> {
    const hunk = hunkAtCursor(...underCursor(proposals));
    if (!hunk) throw new Failure(NOT_ON_A_HUNK);
    await run(hunk.actions, command);
  }

  /** Decides a hunk, or a request that has none, and asks for no reason. A hunk that is not in sight is shown first. */
  async function decideInView(verb: "approve" | "reject"): Promise<void> {
    if (!(await guard.admitsKey())) return;
    const approval = approvalAt(server);
    // The key was meant for a request that has just gone.
    if (!approval && !drafts.inView()) return;
    const decideWhole = (uri?: vscode.Uri) =>
      decide(`countersign.${verb}`, uri, verb === "reject" ? { reason: "" } : {});
    if (approval && !proposals.get(approval.id)?.shown.edit) return decideWhole();
    const [proposal, editor] = underCursor(proposals);
    if (proposal.state !== "pending") return;
    const { edit } = proposal.latest.approval;
    if (edit?.draft && edit.state !== "undecided") return showUndecidedFile(edit.draft, proposal.id);
    const here = hunkAtCursor(proposal, editor);
    const due = here?.state === "undecided" ? here : hunkPast(undecided(proposal), editor.selection.active.line, 1);
    if (!due) return decideWhole(proposal.uri);
    if (due !== here || !isCursorInSight(editor)) return guard.during(proposal.id, "hunk", () => goToHunk(editor, due));
    await run(due.actions, verb === "approve" ? "countersign.acceptHunk" : "countersign.rejectHunk");
  }

  /** An extension cannot move the cursor between the files of the multi-file editor, so the file gets its own. */
  async function showUndecidedFile(draft: string, after: string): Promise<void> {
    const file = server.files.nextUndecided(draft, after);
    if (file) await guard.during(file.id, "request", () => show(file.id));
  }

  async function moveToHunk(step: 1 | -1): Promise<void> {
    const [proposal, editor] = underCursor(proposals);
    const hunk = hunkPast(proposal.hunks, editor.selection.active.line, step);
    if (hunk) goToHunk(editor, hunk);
    if (!drafts.inView()) await vscode.commands.executeCommand("workbench.action.focusActiveEditorGroup");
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
    const saving = approvals.filter(isSaving).map(proposedUri);
    const savingPaths = saving.map(({ path }) => path);
    setContext("pages", pagePaths);
    setContext("unsavedProposals", savingPaths);
    const pages = new Set(settled.map(({ page }) => vscode.Uri.parse(page).toString()));
    void queue.moved.then(() => {
      const leftOpen = tabsWhere((uri) => pages.has(uri.toString())).filter((tab) => !tab.isDirty);
      return leftOpen.length > 0 && vscode.window.tabGroups.close(leftOpen, true);
    });
  }

  /** The workbench's own `resourceScheme` is set sooner than these, but only while an editor has the focus. */
  function updateContext(): void {
    const approval = approvalAt(server);
    setContext("reviewInView", approval !== undefined);
    setContext("reviewSaves", approval !== undefined && isSaving(approval));
  }

  registerCommands({
    nextApproval: next,
    review: show,
    reviewFile,
    approve: (target: Target) => decide("countersign.approve", target),
    saveAndApprove: (target: Target) => decide("countersign.approve", target, { save: true }),
    reject: (target: Target) => decide("countersign.reject", target),
    chooseDecision,
    acceptHunk: () => decideHunk("countersign.acceptHunk"),
    rejectHunk: () => decideHunk("countersign.rejectHunk"),
    yes: () => decideInView("approve"),
    no: () => decideInView("reject"),
    nextHunk: () => moveToHunk(1),
    previousHunk: () => moveToHunk(-1),
  });
  subscriptions.push(
    server.onDidChange(update),
    server.onDidChange(updateContext),
    vscode.window.tabGroups.onDidChangeTabs(updateContext),
    vscode.window.tabGroups.onDidChangeTabGroups(updateContext),
  );
}
