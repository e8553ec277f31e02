// What a turn or a command changed, in the multi-file changes editor, and taking it back.

import * as vscode from "vscode";
import { conversationInView } from "../conversation/stored";
import { registerCommands, sameUri, saveAsIs, standIn, subscriptions, tabsTitled } from "../editor";
import { detailsOf, literal, tell } from "../messages";
import type { Approval, ChangedFile, ChangesQuery, Commands, Direction, Revert } from "../protocol";
import type { Server } from "../server";

const SCHEME = "countersign-changes";
/** The editor does not say when a changes tab closes, so only the texts of the latest few are kept. */
const KEPT_VIEWS = 8;
const PREVIEWS = { undo: "Undo Preview of", redo: "Redo Preview of", rewind: "Rewind Preview to Before" };
const TITLES = /^(Landing Preview|(Changes in|Edits Waiting in|\w+ Preview (of|to Before)) (One Call of )?Turn \d+)$/;

export class ChangesEditor {
  private readonly views = new Map<number, ChangedFile[]>();
  /** The approvals that each editor of waiting edits shows, by its title. */
  private readonly waiting = new Map<string, string[]>();
  private latestView = Date.now();

  constructor(private readonly server: Server) {
    server.intercept("countersign.undo", (revert) => this.revert("undo", revert));
    server.intercept("countersign.redo", (revert) => this.revert("redo", revert));
    // Naming the conversation keeps a dialog or a later "Redo" button with it, whichever is in view by then.
    const inView = (title: string, act: (conversation: string) => Promise<void>) => async () => {
      const conversation = await conversationInView(server, title);
      if (conversation) await act(conversation);
    };
    registerCommands({
      reviewTurn: inView("Review Turn", (conversation) => this.reviewTurn(conversation)),
      previewUndo: inView("Preview Undo", (conversation) => this.show({ conversation, preview: "undo" })),
      undo: inView("Undo Turn", (conversation) => this.revert("undo", { conversation })),
      undoFile: inView("Undo One File", (conversation) => this.undoFile(conversation)),
      redo: inView("Redo Turn", (conversation) => this.revert("redo", { conversation })),
    });
    subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
        provideTextDocumentContent: (uri) => this.text(uri),
      }),
      server.onDidChange(() => this.closeSettled()),
    );
    // One restored from the last window is empty, and would say that no files changed.
    void vscode.window.tabGroups.close(tabsTitled(TITLES), true);
  }

  async show({ conversation, turn, item, preview, draft, waiting }: ChangesQuery, only?: string | null): Promise<void> {
    const query = { conversation, turn, item, preview, draft, waiting };
    const changes = await this.server.request("countersign/changes", query);
    if (only) changes.files = changes.files.filter(({ uri }) => sameUri(uri, only));
    const cautions = [
      ...changes.files.flatMap(({ path, concern }) => (concern ? `${path}: ${concern}` : [])),
      ...changes.leftOut.map((entry) => `Not covered: ${entry}`),
    ];
    if (cautions.length > 0) tell("warning", cautions.join(" · "));
    const git = changes.git.length > 0 ? `In git: ${changes.git.join(", ")}.` : "";
    const none = preview ? "No files would change." : "No files were changed.";
    if (changes.files.length === 0) return tell("info", `${none} ${git}`.trim());
    if (git) tell("info", git);

    const view = ++this.latestView;
    this.views.set(view, changes.files);
    this.views.delete(view - KEPT_VIEWS);
    const resources = changes.files.map(({ uri, path, change, renamedTo }, index) => [
      vscode.Uri.parse(uri),
      change === "added" ? undefined : standIn(SCHEME, { uri, path }, `${view}-${index}-before`),
      change === "deleted" ? undefined : standIn(SCHEME, { uri, path: renamedTo ?? path }, `${view}-${index}-after`),
    ]);
    const subject = item == null ? `Turn ${changes.turn}` : `One Call of Turn ${changes.turn}`;
    const title = `${preview ? PREVIEWS[preview] : waiting ? "Edits Waiting in" : "Changes in"} ${subject}`;
    if (waiting) {
      const isShown = ({ edit }: Approval) => edit && changes.files.some(({ uri }) => sameUri(uri, edit.uri));
      const ids = this.server.status.approvals.filter(isShown).map(({ id }) => id);
      this.waiting.set(title, ids);
    }
    await vscode.commands.executeCommand("vscode.changes", draft ? "Landing Preview" : title, resources);
  }

  /** A draft has changed no real file yet, so the server would answer with an earlier turn. */
  private async reviewTurn(conversation: string): Promise<void> {
    const draft = this.server.status.approvals.find((it) => it.kind === "draft" && it.conversation === conversation);
    if (draft) await vscode.commands.executeCommand("countersign.ui.review", draft.id);
    else await this.show({ conversation });
  }

  private closeSettled(): void {
    for (const [title, ids] of this.waiting) {
      if (ids.some((id) => this.server.approval(id))) continue;
      this.waiting.delete(title);
      void vscode.window.tabGroups.close(tabsTitled(title), true);
    }
  }

  private text({ query }: vscode.Uri): string {
    const [view, index, side] = query.split("-");
    const file = this.views.get(Number(view))?.[Number(index)];
    if (!file) return "Run Countersign: Review Turn to see these changes again.";
    return side === "before" ? file.before : file.after;
  }

  private async revert(direction: "undo" | "redo", revert: Revert): Promise<void> {
    const reverted = await this.write(direction, revert);
    if (!reverted) return;
    const { message, restored, left } = reverted;
    const undone = { conversation: revert.conversation, turn: revert.turn, uri: revert.uri };
    const canRedo = direction === "undo" && (restored.length > 0 || (await this.redoChangesGit(undone)));
    const redo = { title: "Redo", command: "countersign.redo", argument: undone };
    tell(left.length > 0 ? "warning" : "info", message, canRedo ? [redo] : []);
  }

  /** An undo's result lists only files, so a preview has to tell whether the undo took back anything in git. */
  private async redoChangesGit({ conversation, turn }: Revert): Promise<boolean> {
    try {
      const { git } = await this.server.request("countersign/changes", { conversation, turn, preview: "redo" });
      return git.length > 0;
    } catch {
      // The server refuses the preview when there is nothing to redo.
      return false;
    }
  }

  /** Puts the server's question to the user, if it has one. Resolves to `undefined` if they do not go on. */
  async write<Kind extends Direction>(
    direction: Kind,
    revert: Revert,
  ): Promise<Commands[`countersign.${Kind}`]["result"] | undefined> {
    try {
      return await this.server.send<`countersign.${Direction}`>(`countersign.${direction}`, revert);
    } catch (error) {
      const { problem, unsaved = [], onlyLosses } = detailsOf(error);
      if (problem !== "undoConcerns" || !(error instanceof Error)) throw error;
      const overwrite = unsaved.length > 0 ? "Save and Overwrite Them" : "Overwrite Them";
      // Enter chooses the first button, so that one writes nothing.
      const choice = await vscode.window.showWarningMessage(
        onlyLosses ? `Go on with this ${direction}?` : `This ${direction} may touch work that is not the agent's.`,
        { modal: true, detail: literal(error.message) },
        "Preview",
        ...(onlyLosses ? ["Go On"] : ["Skip Those Files", overwrite]),
      );
      if (choice === "Preview") await this.show({ ...revert, preview: direction }, revert.uri);
      if (!choice || choice === "Preview") return undefined;
      if (choice === overwrite) await saveAsIs(unsaved);
      return this.write(direction, { ...revert, concerns: choice === overwrite ? "overwrite" : "skip" });
    }
  }

  private async undoFile(conversation: string): Promise<void> {
    const { turn, files } = await this.server.request("countersign/changes", { conversation, preview: "undo" });
    if (files.length === 0) return tell("info", `Turn ${turn} has no file to undo.`);
    const items = files.map(({ uri, path, concern }) => ({
      label: literal(path),
      detail: literal(concern ?? ""),
      uri,
    }));
    const chosen = await vscode.window.showQuickPick(items, { title: `Undo One File of Turn ${turn}` });
    if (chosen) await this.revert("undo", { conversation, turn, uri: chosen.uri });
  }
}
