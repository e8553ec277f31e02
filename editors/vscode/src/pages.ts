// The pages that the server writes for the editor to show: approvals, command output, commits and the audit trail.

import * as vscode from "vscode";
import { tabsWhere } from "./editor";

const PAGE = /\/countersign\/projects\/[^/]+\/pages\/[^/]+\/(approval|output|commits|log)-[^/]+$/;

/** A page goes with the server that wrote it, so its restored tab would only offer to create the file. */
export function closeRestoredPages(): void {
  const tabs = tabsWhere(({ path }) => PAGE.test(path)).filter(({ isDirty }) => !isDirty);
  void vscode.window.tabGroups.close(tabs, true);
}
