// Calls into the extension, and hands its events to the page.

import { useLayoutEffect } from "preact/hooks";
import type { Call, Host, PageEvent } from "../src/conversation/bridge";

declare function acquireVsCodeApi(): { postMessage(call: Call): void };

type Result<Method extends keyof Host> = Awaited<ReturnType<Host[Method]>>;

const api = acquireVsCodeApi();
const waiting = new Map<number, (reply: { result?: unknown; failed?: true }) => void>();
const listeners = new Set<(event: PageEvent) => void>();
let calls = 0;

window.addEventListener("message", ({ data, origin }: MessageEvent<PageEvent[]>) => {
  if (origin !== window.origin) return;
  for (const event of data) {
    if (event.type === "reply") {
      waiting.get(event.id)?.(event);
      waiting.delete(event.id);
    } else {
      for (const listener of listeners) listener(event);
    }
  }
});

/** Resolves to `undefined` on a failure, which the extension has already reported. */
export function call<Method extends keyof Host>(
  method: Method,
  ...[argument]: Parameters<Host[Method]>
): Promise<{ result: Result<Method> } | undefined> {
  const id = ++calls;
  api.postMessage({ id, method, argument });
  return new Promise((resolve) => {
    waiting.set(id, ({ result, failed }) => resolve(failed ? undefined : { result: result as Result<Method> }));
  });
}

/** `listener` is kept from the first render, so it may only use setters and refs. */
export function useHostEvents(listener: (event: PageEvent) => void): void {
  useLayoutEffect(() => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }, []);
}
