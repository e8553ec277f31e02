// Accept and Reject above each hunk of a proposal.

import * as vscode from "vscode";
import { needsSaving } from "../approvals";
import { literal } from "../messages";
import type { Decision, Hunk } from "../protocol";
import { PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

export function registerLenses(proposals: Proposals): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  return vscode.Disposable.from(
    proposals.onDidChange(() => changed.fire()),
    vscode.languages.registerCodeLensProvider(
      { scheme: PROPOSED_SCHEME },
      {
        onDidChangeCodeLenses: changed.event,
        provideCodeLenses(document) {
          const proposal = proposals.at(document.uri);
          return proposal ? lenses(proposal, document.lineCount - 1) : [];
        },
      },
    ),
  );
}

/** Whether this decision is the last one and writes a file that has unsaved changes. */
export function savesFile(proposal: Proposal, hunk: Hunk, accept: boolean): boolean {
  if (!needsSaving(proposal.latest.approval)) return false;
  const others = proposal.hunks.filter(({ index }) => index !== hunk.index);
  if (others.some(({ state }) => state === "undecided")) return false;
  return accept || others.some(({ state }) => state === "accepted");
}

/** A lens drops a plain space after an icon. */
function spaced(title: string): string {
  return title.replace(/^(\$\([\w-]+\)) /, "$1\u00a0");
}

function lenses(proposal: Proposal, lastLine: number): vscode.CodeLens[] {
  const lens = (line: number, title: string, command = "", argument?: unknown) => {
    const at = new vscode.Position(Math.min(line, lastLine), 0);
    return new vscode.CodeLens(new vscode.Range(at, at), { title: spaced(title), command, arguments: [argument] });
  };
  const { approval } = proposal.latest;
  // A diff opens at its first change, so that is where a warning is seen.
  const top = proposal.hunks[0]?.proposed.start ?? 0;
  if (proposal.state === "void") return [lens(top, "$(circle-slash) No longer pending. Nothing here will be written.")];

  const warnings = approval.warnings.map((warning) => lens(top, `$(warning) ${literal(warning)}`));
  if (approval.edit?.conflict) {
    return [lens(top, "$(warning) Overlaps your changes. Resolve, or reject."), ...warnings];
  }
  if (!approval.edit) {
    return approval.actions.map(({ title, command, argument }) => lens(0, literal(title), command, argument));
  }

  const decisions = proposal.hunks.flatMap((hunk, position) => {
    const line = hunk.proposed.start;
    const offer = (accept: boolean) => {
      const save = savesFile(proposal, hunk, accept);
      const verb = accept ? "Accept" : "Reject";
      const title = `${accept ? "$(check)" : "$(close)"} ${save ? `Save and ${verb.toLowerCase()}` : verb}`;
      const decision: Decision = { ...proposal.reference, hunk: hunk.index, save };
      return lens(line, title, accept ? "countersign.acceptHunk" : "countersign.rejectHunk", decision);
    };
    switch (hunk.state) {
      case "undecided":
        return [offer(true), offer(false), lens(line, `Change ${position + 1} of ${proposal.hunks.length}`)];
      case "accepted":
        return [lens(line, "$(pass-filled) Accepted"), offer(false)];
      case "rejected":
        return [lens(line, "$(circle-slash) Rejected"), offer(true)];
    }
  });
  return [...decisions, ...warnings];
}
