// One row of the transcript: a prompt, the model's text, a tool call or a notice.

import { useMemo, useState } from "preact/hooks";
import { KIND_ICONS } from "../src/labels";
import type { Item, ToolCall, ToolState } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { Markdown } from "./markdown";

const STATES: Record<ToolState, { icon: string; label: string }> = {
  pending: { icon: "clock", label: "Waiting" },
  running: { icon: "loading", label: "Running" },
  done: { icon: "check", label: "Done" },
  failed: { icon: "error", label: "Failed" },
  rejected: { icon: "close", label: "Rejected" },
  refused: { icon: "circle-slash", label: "Refused" },
  expired: { icon: "watch", label: "Expired" },
  withdrawn: { icon: "discard", label: "Withdrawn" },
  unknown: { icon: "question", label: "Outcome unknown" },
};

/** Renders again only when its item changes, which keeps streaming cheap in a long transcript. */
export function Row({ item, conversation }: { item: Item; conversation: string }) {
  return useMemo(() => {
    if (item.tool) return <Tool item={item} tool={item.tool} conversation={conversation} />;
    if (item.kind === "text")
      return (
        <article class="row" aria-label="Agent">
          <Markdown text={item.text} />
        </article>
      );
    if (item.kind === "notice")
      return (
        <p class="row notice">
          <Icon name="info" />
          <span>{item.text}</span>
        </p>
      );
    const goBack = (command: "rewind" | "fork") => call("runOnTurn", { command, conversation, turn: item.turn });
    return (
      <article class="row prompt" aria-label="You">
        <p>{item.text}</p>
        {item.attachments.length > 0 && (
          <ul class="chips" aria-label="Attached">
            {item.attachments.map((label) => (
              <li class="chip">
                <span class="label">{label}</span>
              </li>
            ))}
          </ul>
        )}
        <div class="ways-back">
          <Button
            icon="debug-step-back"
            label={`Rewind to before turn ${item.turn}`}
            onClick={() => goBack("rewind")}
          />
          <Button icon="repo-forked" label={`Fork from before turn ${item.turn}`} onClick={() => goBack("fork")} />
        </div>
      </article>
    );
  }, [item, conversation]);
}

function Tool({ item, tool, conversation }: { item: Item; tool: ToolCall; conversation: string }) {
  const [open, setOpen] = useState(false);
  const { icon, label } = STATES[tool.state];
  const { uri, changedFiles } = tool;
  return (
    <details class="row tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name={open ? "chevron-down" : "chevron-right"} />
        <Icon name={KIND_ICONS[tool.kind]} />
        <span class="title">{item.text}</span>
        <span class={`state ${tool.state}`} title={label}>
          <span class={tool.state === "done" || tool.state === "running" ? "unseen" : undefined}>{label}</span>
          <Icon name={icon} spin={tool.state === "running"} />
        </span>
      </summary>
      {open && (
        <div class="body">
          {tool.decision && <p class="muted">{tool.decision}</p>}
          {tool.output && (
            <pre tabIndex={0} aria-label="Output">
              {tool.output}
            </pre>
          )}
          {!tool.decision && !tool.output && <p class="muted">No output.</p>}
          <div class="buttons">
            {uri && (
              <Button icon="go-to-file" onClick={() => call("openFile", uri)}>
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
  );
}
