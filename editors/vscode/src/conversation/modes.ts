// Changing the mode from the prompt box, with no quick pick.

import type { Conversation, Mode } from "../protocol";
import type { Server } from "../server";

/** Claude Code's order, with a draft in place of its "accept edits". No key leads to the dangerous mode. */
const CYCLE: Mode[] = ["confirm", "draft", "plan"];

/** Opens a conversation if there is none. It asks the server, whose news of the last change may still be on its way. */
async function current(server: Server, root: string | undefined): Promise<Conversation | undefined> {
  if (!server.status.current) await server.send("countersign.newConversation", { root });
  const status = await server.request("countersign/status", {});
  return status.conversations.find(({ id }) => id === status.current);
}

export async function enterPlanMode(server: Server, root: string | undefined): Promise<void> {
  const conversation = await current(server, root);
  await server.send("countersign.configure", { conversation: conversation?.id, mode: "plan" });
}

export async function cycleMode(server: Server, root: string | undefined): Promise<void> {
  const conversation = await current(server, root);
  if (!conversation) return;
  const agents = await server.request("countersign/agents", {});
  const permitted = agents.find(({ name }) => name === conversation.agent)?.modes ?? [];
  // Passing through a draft would restart the agent, which ends its commands.
  const isAtWork = conversation.activity !== "idle" || conversation.commands.length > 0;
  const after = CYCLE.indexOf(conversation.mode) + 1;
  const mode = [...CYCLE.slice(after), ...CYCLE].find((it) => permitted.includes(it) && !(isAtWork && it === "draft"));
  if (mode) await server.send("countersign.configure", { conversation: conversation.id, mode });
}
