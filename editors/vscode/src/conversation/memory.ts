// What a reload of the window must not lose: the open conversation, and each one's unsent prompt.

import { setTimeout as sleep } from "node:timers/promises";
import type * as vscode from "vscode";
import { subscriptions } from "../editor";
import type { Server } from "../server";
import type { Unsent } from "./bridge";

const OPEN = "open";
const UNSENT = "unsent";
const KEPT_PROMPTS = 50;
/** The server of the window that was reloaded may hold the conversation for a moment longer. */
const TRIES = 10;
const RETRY_MS = 500;

export class Memory {
  constructor(
    private readonly server: Server,
    private readonly state: vscode.Memento,
  ) {}

  /** Goes back to the conversation that was open, unless the user has begun another by then. */
  async restore(): Promise<void> {
    const { server, state } = this;
    const conversation = state.get<string>(OPEN);
    subscriptions.push(
      server.onDidChange(() => {
        const open = server.conversation?.turns ? server.conversation.id : undefined;
        if (server.conversation && open !== state.get(OPEN)) void state.update(OPEN, open);
      }),
    );
    for (let tries = 0; conversation && tries < TRIES; tries++) {
      const entry = (await server.request("countersign/history", {})).find(({ id }) => id === conversation);
      if (!entry || entry.agent === "demo" || server.status.current) return;
      if (!entry.openElsewhere) return void (await server.send("countersign.resume", { conversation }));
      await sleep(RETRY_MS);
    }
  }

  /** `owner` is a conversation's id, or empty for one with no turn yet. */
  unsent(owner: string): Unsent | undefined {
    return this.all().find(([kept]) => kept === owner)?.[1];
  }

  async keep(owner: string, unsent: Unsent): Promise<void> {
    const others = this.all().filter(([kept]) => kept !== owner);
    const isEmpty = !unsent.prompt && unsent.attachments.length === 0;
    await this.state.update(UNSENT, isEmpty ? others : [[owner, unsent], ...others.slice(0, KEPT_PROMPTS)]);
  }

  private all(): [string, Unsent][] {
    return this.state.get(UNSENT, []);
  }
}
