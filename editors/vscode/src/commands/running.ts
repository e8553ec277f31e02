// The commands that the agent has running: stopping them, and opening their output or their address.

import * as vscode from "vscode";
import { registerCommands } from "../editor";
import { literal, tell } from "../messages";
import type { Server } from "../server";

export function registerRunningCommands(server: Server): void {
  async function runningCommands(): Promise<void> {
    const running = server.status.conversations.flatMap(({ id, title, commands }) =>
      commands.map((command) => ({
        label: literal(command.title),
        description: [command.background && "in the background", ...command.addresses].filter(Boolean).join(" · "),
        detail: id === server.status.current ? undefined : literal(title),
        target: { conversation: id, item: command.item },
        addresses: command.addresses,
      })),
    );
    if (running.length === 0) return tell("info", "The agent has no command running.");
    const chosen = await vscode.window.showQuickPick(running, { title: "Running Commands" });
    if (!chosen) return;
    const { target, addresses } = chosen;
    const actions = [
      { label: "$(output) Show Output", run: () => server.invoke("countersign.show", { what: "output", ...target }) },
      ...addresses.map((address) => ({ label: `$(link-external) Open ${address}`, run: () => openAddress(address) })),
      { label: "$(debug-stop) Stop", run: () => server.send("countersign.stop", target) },
    ];
    await (await vscode.window.showQuickPick(actions, { title: chosen.label }))?.run();
  }

  registerCommands({ runningCommands, compact: () => server.send("countersign.compact", {}) });
}

/** In a remote window, this forwards the port first. */
export async function openAddress(address: string): Promise<void> {
  if (/^localhost:\d+$/.test(address)) await vscode.env.openExternal(vscode.Uri.parse(`http://${address}`));
}
