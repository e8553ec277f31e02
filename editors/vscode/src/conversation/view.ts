// The conversation view in the side bar: its page, and the stream of events to it.

import * as vscode from "vscode";
import { hasSeveralRoots, subscriptions } from "../editor";
import { report } from "../messages";
import type { Attachment, Rewound } from "../protocol";
import { approvalAt } from "../review/editors";
import type { Server } from "../server";
import type { Call, Host, PageEvent } from "./bridge";
import { returningFocus } from "./focus";
import { composerRoot, createHost } from "./host";
import type { Memory } from "./memory";

const ID = "countersign.conversation";
/** Events cross to the page in batches, so that a fast stream costs one render for each. */
const BATCH_MS = 30;
/** These run as the user types. Whatever makes them fail is reported when the prompt is sent. */
const QUIET: (keyof Host)[] = ["complete", "image", "preview", "prompts", "warmUp"];

export class ConversationView implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  private ready = false;
  private queue: PageEvent[] = [];
  private timer: NodeJS.Timeout | undefined;
  private readonly host: Host;

  constructor(
    private readonly server: Server,
    memory: Memory,
    private readonly assets: vscode.Uri,
  ) {
    const asking = returningFocus(() => this.compose());
    this.host = createHost(server, memory, asking, () => {
      this.ready = true;
      this.postState();
    });
    // A page that loads later fetches the transcript itself.
    server.on("countersign/item", (update) => this.ready && this.post({ type: "item", update }));
    server.on("countersign/text", (delta) => this.ready && this.post({ type: "text", delta }));
    subscriptions.push(
      vscode.window.registerWebviewViewProvider(ID, this, { webviewOptions: { retainContextWhenHidden: true } }),
      server.onDidChange(() => this.postState()),
      vscode.window.onDidChangeActiveTextEditor(() => this.postState()),
      vscode.window.tabGroups.onDidChangeTabs(() => this.postState()),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.postState()),
    );
  }

  /** Shows the view and leaves the focus where it is. */
  async reveal(): Promise<void> {
    if (!this.view?.visible) await vscode.commands.executeCommand(`${ID}.focus`, { preserveFocus: true });
  }

  /** Puts the cursor in the composer. */
  async compose(attachment?: Attachment): Promise<void> {
    await vscode.commands.executeCommand(`${ID}.focus`);
    this.post({ type: "compose", attachment });
  }

  /** Puts the prompt of a turn that was taken back in the composer. */
  async giveBack({ prompt, attachments, conversation }: Rewound): Promise<void> {
    const { conversations } = await this.server.request("countersign/status", {});
    const owner = conversations.some(({ id, turns }) => id === conversation && turns > 0) ? conversation : "";
    this.post({ type: "giveBack", unsent: { prompt, attachments }, owner });
    await this.compose();
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, localResourceRoots: [this.assets] };
    view.webview.onDidReceiveMessage((call: Call) => this.answer(call));
    view.onDidDispose(() => {
      this.view = undefined;
      this.ready = false;
    });
    view.webview.html = page(view.webview, this.assets);
  }

  private async answer({ id, method, argument }: Call): Promise<void> {
    try {
      this.post({ type: "reply", id, result: await this.host[method](argument as never) });
    } catch (error) {
      if (!QUIET.includes(method)) report(error);
      this.post({ type: "reply", id, failed: true });
    }
    this.flush();
  }

  private postState(): void {
    if (!this.ready || !this.view) return;
    const { health, status, conversation } = this.server;
    const root = composerRoot(this.server);
    const rootName = hasSeveralRoots() ? root?.name : undefined;
    this.view.description = conversation?.turns ? conversation.title : undefined;
    const inEditor = approvalAt(this.server)?.id;
    this.post({ type: "state", state: { health, status, hasFolder: root !== undefined, rootName, inEditor } });
  }

  private post(event: PageEvent): void {
    this.queue.push(event);
    this.timer ??= setTimeout(() => this.flush(), BATCH_MS);
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    if (this.ready && this.queue.length > 0) void this.view?.webview.postMessage(this.queue.splice(0));
  }
}

function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name)).toString();
  const nonce = crypto.randomUUID();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}; img-src data:; base-uri 'none'; form-action 'none'`;
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="UTF-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Conversation</title>
    <link rel="stylesheet" href="${asset("main.css")}">
  </head>
  <body><div id="app"></div><script nonce="${nonce}" src="${asset("main.js")}"></script></body>
</html>`;
}
