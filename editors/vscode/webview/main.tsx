// The conversation view's page.

import "@vscode/codicons/dist/codicon.css";
import "./base.css";
import "./log.css";
import "./composer.css";
import "./dock.css";
import { render } from "preact";
import type { RenderableProps } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ViewState } from "../src/conversation/bridge";
import { Card } from "./card";
import { keepChordsOut } from "./chord";
import { Composer } from "./composer";
import { Button, Icon } from "./controls";
import { Dock } from "./dock";
import { call, useHostEvents } from "./host";
import { Log } from "./log";

function App() {
  const [state, setState] = useState<ViewState>();
  const following = useRef(true);
  useHostEvents((event) => event.type === "state" && setState(event.state));
  useEffect(() => void call("ready"), []);
  useEffect(() => void (following.current = true), [state?.status.current]);

  const conversation = state?.status.conversations.find(({ id }) => id === state.status.current);
  const hasDraft = Boolean(
    state?.status.approvals.some((it) => it.kind === "draft" && it.conversation === conversation?.id),
  );
  return (
    <>
      {state && conversation?.turns ? (
        <Log
          key={conversation.id}
          conversation={conversation}
          status={state.status}
          inEditor={state.inEditor}
          following={following}
        />
      ) : (
        <Start state={state} />
      )}
      {state && <Dock status={state.status} conversation={conversation} />}
      <Composer
        conversation={conversation}
        hasDraft={hasDraft}
        rootName={state?.rootName}
        onSend={() => (following.current = true)}
      />
    </>
  );
}

function Start({ state }: { state?: ViewState }) {
  if (!state || state.health === "starting") return <main aria-busy="true" />;
  if (state.health === "stopped") {
    return (
      <Welcome
        icon="debug-disconnect"
        title="The server is not running"
        text="Nothing can be approved or written until it is."
      >
        <Button kind="primary" onClick={() => call("run", "restart")}>
          Restart Server
        </Button>
        <Button kind="secondary" onClick={() => call("run", "showOutput")}>
          Show Output
        </Button>
      </Welcome>
    );
  }
  if (!state.hasFolder) {
    return (
      <Welcome icon="folder-opened" title="No folder is open" text="The agent works inside a folder of your workspace.">
        <Button kind="primary" onClick={() => call("openFolder")}>
          Open Folder
        </Button>
      </Welcome>
    );
  }
  return (
    <Welcome
      icon="shield"
      title="The agent proposes. You countersign."
      text="Describe a change below, then review each edit and command before it happens."
    >
      <Button icon="play" onClick={() => call("run", "playDemo")}>
        Play the demo turn
      </Button>
      <Button icon="history" onClick={() => call("run", "resumeConversation")}>
        Resume a conversation
      </Button>
      {state.status.approvals.map(
        (it) => it.kind === "draft" && <Card key={it.id} approval={it} status={state.status} />,
      )}
    </Welcome>
  );
}

function Welcome({ icon, title, text, children }: RenderableProps<{ icon: string; title: string; text: string }>) {
  return (
    <main class="welcome">
      <Icon name={icon} />
      <h1>{title}</h1>
      <p class="muted">{text}</p>
      {children}
    </main>
  );
}

keepChordsOut();
const root = document.getElementById("app");
if (root) render(<App />, root);
