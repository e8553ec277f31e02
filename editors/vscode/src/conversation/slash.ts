// Slash commands that an agent has only in its own terminal interface, and the editor's command for each.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { Failure } from "../messages";
import type { Completion, CompletionQuery, Completions } from "../protocol";
import type { Server } from "../server";
import type { Unsent } from "./bridge";
import type { Asking } from "./focus";
import { enterPlanMode } from "./modes";

const STARTING_MS = 3000;
const RETRY_MS = 200;
const COMMANDS = [
  { label: "/diff", detail: "Review the turn's changes", command: "reviewTurn" },
  { label: "/export", detail: "Save the conversation as Markdown", command: "exportConversation" },
  { label: "/permissions", detail: "Manage rules", command: "manageRules" },
  { label: "/plan", detail: "Go to plan mode, and send any text that follows" },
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

/** Runs the editor's command that a prompt starts with, if any. Resolves to what is left for the agent. */
export async function runInEditor(
  server: Server,
  asking: Asking,
  unsent: Unsent,
  root?: string,
): Promise<Unsent | undefined> {
  const text = unsent.prompt.trim();
  const own = COMMANDS.find(({ label }) => label === text.split(/\s/, 1)[0]);
  if (!own) return unsent;
  const { items } = await server.request("countersign/complete", { text: own.label, root });
  if (isListed(items, own.label)) return unsent;

  const prompt = text.slice(own.label.length).trim();
  if (prompt && !own.command) {
    await enterPlanMode(server, root);
    return { ...unsent, prompt };
  }
  // A refused prompt stays in the box, so nothing that came with the command is lost.
  if (prompt || unsent.attachments.length > 0) throw new Failure(`Send ${own.label} with no other text or attachment.`);
  if (own.command) void asking(() => vscode.commands.executeCommand(`countersign.ui.${own.command}`));
  else await enterPlanMode(server, root);
  return undefined;
}
