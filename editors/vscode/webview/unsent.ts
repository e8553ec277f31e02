// The prompt that is being written. Each conversation has its own, and the extension keeps it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Unsent } from "../src/conversation/bridge";
import { call } from "./host";

const EMPTY: Unsent = { prompt: "", attachments: [] };

export type Change = (now: Unsent) => Unsent;

/** `owner` is a conversation's id, or empty for one with no turn yet. */
export function useUnsent(owner: string) {
  const all = useRef(new Map<string, Unsent>());
  const shown = useRef(owner);
  const [, render] = useState(0);
  shown.current = owner;

  /** It changes the prompt that is on the page by then, unless it is given an owner. */
  function change(update: Change, of = shown.current): void {
    const unsent = update(all.current.get(of) ?? EMPTY);
    all.current.set(of, unsent);
    render((count) => count + 1);
    void call("keep", { owner: of, unsent });
  }

  useLayoutEffect(() => {
    if (all.current.has(owner)) return;
    void call("unsent", owner).then((reply) => {
      const kept = reply?.result;
      // The user may have begun to type meanwhile.
      if (kept) change((now) => joined(kept, now), owner);
    });
  }, [owner]);

  return { unsent: all.current.get(owner) ?? EMPTY, change };
}

export function joined(first: Unsent, second: Unsent): Unsent {
  const prompt = [first.prompt, second.prompt].filter(Boolean).join("\n\n");
  return { prompt, attachments: [...first.attachments, ...second.attachments] };
}

/** Steps through earlier prompts, and back to what was typed. It returns the text to show, if there is another. */
export function useRecall(): (step: 1 | -1, typed: string) => Promise<string | undefined> {
  const walk = useRef<{ prompts: string[]; position: number }>(undefined);
  return async (step, typed) => {
    if (walk.current?.prompts[walk.current.position] !== typed) {
      if (step < 0) return undefined;
      const earlier = (await call("prompts"))?.result ?? [];
      walk.current = { prompts: [typed, ...earlier.filter((it) => it !== typed)], position: 0 };
    }
    const next = walk.current.prompts[walk.current.position + step];
    if (next !== undefined) walk.current.position += step;
    return next;
  };
}
