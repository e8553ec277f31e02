// The part of a conversation's transcript that is on the page.

import { useLayoutEffect, useReducer, useRef } from "preact/hooks";
import type { Item, TextDelta, Transcript } from "../src/protocol";
import { call, useHostEvents } from "./host";

const PAGE_ITEMS = 100;
/** While the view follows the newest item, older ones leave the page. The server still has them. */
const KEPT_ITEMS = 300;

type Change =
  | { type: "clear" }
  | { type: "page"; page: Transcript }
  | { type: "item"; item: Item; following: boolean }
  | { type: "text"; delta: TextDelta; following: boolean };

const EMPTY: Transcript = { items: [], more: false };

export function useTranscript(conversation: string | undefined, following: { current: boolean }) {
  const [transcript, change] = useReducer(apply, EMPTY);
  const shown = useRef(conversation);

  async function load(before?: number): Promise<void> {
    const reply = await call("transcript", { conversation, before, limit: PAGE_ITEMS });
    if (reply && shown.current === conversation) change({ type: "page", page: reply.result });
  }

  useLayoutEffect(() => {
    shown.current = conversation;
    change({ type: "clear" });
    if (conversation) void load();
  }, [conversation]);

  useHostEvents((event) => {
    if (event.type === "item" && event.update.conversation === shown.current) {
      change({ type: "item", item: event.update.item, following: following.current });
    } else if (event.type === "text" && event.delta.conversation === shown.current) {
      change({ type: "text", delta: event.delta, following: following.current });
    }
  });

  return { ...transcript, loadEarlier: () => load(transcript.items[0]?.id) };
}

function apply(transcript: Transcript, change: Change): Transcript {
  switch (change.type) {
    case "clear":
      return EMPTY;
    case "page": {
      // What arrived while the page was on its way is at least as new.
      const byId = new Map([...change.page.items, ...transcript.items].map((item) => [item.id, item]));
      return { items: [...byId.values()].sort((a, b) => a.id - b.id), more: change.page.more };
    }
    case "item":
      return put(transcript, change.item, change.following);
    case "text": {
      const { item: id, turn, text } = change.delta;
      const before = transcript.items.findLast((item) => item.id === id)?.text ?? "";
      return put(transcript, { id, turn, kind: "text", text: before + text, attachments: [] }, change.following);
    }
  }
}

function put({ items, more }: Transcript, item: Item, following: boolean): Transcript {
  const position = items.findLastIndex(({ id }) => id < item.id) + 1;
  const replaces = items[position]?.id === item.id;
  if (more && position === 0 && !replaces) return { items, more };
  const removed = item.kind === "text" && item.text === "";
  const next = items.toSpliced(position, replaces ? 1 : 0, ...(removed ? [] : [item]));
  return following && next.length > KEPT_ITEMS ? { items: next.slice(-KEPT_ITEMS), more: true } : { items: next, more };
}
