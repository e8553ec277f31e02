// Where the prompt is written, with its attachments and the conversation's settings.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Unsent } from "../src/conversation/bridge";
import { MODES, cost, tokens } from "../src/labels";
import type { Attachment, Conversation } from "../src/protocol";
import { Attachments, imageAttachment } from "./attachments";
import { LIST_ID, useCompletion } from "./completion";
import { Button } from "./controls";
import { call, useHostEvents } from "./host";

interface Props {
  conversation?: Conversation;
  /** Its draft is under review, so no turn is running. */
  hasDraft: boolean;
  rootName?: string;
  onSend: () => void;
}

export function Composer({ conversation, hasDraft, rootName, onSend }: Props) {
  const input = useRef<HTMLTextAreaElement>(null);
  const [prompt, setPrompt] = useState("");
  const [cursor, setCursor] = useState(0);
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  const [sending, setSending] = useState(false);
  const busy = conversation !== undefined && conversation.activity !== "idle" && !hasDraft;
  const invitation = hasDraft ? "Ask for another round in this draft…" : "Ask the agent. @ for files, / for commands";

  function attach(attachment?: Attachment): void {
    const same = (other: Attachment) => JSON.stringify(other) === JSON.stringify(attachment);
    if (attachment) setAttachments((all) => (all.some(same) ? all : [...all, attachment]));
    input.current?.focus();
  }

  // What the user has typed stays. A prompt that was given back earlier, and not touched since, makes way.
  const givenBack = useRef<Unsent>({ prompt: "", attachments: [] });
  function takeBack(unsent: Unsent): void {
    const earlier = givenBack.current;
    givenBack.current = unsent;
    setPrompt((now) => (now.trim() && now !== earlier.prompt ? `${unsent.prompt}\n\n${now}` : unsent.prompt));
    setAttachments((now) => [...unsent.attachments, ...now.filter((it) => !earlier.attachments.includes(it))]);
    setCursor(0);
  }
  useHostEvents((event) => {
    if (event.type === "compose") attach(event.attachment);
    else if (event.type === "giveBack") takeBack(event.unsent);
  });

  function read({ value, selectionStart }: HTMLTextAreaElement): void {
    if (value && !prompt) void call("warmUp");
    setPrompt(value);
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
    // A refused prompt stays, to be sent again.
    if (await call("send", { prompt, attachments })) {
      setPrompt((now) => (now.startsWith(prompt) ? now.slice(prompt.length) : now));
      setAttachments((now) => now.filter((attachment) => !attachments.includes(attachment)));
    }
    setSending(false);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (event.isComposing || event.shiftKey) return;
    if (completion.handleKey(event.key)) event.preventDefault();
    else if (event.key === "Enter") {
      event.preventDefault();
      void send();
    }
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
        <Attachments unsent={{ prompt, attachments }} onChange={setAttachments} />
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
        {spent && (
          <span class="muted" title={tokens(conversation.usage)}>
            {spent}
          </span>
        )}
      </div>
    </footer>
  );
}
