// Calls the user back when a turn ends or waits while the window is in the background.

import { execFile } from "node:child_process";
import * as vscode from "vscode";
import { subscriptions } from "../editor";
import { tell } from "../messages";
import type { Activity, Conversation } from "../protocol";
import type { Server } from "../server";

export function registerAttention(server: Server): void {
  let before = new Map<string, Activity>();
  function update(): void {
    const { conversations } = server.status;
    const isWanted = vscode.workspace.getConfiguration("countersign").get<boolean>("notifyInBackground");
    for (const conversation of isWanted && !vscode.window.state.focused ? conversations : []) {
      const news = newsOf(conversation, before.get(conversation.id) ?? "idle");
      if (!news) continue;
      const open = { title: "Show", command: "countersign.ui.showConversation", argument: conversation.id };
      tell("info", `${news}: ${conversation.title}`, [open]);
      if (!vscode.env.remoteName) notifyDesktop(news, (error) => server.output.debug(String(error)));
    }
    before = new Map(conversations.map(({ id, activity }) => [id, activity]));
  }
  subscriptions.push(server.onDidChange(update));
}

function newsOf({ agent, activity, outcome, delegated }: Conversation, before: Activity): string | undefined {
  if (activity === "waiting" && before !== "waiting") return `${agent} is waiting for you`;
  if (activity !== "idle" || before === "idle" || delegated || outcome === "interrupted") return undefined;
  return `${agent} has ${outcome === "completed" ? "finished" : "stopped"}`;
}

/** The workbench's own notifications stay inside its window. PATH is not searched, since a project can add to it. */
function notifyDesktop(news: string, onFailure: (error: Error) => void): void {
  const script = ["on run argv", 'display notification (item 1 of argv) with title "Countersign"', "end run"];
  const [program, options] =
    process.platform === "darwin"
      ? ["/usr/bin/osascript", [...script.flatMap((line) => ["-e", line]), "--"]]
      : ["/usr/bin/notify-send", ["--app-name=Countersign", "--", "Countersign"]];
  execFile(program, [...options, news], (error) => error && onFailure(error));
}
