// New, stored and exported conversations, and their agent, model, mode and folder.

import * as vscode from "vscode";
import { hasSeveralRoots, requireRoot, rootNamed } from "../context";
import type { ConversationView } from "../conversation/view";
import { registerCommands } from "../editor";
import { MODES } from "../labels";
import { Failure, literal, tell } from "../messages";
import type { Agent, Conversation, HistoryEntry, Settings } from "../protocol";
import type { Server } from "../server";

export function registerConversationCommands(server: Server, view: ConversationView): vscode.Disposable {
  async function newConversation(root = requireRoot(server)): Promise<void> {
    await server.send("countersign.newConversation", { root: root.uri.toString() });
    await view.compose();
  }

  async function pickStored(title: string): Promise<HistoryEntry | undefined> {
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

  async function resume(): Promise<void> {
    const entry = await pickStored("Resume Conversation");
    if (!entry) return;
    await server.send("countersign.resume", { conversation: entry.id });
    await view.compose();
  }

  async function remove(): Promise<void> {
    const entry = await pickStored("Delete Conversation");
    if (!entry) return;
    const options = { modal: true, detail: "Its transcript and audit log go with it. Your files stay as they are." };
    if (await vscode.window.showWarningMessage(`Delete "${literal(entry.title)}"?`, options, "Delete")) {
      await server.send("countersign.delete", { conversation: entry.id });
    }
  }

  async function rename(): Promise<void> {
    const conversation = server.conversation;
    if (!conversation) throw new Failure("There is no conversation to rename yet.");
    const title = await vscode.window.showInputBox({ title: "Rename Conversation", value: conversation.title });
    if (title) await server.send("countersign.rename", { conversation: conversation.id, title });
  }

  async function exportMarkdown(): Promise<void> {
    const { uri } = await server.send("countersign.export", {});
    await vscode.window.showTextDocument(vscode.Uri.parse(uri));
  }

  /** The current conversation, opened first if there is none, and its agent. */
  async function current(): Promise<{ conversation?: Conversation; agent?: Agent; agents: Agent[] }> {
    if (!server.conversation)
      await server.send("countersign.newConversation", { root: requireRoot(server).uri.toString() });
    const agents = await server.request("countersign/agents", {});
    const conversation = server.conversation;
    return { conversation, agent: agents.find(({ name }) => name === conversation?.agent), agents };
  }

  async function configure(title: string, items: (vscode.QuickPickItem & { settings: Settings })[]): Promise<void> {
    const chosen = await vscode.window.showQuickPick(items, { title });
    if (chosen) await server.send("countersign.configure", chosen.settings);
  }

  const mark = (isCurrent: boolean) => (isCurrent ? "current" : undefined);

  async function chooseAgent(): Promise<void> {
    const { agent, agents } = await current();
    const items = agents.map(({ name, description, unavailable }) => ({
      label: `$(${unavailable ? "circle-slash" : "hubot"}) ${literal(name)}`,
      description: mark(name === agent?.name),
      detail: literal(unavailable ?? description),
      settings: { agent: name },
    }));
    await configure("Choose Agent", items);
  }

  async function chooseMode(): Promise<void> {
    const { conversation, agent } = await current();
    const items = (agent?.modes ?? []).map((mode) => ({
      label: `$(${MODES[mode].icon}) ${MODES[mode].label}`,
      description: mark(mode === conversation?.mode),
      detail: MODES[mode].about,
      settings: { mode },
    }));
    await configure("Choose Mode", items);
  }

  async function chooseModel(): Promise<void> {
    const { conversation, agent } = await current();
    const offered = (agent?.models ?? []).map(({ label, description }) => ({
      label: literal(label),
      description: mark(label === conversation?.model),
      detail: literal(description),
      model: label,
    }));
    const title = "Choose Model";
    const chosen = await vscode.window.showQuickPick([...offered, { label: "Another model…", model: undefined }], {
      title,
    });
    if (!chosen) return;
    const model =
      chosen.model ?? (await vscode.window.showInputBox({ title, prompt: "The model's name, as the agent knows it." }));
    if (model) await server.send("countersign.configure", { model });
  }

  async function chooseRoot(): Promise<void> {
    const root = await vscode.window.showWorkspaceFolderPick({ placeHolder: "Start a conversation in this folder" });
    if (root) await newConversation(root);
  }

  return registerCommands({
    openConversation: () => view.compose(),
    newConversation: () => newConversation(),
    resumeConversation: resume,
    deleteConversation: remove,
    renameConversation: rename,
    exportConversation: exportMarkdown,
    chooseAgent,
    chooseModel,
    chooseMode,
    chooseRoot,
  });
}
