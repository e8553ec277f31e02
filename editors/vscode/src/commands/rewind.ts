// Going back to before a turn, in place or in a new conversation, with its prompt back in the composer.

import * as vscode from "vscode";
import { conversationInView } from "../conversation/stored";
import type { ConversationView } from "../conversation/view";
import { registerCommands } from "../editor";
import { literal, tell } from "../messages";
import type { Fork, Revert } from "../protocol";
import type { ChangesEditor } from "../review/changes";
import type { Server } from "../server";

const LISTED_ITEMS = 5000;

export function registerRewindCommands(server: Server, view: ConversationView, changes: ChangesEditor): void {
  /** The conversation cannot be brought forward again, so one stray click must not be enough. */
  async function rewind(revert: Revert): Promise<void> {
    const choice = await vscode.window.showWarningMessage(
      `Rewind to before turn ${revert.turn}?`,
      {
        modal: true,
        detail:
          "The changes of this turn and all later ones are undone, and the agent forgets them. You get the prompt back to edit.",
      },
      "Preview",
      "Rewind",
    );
    if (choice === "Preview") return changes.show({ ...revert, preview: "rewind" });
    const rewound = choice && (await changes.write("rewind", revert));
    if (!rewound) return;
    await view.giveBack(rewound);
    if (rewound.left.length > 0) tell("warning", rewound.message);
  }

  async function fork(request: Fork): Promise<void> {
    await view.giveBack(await server.send("countersign.fork", request));
  }

  const onChosenTurn = (title: string, act: (target: Fork) => Promise<void>) => async () => {
    const conversation = await conversationInView(server, title);
    if (!conversation) return;
    const { items } = await server.request("countersign/transcript", { conversation, limit: LISTED_ITEMS });
    const prompts = items.filter(({ kind }) => kind === "prompt");
    const turns = prompts
      .filter(({ turn }, index) => turn !== prompts[index - 1]?.turn)
      .map(({ turn, text }) => ({ label: literal(text.slice(0, 200)), description: `Turn ${turn}`, turn }));
    if (turns.length === 0) return tell("info", "This conversation has no turn to go back to.");
    const chosen = await vscode.window.showQuickPick(turns.toReversed(), { title: `${title}: Go Back to Before` });
    if (chosen) await act({ conversation, turn: chosen.turn });
  };

  server.intercept("countersign.rewind", rewind);
  server.intercept("countersign.fork", fork);
  registerCommands({ rewind: onChosenTurn("Rewind", rewind), fork: onChosenTurn("Fork", fork) });
}
