// Choosing a stored conversation, and the one that a command acts on.

import * as vscode from "vscode";
import { rootNamed } from "../context";
import { hasSeveralRoots } from "../editor";
import { literal, tell } from "../messages";
import type { HistoryEntry } from "../protocol";
import type { Server } from "../server";

export async function pickStored(server: Server, title: string): Promise<HistoryEntry | undefined> {
  const history = await server.request("countersign/history", {});
  if (history.length === 0) return void tell("info", "There are no stored conversations in this workspace yet.");
  const items = history.map((entry) => ({
    label: literal(entry.title),
    description: [
      new Date(entry.updated).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" }),
      entry.agent,
      hasSeveralRoots() && rootNamed(entry.root)?.name,
      entry.id === server.status.current && "current",
      server.status.conversations.find(({ id, activity }) => id === entry.id && activity !== "idle")?.activity,
      entry.openElsewhere && "open in another window",
    ]
      .filter(Boolean)
      .join(" · "),
    entry,
  }));
  return (await vscode.window.showQuickPick(items, { title, matchOnDescription: true }))?.entry;
}

/** The id of the conversation in view. With none, the user chooses one to open, and may decline. */
export async function conversationInView(server: Server, title: string): Promise<string | undefined> {
  if (server.status.current) return server.status.current;
  const entry = await pickStored(server, `${title}: Choose a Conversation`);
  if (entry) await server.send("countersign.resume", { conversation: entry.id });
  return entry?.id;
}
