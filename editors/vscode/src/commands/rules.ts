// Lists, adds and revokes rules.

import * as vscode from "vscode";
import { literal } from "../messages";
import type { Rule, RuleEffect } from "../protocol";
import type { Server } from "../server";

const KINDS = [
  { label: "command", description: "Its first words", example: "cargo test" },
  { label: "edit", description: "A folder of the workspace", example: "src" },
  { label: "read", description: "A folder", example: "docs" },
  { label: "fetch", description: "A host", example: "docs.rs" },
  { label: "tool", description: "A tool's name", example: "WebSearch" },
];
/** It takes no pattern, and can only allow. */
const CONFINED = { label: "confined", description: "Every command that stays in the sandbox", example: "" };

export async function manageRules(server: Server): Promise<void> {
  const rules = await server.request("countersign/rules", {});
  const items: (vscode.QuickPickItem & { rule?: Rule; effect?: RuleEffect })[] = [
    { label: "$(add) Add an allow rule…", effect: "allow" },
    { label: "$(add) Add a deny rule…", effect: "deny" },
    { label: "choose one to revoke", kind: vscode.QuickPickItemKind.Separator },
    ...rules.map((rule) => ({ label: `$(law) ${literal(rule.text)}`, description: `this ${rule.scope}`, rule })),
  ];
  const placeHolder = rules.length > 0 ? "Filter the rules" : "There are no rules yet";
  const chosen = await vscode.window.showQuickPick(items, { title: "Manage Rules", placeHolder });
  if (!chosen) return;
  if (chosen.rule) await revoke(server, chosen.rule);
  if (chosen.effect) await add(server, chosen.effect);
  await manageRules(server);
}

async function revoke(server: Server, { id, text }: Rule): Promise<void> {
  const options = { modal: true, detail: literal(text) };
  if (await vscode.window.showWarningMessage("Revoke this rule?", options, "Revoke")) {
    await server.send("countersign.revokeRule", { id });
  }
}

async function add(server: Server, effect: RuleEffect): Promise<void> {
  const title = `Always ${effect} in this project`;
  const kind = await vscode.window.showQuickPick(effect === "allow" ? [...KINDS, CONFINED] : KINDS, { title });
  if (!kind) return;
  if (kind === CONFINED)
    return void (await server.send("countersign.addRule", { effect, kind: kind.label, pattern: "" }));
  const pattern = await vscode.window.showInputBox({
    title,
    prompt: `${kind.description}.`,
    placeHolder: kind.example,
  });
  if (pattern) await server.send("countersign.addRule", { effect, kind: kind.label, pattern });
}
