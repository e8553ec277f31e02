// What the editor can tell the agent: the root, the selection, files and other tools' problems.

import * as vscode from "vscode";
import { sameUri } from "./editor";
import { Failure } from "./messages";
import type { Attachment, DiagnosticsQuery, EditorDiagnostic } from "./protocol";
import type { Server } from "./server";

/** The editor in use, if it shows a real file. */
export function fileEditor(): vscode.TextEditor | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === "file" ? editor : undefined;
}

/** The active file's root, else the conversation's, else the first. */
export function defaultRoot(server: Server): vscode.WorkspaceFolder | undefined {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const active = fileEditor()?.document.uri;
  const conversation = server.conversation;
  return (
    (active && vscode.workspace.getWorkspaceFolder(active)) ??
    (conversation && rootNamed(conversation.root)) ??
    folders[0]
  );
}

export function requireRoot(server: Server): vscode.WorkspaceFolder {
  const root = defaultRoot(server);
  if (!root) throw new Failure("Open a folder for the agent to work in.", "noFolder");
  return root;
}

export function rootNamed(uri: string): vscode.WorkspaceFolder | undefined {
  return vscode.workspace.workspaceFolders?.find((folder) => sameUri(folder.uri, uri.replace(/\/$/, "")));
}

export function linesOf(uri: vscode.Uri, { start, end }: vscode.Range): Attachment {
  // A selection of whole lines ends at the start of the next one.
  const last = end.character === 0 && end.line > start.line ? end.line - 1 : end.line;
  return { kind: "selection", uri: uri.toString(), lines: { start: start.line, end: last + 1 } };
}

/** It carries its text, because the file may be edited before the prompt is sent. */
function selectionIn({ document, selection }: vscode.TextEditor): Attachment {
  return { ...linesOf(document.uri, selection), text: document.getText(selection) };
}

export function selection(): Attachment | undefined {
  const editor = fileEditor();
  return editor && !editor.selection.isEmpty ? selectionIn(editor) : undefined;
}

export async function pickAttachment(server: Server): Promise<Attachment | undefined> {
  const file = fileEditor()?.document.uri;
  const description = file && vscode.workspace.asRelativePath(file);
  const selected = selection();
  const browse = async (kind: "file" | "image"): Promise<Attachment | undefined> => {
    const filters = kind === "image" ? { Images: ["png", "jpg", "jpeg", "gif", "webp"] } : undefined;
    const uris = await vscode.window.showOpenDialog({
      defaultUri: defaultRoot(server)?.uri,
      openLabel: "Attach",
      filters,
    });
    return uris?.[0] && { kind, uri: uris[0].toString() };
  };
  const items: (vscode.QuickPickItem & { attach: () => Attachment | Promise<Attachment | undefined> })[] = [
    { label: "$(files) Names of Open Files", attach: () => ({ kind: "openFiles" }) },
    { label: "$(warning) Problems", description: "every file", attach: () => ({ kind: "diagnostics" }) },
    { label: "$(folder-opened) File…", attach: () => browse("file") },
    { label: "$(file-media) Image…", description: "or paste one", attach: () => browse("image") },
  ];
  if (file)
    items.unshift({
      label: "$(file) Active File",
      description,
      attach: () => ({ kind: "file", uri: file.toString() }),
    });
  if (selected) items.unshift({ label: "$(selection) Selection", description, attach: () => selected });
  return (await vscode.window.showQuickPick(items, { title: "Attach to the Prompt" }))?.attach();
}

export function editorDiagnostics({ uri: only }: DiagnosticsQuery): EditorDiagnostic[] {
  const levels = ["error", "warning", "info", "info"] as const;
  return vscode.languages
    .getDiagnostics()
    .filter(([uri]) => uri.scheme === "file" && (!only || sameUri(uri, only)))
    .flatMap(([uri, diagnostics]) =>
      diagnostics
        .filter(({ severity }) => severity !== vscode.DiagnosticSeverity.Hint)
        .map(({ range, severity, source, message }) => ({
          uri: uri.toString(),
          line: range.start.line,
          level: levels[severity],
          source,
          message,
        })),
    );
}
