// The status bar item: state, pending count and cost.

import * as vscode from "vscode";
import { subscriptions } from "../editor";
import { MODES, cost, tokens } from "../labels";
import { count } from "../messages";
import type { Server } from "../server";

export function registerStatusBar(server: Server): void {
  const item = vscode.window.createStatusBarItem("countersign.status", vscode.StatusBarAlignment.Left, 10);
  item.name = "Countersign";

  function update(): void {
    const { icon, text, command, background } = appearance(server);
    const conversation = server.conversation;
    const label = [text, conversation && cost(conversation.usage)].filter(Boolean).join(" · ");
    item.text = `$(${icon}) ${label}`;
    item.accessibilityInformation = { label: text === "Countersign" ? label : `Countersign: ${label}` };
    item.command = `countersign.ui.${command}`;
    item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    item.tooltip = conversation
      ? [
          `Countersign: ${conversation.title}`,
          [conversation.agent, conversation.model, MODES[conversation.mode].label].filter(Boolean).join(" · "),
          tokens(conversation.usage),
          conversation.detail,
        ]
          .filter(Boolean)
          .join("\n")
      : "Countersign";
  }

  update();
  item.show();
  subscriptions.push(item, server.onDidChange(update));
}

function appearance(server: Server): { icon: string; text: string; command: string; background?: "warning" | "error" } {
  const { conversations, approvals } = server.status;
  if (server.health === "stopped")
    return { icon: "error", text: "Countersign stopped", command: "restart", background: "error" };
  if (approvals.length > 0) {
    return {
      icon: "bell-dot",
      text: `${count(approvals.length, "approval")} waiting`,
      command: "nextApproval",
      background: "warning",
    };
  }
  const command = "openConversation";
  const busy = conversations.find(({ activity }) => activity !== "idle");
  if (busy) return { icon: "loading~spin", text: `${busy.agent} is working`, command };
  if (server.health === "starting") return { icon: "loading~spin", text: "Countersign is starting", command };
  if (server.conversation?.mode === "dangerous")
    return { icon: "warning", text: "Countersign: dangerous mode", command };
  return { icon: "shield", text: "Countersign", command };
}
