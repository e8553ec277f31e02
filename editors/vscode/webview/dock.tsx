// What stays in sight above the composer: other conversations at work, the task list, and what runs in the background.

import { busyElsewhere } from "../src/labels";
import type { Conversation, Status } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { Tasks } from "./items";

export function Dock({ status, conversation }: { status: Status; conversation?: Conversation }) {
  const { id = "", tasks = [], commands = [] } = conversation ?? {};
  const next = tasks.find(({ state }) => state === "active") ?? tasks.find(({ state }) => state === "pending");
  const done = tasks.filter(({ state }) => state === "done").length;
  return (
    <aside class="dock">
      {busyElsewhere(status).map(({ id, title, activity }) => (
        <div key={id} class={`docked ${activity}`} role="group" aria-label="Another conversation">
          <Icon name={activity === "waiting" ? "bell-dot" : "loading"} spin={activity === "working"} />
          <span class="title">“{title}”</span>
          <span>{activity === "waiting" ? "waits for you" : "is working"}</span>
          <Button onClick={() => call("showConversation", id)}>Show</Button>
        </div>
      ))}
      {next && (
        <details>
          <summary class="docked">
            <Icon name="checklist" />
            <span class="title">{next.text}</span>
            <span class="muted">{`${done} of ${tasks.length} done`}</span>
          </summary>
          <Tasks tasks={tasks} />
        </details>
      )}
      {commands
        .filter(({ background }) => background)
        .map(({ item, title, addresses }) => {
          const run = (command: "stop" | "output") => call("runOnItem", { command, conversation: id, item });
          return (
            <div key={item} class="docked" role="group" aria-label="In the background">
              <Icon name="pulse" />
              <span class="title" title={title}>
                {title}
              </span>
              {addresses.slice(0, 2).map((address) => (
                <Button label={`Open ${address} in a browser`} onClick={() => call("openAddress", address)}>
                  {address}
                </Button>
              ))}
              <Button icon="output" label="Open output" onClick={() => run("output")} />
              <Button icon="debug-stop" label="Stop" onClick={() => run("stop")} />
            </div>
          );
        })}
    </aside>
  );
}
