// Tokens, rules, the config, the logs and the health check.

import { execFile } from "node:child_process";
import * as vscode from "vscode";
import { conversationInView } from "../conversation/stored";
import { registerCommands, sameUri, subscriptions, tabsWhere } from "../editor";
import { Failure, literal, tell } from "../messages";
import type { Agent, Check } from "../protocol";
import type { Server } from "../server";
import { manageRules } from "./rules";

const DOCTOR = vscode.Uri.from({ scheme: "countersign-doctor", path: "/Countersign Doctor" });
const READ_AT_START = ["agent", "model", "mode", "server"];
const AGREEMENT_PAGE = /\/projects\/[^/]+\/pages\/(trust|import)-[0-9a-f]+\/notice-\d+\.md$/;

export function registerSetupCommands(server: Server): void {
  const doctorChanged = new vscode.EventEmitter<vscode.Uri>();
  let findings = "";

  async function doctor(): Promise<void> {
    const progress = { location: vscode.ProgressLocation.Window, title: "Checking the set-up" };
    const checks = await vscode.window.withProgress(progress, () => server.request("countersign/doctor", {}));
    findings = listing(checks);
    doctorChanged.fire(DOCTOR);
    await vscode.window.showTextDocument(DOCTOR);
  }

  async function showLog(): Promise<void> {
    const conversation = await conversationInView(server, "Show Log");
    if (conversation) await server.invoke("countersign.show", { what: "log", conversation });
  }

  async function pickAgent(title: string, offered: (agent: Agent) => boolean): Promise<string | undefined> {
    const items = (await server.request("countersign/agents", {})).filter(offered).map(({ name, hasToken }) => ({
      label: literal(name),
      description: hasToken ? "has a token" : undefined,
      name,
    }));
    if (items.length === 0) throw new Failure("No agent has a stored token.");
    return (items.length === 1 ? items[0] : await vscode.window.showQuickPick(items, { title }))?.name;
  }

  async function setToken(): Promise<void> {
    const agent = await pickAgent("Set Token", ({ name }) => name !== "demo");
    if (!agent) return;
    const token = await vscode.window.showInputBox({
      title: `Set Token for ${literal(agent)}`,
      prompt: "It is stored in a file that only you can read. An agent that is already logged in needs none.",
      password: true,
      ignoreFocusOut: true,
    });
    if (!token) return;
    await auth(server, "set", agent, token);
    tell("info", `The token for ${agent} is stored. It is used the next time that agent starts.`);
  }

  async function clearToken(): Promise<void> {
    const agent = await pickAgent("Clear Token", ({ hasToken }) => hasToken);
    if (!agent) return;
    await auth(server, "clear", agent, "");
    tell("info", `The token for ${agent} is removed.`);
  }

  registerCommands({
    doctor,
    setToken,
    clearToken,
    manageRules: () => manageRules(server),
    trustProject: () => server.invoke("countersign.trustProject", {}),
    importRules: () => server.invoke("countersign.importRules", {}),
    openConfig: () => server.invoke("countersign.show", { what: "config" }),
    showLog,
    showOutput: () => server.output.show(true),
    restart: () => server.start(),
  });
  subscriptions.push(
    vscode.workspace.registerTextDocumentContentProvider(DOCTOR.scheme, {
      onDidChange: doctorChanged.event,
      provideTextDocumentContent: () => findings,
    }),
    vscode.languages.onDidChangeDiagnostics(({ uris }) => uris.forEach(closeIfSettled)),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (!READ_AT_START.some((name) => event.affectsConfiguration(`countersign.${name}`))) return;
      tell("info", "Countersign's settings take effect when its server restarts.", [
        { title: "Restart", command: "countersign.ui.restart" },
      ]);
    }),
  );
}

/** A trust or import page loses its diagnostic once it is answered, and its text is then out of date. */
function closeIfSettled(page: vscode.Uri): void {
  if (!AGREEMENT_PAGE.test(page.path)) return;
  if (vscode.languages.getDiagnostics(page).some(({ source }) => source === "countersign")) return;
  const tabs = tabsWhere((uri) => sameUri(uri, page)).filter(({ isDirty }) => !isDirty);
  void vscode.window.tabGroups.close(tabs, true);
}

/** The verdict, then problems, and details last. Lines are wrapped, since the way out is at their end. */
function listing(checks: Check[]): string {
  const marks = { error: "✗", warning: "⚠", info: "•" };
  const wrapped = (text: string) => text.replace(/(?=.{97})(.{1,96}) /g, "$1\n").replaceAll("\n", "\n    ");
  const lines = (isDetail: boolean) =>
    Object.entries(marks).flatMap(([level, mark]) =>
      checks
        .filter((check) => check.level === level && check.detail === isDetail)
        .map(({ subject, message }) => wrapped(`${mark} ${subject}: ${message}`)),
    );
  return [...lines(false), "", "Details and other agents", ...lines(true)].join("\n");
}

/** A token goes to the program's stdin, so it is in no argument list and no protocol trace. */
async function auth(server: Server, action: "set" | "clear", agent: string, stdin: string): Promise<void> {
  const program = await server.executable();
  await new Promise<void>((resolve, reject) => {
    const child = execFile(program, ["auth", action, "--agent", agent], (error, _stdout, stderr) =>
      error ? reject(new Failure(stderr.trim() || error.message)) : resolve(),
    );
    // If the program exits without reading, its own message says why.
    child.stdin?.on("error", () => undefined).end(stdin);
  });
}
