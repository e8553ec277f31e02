// Line comments on a proposal, which go to the agent with the decision.

import * as vscode from "vscode";
import { registerCommands, sameUri } from "../editor";
import type { LineComment } from "../protocol";
import { PROPOSED_SCHEME } from "./proposal";
import type { Proposal } from "./proposal";
import type { Proposals } from "./proposals";

export class Comments implements vscode.Disposable {
  private readonly threads = new Set<vscode.CommentThread>();
  private readonly parts: vscode.Disposable;

  constructor(proposals: Proposals) {
    const controller = vscode.comments.createCommentController("countersign", "Countersign");
    controller.options = { prompt: "Add to this comment…", placeHolder: "Tell the agent about this line" };
    controller.commentingRangeProvider = {
      provideCommentingRanges: ({ uri, lineCount }) =>
        uri.scheme === PROPOSED_SCHEME && proposals.at(uri)?.latest.edit
          ? [new vscode.Range(0, 0, lineCount - 1, 0)]
          : [],
    };
    this.parts = vscode.Disposable.from(
      controller,
      registerCommands({
        addComment: (reply: vscode.CommentReply) => this.add(reply),
        deleteComment: (thread: vscode.CommentThread) => this.remove(thread),
      }),
      proposals.onDidSettle((proposal) => this.clear(proposal)),
    );
  }

  of(proposal: Proposal): LineComment[] {
    return this.on(proposal)
      .flatMap(({ range, comments }) =>
        comments.map(({ body }) => ({
          line: range?.start.line ?? 0,
          text: typeof body === "string" ? body : body.value,
        })),
      )
      .sort((a, b) => a.line - b.line);
  }

  clear(proposal: Proposal): void {
    for (const thread of this.on(proposal)) this.remove(thread);
  }

  dispose(): void {
    this.parts.dispose();
  }

  private on(proposal: Proposal): vscode.CommentThread[] {
    return [...this.threads].filter(({ uri }) => sameUri(uri, proposal.uri));
  }

  private add({ thread, text }: vscode.CommentReply): void {
    thread.comments = [...thread.comments, { body: text, mode: vscode.CommentMode.Preview, author: { name: "You" } }];
    thread.label = "Goes to the agent with your decision";
    this.threads.add(thread);
  }

  private remove(thread: vscode.CommentThread): void {
    this.threads.delete(thread);
    thread.dispose();
  }
}
