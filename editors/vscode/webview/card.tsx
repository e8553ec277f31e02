// A pending approval, with the decisions that the server offers for it.

import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { KIND_ICONS, SETTLE_MS, elsewhere } from "../src/labels";
import type { Approval, OfferedAction, Status } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";

const MAIN = ["countersign.approve", "countersign.reject"];
/** The icon of each other action that the card has. */
const OTHERS: Record<string, string | undefined> = {
  "countersign.reset": "discard",
  "countersign.runUnsandboxed": "unlock",
  "countersign.show": "git-commit",
  "countersign.testDraft": "beaker",
  "countersign.openTerminal": "terminal",
};
/** These lead with a button that opens them, as the card does not show them in full, or has too little room to. */
const OPENERS: Partial<Record<Approval["kind"], string>> = {
  edit: "Review",
  draft: "Review",
  plan: "Review",
  question: "Answer…",
};
const DIFF_CLASSES: Record<string, string | undefined> = { "+": "inserted", "-": "deleted", " ": "unchanged" };

interface Props {
  approval: Approval;
  status: Status;
  /** All the cards that are shown with it. */
  among?: Approval[];
  isInEditor?: boolean;
  /** When the log last moved the cards. */
  shifted?: { current: number };
}

export function Card({ approval, status, among = [approval], isInEditor, shifted }: Props) {
  const { id, digest, kind, title, asker, detail, folder, modelDescription, edit, questions, actions } = approval;
  const { warnings, access, modelNote } = approval;
  // A card that comes or goes moves the others under the pointer.
  const appeared = useMemo(() => performance.now(), [String(among.map((it) => it.id)), edit?.diff]);
  const decide =
    ({ title }: OfferedAction) =>
    (event: MouseEvent) => {
      if (event.detail > 1 || performance.now() - Math.max(appeared, shifted?.current ?? 0) < SETTLE_MS) return;
      void call("decide", { approval: id, digest, title });
    };
  // The focus would be lost with the button that had it, and then typing and Escape would do nothing.
  const card = useRef<HTMLElement>(null);
  useLayoutEffect(
    () => () => {
      const hadFocus = document.hasFocus() && card.current?.contains(document.activeElement);
      if (hadFocus) document.querySelector("textarea")?.focus();
    },
    [],
  );
  const offers = useRef<HTMLDetailsElement>(null);
  const open = () => call("runOn", { command: "review", id });
  const opener = edit?.diff ? undefined : OPENERS[kind];
  const other = elsewhere(status, approval);
  const rules = actions.filter(({ command }) => command === "countersign.allowAlways");

  return (
    <section
      ref={card}
      class={`card${warnings.length > 0 || edit?.conflict ? " risky" : ""}`}
      aria-label={`Approval: ${title}`}
      aria-current={isInEditor || undefined}
    >
      <header>
        <Icon name={KIND_ICONS[kind]} />
        <h2>{heading(approval)}</h2>
        <span class="muted">
          {among.length > 1 ? `${asker} · ${among.indexOf(approval) + 1} of ${among.length}` : asker}
        </span>
        {!opener && (
          <Button icon="go-to-file" label={edit ? "Review in the editor" : "Open in the editor"} onClick={open} />
        )}
      </header>
      {other && <p class="muted">For “{other}”</p>}
      {edit && (
        <div class="edited">
          <p>
            <span>{edit.renamedTo ? `${edit.path} → ${edit.renamedTo}` : edit.path}</span>{" "}
            <span class="added">+{edit.added}</span> <span class="removed">−{edit.removed}</span>
          </p>
          {edit.diff && <Diff text={edit.diff} />}
        </div>
      )}
      {/* Markdown could hide a line of a plan, or change a file's name. */}
      {detail && <pre>{detail}</pre>}
      {/* The quick pick cuts a long description. */}
      {questions.map(({ text, options }) => (
        <div>
          <p>{text}</p>
          <ul class="options">
            {options.map(({ label, description }) => (
              <li>
                {label} <span class="muted">{description}</span>
              </li>
            ))}
          </ul>
        </div>
      ))}
      {folder && <p class="muted">In {folder}</p>}
      {modelDescription && <p class="muted">The model says: {modelDescription}</p>}
      {modelNote && (
        <p class="muted note" title={modelNote}>
          The model's note: {modelNote}
        </p>
      )}
      {warnings.map((warning) => (
        <p class="warning">
          <Icon name="warning" />
          <span>{warning}</span>
        </p>
      ))}
      {access.map((sentence) => (
        <p class="access">
          <Icon name={kind === "draft" ? "globe" : "key"} />
          <span>{kind === "draft" ? withAddresses(sentence) : sentence}</span>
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
          <Button icon="play" onClick={() => call("runOn", { command: "runInDraft", id })}>
            Run a command…
          </Button>
        </div>
      )}
      {/* Unfolded, the rules would push the request out of view, and could slide under the pointer. */}
      {rules.length > 0 && (
        <details ref={offers}>
          <summary>
            <Icon name="check-all" />
            Always allow…
          </summary>
          {rules.map((action) => (
            <Button onClick={decide(action)}>{action.title}</Button>
          ))}
          {/* The log grows upwards, so the last row comes under the pointer. That must not be the widest rule. */}
          <Button icon="chevron-up" onClick={() => offers.current?.removeAttribute("open")}>
            Hide these
          </Button>
        </details>
      )}
      {actions
        .filter(({ command }) => OTHERS[command])
        .map((action) => (
          <Button icon={OTHERS[action.command]} onClick={decide(action)}>
            {action.title}
          </Button>
        ))}
    </section>
  );
}

function Diff({ text }: { text: string }) {
  const lines = text.replace(/\n$/, "").split("\n");
  return (
    <div class="diff" role="group" aria-label="Diff">
      {lines.map((line) => {
        const start = /^.\s*\S*/.exec(line)?.[0] ?? "";
        return (
          <code class={DIFF_CLASSES[line.charAt(0)] ?? "muted"}>
            <span class="first-word">{start}</span>
            {line.slice(start.length)}
          </code>
        );
      })}
    </div>
  );
}

/** A server's addresses end its sentence, after the command, which is the model's text. */
function withAddresses(sentence: string) {
  const at = sentence.lastIndexOf(", at ");
  const link = (part: string, index: number) =>
    index % 2 === 0 ? part : <Button onClick={() => call("openAddress", part)}>{part}</Button>;
  return [
    sentence.slice(0, at),
    ...sentence
      .slice(at)
      .split(/http:\/\/(localhost:\d+)/)
      .map(link),
  ];
}

function heading({ kind, title, edit, questions }: Approval): string {
  if (edit)
    return { added: "Create this file?", modified: "Edit this file?", deleted: "Delete this file?" }[edit.change];
  if (kind === "draft") return "Land this draft?";
  if (kind === "command") return "Run this command?";
  if (kind === "question") return questions.length === 1 ? "A question for you" : "Questions for you";
  return kind === "plan" ? "Go ahead with this plan?" : title;
}
