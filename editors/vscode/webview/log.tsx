// The scrolling part of the view: the transcript, then whatever is pending.

import type { ComponentChildren } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { belongsTo } from "../src/labels";
import type { Approval, Conversation, Item, Status } from "../src/protocol";
import { Card } from "./card";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { Row } from "./items";
import { useScrolling } from "./scrolling";
import { Subagent } from "./tool";
import { useTranscript } from "./transcript";

interface Props {
  conversation: Conversation;
  status: Status;
  /** The id of the approval in the active editor. */
  inEditor?: string;
  /** Whether the view keeps the newest item in sight. Scrolling away turns it off. */
  following: { current: boolean };
}

export function Log({ conversation, status, inEditor, following }: Props) {
  const approvals = status.approvals.filter((it) => belongsTo(status, it, conversation.id));
  const { items, more, isLoaded, loadEarlier } = useTranscript(conversation.id, following);
  const { scroller, content, shifted, place, onScroll, onClick, hold } = useScrolling(following, items);
  // Beside a diff, another edit's card would pass for that diff's.
  useLayoutEffect(() => {
    if (approvals.length > 1 && approvals.some(({ id }) => id === inEditor)) following.current = true;
  }, [inEditor]);
  useLayoutEffect(place, [items, status, inEditor, isLoaded]);

  function showEarlier(): void {
    hold();
    void loadEarlier();
  }

  const hasCard = ({ tool }: Item) => status.approvals.some(({ id }) => id === tool?.approval);
  const heads = new Set(items.filter(({ role }) => role === "subagent").map(({ id }) => id));
  const byHead = Map.groupBy(items, ({ within }) => (within != null && heads.has(within) ? within : undefined));
  const isIdle = conversation.activity === "idle";
  const rows = (head?: number): ComponentChildren =>
    byHead.get(head)?.map((item) =>
      item.tool && heads.has(item.id) ? (
        <Subagent key={item.id} item={item} tool={item.tool}>
          {rows(item.id)}
        </Subagent>
      ) : (
        !hasCard(item) && (
          <Row
            key={item.id}
            item={item}
            conversation={conversation.id}
            activity={conversation.activity}
            isLast={isIdle && item === items.at(-1)}
          />
        )
      ),
    );
  return (
    <main ref={scroller} onScroll={(event) => onScroll(event.currentTarget)} onClick={onClick}>
      <div ref={content} class="log" role="log" aria-live="off" aria-label="Transcript">
        {more && (
          <Button icon="history" onClick={showEarlier}>
            Show earlier messages
          </Button>
        )}
        {rows()}
        {/* Drawn before the transcript, a card would jump when that arrives. */}
        {isLoaded &&
          approvals.map((approval) => (
            <Card
              key={`${approval.id} ${approval.digest}`}
              approval={approval}
              status={status}
              among={approvals}
              isInEditor={approval.id === inEditor}
              shifted={shifted}
            />
          ))}
        {isIdle && conversation.outcome === "interrupted" && (
          <p class="row notice">
            <Icon name="debug-stop" />
            <span>The last turn was cut short. Send a prompt to go on.</span>
          </p>
        )}
        <Ending conversation={conversation} />
      </div>
      <div class="unseen" role="status">
        {announcement(conversation, approvals, items)}
      </div>
    </main>
  );
}

function Ending({ conversation }: { conversation: Conversation }) {
  const { id, activity, detail, turns, changed } = conversation;
  if (activity === "working" || detail) {
    return (
      <p class="row notice">
        <Icon name="loading" spin />
        <span>{detail ?? "Working…"}</span>
      </p>
    );
  }
  if (activity === "waiting" || !changed) return null;
  const { turn, undone } = changed;
  // Below the notice of a rewind, "Undo turn" would seem to take back the rewind.
  const which = turn === turns ? "turn" : `turn ${turn}`;
  return (
    <div class="row buttons">
      <Button icon="diff-multiple" onClick={() => call("showChanges", { conversation: id, turn })}>
        Review changes
      </Button>
      <Button
        icon={undone ? "redo" : "discard"}
        onClick={() => call("runOnTurn", { command: undone ? "redo" : "undo", conversation: id, turn })}
      >
        {`${undone ? "Redo" : "Undo"} ${which}`}
      </Button>
    </div>
  );
}

/** A screen reader hears what is waiting and each finished reply, and not every streamed word. */
function announcement({ activity, outcome }: Conversation, approvals: Approval[], items: Item[]): string {
  if (approvals.length > 0) return `Waiting for your decision: ${approvals.map(({ title }) => title).join("; ")}`;
  if (activity !== "idle") return "The agent is working.";
  const last = items.at(-1);
  return outcome ? `Turn ${outcome}. ${last?.kind === "text" ? last.text : ""}` : "";
}
