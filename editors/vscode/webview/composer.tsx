// Where the prompt is written, with its attachments and the conversation's settings.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Unsent } from "../src/conversation/bridge";
import { MODES, cost, percentFull, tokens } from "../src/labels";
import type { Attachment, ContextGauge, Conversation } from "../src/protocol";
import { Attachments, imageAttachment } from "./attachments";
import { LIST_ID, useCompletion } from "./completion";
import { Button } from "./controls";
import { call, useHostEvents } from "./host";
import { useTabbing } from "./tabbing";
import { pasted } from "./thumbnail";
import { joined, useRecall, useUnsent } from "./unsent";

const DOUBLE_PRESS_MS = 600;

interface Props {
  conversation?: Conversation;
  /** Its draft is under review, so no turn is running. */
  hasDraft: boolean;
  rootName?: string;
  onSend: () => void;
}

export function Composer({ conversation, hasDraft, rootName, onSend }: Props) {
  const input = useRef<HTMLTextAreaElement>(null);
  // A prompt that follows the demo starts a new conversation.
  const owner = conversation?.turns && conversation.agent !== "demo" ? conversation.id : "";
  const { unsent, change } = useUnsent(owner);
  const { prompt, attachments } = unsent;
  const recall = useRecall();
  const isTabbing = useTabbing();
  const recalled = useRef<string>(undefined);
  const [cursor, setCursor] = useState(0);
  const [sending, setSending] = useState(false);
  const busy = conversation !== undefined && conversation.activity !== "idle" && !hasDraft;
  const invitation = hasDraft ? "Ask for another round in this draft…" : "Ask the agent. @ for files, / for commands";

  // A first prompt that is half written stays in view when its conversation is started in another way.
  const earlierOwner = useRef(owner);
  useLayoutEffect(() => {
    const hasJustBegun = earlierOwner.current === "" && conversation?.turns === 1 && busy;
    earlierOwner.current = owner;
    if (!owner || !hasJustBegun || sending) return;
    let typed = unsent;
    change((now) => {
      typed = now;
      return { prompt: "", attachments: [] };
    }, "");
    change((now) => joined(typed, now));
  }, [owner]);

  function attach(attachment?: Attachment): void {
    const same = (other: Attachment) => JSON.stringify(other) === JSON.stringify(attachment);
    if (attachment)
      change((now) => (now.attachments.some(same) ? now : joined(now, { prompt: "", attachments: [attachment] })));
    input.current?.focus();
  }

  // What the user has typed stays. A prompt that was given back earlier, and not touched since, makes way.
  const givenBack = useRef<Unsent>({ prompt: "", attachments: [] });
  function takeBack(given: Unsent, to: string): void {
    const earlier = givenBack.current;
    givenBack.current = given;
    const own = (now: Unsent) => ({
      prompt: now.prompt.trim() && now.prompt !== earlier.prompt ? now.prompt : "",
      attachments: now.attachments.filter((it) => !earlier.attachments.includes(it)),
    });
    change((now) => joined(given, own(now)), to);
    setCursor(0);
  }
  useHostEvents((event) => {
    if (event.type === "compose") attach(event.attachment);
    else if (event.type === "giveBack") takeBack(event.unsent, event.owner);
  });

  function read({ value, selectionStart }: HTMLTextAreaElement): void {
    if (value && !prompt) void call("warmUp");
    change((now) => ({ ...now, prompt: value }));
    setCursor(selectionStart);
  }

  const completion = useCompletion(prompt.slice(0, cursor), (length, text) => {
    if (!input.current) return;
    input.current.setRangeText(text, cursor - length, cursor, "end");
    read(input.current);
  });

  useLayoutEffect(() => {
    if (!input.current) return;
    input.current.style.height = "";
    if (prompt) input.current.style.height = `${input.current.scrollHeight}px`;
  }, [prompt]);

  async function send(): Promise<void> {
    if (sending || !prompt.trim()) return;
    setSending(true);
    onSend();
    const images = attachments.flatMap(({ data }) => data ?? []);
    if (images.length > 0) pasted.set(prompt, images);
    // A refused prompt stays, to be sent again.
    if (await call("send", unsent)) {
      let rest = unsent;
      change((now) => {
        rest = {
          prompt: now.prompt.startsWith(prompt) ? now.prompt.slice(prompt.length) : now.prompt,
          attachments: now.attachments.filter((attachment) => !attachments.includes(attachment)),
        };
        return { prompt: "", attachments: [] };
      }, owner);
      // A first prompt has given the conversation its own id by now.
      change((now) => ({ ...joined(rest, now), prompt: rest.prompt + now.prompt }));
    }
    setSending(false);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing || event.defaultPrevented) return;
    if (event.shiftKey) {
      if (event.key !== "Tab" || event.ctrlKey || event.altKey || event.metaKey || isTabbing()) return;
      event.preventDefault();
      if (!event.repeat) void call("cycleMode");
    } else if (completion.handleKey(event.key)) event.preventDefault();
    else if (event.key === "Enter") {
      event.preventDefault();
      if (!input.current || !breakLine(input.current, event)) void send();
    } else if (event.key === "Escape") {
      if (!event.repeat) onEscape(event);
    } else if (input.current && (event.key === "ArrowUp" || event.key === "ArrowDown")) {
      void stepThroughPrompts(input.current, event.key === "ArrowUp" ? 1 : -1);
    }
  }

  /** As in Claude Code, Alt+Enter starts a new line, and so does Enter after a backslash. Returns whether it did. */
  function breakLine(box: HTMLTextAreaElement, { altKey }: KeyboardEvent): boolean {
    const { value, selectionStart, selectionEnd } = box;
    if (!altKey && value[selectionStart - 1] !== "\\") return false;
    box.setRangeText("\n", altKey ? selectionStart : selectionStart - 1, selectionEnd, "end");
    read(box);
    return true;
  }

  /** A press that interrupts does not count towards the two that offer a rewind. */
  const idleEscape = useRef(-Infinity);
  function onEscape({ timeStamp }: KeyboardEvent): void {
    const isSecond = timeStamp - idleEscape.current < DOUBLE_PRESS_MS;
    idleEscape.current = busy || isSecond ? -Infinity : timeStamp;
    if (busy) void call("run", "interrupt");
    else if (isSecond && !prompt && conversation?.turns) void call("run", "rewind");
  }

  /** The arrows do this only where they could not move the cursor. */
  async function stepThroughPrompts(box: HTMLTextAreaElement, step: 1 | -1): Promise<void> {
    const { value, selectionStart } = box;
    const isRecalled = value === recalled.current && !value.includes("\n");
    if (!isRecalled && selectionStart !== (step > 0 ? 0 : value.length)) return;
    const next = await recall(step, value);
    if (next === undefined || box.value !== value) return;
    recalled.current = next;
    change((now) => ({ ...now, prompt: next }));
    setCursor(0);
  }

  function onPaste(event: ClipboardEvent): void {
    const images = [...(event.clipboardData?.files ?? [])].filter(({ type }) => type.startsWith("image/"));
    if (images.length > 0) event.preventDefault();
    for (const image of images) void imageAttachment(image).then(attach);
  }

  const mode = conversation && MODES[conversation.mode];
  const spent = conversation && cost(conversation.usage);
  return (
    <footer>
      <div class="composer">
        {completion.list}
        <Attachments unsent={unsent} onChange={(attachments) => change((now) => ({ ...now, attachments }))} />
        <textarea
          ref={input}
          rows={2}
          value={prompt}
          placeholder={busy ? "Steer the agent…" : invitation}
          aria-label="Prompt"
          aria-autocomplete="list"
          aria-controls={completion.list && LIST_ID}
          aria-activedescendant={completion.activeId}
          onInput={(event) => read(event.currentTarget)}
          onKeyUp={(event) => setCursor(event.currentTarget.selectionStart)}
          onClick={(event) => setCursor(event.currentTarget.selectionStart)}
          onBlur={completion.close}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        <div class="toolbar">
          <Button icon="attach" label="Attach…" onClick={async () => attach((await call("pickAttachment"))?.result)} />
          <Button label="Choose the agent" onClick={() => call("run", "chooseAgent")}>
            {conversation?.agent ?? "Agent"}
          </Button>
          <Button label="Choose the model" onClick={() => call("run", "chooseModel")}>
            {conversation?.model ?? "Model"}
          </Button>
          <span class="spacer" />
          {busy && <Button icon="debug-stop" label="Interrupt" onClick={() => call("run", "interrupt")} />}
          <Button icon="send" label="Send (Enter)" disabled={sending || !prompt.trim()} onClick={send} />
        </div>
      </div>
      <div class={`toolbar ${conversation?.mode ?? ""}`}>
        <Button
          icon={mode?.icon ?? "shield"}
          label={mode?.about ?? "Choose the mode"}
          onClick={() => call("run", "chooseMode")}
        >
          {mode?.label ?? "Mode"}
        </Button>
        {rootName && (
          <Button icon="root-folder" label="Choose the folder" onClick={() => call("run", "chooseRoot")}>
            {rootName}
          </Button>
        )}
        <span class="spacer" />
        {conversation?.context && <Gauge context={conversation.context} isIdle={!busy} />}
        {spent && (
          <span class="muted" title={tokens(conversation.usage)}>
            {spent}
          </span>
        )}
      </div>
    </footer>
  );
}

function Gauge({ context, isIdle }: { context: ContextGauge; isIdle: boolean }) {
  const percent = percentFull(context);
  const [used, size] = [context.used, context.size].map((it) => it.toLocaleString("en"));
  return (
    <span class={`gauge muted${context.nearLimit ? " full" : ""}`} title={`Context: ${used} of ${size} tokens`}>
      {context.nearLimit && isIdle && (
        <Button onClick={() => call("run", context.canCompact ? "compact" : "newConversation")}>
          {context.canCompact ? "Compact" : "New conversation"}
        </Button>
      )}
      <progress max={100} value={percent} aria-label="Context used" />
      {percent}%
    </span>
  );
}
