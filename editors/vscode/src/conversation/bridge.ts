// The messages between the extension and the conversation view's page.

import type {
  Attachment,
  AttachmentPreview,
  ChangesQuery,
  Completions,
  ItemRef,
  ItemUpdate,
  Status,
  TextDelta,
  Transcript,
  TranscriptQuery,
} from "../protocol";

export interface ViewState {
  health: "starting" | "running" | "stopped";
  status: Status;
  hasFolder: boolean;
  /** The folder that the next prompt works in, where the workspace has several. */
  rootName?: string;
  /** The id of the approval in the active editor. */
  inEditor?: string;
}

export const PAGE_COMMANDS = [
  "chooseAgent",
  "chooseMode",
  "chooseModel",
  "chooseRoot",
  "compact",
  "doctor",
  "interrupt",
  "newConversation",
  "playDemo",
  "restart",
  "resumeConversation",
  "rewind",
  "showOutput",
] as const;

/** These take the id of an approval, and decide nothing. */
export const APPROVAL_COMMANDS = ["review", "reviseDraft", "runInDraft"] as const;

/** These take a turn. */
export const TURN_COMMANDS = ["undo", "redo", "rewind", "fork"] as const;

export interface Unsent {
  prompt: string;
  attachments: Attachment[];
}

/** All that the page can ask of the extension. */
export interface Host {
  ready(): void;
  run(command: (typeof PAGE_COMMANDS)[number]): Promise<void>;
  openFolder(): Promise<void>;
  transcript(query: TranscriptQuery): Promise<Transcript>;
  complete(text: string): Promise<Completions>;
  preview(unsent: Unsent): Promise<AttachmentPreview[]>;
  pickAttachment(): Promise<Attachment | undefined>;
  warmUp(): Promise<void>;
  cycleMode(): Promise<void>;
  send(unsent: Unsent): Promise<void>;
  /** `owner` is a conversation's id, or empty for one with no turn yet. */
  unsent(owner: string): Unsent | undefined;
  keep(kept: { owner: string; unsent: Unsent }): Promise<void>;
  /** Earlier ones, newest first. */
  prompts(): Promise<string[]>;
  /** Stops a command, withdraws a prompt, or opens a command's output. */
  runOnItem(choice: ItemRef & { command: "stop" | "withdraw" | "output" }): Promise<void>;
  showConversation(id: string): Promise<void>;
  openAddress(address: string): Promise<void>;
  /** An image of the workspace, in base64. `link` is as for `isFile`. */
  image(link: string): Promise<string | undefined>;
  /** Runs one of the actions that the server offers for that approval. */
  decide(choice: { approval: string; digest: string; title: string }): Promise<void>;
  runOn(choice: { command: (typeof APPROVAL_COMMANDS)[number]; id: string }): Promise<void>;
  showChanges(query: ChangesQuery): Promise<void>;
  runOnTurn(choice: { command: (typeof TURN_COMMANDS)[number]; conversation: string; turn: number }): Promise<void>;
  /** `link` is a file URI or a path, with an optional `:line` or `#Lline`. */
  isFile(link: string): Promise<boolean>;
  openFile(link: string): Promise<void>;
  /** The server names a call's file, which may be outside the workspace. */
  openToolsFile(uri: string): Promise<void>;
  copy(text: string): Promise<void>;
}

export interface Call {
  id: number;
  method: keyof Host;
  argument: unknown;
}

export type PageEvent =
  | { type: "state"; state: ViewState }
  | { type: "item"; update: ItemUpdate }
  | { type: "text"; delta: TextDelta }
  | { type: "compose"; attachment?: Attachment }
  | { type: "giveBack"; unsent: Unsent; owner: string }
  | { type: "reply"; id: number; result?: unknown; failed?: true };
