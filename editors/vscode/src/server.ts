// The language server: its life cycle, and typed access to its commands, requests and notifications.

import { access, constants } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, ExecuteCommandRequest, LanguageClient, State } from "vscode-languageclient/node";
import type { CloseHandlerResult } from "vscode-languageclient/node";
import { Failure, report, tell } from "./messages";
import { DraftFiles } from "./pending/files";
import type { FilesChange } from "./pending/files";
import type {
  Approval,
  Commands,
  Conversation,
  InitializationOptions,
  Mode,
  Notifications,
  Requests,
  ServerRequests,
  Status,
} from "./protocol";

export type Health = "starting" | "running" | "stopped";
/** A card guards its own buttons against stray clicks. */
export type Origin = "card" | "workbench";
type Params<Name extends keyof Commands> = Commands[Name]["params"];

const NO_STATUS: Status = { conversations: [], approvals: [], decided: [], roots: [] };
const WORK = ["startTurn", "reviseDraft", "runInDraft", "testDraft", "openTerminal", "compact"].map(
  (it) => `countersign.${it}`,
);
const CRASH_LIMIT = 4;
const CRASH_WINDOW_MS = 3 * 60_000;

export class Server {
  /** Without the files of drafts, which are in `files`. */
  status = NO_STATUS;
  readonly files = new DraftFiles();
  /** Runs before a prompt, a round or a command in a draft is sent. */
  beforeWork?: () => Promise<void>;
  health: Health = "starting";
  readonly output = vscode.window.createOutputChannel("Countersign", { log: true });

  private readonly changed = new vscode.EventEmitter<FilesChange>();
  /** Fires when `status` or `health` changes. */
  readonly onDidChange = this.changed.event;

  private client: LanguageClient | undefined;
  private started: Promise<void> = Promise.resolve();
  private crashes: number[] = [];
  private readonly subscriptions: ((client: LanguageClient) => void)[] = [];
  private readonly interceptors = new Map<string, (argument: never, origin: Origin) => Promise<unknown>>();

  constructor(private readonly bundled: string) {
    this.on("countersign/didChangeStatus", (status) => this.update("running", status));
  }

  get conversation(): Conversation | undefined {
    return this.status.conversations.find(({ id }) => id === this.status.current);
  }

  approval(id: string): Approval | undefined {
    return this.files.byId.get(id) ?? this.status.approvals.find((approval) => approval.id === id);
  }

  /** The program to run. PATH is not searched, since a project can add to it. */
  async executable(): Promise<string> {
    const program = vscode.workspace.getConfiguration("countersign").get<string>("server.path") || this.bundled;
    if (!path.isAbsolute(program)) {
      throw new Failure(`The setting countersign.server.path must be an absolute path, not ${program}.`, "server");
    }
    try {
      await access(program, constants.X_OK);
    } catch {
      throw new Failure(
        `There is no Countersign server at ${program}. Correct countersign.server.path, or reinstall the extension.`,
        "server",
      );
    }
    return program;
  }

  /** Starts or restarts the server, and goes back to the conversation that was open. */
  start(): Promise<void> {
    const resumed = this.conversation;
    this.started = this.started.then(async () => {
      await this.stop();
      this.update("starting", NO_STATUS);
      try {
        await this.connect();
      } catch (error) {
        this.update("stopped", NO_STATUS);
        report(error instanceof Failure ? error : new Failure(`The server did not start. ${String(error)}`, "server"));
      }
    });
    return this.started.then(async () => {
      if (resumed?.turns && this.health === "running") {
        await this.send("countersign.resume", { conversation: resumed.id }).catch(report);
      }
    });
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    if (client?.state === State.Running) {
      await client.dispose().catch((error: unknown) => this.output.warn(String(error)));
    }
  }

  async request<Name extends keyof Requests>(
    name: Name,
    params: Requests[Name]["params"],
  ): Promise<Requests[Name]["result"]> {
    return (await this.running()).sendRequest(name, params);
  }

  /** Sends a command as it is. */
  async send<Name extends keyof Commands>(command: Name, argument: Params<Name>): Promise<Commands[Name]["result"]> {
    if (WORK.includes(command)) await this.beforeWork?.();
    const client = await this.running();
    return client.sendRequest(ExecuteCommandRequest.method, { command, arguments: [argument] });
  }

  /** Runs a command that the server offered, through the editor's own handling of it where there is one. */
  invoke(command: string, argument: unknown, origin: Origin = "workbench"): Promise<unknown> {
    const interceptor = this.interceptors.get(command);
    return interceptor
      ? interceptor(argument as never, origin)
      : this.send(command as keyof Commands, (argument ?? {}) as never);
  }

  /** Handles a command in the editor, whether it comes from a code action, a lens, a notice or a view. */
  intercept<Name extends keyof Commands>(
    command: Name,
    handler: (argument: Params<Name>, origin: Origin) => Promise<unknown>,
  ): void {
    this.interceptors.set(command, handler);
  }

  on<Name extends keyof Notifications>(name: Name, handler: (params: Notifications[Name]["params"]) => void): void {
    this.subscriptions.push((client) => client.onNotification(name, handler));
  }

  answer<Name extends keyof ServerRequests>(
    name: Name,
    handler: (params: ServerRequests[Name]["params"]) => ServerRequests[Name]["result"],
  ): void {
    this.subscriptions.push((client) => client.onRequest<unknown, unknown>(name, handler));
  }

  private async running(): Promise<LanguageClient> {
    await this.started;
    if (this.client?.state !== State.Running) throw new Failure("The Countersign server is not running.", "server");
    return this.client;
  }

  private async connect(): Promise<void> {
    const settings = vscode.workspace.getConfiguration("countersign");
    const initializationOptions: InitializationOptions = {
      extension: true,
      agent: settings.get<string>("agent") || null,
      model: settings.get<string>("model") || null,
      mode: settings.get<Mode | "">("mode") || null,
    };
    const client = new LanguageClient(
      "countersign",
      "Countersign",
      { command: await this.executable(), args: ["serve"] },
      {
        documentSelector: [{ scheme: "file" }],
        outputChannel: this.output,
        initializationOptions,
        errorHandler: { error: () => ({ action: ErrorAction.Continue, handled: true }), closed: () => this.crashed() },
        middleware: {
          executeCommand: (command, args) => this.invoke(command, args[0]).catch(report),
          // The status bar item already shows a running turn.
          handleWorkDoneProgress: (token, params, next) => {
            if (!String(token).startsWith("countersign/turn/")) next(token, params);
          },
        },
      },
    );
    for (const subscribe of this.subscriptions) subscribe(client);
    this.client = client;
    await client.start();
    this.update("running", await client.sendRequest<Status>("countersign/status", {}));
  }

  private crashed(): CloseHandlerResult {
    const now = Date.now();
    this.crashes = [...this.crashes.filter((time) => now - time < CRASH_WINDOW_MS), now];
    if (this.health === "running" && this.crashes.length <= CRASH_LIMIT) {
      tell("warning", "The Countersign server stopped and was restarted. Whatever was pending is void.", [
        { title: "Show Output", command: "countersign.ui.showOutput" },
      ]);
      // The old client first has to unregister the server's commands.
      setTimeout(() => void this.start());
    } else if (this.health === "running") {
      this.update("stopped", NO_STATUS);
      report(new Failure("The Countersign server keeps stopping, so it was not restarted.", "server"));
    }
    return { action: CloseAction.DoNotRestart, handled: true, message: "The server stopped." };
  }

  private update(health: Health, status: Status): void {
    this.health = health;
    this.status = { ...status, approvals: status.approvals.filter(({ edit }) => !edit?.draft), decided: [] };
    this.changed.fire(this.files.merge(status));
  }
}
