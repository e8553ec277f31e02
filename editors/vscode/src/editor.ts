// Small helpers over the workbench.

import * as vscode from "vscode";
import { Failure, report } from "./messages";

/** All that is registered while the extension activates. It lasts as long as the extension. */
export const subscriptions: vscode.Disposable[] = [];

/** Registers `countersign.ui.NAME` for each handler. The server's own commands take the shorter ids. */
export function registerCommands(handlers: Record<string, (...args: never[]) => unknown>): void {
  for (const [name, handler] of Object.entries(handlers)) {
    const run = async (...args: never[]) => {
      try {
        await handler(...args);
      } catch (error) {
        report(error);
      }
    };
    subscriptions.push(vscode.commands.registerCommand(`countersign.ui.${name}`, run));
  }
}

export function setContext(key: string, value: unknown): void {
  void vscode.commands.executeCommand("setContext", `countersign.${key}`, value);
}

/** The server and the editor escape URIs differently, so compare them parsed. */
export function sameUri(a: vscode.Uri | string, b: vscode.Uri | string): boolean {
  const normal = (uri: vscode.Uri | string) => (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
  return normal(a) === normal(b);
}

export function hasSeveralRoots(): boolean {
  return (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
}

/** A URI under one of our schemes that reads as the file's place in the workspace, and keeps its language. */
export function standIn(scheme: string, file: { uri?: string; path: string }, query: string): vscode.Uri {
  const root = hasSeveralRoots() && file.uri && vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(file.uri));
  // The server's `path` spells out what a label would hide or reorder. Outside the workspace it is absolute.
  const path = file.path.replace(/^\//, "");
  return vscode.Uri.from({ scheme, path: `${root ? `/${root.name}` : ""}/${path}`, query });
}

/** The document that a tab shows; for a diff, its right side. */
export function tabUri(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  if (tab?.input instanceof vscode.TabInputTextDiff) return tab.input.modified;
  if (tab?.input instanceof vscode.TabInputText) return tab.input.uri;
  return undefined;
}

export function activeUri(): vscode.Uri | undefined {
  return tabUri(vscode.window.tabGroups.activeTabGroup.activeTab);
}

export function tabsWhere(matches: (uri: vscode.Uri) => boolean): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter((tab) => {
      const uri = tabUri(tab);
      return uri !== undefined && matches(uri);
    });
}

/** Only its title identifies the tab of a multi-file editor. The workbench adds the number of files to that. */
export function hasTitle(tab: vscode.Tab, title: string | RegExp): boolean {
  const own = tab.label.replace(/ \(.*\)$/, "");
  return tabUri(tab) === undefined && (typeof title === "string" ? own === title : title.test(own));
}

export function tabsTitled(title: string | RegExp): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter((tab) => hasTitle(tab, title));
}

/** Saves exactly what is on screen. Only the active editor can be saved without formatters, so each is shown first. */
export async function saveAsIs(uris: string[]): Promise<void> {
  for (const document of vscode.workspace.textDocuments) {
    if (!document.isDirty || !uris.some((uri) => sameUri(uri, document.uri))) continue;
    await vscode.window.showTextDocument(document, { preview: false });
    const active = activeUri();
    if (active && sameUri(active, document.uri)) {
      await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
    }
    if (document.isDirty) {
      throw new Failure(`${vscode.workspace.asRelativePath(document.uri)} was not saved, so nothing was written.`);
    }
  }
}

/** The editor gives every line of a document the same ending. */
export function unified(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** Leaves the cursor and the focus alone. The editor refuses the edit if the user has typed meanwhile. */
export function replaceText(document: vscode.TextDocument, text: string): Thenable<boolean> {
  const [old, lines] = [unified(document.getText()).split(/(?<=\n)/), text.split(/(?<=\n)/)];
  const most = Math.min(old.length, lines.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === lines[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === lines.at(-1 - tail)) tail++;
  const edit = new vscode.WorkspaceEdit();
  const range = document.validateRange(new vscode.Range(head, 0, old.length - tail, 0));
  edit.replace(document.uri, range, lines.slice(head, lines.length - tail).join(""));
  return vscode.workspace.applyEdit(edit);
}
