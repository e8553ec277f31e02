// Draws a review's line comments, and hands the server those that the user writes.

import * as vscode from "vscode";
import { registerCommands, subscriptions } from "../editor";
import { PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

/** The editor does not say which line an open comment box is on, so its text is kept near the cursor. */
const UNADDED = "(Typed but not added, so it may be about another line.) ";
/** A box and its proposal leave the screen in separate events. */
const CLOSING_MS = 100;

export function registerComments(proposals: Proposals): void {
  const controller = vscode.comments.createCommentController("countersign", "Countersign");
  controller.options = { prompt: "Add to this comment…", placeHolder: "Tell the agent about this line" };
  const takesComments = (uri: vscode.Uri) => uri.scheme === PROPOSED_SCHEME && proposals.at(uri)?.latest.edit;
  controller.commentingRangeProvider = {
    provideCommentingRanges: (it) => (takesComments(it.uri) ? [new vscode.Range(0, 0, it.lineCount - 1, 0)] : []),
  };
  const threads = new WeakMap<Proposal, vscode.CommentThread[]>();
  const boxes = new Map<vscode.TextDocument, { proposal: Proposal; line: number; kept: string }>();
  let lastEditor: vscode.TextEditor | undefined;
  const commentsOf = (proposal: Proposal) => proposal.latest.edit?.comments ?? [];

  function draw(proposal: Proposal): void {
    if (proposal.shown !== proposal.latest && proposal.state !== "closing") return;
    const unused = new Set(threads.get(proposal));
    const inBoxes = [...boxes.values()].some((box) => box.proposal === proposal);
    const comments = commentsOf(proposal).filter(({ text }) => !inBoxes || !text.startsWith(UNADDED));
    const drawn = (proposal.state === "closing" ? [] : comments).map(({ line, text }) => {
      const range = new vscode.Range(line, 0, line, 0);
      const body = { body: text, mode: vscode.CommentMode.Preview, author: { name: "You" } };
      const same = [...unused].find((it) => it.comments[0]?.body === text);
      const thread = same ?? controller.createCommentThread(proposal.uri, range, [body]);
      if (!unused.delete(thread)) thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
      thread.range = range;
      thread.label ??= "Goes to the agent with your decision";
      return thread;
    });
    for (const thread of unused) thread.dispose();
    threads.set(proposal, drawn);
  }

  /** Adds to the thread's comment, or without `text` removes it. */
  async function write(thread: vscode.CommentThread, text?: string): Promise<void> {
    const proposal = proposals.at(thread.uri);
    if (!proposal) return;
    for (const [input, box] of boxes) if (input.getText() === text && box.proposal === proposal) keep(input, "");
    await proposal.flush();
    const line = thread.range?.end.line ?? 0;
    const earlier = commentsOf(proposal).find((it) => it.line === line && it.text !== UNADDED + text)?.text;
    await proposal.comment({ line, text: text === undefined ? "" : [earlier, text].filter(Boolean).join("\n") });
    if (thread.comments.length === 0) thread.dispose();
  }

  function keep(input: vscode.TextDocument, typed: string): void {
    const editors = vscode.window.visibleTextEditors.filter(({ document }) => document.uri.scheme === PROPOSED_SCHEME);
    const editor = editors.find((it) => it === lastEditor) ?? editors[0];
    const proposal = boxes.get(input)?.proposal ?? (editor && proposals.at(editor.document.uri));
    if (!proposal) return;
    // The editor restores a box with its text, which the review may hold already.
    const box = boxes.get(input) ?? { proposal, line: editor?.selection.active.line ?? 0, kept: UNADDED + typed };
    if (typed.trim()) boxes.set(input, box);
    else boxes.delete(input);
    proposal.defer(box, async () => {
      const own = commentsOf(proposal).find(({ text }) => text === box.kept);
      // A line holds one comment, so the nearest free one is taken.
      const isFree = (line: number) => line >= 0 && commentsOf(proposal).every((it) => it.line !== line);
      const line = own?.line ?? [0, -1, 1, -2, 2, -3, 3].map((step) => box.line + step).find(isFree);
      box.kept = typed.trim() && UNADDED + typed;
      if (line !== undefined && (own || box.kept)) await proposal.comment({ line, text: box.kept });
    });
  }

  /** A box that closes while its proposal stays on screen was cancelled. */
  function dropClosed(): void {
    const visible = new Set<unknown>(vscode.window.visibleTextEditors.map(({ document }) => document));
    for (const [input, { proposal }] of boxes) {
      if (!visible.has(input) && visible.has(proposal.document)) keep(input, "");
      if (!visible.has(input)) boxes.delete(input);
    }
  }

  registerCommands({
    addComment: ({ thread, text }: vscode.CommentReply) => write(thread, text),
    deleteComment: (thread: vscode.CommentThread) => write(thread),
  });
  subscriptions.push(
    controller,
    proposals.onDidChange(draw),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
      if (textEditor.document.uri.scheme === PROPOSED_SCHEME) lastEditor = textEditor;
    }),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      const { scheme, authority } = document.uri;
      if (scheme === "comment" && authority === controller.id) keep(document, document.getText());
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => setTimeout(dropClosed, CLOSING_MS)),
  );
}
