// The server's actions, above the file, each conflict and each hunk of a proposal.

import * as vscode from "vscode";
import { subscriptions } from "../editor";
import { literal } from "../messages";
import type { OfferedAction } from "../protocol";
import { PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

const VOID = "$(circle-slash)\u00a0No longer pending. Nothing here will be written.";
const STATES = { accepted: "$(pass-filled)\u00a0Accepted", rejected: "$(circle-slash)\u00a0Rejected", undecided: "" };
const REMINDER_MS = 1000;
/** A user who has turned lenses off is never asked for any. */
const MAX_REMINDERS = 3;

export function registerLenses(proposals: Proposals): void {
  const changed = new vscode.EventEmitter<void>();
  const served = new Set<vscode.TextDocument>();
  const isOwed = ({ document }: vscode.TextEditor) => document.uri.scheme === PROPOSED_SCHEME && !served.has(document);
  let timer: NodeJS.Timeout | undefined;
  // VS Code cancels its request for lenses when the editor loses the focus, and does not repeat it.
  const remind = (left: number) => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (!vscode.window.visibleTextEditors.some(isOwed)) return;
      changed.fire();
      if (left > 1) remind(left - 1);
    }, REMINDER_MS);
  };
  const expectRequests = () => {
    served.clear();
    remind(MAX_REMINDERS);
  };
  subscriptions.push(
    proposals.onDidChange(() => {
      expectRequests();
      changed.fire();
    }),
    vscode.window.onDidChangeVisibleTextEditors(expectRequests),
    vscode.languages.registerCodeLensProvider(
      { scheme: PROPOSED_SCHEME },
      {
        onDidChangeCodeLenses: changed.event,
        provideCodeLenses(document) {
          served.add(document);
          const proposal = proposals.at(document.uri);
          if (proposal) return lenses(proposal, document.lineCount - 1);
          // Typing that was restored from the last window has outlived its approval.
          return document.isDirty
            ? [new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), { title: VOID, command: "" })]
            : [];
        },
      },
    ),
  );
}

function lenses({ shown, hunks, state }: Proposal, lastLine: number): vscode.CodeLens[] {
  const lens = (line: number, title: string, command = "", argument?: unknown) => {
    const at = new vscode.Position(Math.min(line, lastLine), 0);
    return new vscode.CodeLens(new vscode.Range(at, at), { title, command, arguments: [argument] });
  };
  const row = (line: number, label: string, actions: OfferedAction[] = []) => [
    ...(label ? [lens(line, label)] : []),
    ...actions.map(({ title, command, argument }) => lens(line, literal(title), command, argument)),
  ];
  // A diff opens at its first change, so that is where the file's own lenses are seen.
  const top = hunks[0]?.proposed.start ?? 0;
  if (state === "void") return row(top, VOID);

  const { edit, actions, warnings, modelNote } = shown.approval;
  const conflicts = shown.edit?.conflicts ?? [];
  // A draft's editor has no title bar for each file. With one hunk, the file's actions are that hunk's.
  const isWhole = !edit || hunks.length < (edit.draft ? 2 : 1);
  const titles = conflicts.flatMap((it) => it.actions.map(({ title }) => title));
  const isOwn = ({ command, title }: OfferedAction) => command !== "countersign.allowAlways" && !titles.includes(title);
  const ofFile = actions.filter((it) => (isWhole ? isOwn(it) : it.command === "countersign.reset"));
  const left = hunks.filter(({ state }) => state === "undecided").length;
  return [
    ...conflicts.flatMap(({ proposed, actions }) => row(proposed.start, "Conflict", actions)),
    ...(isWhole ? [] : hunks).flatMap(({ proposed, state, actions }) => [
      ...row(proposed.start, STATES[state], actions),
      ...row(proposed.start, state === "undecided" && hunks.length > 1 ? `${left} left` : ""),
    ]),
    ...row(top, isWhole && edit ? STATES[edit.state] : "", ofFile),
    ...row(top, edit?.change === "deleted" ? "$(trash)\u00a0Deletes the file" : ""),
    ...warnings.flatMap((warning) => row(conflicts[0]?.proposed.start ?? top, `$(warning)\u00a0${literal(warning)}`)),
    ...(modelNote && edit ? [noteLens(Math.min(Math.max(top - 1, 0), lastLine), modelNote)] : []),
  ];
}

/** A lens does not wrap, so its tooltip has the note too. */
function noteLens(line: number, note: string): vscode.CodeLens {
  const tooltip = `The model's note: ${note}`;
  const title = literal(tooltip.replace(/\s+/g, " "));
  return new vscode.CodeLens(new vscode.Range(line, 0, line, 0), { title, tooltip, command: "" });
}
