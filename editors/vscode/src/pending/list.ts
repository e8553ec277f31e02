// The list of pending approvals, its badge, and the badges on their files.

import * as vscode from "vscode";
import { sameUri } from "../editor";
import { KIND_ICONS } from "../labels";
import { count } from "../messages";
import type { Approval } from "../protocol";
import type { Server } from "../server";

export function registerPendingList(server: Server): vscode.Disposable {
  const rowsChanged = new vscode.EventEmitter<void>();
  const badgesChanged = new vscode.EventEmitter<undefined>();
  const view = vscode.window.createTreeView<Approval>("countersign.approvals", {
    treeDataProvider: {
      onDidChangeTreeData: rowsChanged.event,
      getChildren: (parent) => (parent ? [] : server.status.approvals),
      getTreeItem: (approval) => row(server, approval),
    },
  });

  let listed = "";
  function update(): void {
    const { approvals } = server.status;
    const listing = JSON.stringify(approvals);
    if (listing === listed) return;
    listed = listing;
    view.badge = { value: approvals.length, tooltip: `${count(approvals.length, "approval")} waiting` };
    rowsChanged.fire();
    badgesChanged.fire(undefined);
  }

  return vscode.Disposable.from(
    view,
    server.onDidChange(update),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: badgesChanged.event,
      provideFileDecoration(uri) {
        if (!server.status.approvals.some(({ edit }) => edit && sameUri(edit.uri, uri))) return undefined;
        const color = new vscode.ThemeColor("list.warningForeground");
        return { badge: "✎", tooltip: "An edit is waiting for your decision", color, propagate: true };
      },
    }),
  );
}

function row(server: Server, approval: Approval): vscode.TreeItem {
  const { id, kind, title, asker, detail, folder, warnings, edit } = approval;
  const { conversations, current } = server.status;
  const elsewhere = conversations.find(({ id }) => id === approval.conversation && id !== current);
  const risky = warnings.length > 0 || edit?.conflict;
  return {
    id,
    label: title,
    description: [asker, elsewhere?.title].filter(Boolean).join(" · "),
    tooltip: [kind === "plan" ? title : detail || title, folder && `In ${folder}`, ...warnings]
      .filter(Boolean)
      .join("\n"),
    iconPath: risky
      ? new vscode.ThemeIcon("warning", new vscode.ThemeColor("list.warningForeground"))
      : new vscode.ThemeIcon(KIND_ICONS[kind]),
    contextValue: edit?.unsaved ? "unsaved" : kind,
    command: { title: "Review", command: "countersign.ui.review", arguments: [approval] },
  };
}
