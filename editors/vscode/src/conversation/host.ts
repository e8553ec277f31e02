// Does what the conversation view's page asks.

import * as vscode from "vscode";
import { openAddress } from "../commands/running";
import { defaultRoot, pickAttachment, rootNamed } from "../context";
import { Failure } from "../messages";
import type { Server } from "../server";
import { APPROVAL_COMMANDS, PAGE_COMMANDS, TURN_COMMANDS } from "./bridge";
import type { Host } from "./bridge";
import type { Asking } from "./focus";
import { linkTarget } from "./links";
import type { Memory } from "./memory";
import { cycleMode } from "./modes";
import { complete, runInEditor } from "./slash";

const IMAGE_BYTES = 5 << 20;
/** The page's commands that open a quick pick. */
const PICKS: (typeof PAGE_COMMANDS)[number][] = [
  "chooseAgent",
  "chooseMode",
  "chooseModel",
  "chooseRoot",
  "resumeConversation",
  "rewind",
];

/** A conversation stays in its folder, whichever file is active. */
export function composerRoot(server: Server): vscode.WorkspaceFolder | undefined {
  const conversation = server.conversation;
  return (conversation && rootNamed(conversation.root)) ?? defaultRoot(server);
}

export function createHost(server: Server, memory: Memory, asking: Asking, ready: () => void): Host {
  const where = () => ({ conversation: server.status.current, root: composerRoot(server)?.uri.toString() });

  // Each change of mode starts from the last one, and a prompt that is sent right after it gets the new mode.
  let modeChanged: Promise<unknown> = Promise.resolve();

  async function resolve(link: string) {
    const root = composerRoot(server)?.uri;
    return root && linkTarget(server, root, link);
  }

  return {
    ready,
    async run(command) {
      if (!PAGE_COMMANDS.includes(command)) return;
      const run = () => vscode.commands.executeCommand(`countersign.ui.${command}`);
      await (PICKS.includes(command) ? asking(run) : run());
    },
    openFolder: async () => vscode.commands.executeCommand("workbench.action.files.openFolder"),
    transcript: (query) => server.request("countersign/transcript", query),
    complete: (text) => complete(server, { text, root: where().root }),
    preview: (unsent) => server.request("countersign/context", { ...unsent, ...where() }),
    pickAttachment: () => pickAttachment(server),
    warmUp: async () => void (await server.send("countersign.warmUp", where())),
    cycleMode() {
      const change = modeChanged.then(() => cycleMode(server, where().root));
      modeChanged = Promise.allSettled([change]);
      return change;
    },
    async send(unsent) {
      await modeChanged;
      const forAgent = await runInEditor(server, asking, unsent, where().root);
      if (forAgent) await server.send("countersign.startTurn", { ...forAgent, ...where() });
    },
    unsent: (owner) => memory.unsent(owner),
    keep: ({ owner, unsent }) => memory.keep(owner, unsent),
    prompts: () => server.request("countersign/prompts", {}),
    async runOnItem({ command, ...item }) {
      if (command === "output") await server.invoke("countersign.show", { what: "output", ...item });
      else await server.send(command === "stop" ? "countersign.stop" : "countersign.withdraw", item);
    },
    showConversation: async (id) => vscode.commands.executeCommand("countersign.ui.showConversation", id),
    openAddress,
    async image(link) {
      const uri = /\.(png|jpe?g|gif|webp)$/i.test(link) ? (await resolve(link))?.uri : undefined;
      if (!uri || (await vscode.workspace.fs.stat(uri)).size > IMAGE_BYTES) return undefined;
      return Buffer.from(await vscode.workspace.fs.readFile(uri)).toString("base64");
    },
    async decide({ approval: id, digest, title }) {
      const approval = server.approval(id);
      const action = approval?.digest === digest && approval.actions.find((offered) => offered.title === title);
      if (!action) throw new Failure("That request has changed or is no longer pending, so nothing was decided.");
      const decide = () => server.invoke(action.command, action.argument, "card");
      await (action.command === "countersign.reject" ? asking(decide) : decide());
    },
    async runOn({ command, id }) {
      if (!APPROVAL_COMMANDS.includes(command)) return;
      const run = () => vscode.commands.executeCommand(`countersign.ui.${command}`, id);
      await (server.approval(id)?.kind === "question" ? asking(run) : run());
    },
    showChanges: async (query) => void (await server.invoke("countersign.show", { ...query, what: "changes" })),
    async runOnTurn({ command, conversation, turn }) {
      if (TURN_COMMANDS.includes(command)) await server.invoke(`countersign.${command}`, { conversation, turn });
    },
    isFile: async (link) => (await resolve(link)) !== undefined,
    async openFile(link) {
      const target = await resolve(link);
      if (!target) throw new Failure(`${link} is not a file in this workspace.`);
      const selection = new vscode.Range(target.line, 0, target.line, 0);
      await vscode.commands.executeCommand("vscode.open", target.uri, { selection });
    },
    async openToolsFile(uri) {
      const file = vscode.Uri.parse(uri);
      if (file.scheme === "file") await vscode.commands.executeCommand("vscode.open", file);
    },
    copy: async (text) => vscode.env.clipboard.writeText(text),
  };
}
