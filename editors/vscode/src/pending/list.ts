// The list of pending approvals, its badge, and the badges on their files.

import * as vscode from "vscode";
import { elsewhere, filesOf, requests } from "../approvals";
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
      getChildren: (parent) => (parent ? filesOf(server.status, parent.id) : requests(server.status)),
      getTreeItem: (approval) => row(server, approval),
    },
  });

  let listed = "";
  function update(): void {
    const listing = JSON.stringify([server.status.approvals, server.status.current]);
    if (listing === listed) return;
    listed = listing;
    const { length } = requests(server.status);
    view.badge = { value: length, tooltip: `${count(length, "approval")} waiting` };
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
  const risky = warnings.length > 0 || edit?.conflict;
  return {
    id,
    label: title,
    description: edit?.draft ? undefined : [asker, elsewhere(server.status, approval)].filter(Boolean).join(" · "),
    collapsibleState: kind === "draft" ? vscode.TreeItemCollapsibleState.Expanded : undefined,
    tooltip: [kind === "plan" ? title : detail || title, folder && `In ${folder}`, ...warnings]
      .filter(Boolean)
      .join("\n"),
    iconPath: risky
      ? new vscode.ThemeIcon("warning", new vscode.ThemeColor("list.warningForeground"))
      : new vscode.ThemeIcon(KIND_ICONS[kind]),
    contextValue: kind,
    command: { title: "Review", command: "countersign.ui.review", arguments: [approval] },
  };
}
