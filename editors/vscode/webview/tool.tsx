// A tool call's row, with a command's output as it comes.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { KIND_ICONS, duration } from "../src/labels";
import type { Item, ToolCall, ToolState } from "../src/protocol";
import { Button, EndsInPath, Icon } from "./controls";
import { call } from "./host";
import { Linked } from "./links";

const STATES: Record<ToolState, { icon: string; label: string }> = {
  pending: { icon: "clock", label: "Waiting" },
  running: { icon: "loading", label: "Running" },
  background: { icon: "pulse", label: "In the background" },
  done: { icon: "check", label: "Done" },
  failed: { icon: "error", label: "Failed" },
  interrupted: { icon: "debug-stop", label: "Interrupted" },
  ended: { icon: "circle-outline", label: "Ended" },
  rejected: { icon: "close", label: "Rejected" },
  refused: { icon: "circle-slash", label: "Refused" },
  expired: { icon: "watch", label: "Expired" },
  withdrawn: { icon: "discard", label: "Withdrawn" },
  unknown: { icon: "question", label: "Outcome unknown" },
};
/** In these states a closed row still shows a command's last lines. */
const GLIMPSED: ToolState[] = ["running", "background", "failed", "interrupted"];
const GLIMPSED_LINES = 6;

interface Props {
  item: Item;
  tool: ToolCall;
  conversation: string;
}

export function Tool({ item, tool, conversation }: Props) {
  const [open, setOpen] = useState(false);
  const { uri, changedFiles, kind, state, output, progress } = tool;
  const run = (command: "stop" | "output") => call("runOnItem", { command, conversation, item: item.id });
  const glimpse = kind === "command" && !open && GLIMPSED.includes(state) ? output.trimEnd() : "";
  const canStop = state === "background" || Boolean(progress);
  const commandButtons = kind === "command" && (
    <>
      {canStop && (
        <Button icon="debug-stop" onClick={() => run("stop")}>
          Stop
        </Button>
      )}
      {output && (
        <Button icon="output" onClick={() => run("output")}>
          Open output
        </Button>
      )}
    </>
  );
  return (
    <div class="row tool">
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        <Summary open={open} icon={KIND_ICONS[kind]} item={item} tool={tool} />
        {open && (
          <div class="body">
            {tool.decision && <p class="muted">{tool.decision}</p>}
            {output && <Output text={output} fromEnd={kind === "command"} />}
            {!tool.decision && !output && <p class="muted">No output.</p>}
            <div class="buttons">
              {commandButtons}
              {uri && (
                <Button icon="go-to-file" onClick={() => call("openToolsFile", uri)}>
                  Open file
                </Button>
              )}
              {changedFiles > 0 && (
                <Button
                  icon="diff-multiple"
                  onClick={() => call("showChanges", { conversation, turn: item.turn, item: item.id })}
                >
                  {changedFiles === 1 ? "1 changed file" : `${changedFiles} changed files`}
                </Button>
              )}
            </div>
          </div>
        )}
      </details>
      {!open && (glimpse || canStop) && (
        <div class="body">
          {glimpse && <Output text={glimpse.split("\n").slice(-GLIMPSED_LINES).join("\n")} fromEnd />}
          <div class="buttons">{commandButtons}</div>
        </div>
      )}
    </div>
  );
}

/** A subagent's text and calls, under its task. It closes by itself once that is done. */
export function Subagent({ item, tool, children }: Omit<Props, "conversation"> & { children: ComponentChildren }) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? tool.state !== "done";
  return (
    <div class="row tool subagent" role="group" aria-label={item.text}>
      <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(!open)}>
        <Summary open={open} icon="hubot" item={item} tool={tool} />
        {open && <div class="body">{children}</div>}
      </details>
    </div>
  );
}

function Summary({ open, icon, item, tool }: Omit<Props, "conversation"> & { open: boolean; icon: string }) {
  const { state, progress } = tool;
  const { icon: stateIcon, label } = STATES[state];
  return (
    <summary>
      <Icon name={open ? "chevron-down" : "chevron-right"} />
      <Icon name={icon} />
      <span class="title" title={item.text}>
        {tool.uri && !open ? <EndsInPath text={item.text} /> : item.text}
      </span>
      <span class={`state ${state}`} title={label}>
        {state === "running" && progress?.seconds ? <span>{duration(progress.seconds)}</span> : null}
        <span class={state === "done" || state === "running" ? "unseen" : undefined}>{label}</span>
        <Icon name={stateIcon} spin={state === "running"} />
      </span>
    </summary>
  );
}

/** With `fromEnd` it keeps its last line in sight, until the user scrolls up. */
function Output({ text, fromEnd }: { text: string; fromEnd: boolean }) {
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(fromEnd);
  useLayoutEffect(() => {
    if (box.current && follows.current) box.current.scrollTop = box.current.scrollHeight;
  }, [text]);
  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement): void {
    follows.current = scrollHeight - scrollTop - clientHeight < 8;
  }
  return (
    <pre ref={box} tabIndex={0} aria-label="Output" onScroll={(event) => onScroll(event.currentTarget)}>
      <Linked text={text} />
    </pre>
  );
}
