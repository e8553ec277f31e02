// A pending approval, with the decisions that the server offers for it.

import { useRef } from "preact/hooks";
import { KIND_ICONS, elsewhere } from "../src/labels";
import type { Approval, OfferedAction, Status } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";

/** A click this soon after a card appears was aimed at whatever was there before. */
const SETTLE_MS = 400;
const MAIN = ["countersign.approve", "countersign.reject"];
const SECONDARY = ["countersign.allowAlways", "countersign.runUnsandboxed"];
/** These lead with a button that opens them, as the card does not show them in full. */
const OPENERS: Partial<Record<Approval["kind"], string>> = { edit: "Review", draft: "Review", question: "Answer…" };

export function Card({ approval, status }: { approval: Approval; status: Status }) {
  const { id, digest, kind, title, asker, detail, folder, modelDescription, edit, questions, actions } = approval;
  const { warnings, access, modelNote } = approval;
  const appeared = useRef(performance.now());
  const decide =
    ({ title }: OfferedAction) =>
    (event: MouseEvent) => {
      if (event.detail > 1 || performance.now() - appeared.current < SETTLE_MS) return;
      void call("decide", { approval: id, digest, title });
    };
  const open = () => call("runOn", { command: "review", id });
  const opener = OPENERS[kind];
  const other = elsewhere(status, approval);

  return (
    <section class={`card${warnings.length > 0 || edit?.conflict ? " risky" : ""}`} aria-label={`Approval: ${title}`}>
      <header>
        <Icon name={KIND_ICONS[kind]} />
        <h2>{heading(approval)}</h2>
        <span class="muted">{asker}</span>
        {!opener && <Button icon="go-to-file" label="Open in the editor" onClick={open} />}
      </header>
      {other && <p class="muted">For “{other}”</p>}
      {edit && (
        <p>
          <span>{edit.renamedTo ? `${edit.path} → ${edit.renamedTo}` : edit.path}</span>{" "}
          <span class="added">+{edit.added}</span> <span class="removed">−{edit.removed}</span>
        </p>
      )}
      {/* Markdown could hide a line of a plan, or change a file's name. */}
      {detail && <pre>{detail}</pre>}
      {questions.map(({ text }) => (
        <p>{text}</p>
      ))}
      {folder && <p class="muted">In {folder}</p>}
      {modelDescription && <p class="muted">The model says: {modelDescription}</p>}
      {modelNote && <p class="muted">The model's note: {modelNote}</p>}
      {warnings.map((warning) => (
        <p class="warning">
          <Icon name="warning" />
          <span>{warning}</span>
        </p>
      ))}
      {access.map((sentence) => (
        <p class="access">
          <Icon name="key" />
          <span>{sentence}</span>
        </p>
      ))}
      <div class="buttons">
        {opener && (
          <Button kind="primary" onClick={open}>
            {opener}
          </Button>
        )}
        {actions
          .filter(({ command }) => MAIN.includes(command))
          .map((action, index) => (
            <Button
              kind={index === 0 && !opener && warnings.length === 0 ? "primary" : "secondary"}
              onClick={decide(action)}
            >
              {action.title}
            </Button>
          ))}
      </div>
      {kind === "draft" && (
        <div class="buttons">
          <Button icon="comment" onClick={() => call("runOn", { command: "reviseDraft", id })}>
            Revise…
          </Button>
          <Button icon="terminal" onClick={() => call("runOn", { command: "runInDraft", id })}>
            Run a command…
          </Button>
        </div>
      )}
      {actions
        .filter(({ command }) => SECONDARY.includes(command))
        .map((action) => (
          <Button icon={action.command === "countersign.allowAlways" ? "check-all" : "unlock"} onClick={decide(action)}>
            {action.title}
          </Button>
        ))}
    </section>
  );
}

function heading({ kind, title, edit, questions }: Approval): string {
  if (edit)
    return { added: "Create this file?", modified: "Edit this file?", deleted: "Delete this file?" }[edit.change];
  if (kind === "draft") return "Land this draft?";
  if (kind === "command") return "Run this command?";
  if (kind === "question") return questions.length === 1 ? "A question for you" : "Questions for you";
  return kind === "plan" ? "Go ahead with this plan?" : title;
}
