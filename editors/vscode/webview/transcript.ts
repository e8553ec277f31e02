// The part of a conversation's transcript that is on the page.

import { useLayoutEffect, useState } from "preact/hooks";
import type { Item, TextDelta, Transcript } from "../src/protocol";
import { call, useHostEvents } from "./host";

const PAGE_ITEMS = 100;
/** While the view follows the newest item, older ones leave the page. The server still has them. */
const KEPT_ITEMS = 300;

/** The caller is keyed by `conversation`, which therefore never changes. */
export function useTranscript(conversation: string, following: { current: boolean }) {
  const [transcript, setTranscript] = useState<Transcript>({ items: [], more: false });
  const [isLoaded, setLoaded] = useState(false);

  async function load(before?: number): Promise<void> {
    const reply = await call("transcript", { conversation, before, limit: PAGE_ITEMS });
    if (reply) setTranscript((now) => withPage(now, reply.result));
    setLoaded(true);
  }
  useLayoutEffect(() => void load(), []);

  useHostEvents((event) => {
    if (event.type === "item" && event.update.conversation === conversation) {
      setTranscript((now) => put(now, event.update.item, following.current));
      // A rewind can take back the whole page.
      if (event.update.item.rewindsFrom != null) void load();
    } else if (event.type === "text" && event.delta.conversation === conversation) {
      setTranscript((now) => put(now, extended(now, event.delta), following.current));
    }
  });

  return { ...transcript, isLoaded, loadEarlier: () => load(transcript.items[0]?.id) };
}

function withPage({ items }: Transcript, page: Transcript): Transcript {
  // What arrived while the page was on its way is at least as new, unless it is only a later piece of a text.
  const byId = new Map(page.items.map((item) => [item.id, item]));
  for (const item of items) {
    if (item.kind !== "text" || !byId.get(item.id)?.text.includes(item.text)) byId.set(item.id, item);
  }
  return { items: [...byId.values()].sort((a, b) => a.id - b.id), more: page.more };
}

function extended({ items }: Transcript, { item: id, turn, text, role }: TextDelta): Item {
  const before = items.findLast((item) => item.id === id)?.text ?? "";
  return { id, turn, kind: "text", text: before + text, attachments: [], role };
}

function put({ items: all, more }: Transcript, item: Item, following: boolean): Transcript {
  const { rewindsFrom } = item;
  const items = rewindsFrom == null ? all : all.filter(({ id }) => id < rewindsFrom || id >= item.id);
  const position = items.findLastIndex(({ id }) => id < item.id) + 1;
  const replaces = items[position]?.id === item.id;
  if (more && position === 0 && !replaces) return { items, more };
  const removed = item.kind === "text" && item.text === "";
  const next = items.toSpliced(position, replaces ? 1 : 0, ...(removed ? [] : [item]));
  return following && next.length > KEPT_ITEMS ? { items: next.slice(-KEPT_ITEMS), more: true } : { items: next, more };
}
