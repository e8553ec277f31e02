// Connects the workbench to the Countersign server, which makes every decision, diff and merge.

import * as vscode from "vscode";
import { registerConversationCommands } from "./commands/conversations";
import { registerRewindCommands } from "./commands/rewind";
import { registerRunningCommands } from "./commands/running";
import { registerSetupCommands } from "./commands/setup";
import { registerTurnCommands } from "./commands/turns";
import { editorDiagnostics } from "./context";
import { Memory } from "./conversation/memory";
import { ConversationView } from "./conversation/view";
import { subscriptions } from "./editor";
import { showNotice } from "./messages";
import { closeRestoredPages } from "./pages";
import { registerAttention } from "./pending/attention";
import { registerPendingList } from "./pending/list";
import { registerStatusBar } from "./pending/statusBar";
import { ChangesEditor } from "./review/changes";
import { registerReviewCommands } from "./review/commands";
import { registerComments } from "./review/comments";
import { interceptDecisions } from "./review/decisions";
import { Drafts } from "./review/drafts";
import { Guard } from "./review/guard";
import { registerLenses } from "./review/lenses";
import { Proposals } from "./review/proposals";
import { Queue } from "./review/queue";
import { registerSides } from "./review/sides";
import { Server } from "./server";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context.asAbsolutePath("dist/countersign"));
  const proposals = new Proposals(server);
  const drafts = new Drafts(server, proposals);
  const guard = new Guard();
  const queue = new Queue(server, proposals, guard);
  const changes = new ChangesEditor(server);
  const memory = new Memory(server, context.workspaceState);
  const view = new ConversationView(server, memory, vscode.Uri.joinPath(context.extensionUri, "dist", "webview"));

  registerSides(proposals);
  registerComments(proposals);
  registerLenses(proposals);
  registerReviewCommands(server, proposals, drafts, queue, guard);
  registerPendingList(server);
  registerStatusBar(server);
  registerAttention(server);
  registerTurnCommands(server, view);
  registerRunningCommands(server);
  registerConversationCommands(server, view);
  registerRewindCommands(server, view, changes);
  registerSetupCommands(server);
  context.subscriptions.push(...subscriptions);

  interceptDecisions(server, proposals, queue, guard);
  server.intercept("countersign.show", async (show) => {
    if (show.what === "approval" && show.id) return vscode.commands.executeCommand("countersign.ui.review", show.id);
    if (show.what === "changes") return changes.show(show);
    if (show.what === "transcript") return view.compose();
    const { uri } = await server.send("countersign.show", show);
    return vscode.window.showTextDocument(vscode.Uri.parse(uri));
  });
  server.on("countersign/notice", showNotice);
  server.answer("countersign/diagnostics", editorDiagnostics);

  closeRestoredPages();
  running = server;
  server
    .start()
    .then(() => memory.restore())
    .catch((error: unknown) => server.output.warn(String(error)));
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
