// Keeps a key or click from deciding what came up by itself a moment ago, since it was meant for what was there before.

import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { SETTLE_MS } from "../labels";
import type { Decision } from "../protocol";

const TOLD_MS = 2000;
/** A key that is held down repeats sooner than this. */
const REPEAT_MS = 100;

export class Guard {
  private latest: { id: string; what: "request" | "hunk"; until: number } | undefined;
  private pressed = -Infinity;

  /** Holds back decisions while `show` runs, and for a moment after. A new hunk does not hold back its whole file. */
  async during(id: string, what: "request" | "hunk", show: () => unknown): Promise<void> {
    const guarded = (this.latest = { id, what, until: Infinity });
    try {
      await show();
    } finally {
      guarded.until = performance.now() + SETTLE_MS;
    }
  }

  /** Whether a single key may decide. A busy window passes on a held key's repeats late, so their time is no guide. */
  async admitsKey(): Promise<boolean> {
    const isRepeat = performance.now() - this.pressed < REPEAT_MS;
    const pressed = (this.pressed = performance.now());
    if ((this.latest && this.holdsBack({ id: this.latest.id, hunk: 0 })) || isRepeat) return false;
    await sleep(REPEAT_MS);
    return this.pressed === pressed;
  }

  /** A decision that comes too soon starts the wait again. */
  holdsBack({ id, hunk }: Pick<Decision, "id" | "hunk">): boolean {
    const { latest } = this;
    if (latest?.id !== id || performance.now() > latest.until) return false;
    if (latest.what === "hunk" && hunk == null) return false;
    latest.until = Math.max(latest.until, performance.now() + SETTLE_MS);
    vscode.window.setStatusBarMessage("This has only just come up. Look, then decide again.", TOLD_MS);
    return true;
  }
}
