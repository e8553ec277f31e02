// Connects the workbench to the Countersign server, which makes every decision, diff and merge.

import * as vscode from "vscode";
import { registerConversationCommands } from "./commands/conversations";
import { manageRules } from "./commands/rules";
import { registerSetupCommands } from "./commands/setup";
import { registerTurnCommands } from "./commands/turns";
import { editorDiagnostics } from "./context";
import { ConversationView } from "./conversation/view";
import { setContext } from "./editor";
import { showNotice } from "./messages";
import { registerPendingList } from "./pending/list";
import { registerStatusBar } from "./pending/statusBar";
import { ChangesEditor } from "./review/changes";
import { registerReviewCommands, showApproval } from "./review/commands";
import { Comments } from "./review/comments";
import { interceptDecisions } from "./review/decisions";
import { registerLenses } from "./review/lenses";
import { Proposals } from "./review/proposals";
import { registerSides } from "./review/sides";
import { Server } from "./server";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = new Server(context.asAbsolutePath("dist/countersign"));
  const proposals = new Proposals(server);
  const comments = new Comments(proposals);
  const changes = new ChangesEditor(server);
  const view = new ConversationView(server, vscode.Uri.joinPath(context.extensionUri, "dist", "webview"));

  context.subscriptions.push(
    proposals,
    comments,
    changes,
    view,
    registerSides(proposals),
    registerLenses(proposals),
    registerReviewCommands(server, proposals),
    registerPendingList(server),
    registerStatusBar(server),
    registerTurnCommands(server, view),
    registerConversationCommands(server, view),
    registerSetupCommands(server),
    server.onDidChange(() => setContext("busy", (server.conversation?.activity ?? "idle") !== "idle")),
  );

  interceptDecisions(server, proposals, comments);
  server.intercept("countersign.show", async (show) => {
    if (show.what === "approval" && show.id) return showApproval(server, proposals, show.id);
    if (show.what === "changes") return changes.show(show);
    if (show.what === "transcript") return view.compose();
    if (show.what === "rules") return manageRules(server);
    if (show.what === "history") return vscode.commands.executeCommand("countersign.ui.resumeConversation");
    const { uri } = await server.send("countersign.show", show);
    return vscode.window.showTextDocument(vscode.Uri.parse(uri));
  });
  server.on("countersign/notice", showNotice);
  server.answer("countersign/diagnostics", editorDiagnostics);

  running = server;
  void server.start();
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
