// New, stored and exported conversations, and their agent, model, mode and folder.

import * as vscode from "vscode";
import { requireRoot } from "../context";
import { conversationInView, pickStored } from "../conversation/stored";
import type { ConversationView } from "../conversation/view";
import { registerCommands } from "../editor";
import { MODES } from "../labels";
import { Failure, literal } from "../messages";
import type { Agent, Conversation, Settings } from "../protocol";
import type { Server } from "../server";

export function registerConversationCommands(server: Server, view: ConversationView): void {
  async function newConversation(root = requireRoot(server)): Promise<void> {
    await server.send("countersign.newConversation", { root: root.uri.toString() });
    await view.compose();
  }

  async function resume(): Promise<void> {
    const entry = await pickStored(server, "Resume Conversation");
    if (entry) await showConversation(entry.id);
  }

  async function showConversation(conversation: string): Promise<void> {
    await server.send("countersign.resume", { conversation });
    await view.compose();
  }

  async function remove(): Promise<void> {
    const entry = await pickStored(server, "Delete Conversation");
    if (!entry) return;
    const options = { modal: true, detail: "Its transcript and audit log go with it. Your files and exports stay." };
    if (await vscode.window.showWarningMessage(`Delete "${literal(entry.title)}"?`, options, "Delete")) {
      await server.send("countersign.delete", { conversation: entry.id });
    }
  }

  /** Asks the server, whose news of a conversation that was just resumed may still be on its way. */
  async function described(id: string | undefined): Promise<Conversation | undefined> {
    const { conversations } = await server.request("countersign/status", {});
    return conversations.find((conversation) => conversation.id === id);
  }

  async function rename(): Promise<void> {
    const conversation = await described(await conversationInView(server, "Rename"));
    if (!conversation) return;
    const title = await vscode.window.showInputBox({ title: "Rename Conversation", value: conversation.title });
    if (title) await server.send("countersign.rename", { conversation: conversation.id, title });
  }

  async function includeFolder(): Promise<void> {
    const conversation = await described(await conversationInView(server, "Take In a Folder"));
    if (!conversation) return;
    const [folder] =
      (await vscode.window.showOpenDialog({
        title: "Take In a Folder",
        defaultUri: vscode.Uri.joinPath(vscode.Uri.parse(conversation.root), ".."),
        canSelectFiles: false,
        canSelectFolders: true,
        openLabel: "Take In",
      })) ?? [];
    if (folder) await server.send("countersign.include", { conversation: conversation.id, folder: folder.toString() });
  }

  async function continueInTerminal(): Promise<void> {
    const conversation = await described(await conversationInView(server, "Continue in a Terminal"));
    if (!conversation) return;
    const { line } = await server.send("countersign.continueInTerminal", { conversation: conversation.id });
    const terminal = vscode.window.createTerminal();
    terminal.show();
    // The user starts it, as nothing there passes the gate.
    terminal.sendText(line, false);
  }

  async function exportMarkdown(): Promise<void> {
    const conversation = await described(await conversationInView(server, "Export"));
    if (!conversation) return;
    if (conversation.turns === 0) throw new Failure("This conversation is empty, so there is nothing to export.");
    const words = conversation.title.toLowerCase().match(/[\p{L}\p{N}]{1,20}/gu) ?? ["conversation"];
    const file = await vscode.window.showSaveDialog({
      title: "Export Conversation",
      defaultUri: vscode.Uri.joinPath(vscode.Uri.parse(conversation.root), `${words.slice(0, 6).join("-")}.md`),
      filters: { Markdown: ["md"] },
      saveLabel: "Export",
    });
    if (!file) return;
    // The dialog has asked before it returns a file that exists.
    await server.send("countersign.export", { conversation: conversation.id, to: file.toString(), overwrite: true });
    await vscode.window.showTextDocument(file);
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
      settings: { conversation: conversation?.id, mode },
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
    if (model) await server.send("countersign.configure", { conversation: conversation?.id, model });
  }

  async function chooseRoot(): Promise<void> {
    const root = await vscode.window.showWorkspaceFolderPick({ placeHolder: "Start a conversation in this folder" });
    if (root) await newConversation(root);
  }

  registerCommands({
    openConversation: () => view.compose(),
    showConversation,
    newConversation: () => newConversation(),
    resumeConversation: resume,
    deleteConversation: remove,
    renameConversation: rename,
    exportConversation: exportMarkdown,
    includeFolder,
    continueInTerminal,
    chooseAgent,
    chooseModel,
    chooseMode,
    chooseRoot,
  });
}
