// Moves the cursor among the hunks of a proposal.

import * as vscode from "vscode";
import { Failure } from "../messages";
import type { Hunk } from "../protocol";
import { PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

export const NOT_ON_A_HUNK = "Put the cursor on a change, on the right side of a proposal.";

export function underCursor(proposals: Proposals): [Proposal, vscode.TextEditor] {
  const editor = vscode.window.activeTextEditor;
  const proposal = editor?.document.uri.scheme === PROPOSED_SCHEME ? proposals.at(editor.document.uri) : undefined;
  if (!editor || !proposal) throw new Failure(NOT_ON_A_HUNK);
  return [proposal, editor];
}

export function hunkAtCursor(proposal: Proposal, { selection, document }: vscode.TextEditor): Hunk | undefined {
  const { line } = selection.active;
  // Lines deleted from the end of a file have no line after them.
  return proposal.hunkAt(line, line === document.lineCount - 1 ? Infinity : line + 1);
}

function isPast({ proposed: { start, end } }: Hunk, line: number, step: 1 | -1): boolean {
  return step > 0 ? start > line : Math.max(end, start + 1) <= line;
}

/** The first of `hunks` past a line, going round the end. */
export function hunkPast(hunks: Hunk[], line: number, step: 1 | -1): Hunk | undefined {
  const ordered = step > 0 ? hunks : hunks.toReversed();
  return ordered.find((hunk) => isPast(hunk, line, step)) ?? ordered[0];
}

export function undecided({ hunks }: Proposal): Hunk[] {
  return hunks.filter(({ state }) => state === "undecided");
}

export function isCursorInSight({ selection, visibleRanges }: vscode.TextEditor): boolean {
  return visibleRanges.some(
    ({ start, end }) => start.line <= selection.active.line && selection.active.line <= end.line,
  );
}

/** Leaves the focus where it is. */
export function goToHunk(editor: vscode.TextEditor, { proposed: { start, end } }: Hunk): void {
  const lines = editor.document.validateRange(new vscode.Range(start, 0, end, 0));
  editor.selection = new vscode.Selection(lines.start, lines.start);
  editor.revealRange(lines, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
}
