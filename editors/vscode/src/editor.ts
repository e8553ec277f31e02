// Small helpers over the workbench.

import * as vscode from "vscode";
import { Failure, report } from "./messages";

/** Registers `countersign.ui.NAME` for each handler. The server's own commands take the shorter ids. */
export function registerCommands(handlers: Record<string, (...args: never[]) => unknown>): vscode.Disposable {
  return vscode.Disposable.from(
    ...Object.entries(handlers).map(([name, handler]) =>
      vscode.commands.registerCommand(`countersign.ui.${name}`, async (...args: never[]) => {
        try {
          await handler(...args);
        } catch (error) {
          report(error);
        }
      }),
    ),
  );
}

export function setContext(key: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `countersign.${key}`, value);
}

/** The server and the editor escape URIs differently, so compare them parsed. */
export function sameUri(a: vscode.Uri | string, b: vscode.Uri | string): boolean {
  const normal = (uri: vscode.Uri | string) => (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
  return normal(a) === normal(b);
}

export function openDocument(uri: vscode.Uri | string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((document) => sameUri(document.uri, uri));
}

/** A URI under one of our schemes that reads as the file's place in the workspace, and keeps its language. */
export function standIn(scheme: string, file: { uri: string; path: string }, query: string): vscode.Uri {
  const hasSeveralRoots = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  const root = hasSeveralRoots ? vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(file.uri)) : undefined;
  // The server's `path` spells out what a label would hide or reorder.
  return vscode.Uri.from({ scheme, path: `${root ? `/${root.name}` : ""}/${file.path}`, query });
}

/** The document that a tab shows; for a diff, its right side. */
export function tabUri(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff) return tab.input.modified;
  if (tab?.input instanceof vscode.TabInputText) return tab.input.uri;
  return undefined;
}

export function tabsWhere(matches: (uri: vscode.Uri) => boolean): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter((tab) => {
      const uri = tabUri(tab);
      return uri !== undefined && matches(uri);
    });
}

/** Saves exactly what is on screen. Only the active editor can be saved without formatters, so `reveal` comes first. */
export async function saveAsIs(document: vscode.TextDocument, reveal: () => Thenable<unknown>): Promise<void> {
  await reveal();
  const active = tabUri(vscode.window.tabGroups.activeTabGroup.activeTab);
  if (active && sameUri(active, document.uri)) {
    await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
  }
  if (document.isDirty) {
    throw new Failure(`${vscode.workspace.asRelativePath(document.uri)} was not saved, so nothing was decided.`);
  }
}
