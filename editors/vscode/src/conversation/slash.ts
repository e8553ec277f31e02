// Slash commands that an agent has only in its own terminal interface, and the editor's command for each.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Completion, CompletionQuery, Completions } from "../protocol";
import type { Server } from "../server";

const STARTING_MS = 3000;
const RETRY_MS = 200;
const COMMANDS = [
  { label: "/diff", detail: "Review the turn's changes", command: "reviewTurn" },
  { label: "/export", detail: "Save the conversation as Markdown", command: "exportConversation" },
  { label: "/permissions", detail: "Manage rules", command: "manageRules" },
  { label: "/plan", detail: "Choose the mode", command: "chooseMode" },
  { label: "/resume", detail: "Resume a conversation", command: "resumeConversation" },
  { label: "/rewind", detail: "Go back to before a turn", command: "rewind" },
];

/** A command that the agent lists, such as the user's own, stays the agent's. */
const isListed = (items: Completion[], name: string) => items.some(({ insert }) => insert.trim() === name);

/** The first keystroke starts the agent, which lists its commands only once it is up. */
async function untilAgentLists(server: Server, root: CompletionQuery["root"]): Promise<void> {
  for (let waited = 0; waited < STARTING_MS; waited += RETRY_MS) {
    if ((await server.request("countersign/complete", { text: "/", root })).items.length > 0) return;
    await sleep(RETRY_MS);
  }
}

/** The server's completions, with the editor's commands among them. */
export async function complete(server: Server, query: CompletionQuery): Promise<Completions> {
  const { text } = query;
  if (/^\/\S*$/.test(text)) await untilAgentLists(server, query.root);
  const found = await server.request("countersign/complete", query);
  const own = COMMANDS.filter(({ label }) => text && label.startsWith(text) && !isListed(found.items, label));
  if (own.length === 0) return found;
  const items = own.map(({ label, detail }) => ({ label, detail, insert: label }));
  // Enter takes the first item, so the agent's looser matches come last.
  const close = found.items.filter(({ insert }) => insert.startsWith(text));
  const loose = found.items.filter((item) => !close.includes(item));
  const isWhole = own.some(({ label }) => label === text);
  return { ...found, replaces: text, items: isWhole ? [...items, ...found.items] : [...close, ...items, ...loose] };
}

/** Resolves to whether `text` was one of the editor's commands. */
export async function runInEditor(server: Server, { text, root }: CompletionQuery): Promise<boolean> {
  const own = COMMANDS.find(({ label }) => label === text.trim());
  if (!own) return false;
  const { items } = await server.request("countersign/complete", { text: own.label, root });
  if (isListed(items, own.label)) return false;
  void vscode.commands.executeCommand(`countersign.ui.${own.command}`);
  return true;
}
