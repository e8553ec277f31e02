// Finds the file that a link in the conversation names. Links come from the model, so it is always in the workspace.

import * as vscode from "vscode";
import type { Server } from "../server";

/** `a.py:3`, `a.py:3:7`, `a.py:3-5`, `a.py#L3`, a Python traceback's `a.py", line 3`, or pytest's `a.py::test`. */
const PLACE = /^(.*?)(?:(?::|#L|", line )(\d+)(?:[-:]L?\d+)?|::\S+)$/;

export async function linkTarget(
  server: Server,
  root: vscode.Uri,
  link: string,
): Promise<{ uri: vscode.Uri; line: number } | undefined> {
  const [, name = link, line] = PLACE.exec(link) ?? [];
  // Without a line, a word such as `self.name` is seldom a file, and not worth a search.
  const uri = (await fileAt(root, name)) ?? (line ? await onlyFileEndingIn(server, root, name) : undefined);
  return uri && { uri, line: Math.max(Number(line ?? 1) - 1, 0) };
}

async function fileAt(root: vscode.Uri, name: string): Promise<vscode.Uri | undefined> {
  try {
    const given = name.startsWith("file:") ? vscode.Uri.parse(name).path : name;
    const uri = vscode.Uri.joinPath(given.startsWith("/") ? root.with({ path: "/" }) : root, given);
    if (!vscode.workspace.getWorkspaceFolder(uri)) return undefined;
    const { type } = await vscode.workspace.fs.stat(uri);
    return type & vscode.FileType.File ? uri : undefined;
  } catch {
    return undefined;
  }
}

/** Models often leave out a file's folders. The server keeps a list of the files, for completing mentions. */
async function onlyFileEndingIn(server: Server, root: vscode.Uri, name: string): Promise<vscode.Uri | undefined> {
  if (!/^\w[\w./+-]*\.[a-z]\w*$/i.test(name)) return undefined;
  const query = { text: `@${name}`, root: root.toString() };
  const found = await server.request("countersign/complete", query).catch(() => undefined);
  const [only, other] = found?.items.filter(({ label }) => label.endsWith(`/${name}`)) ?? [];
  return only && !other ? fileAt(root, only.label) : undefined;
}
