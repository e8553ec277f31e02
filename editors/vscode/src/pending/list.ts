// The list of pending approvals, its badge, and the badges on their files.

import * as vscode from "vscode";
import { setContext, subscriptions } from "../editor";
import { KIND_ICONS, elsewhere } from "../labels";
import { count } from "../messages";
import type { Server } from "../server";
import type { FilesChange } from "./files";

const WARNING = new vscode.ThemeColor("list.warningForeground");
const ICONS = { ...KIND_ICONS, accepted: "pass-filled", rejected: "circle-slash" };

export function registerPendingList(server: Server): void {
  const rowsChanged = new vscode.EventEmitter<string[] | undefined>();
  const badgesChanged = new vscode.EventEmitter<vscode.Uri[] | undefined>();
  const view = vscode.window.createTreeView<string>("countersign.approvals", {
    treeDataProvider: {
      onDidChangeTreeData: rowsChanged.event,
      getChildren: (draft) => (draft ? server.files.of(draft) : server.status.approvals).map(({ id }) => id),
      getTreeItem: (id) => row(server, id),
    },
  });

  let listed = "";
  let byFile = new Map<string, string>();
  /** A decision on one of a draft's files redraws that file's row alone, unless a request's row changes too. */
  function update({ files, regrouped }: FilesChange): void {
    const { approvals } = server.status;
    const listing = JSON.stringify(approvals.map(({ id }) => row(server, id)));
    if (listing === listed && !regrouped) {
      if (files.length === 0) return;
      rowsChanged.fire([...new Set(files.map(({ id }) => id))]);
      return badgesChanged.fire(files.flatMap(({ edit }) => (edit ? vscode.Uri.parse(edit.uri) : [])));
    }
    listed = listing;
    const all = [...server.files.byId.values(), ...approvals];
    byFile = new Map(all.flatMap(({ id, edit }) => (edit ? [[vscode.Uri.parse(edit.uri).path, id] as const] : [])));
    setContext("pendingFiles", [...byFile.keys()]);
    view.badge = { value: approvals.length, tooltip: `${count(approvals.length, "approval")} waiting` };
    rowsChanged.fire(undefined);
    badgesChanged.fire(undefined);
  }

  subscriptions.push(
    view,
    server.onDidChange(update),
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: badgesChanged.event,
      provideFileDecoration(uri) {
        const edit = uri.scheme === "file" ? server.approval(byFile.get(uri.path) ?? "")?.edit : undefined;
        if (!edit || (edit.draft && edit.state !== "undecided")) return undefined;
        return { badge: "✎", tooltip: "An edit is waiting for your decision", color: WARNING, propagate: true };
      },
    }),
  );
}

function row(server: Server, id: string): vscode.TreeItem {
  const approval = server.approval(id);
  if (!approval) return { id, label: "" };
  const { kind, title, asker, detail, folder, warnings, access, edit } = approval;
  const decided = edit?.draft && edit.state !== "undecided" ? edit.state : undefined;
  const risky = (warnings.length > 0 && decided !== "rejected") || edit?.conflict;
  const about = kind === "plan" || kind === "draft" ? title : detail || title;
  return {
    id,
    label: title,
    description: edit?.draft ? decided : [asker, elsewhere(server.status, approval)].filter(Boolean).join(" · "),
    collapsibleState: kind === "draft" ? vscode.TreeItemCollapsibleState.Expanded : undefined,
    tooltip: [about, folder && `In ${folder}`, ...warnings, ...access].filter(Boolean).join("\n"),
    iconPath: risky ? new vscode.ThemeIcon("warning", WARNING) : new vscode.ThemeIcon(ICONS[decided ?? kind]),
    contextValue: decided ?? kind,
    command: { title: "Review", command: "countersign.ui.review", arguments: [id] },
  };
}
