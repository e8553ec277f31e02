// A draft: all its files in one multi-file editor, another round, and the user's own commands in it.

import * as vscode from "vscode";
import { hasTitle, registerCommands, setContext, subscriptions, tabUri, tabsTitled } from "../editor";
import { Failure, keepingTyped, literal, report, tell } from "../messages";
import type { Approval, CommandResult, ConversationRef } from "../protocol";
import type { Server } from "../server";
import type { Proposals } from "./proposals";

/** The list and the card name the draft; a title bar passes some URI, and the palette nothing. */
type Target = vscode.Uri | string | undefined;

export class Drafts {
  /** By draft: the title of its editor, which is all that identifies such a tab, and the files in it. */
  private readonly editors = new Map<string, { title: string; files: string[] }>();
  /** The editor has no place for the warnings of the whole, so each draft's are told once. */
  private readonly warned = new Set<string>();
  private readonly output = vscode.window.createOutputChannel("Countersign Draft");
  private lastCommand = "";

  constructor(
    private readonly server: Server,
    private readonly proposals: Proposals,
  ) {
    // One restored from the last window is empty.
    void vscode.window.tabGroups.close(tabsTitled("Draft"), true);
    const updateContext = () => setContext("draftInView", this.inView() !== undefined);
    registerCommands({
      reviewDraft: (target: Target) => this.show(this.find(target, true)),
      previewDraft: (target: Target) => this.preview(this.find(target)),
      landDraft: () => this.land(this.shown()),
      discardDraft: (target: Target) => this.decide("countersign.reject", this.find(target)),
      reviseDraft: (target: Target) => this.revise(this.find(target)),
      runInDraft: (target: Target) => this.run(this.find(target)),
      testDraft: (target: Target) => this.test(this.find(target)),
      openDraftTerminal: (target: Target) => this.openTerminal(this.find(target)),
      showDraftCommits: (target: Target) =>
        server.invoke("countersign.show", { what: "commits", conversation: this.find(target).conversation }),
    });
    server.intercept("countersign.testDraft", (draft) => this.test(draft));
    server.intercept("countersign.openTerminal", (draft) => this.openTerminal(draft));
    subscriptions.push(
      this.output,
      server.onDidChange(({ regrouped }) => this.follow(regrouped)),
      vscode.window.tabGroups.onDidChangeTabs(updateContext),
      vscode.window.tabGroups.onDidChangeTabGroups(updateContext),
    );
  }

  async show(draft: Approval): Promise<void> {
    const files = this.server.files.of(draft.id);
    // Opening it again would lose the user's place.
    if (
      this.inView()?.id === draft.id &&
      String(this.editors.get(draft.id)?.files) === String(files.map(({ id }) => id))
    )
      return;
    await this.close(draft.id);
    if (files.length === 0) return void (await vscode.window.showTextDocument(vscode.Uri.parse(draft.page)));
    // The editor folds nothing in a file that only moved, so it would push the changes out of sight.
    const ordered = [...files.filter((file) => !onlyMoves(file)), ...files.filter(onlyMoves)];
    const proposals = await Promise.all(ordered.map(({ id }) => this.proposals.load(id)));
    // A deleted file keeps its empty right side, since that is where its lenses are.
    const isNew = (index: number) => ordered[index]?.edit?.change === "added";
    const resources = proposals.map(({ uri, currentUri }, index) => [uri, isNew(index) ? undefined : currentUri, uri]);
    if (draft.warnings.length > 0 && !this.warned.has(draft.id)) tell("warning", draft.warnings.join(" "));
    this.warned.add(draft.id);
    const taken = [...this.editors.values()].map(({ title }) => title);
    let title = "Draft";
    for (let number = 2; taken.includes(title); number++) title = `Draft ${number}`;
    // One restored from the last window would pass for this one.
    await vscode.window.tabGroups.close(tabsTitled(title), true);
    this.editors.set(draft.id, { title, files: files.map(({ id }) => id) });
    await vscode.commands.executeCommand("vscode.changes", title, resources);
    await vscode.commands.executeCommand("workbench.action.keepEditor");
    setContext("draftInView", this.inView() !== undefined);
  }

  /** The draft whose multi-file editor is the active one. */
  inView(): Approval | undefined {
    const active = vscode.window.tabGroups.activeTabGroup.activeTab;
    const [id] = [...this.editors].find(([, { title }]) => active && hasTitle(active, title)) ?? [];
    return id === undefined ? undefined : this.server.approval(id);
  }

  /** Only a draft that is on screen can be landed. */
  private shown(): Approval {
    const draft = this.inView();
    if (!draft) throw new Failure("Open the draft first, with Countersign: Review Draft.");
    return draft;
  }

  /** The draft that is named or on screen, else the current conversation's. Another's may be opened, and no more. */
  private find(target: Target, orAnother = false): Approval {
    const { approvals, current } = this.server.status;
    const drafts = approvals.filter(({ kind }) => kind === "draft");
    const file = this.server.approval(tabUri(vscode.window.tabGroups.activeTabGroup.activeTab)?.query ?? "");
    const named = typeof target === "string" ? this.server.approval(target) : this.inView();
    if (typeof target === "string" && !named) throw new Failure("That draft is no longer waiting.");
    const draft =
      named ??
      drafts.find(({ id }) => id === file?.edit?.draft) ??
      drafts.find(({ conversation }) => conversation === current) ??
      (orAnother ? drafts[0] : undefined);
    if (!draft && drafts.length > 0) {
      throw new Failure("This conversation has no draft. The one that is waiting belongs to another.", "otherDraft");
    }
    if (!draft) throw new Failure("No draft is waiting. Countersign: Choose Mode makes the next turn one.");
    return draft;
  }

  private decide(command: string, { id, digest }: Approval): Promise<unknown> {
    return this.server.invoke(command, { id, digest });
  }

  /** A fixed button does not say what becomes of commits, so with any it asks. */
  private async land(draft: Approval): Promise<unknown> {
    const ways = draft.actions.filter(({ lands }) => lands).map((action) => ({ label: literal(action.title), action }));
    if (ways.length < 2) return this.decide("countersign.approve", draft);
    const chosen = await vscode.window.showQuickPick(ways, { title: "Land the Draft" });
    return chosen && this.server.invoke(chosen.action.command, chosen.action.argument);
  }

  private async test({ conversation }: ConversationRef): Promise<void> {
    await this.showResult("Its tests, on what will land", this.server.send("countersign.testDraft", { conversation }));
  }

  private async openTerminal({ conversation }: ConversationRef): Promise<void> {
    const [shellPath, ...shellArgs] = (await this.server.send("countersign.openTerminal", { conversation })).command;
    vscode.window.createTerminal({ name: "Draft", shellPath, shellArgs, isTransient: true }).show();
  }

  private preview({ conversation }: Approval): Promise<unknown> {
    return this.server.invoke("countersign.show", { what: "changes", conversation, draft: true });
  }

  private async revise({ conversation }: Approval): Promise<void> {
    const prompt = await vscode.window.showInputBox({
      title: "Revise Draft",
      placeHolder: "What should the agent change?",
      prompt: "The agent goes on in the same draft. Your line comments go with it.",
      ignoreFocusOut: true,
    });
    if (prompt === undefined) return;
    const revision = { conversation, prompt: prompt.trim() || null };
    await keepingTyped(revision.prompt, this.server.send("countersign.reviseDraft", revision));
  }

  private async run(draft: Approval): Promise<void> {
    const command = await vscode.window.showInputBox({
      title: "Run in Draft",
      placeHolder: "A command, such as your tests",
      prompt: "It runs on the draft's files, with no network. Your own files do not change.",
      value: this.lastCommand,
      ignoreFocusOut: true,
    });
    if (!command?.trim()) return;
    this.lastCommand = command;
    const { conversation } = draft;
    await this.showResult(`$ ${command}`, this.server.send("countersign.runInDraft", { conversation, command }));
  }

  private async showResult(heading: string, running: Promise<CommandResult>): Promise<void> {
    const progress = { location: vscode.ProgressLocation.Window, title: `In the draft: ${literal(heading)}` };
    const { status, output } = await vscode.window.withProgress(progress, () => running);
    this.output.appendLine([heading, output.trimEnd(), `Exit status ${status}\n`].filter(Boolean).join("\n"));
    this.output.show(true);
  }

  /** The editor cannot gain or drop a file, so it is opened again when a command changes which there are. */
  private follow(regrouped: boolean): void {
    const hasDraft = this.server.status.approvals.some(({ kind }) => kind === "draft");
    setContext("hasDraft", hasDraft);
    this.followRenewals();
    for (const [id, { files }] of this.editors) {
      const draft = this.server.approval(id);
      if (draft && (!regrouped || String(this.server.files.of(id).map(({ id }) => id)) === String(files))) continue;
      void (draft && this.inView() === draft ? this.show(draft) : this.close(id)).catch(report);
    }
  }

  /** After a command in it, a draft has a new id and its files have their old ones. Its editor stays. */
  private followRenewals(): void {
    for (const [id, editor] of [...this.editors].filter(([id]) => !this.server.approval(id))) {
      const renewed = editor.files.map((file) => this.server.approval(file)?.edit?.draft).find(Boolean);
      if (!renewed) continue;
      this.editors.delete(id);
      this.editors.set(renewed, editor);
    }
  }

  private async close(draft: string): Promise<void> {
    const title = this.editors.get(draft)?.title;
    if (!title) return;
    this.editors.delete(draft);
    await vscode.window.tabGroups.close(tabsTitled(title), true);
  }
}

function onlyMoves({ edit }: Approval): boolean {
  return Boolean(edit?.renamedTo) && edit?.added === 0 && edit.removed === 0;
}
