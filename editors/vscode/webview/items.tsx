// One row of the transcript: a prompt, the model's text, a tool call or a notice.

import { useMemo, useState } from "preact/hooks";
import type { Activity, Item, Task, TaskState } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { Linked } from "./links";
import { Markdown } from "./markdown";
import { Thumbnail, pasted } from "./thumbnail";
import { Tool } from "./tool";

/** Reasoning or a failure that is longer starts folded. */
const FOLDED_CHARS = 400;
const TASK_ICONS: Record<TaskState, string> = { pending: "circle-large", active: "arrow-right", done: "pass-filled" };
/** What a waiting prompt waits for. Only a working model will take it unaided. */
const AWAITED: Record<Activity, string> = {
  working: "Waiting for the model",
  waiting: "Goes after your decision",
  idle: "Goes with your next prompt",
};

interface Props {
  item: Item;
  conversation: string;
  activity: Activity;
  isLast?: boolean;
}

/** Renders again only when its item changes, which keeps streaming cheap in a long transcript. */
export function Row({ item, conversation, activity, isLast }: Props) {
  return useMemo(() => {
    if (item.tool) return <Tool item={item} tool={item.tool} conversation={conversation} />;
    if (item.tasks) return <Tasks tasks={item.tasks} />;
    if (item.role === "thinking") return <Thinking text={item.text} />;
    if (item.role === "failure") return <Failure text={item.text} canRetry={Boolean(isLast)} />;
    if (item.kind === "prompt") return <Prompt item={item} conversation={conversation} activity={activity} />;
    if (item.kind === "text")
      return (
        <article class="row" aria-label="Agent">
          <Markdown text={item.text} />
        </article>
      );
    return (
      <p class="row notice">
        <Icon name="info" />
        <span>
          <Linked text={item.text} />
        </span>
      </p>
    );
  }, [item, conversation, isLast, item.delivery && activity]);
}

export function Tasks({ tasks }: { tasks: Task[] }) {
  return (
    <ul class="row tasks" aria-label="Tasks">
      {tasks.map(({ text, state }) => (
        <li class={state}>
          <span role="checkbox" aria-checked={state === "active" ? "mixed" : state === "done"} aria-readonly="true">
            <Icon name={TASK_ICONS[state]} />
          </span>
          <span>{text}</span>
        </li>
      ))}
    </ul>
  );
}

function Prompt({ item, conversation, activity }: Props) {
  const { id, turn, text, attachments, delivery } = item;
  const goBack = (command: "rewind" | "fork") => call("runOnTurn", { command, conversation, turn });
  const images = [...(pasted.get(text) ?? [])];
  return (
    <article class={`row prompt ${delivery ?? ""}`} aria-label="You">
      <p>
        <Linked text={text} />
      </p>
      {attachments.length > 0 && (
        <ul class="chips" aria-label="Attached">
          {attachments.map((label) => (
            <li class="chip">
              <Thumbnail data={label === "a pasted image" ? images.shift() : undefined} link={label} />
              <span class="label">{label}</span>
            </li>
          ))}
        </ul>
      )}
      {delivery && (
        <div class="delivery muted">
          <Icon name={{ waiting: "clock", delivered: "check", withdrawn: "discard" }[delivery]} />
          {{ waiting: AWAITED[activity], delivered: "Delivered", withdrawn: "Withdrawn" }[delivery]}
          {delivery === "waiting" && (
            <Button onClick={() => call("runOnItem", { command: "withdraw", conversation, item: id })}>Withdraw</Button>
          )}
        </div>
      )}
      {!delivery && (
        <div class="ways-back">
          <Button icon="debug-step-back" label={`Rewind to before turn ${turn}`} onClick={() => goBack("rewind")} />
          <Button icon="repo-forked" label={`Fork from before turn ${turn}`} onClick={() => goBack("fork")} />
        </div>
      )}
    </article>
  );
}

/** Folded, it shows its last lines, which are the newest. */
function Thinking({ text }: { text: string }) {
  const [open, setOpen] = useState(false);
  const isLong = text.length > FOLDED_CHARS;
  return (
    <article class="row thinking" aria-label="The model's note">
      {isLong && (
        <Button icon={open ? "chevron-down" : "chevron-right"} onClick={() => setOpen(!open)}>
          Reasoning
        </Button>
      )}
      <div class={isLong && !open ? "folded" : undefined}>
        <Markdown text={text} />
      </div>
    </article>
  );
}

function Failure({ text, canRetry }: { text: string; canRetry: boolean }) {
  const [open, setOpen] = useState(false);
  const start = /^(?:[^\n]*?[.!?](?:\s|$)){1,2}/.exec(text.slice(0, FOLDED_CHARS))?.[0] ?? text.slice(0, FOLDED_CHARS);
  const isCut = text.length > FOLDED_CHARS || text.includes("\n");
  const retry = () => call("send", { prompt: "Go on from where you stopped.", attachments: [] });
  return (
    <section class="row failure" aria-label="The turn failed">
      <header>
        <Icon name="error" />
        <h2>The turn failed</h2>
      </header>
      <p>{isCut && !open ? start.trim() : text}</p>
      <div class="buttons">
        {canRetry && (
          <Button kind="primary" onClick={retry}>
            Try again
          </Button>
        )}
        {canRetry && (
          <Button kind="secondary" onClick={() => call("run", "doctor")}>
            Run Doctor
          </Button>
        )}
        {isCut && <Button onClick={() => setOpen(!open)}>{open ? "Less" : "Details"}</Button>}
      </div>
    </section>
  );
}
