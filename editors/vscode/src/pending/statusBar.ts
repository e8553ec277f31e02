// The status bar: state, pending count and cost, and what runs in the background.

import * as vscode from "vscode";
import { subscriptions } from "../editor";
import { MODES, busyElsewhere, cost, percentFull, tokens } from "../labels";
import { count, literal } from "../messages";
import type { Server } from "../server";

export function registerStatusBar(server: Server): void {
  const item = vscode.window.createStatusBarItem("countersign.status", vscode.StatusBarAlignment.Left, 10);
  item.name = "Countersign";
  const running = vscode.window.createStatusBarItem("countersign.running", vscode.StatusBarAlignment.Left, 9.9);
  running.name = "Countersign's Background Commands";
  running.command = "countersign.ui.runningCommands";

  function update(): void {
    const { icon, text, command, argument, background } = appearance(server);
    const conversation = server.conversation;
    const label = [text, conversation && cost(conversation.usage)].filter(Boolean).join(" · ");
    item.text = `$(${icon}) ${label}`;
    item.accessibilityInformation = { label: text === "Countersign" ? label : `Countersign: ${label}` };
    item.command = { title: text, command: `countersign.ui.${command}`, arguments: argument ? [argument] : [] };
    item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    item.tooltip = conversation
      ? [
          `Countersign: ${conversation.title}`,
          [conversation.agent, conversation.model, MODES[conversation.mode].label].filter(Boolean).join(" · "),
          tokens(conversation.usage),
          conversation.context && `The context is ${percentFull(conversation.context)}% full`,
          conversation.detail,
        ]
          .filter(Boolean)
          .join("\n")
      : "Countersign";

    const commands = server.status.conversations.flatMap((it) => it.commands).filter((it) => it.background);
    running.text = `$(terminal) ${commands.length} in the background`;
    running.tooltip = commands.map(({ title }) => title).join("\n");
    if (commands.length > 0) running.show();
    else running.hide();
  }

  update();
  item.show();
  subscriptions.push(item, running, server.onDidChange(update));
}

interface Appearance {
  icon: string;
  text: string;
  command: string;
  argument?: string;
  background?: "warning" | "error";
}

const TITLE_CHARS = 24;

function appearance(server: Server): Appearance {
  const { approvals } = server.status;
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
  const [own, other] = [server.conversation, busyElsewhere(server.status)[0]];
  if (own && own.activity !== "idle") return { icon: "loading~spin", text: `${own.agent} is working`, command };
  if (other) {
    const title = other.title.length > TITLE_CHARS ? `${other.title.slice(0, TITLE_CHARS)}…` : other.title;
    const text = `${other.agent} is working on “${literal(title)}”`;
    return { icon: "loading~spin", text, command: "showConversation", argument: other.id };
  }
  if (server.health === "starting") return { icon: "loading~spin", text: "Countersign is starting", command };
  if (server.conversation?.mode === "dangerous")
    return { icon: "warning", text: "Countersign: dangerous mode", command };
  return { icon: "shield", text: "Countersign", command };
}
