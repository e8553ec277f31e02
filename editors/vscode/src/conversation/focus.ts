// A quick pick that opens from the conversation view leaves the focus in the editor, where a prompt would go into a file.

import * as vscode from "vscode";
import { activeUri } from "../editor";

/** Runs `ask`, which may show a quick pick or an input box, and then puts the cursor back in the prompt box. */
export type Asking = (ask: () => Thenable<unknown>) => Promise<void>;

const activeTab = () => `${vscode.window.tabGroups.activeTabGroup.activeTab?.label} ${String(activeUri())}`;

/** The focus stays in an editor that the command opened, or that the user clicked to dismiss the pick. */
export function returningFocus(compose: () => Promise<void>): Asking {
  return async (ask) => {
    const before = activeTab();
    let wasClicked = false;
    const watch = vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
      wasClicked ||= kind === vscode.TextEditorSelectionChangeKind.Mouse;
    });
    try {
      await ask();
    } finally {
      watch.dispose();
      if (!wasClicked && activeTab() === before) await compose();
    }
  };
}
