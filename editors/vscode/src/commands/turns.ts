// Starting and stopping turns from the palette, the keyboard and quick fixes.

import * as vscode from "vscode";
import { fileEditor, linesOf, requireRoot, selection } from "../context";
import type { ConversationView } from "../conversation/view";
import { hasSeveralRoots, registerCommands, subscriptions } from "../editor";
import { Failure, literal } from "../messages";
import type { Attachment, StartTurn } from "../protocol";
import type { Server } from "../server";

const CHOOSE_ROOT = { iconPath: new vscode.ThemeIcon("root-folder"), tooltip: "Choose Another Folder" };

export function registerTurnCommands(server: Server, view: ConversationView): void {
  async function start(turn: StartTurn): Promise<void> {
    await view.reveal();
    await server.send("countersign.startTurn", turn);
  }
  server.intercept("countersign.startTurn", start);

  // Kept until it is sent, so that a refusal or a change of folder loses no typing.
  let unsent = "";
  async function startTurn(root = requireRoot(server), selected = selection()): Promise<void> {
    const attachments = selected ? [selected] : [];
    const { value, action } = await askPrompt(server, root, attachments, unsent);
    unsent = action === "cancel" ? "" : value;
    if (action === "chooseRoot") return startTurn((await vscode.window.showWorkspaceFolderPick()) ?? root, selected);
    if (action === "send") await start({ prompt: value, root: root.uri.toString(), attachments });
    unsent = "";
  }

  async function askAboutSelection(): Promise<void> {
    const editor = fileEditor();
    if (!editor) throw new Failure("Open a file and select the lines to ask about.");
    await view.compose(selection() ?? { kind: "file", uri: editor.document.uri.toString() });
  }

  async function fixProblem(file = fileEditor()?.document.uri, range?: vscode.Range): Promise<void> {
    const cursor = fileEditor()?.selection.active.line ?? -1;
    const problems = file ? vscode.languages.getDiagnostics(file).filter(isFixable) : [];
    const at = range ?? problems.find(({ range }) => range.start.line <= cursor && cursor <= range.end.line)?.range;
    if (!file || !at) throw new Failure("Put the cursor on a line that has an error or a warning.");
    // The message travels as an attachment: in the prompt, an `@` in it would be read as a mention.
    await start({
      prompt: `Fix the problem reported on line ${at.start.line + 1}.`,
      root: file.toString(),
      attachments: [linesOf(file, at), { kind: "diagnostics", uri: file.toString() }],
    });
  }

  registerCommands({
    startTurn: () => startTurn(),
    askAboutSelection,
    fixProblem: () => fixProblem(),
    fixProblemAt: fixProblem,
    interrupt: () => server.send("countersign.interrupt", {}),
    playDemo: () =>
      start({ prompt: "Show me how this works.", agent: "demo", root: requireRoot(server).uri.toString() }),
  });
  subscriptions.push(
    vscode.languages.registerCodeActionsProvider(
      { scheme: "file" },
      {
        provideCodeActions({ uri }, _range, { diagnostics }) {
          const problems = diagnostics.filter(isFixable);
          if (!problems[0]) return [];
          const action = new vscode.CodeAction("Fix with Countersign", vscode.CodeActionKind.QuickFix);
          action.diagnostics = problems;
          action.command = {
            title: action.title,
            command: "countersign.ui.fixProblemAt",
            arguments: [uri, problems[0].range],
          };
          return [action];
        },
      },
      { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
    ),
  );
}

function isFixable({ source, severity }: vscode.Diagnostic): boolean {
  return source !== "countersign" && severity <= vscode.DiagnosticSeverity.Warning;
}

function askPrompt(
  server: Server,
  folder: vscode.WorkspaceFolder,
  attachments: Attachment[],
  unsent: string,
): Promise<{ value: string; action: "send" | "chooseRoot" | "cancel" }> {
  const root = folder.uri.toString();
  const input = vscode.window.createInputBox();
  input.title = `Start Turn in ${literal(folder.name)}`;
  input.placeholder = "What should the agent do?";
  input.prompt = "Mention a file with @ to attach it.";
  input.value = unsent;
  input.ignoreFocusOut = true;
  input.buttons = hasSeveralRoots() ? [CHOOSE_ROOT] : [];

  // A failure here comes back when the prompt is sent, and is reported then.
  const ignore = (error: unknown) => server.output.debug(String(error));
  async function showAttached(prompt: string): Promise<void> {
    const previews = await server.request("countersign/context", { prompt, root, attachments });
    if (input.value !== prompt) return;
    const labels = previews.map(({ label, withheld }) => (withheld ? `${label} (withheld: ${withheld})` : label));
    const { Info, Warning } = vscode.InputBoxValidationSeverity;
    const severity = previews.some(({ withheld }) => withheld) ? Warning : Info;
    input.validationMessage =
      labels.length > 0 ? { message: literal(`Attached: ${labels.join(", ")}`), severity } : undefined;
  }
  let warm = false;
  input.onDidChangeValue((prompt) => {
    if (!warm) server.send("countersign.warmUp", { root }).catch(ignore);
    warm = true;
    showAttached(prompt).catch(ignore);
  });
  showAttached(unsent).catch(ignore);

  return new Promise((resolve) => {
    const finish = (action: "send" | "chooseRoot" | "cancel") => {
      resolve({ value: input.value, action });
      input.dispose();
    };
    input.onDidAccept(() => input.value.trim() && finish("send"));
    input.onDidTriggerButton(() => finish("chooseRoot"));
    input.onDidHide(() => finish("cancel"));
    input.show();
  });
}
