// The list of `@` mentions and `/` commands above the composer.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Completion, Completions } from "../src/protocol";
import { EndsInPath } from "./controls";
import { call } from "./host";

export const LIST_ID = "completions";

/** Completes `typed`, the prompt up to the cursor. `replace` swaps its last `length` characters. */
export function useCompletion(typed: string, replace: (length: number, text: string) => void) {
  const [found, setFound] = useState<Completions & { typed: string }>();
  const [active, setActive] = useState(0);

  useEffect(() => {
    if (!/^\/|@/.test(typed)) return setFound(undefined);
    let wanted = true;
    void call("complete", typed).then((reply) => {
      if (!wanted) return;
      setFound(reply?.result.items.length ? { ...reply.result, typed } : undefined);
      setActive(0);
    });
    return () => void (wanted = false);
  }, [typed]);

  const activeId = found && `${LIST_ID}-${active}`;
  useLayoutEffect(() => document.getElementById(activeId ?? LIST_ID)?.scrollIntoView({ block: "nearest" }), [activeId]);

  function accept(item: Completion | undefined): void {
    if (!found || !item) return;
    // The list can be a keystroke or two behind the text.
    const start = found.typed.length - found.replaces.length;
    replace(typed.length - start, /[/ ]$/.test(item.insert) ? item.insert : `${item.insert} `);
    setFound(undefined);
  }

  /** Returns whether the list used the key. */
  function handleKey(key: string): boolean {
    if (!found) return false;
    const { length } = found.items;
    // A command that is typed in full needs no completing, so Enter sends it.
    if (key === "Enter" && typed.startsWith("/") && found.items[active]?.insert.trim() === typed) return false;
    if (key === "ArrowDown") setActive((active + 1) % length);
    else if (key === "ArrowUp") setActive((active + length - 1) % length);
    else if (key === "Enter" || key === "Tab") accept(found.items[active]);
    else if (key === "Escape") setFound(undefined);
    else return false;
    return true;
  }

  const list = found && (
    <div class="completions" onMouseDown={(event) => event.preventDefault()}>
      <ul id={LIST_ID} role="listbox" aria-label="Completions">
        {found.items.map((item, index) => (
          <li
            id={`${LIST_ID}-${index}`}
            role="option"
            aria-selected={index === active}
            title={item.detail ?? item.label}
            onClick={() => accept(item)}
          >
            {found.replaces.startsWith("@") ? <EndsInPath text={item.label} /> : <span>{item.label}</span>}
            {item.detail && <span class="detail">{item.detail}</span>}
          </li>
        ))}
      </ul>
      {found.partial && <p class="muted">Only part of this large workspace was searched.</p>}
    </div>
  );

  return { list, activeId, handleKey, close: () => setFound(undefined) };
}
