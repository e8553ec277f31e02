// Generated from server/protocol by `cargo xtask codegen`. Do not edit.

/** Sent as `workspace/executeCommand`, with `params` as the first argument. */
export interface Commands {
  /** Sends a prompt and returns at once. During a turn, it steers that turn. */
  "countersign.startTurn": { params: StartTurn; result: ConversationRef };
  /** Starts the agent while a prompt is still being typed. Nothing is sent to the model. */
  "countersign.warmUp": { params: Settings; result: null };
  /** Stops the turn and the commands that it waits for. With no turn running, it stops those in the background. */
  "countersign.interrupt": { params: ConversationRef; result: null };
  /** Stops one command. A turn that waits for it goes on. */
  "countersign.stop": { params: ItemRef; result: null };
  /** Takes back a prompt that is waiting. */
  "countersign.withdraw": { params: ItemRef; result: null };
  /** Starts a turn in which the agent summarises its context, to make room. */
  "countersign.compact": { params: ConversationRef; result: ConversationRef };
  /** Opens an empty conversation and makes it the current one. Others keep running. */
  "countersign.newConversation": { params: Settings; result: ConversationRef };
  /** Makes an open or stored conversation the current one. */
  "countersign.resume": { params: ConversationRef; result: ConversationRef };
  /** Changes the agent or the model between turns, or the mode at any time. */
  "countersign.configure": { params: Settings; result: ConversationRef };
  /** Ends a conversation's agent, and returns the shell line that goes on with it in a terminal. An editor with no extension is told it. */
  "countersign.continueInTerminal": { params: ConversationRef; result: ShellLine };
  /** Gives a conversation a title. */
  "countersign.rename": { params: Rename; result: null };
  /** Deletes a conversation and its journal. */
  "countersign.delete": { params: ConversationRef; result: null };
  /** Writes a conversation to a Markdown file, which stays when the conversation is deleted. */
  "countersign.export": { params: Export; result: DocumentRef };
  /** Approves a call. For an edit, it accepts every hunk not rejected, and returns when the file is written. */
  "countersign.approve": { params: Decision; result: null };
  /** Rejects a call. */
  "countersign.reject": { params: Decision; result: null };
  /** Accepts one hunk. Deciding the last hunk settles the approval. */
  "countersign.acceptHunk": { params: Decision; result: null };
  /** Rejects one hunk. Deciding the last hunk settles the approval. */
  "countersign.rejectHunk": { params: Decision; result: null };
  /** Replaces an edit's proposal or a plan with `text`, and leaves it pending under a new digest, with new hunks. */
  "countersign.amend": { params: Decision; result: Review };
  /** Adds `comments` to a review, which keeps them until they go to the model. */
  "countersign.comment": { params: Decision; result: Review };
  /** Settles a conflict for one `side`. It decides nothing else. */
  "countersign.resolve": { params: Decision; result: Review };
  /** Takes back the decision on one hunk, or on all of a file's. */
  "countersign.reopen": { params: Decision; result: Review };
  /** Goes back to the agent's own proposal, with no amendment and nothing decided. Comments stay. */
  "countersign.reset": { params: Decision; result: Review };
  /** Answers the agent's questions. */
  "countersign.answer": { params: Decision; result: null };
  /** Stores the rule named in the action's title, and approves the call. */
  "countersign.allowAlways": { params: Decision; result: null };
  /** Approves one command to run outside the sandbox. */
  "countersign.runUnsandboxed": { params: Decision; result: null };
  /** Has the agent run a command again that the sandbox stopped, and approves that: outside the sandbox, or with `folder` taken in. */
  "countersign.runAgain": { params: RunAgain; result: ConversationRef };
  /** Lets a conversation work in another folder too, with the same review and undo. */
  "countersign.include": { params: Include; result: null };
  /** Sends comments on a draft, and the agent goes on in it. */
  "countersign.reviseDraft": { params: Revision; result: ConversationRef };
  /** Runs a command of the user's own inside a draft, and returns when it ends. */
  "countersign.runInDraft": { params: DraftCommand; result: CommandResult };
  /** Runs a draft's last test command again, on the files as they would land now, and returns when it ends. */
  "countersign.testDraft": { params: ConversationRef; result: CommandResult };
  /** Makes a shell ready inside a draft. An editor with no extension is told the command to run. */
  "countersign.openTerminal": { params: ConversationRef; result: DraftTerminal };
  /** Takes back a turn's changes, and returns when done. Repeating it goes to earlier turns. */
  "countersign.undo": { params: Revert; result: Reverted };
  /** Reverses the latest undo, and returns when done. */
  "countersign.redo": { params: Revert; result: Reverted };
  /** Takes the files and the conversation back to just before a turn, and returns when done. */
  "countersign.rewind": { params: Revert; result: Rewound };
  /** Opens a new conversation with what came before a turn, and makes it the current one. The files stay as they are. */
  "countersign.fork": { params: Fork; result: Rewound };
  /** Stores a rule for the project. */
  "countersign.addRule": { params: NewRule; result: null };
  /** Removes a rule. */
  "countersign.revokeRule": { params: IdRef; result: null };
  /** Lets an agent load the project's settings, hooks and MCP servers, as they are now. */
  "countersign.trustProject": { params: SetupChoice; result: null };
  /** Stores the user's allow rules for an agent as rules for the project. */
  "countersign.importRules": { params: SetupChoice; result: null };
  /** Removes a notice's diagnostic. */
  "countersign.dismiss": { params: IdRef; result: null };
  /** Writes a Markdown document in the state folder, and asks an editor with no extension to show it. */
  "countersign.show": { params: Show; result: DocumentRef };
}

/** Requests from the editor to the server. */
export interface Requests {
  /** The whole status, as it is now. */
  "countersign/status": { params: Empty; result: Status };
  /** A pending approval in full. It restarts the approval's clock. */
  "countersign/review": { params: ApprovalRef; result: Review };
  /** A page of a conversation's transcript. */
  "countersign/transcript": { params: TranscriptQuery; result: Transcript };
  /** What a turn or a call changed, or what undo, redo or rewind would change. */
  "countersign/changes": { params: ChangesQuery; result: Changes };
  /** The stored conversations of every root, newest first. */
  "countersign/history": { params: Empty; result: HistoryEntry[] };
  /** The latest prompts in the current conversation's root, newest first. */
  "countersign/prompts": { params: Empty; result: string[] };
  /** What would go with a prompt, and what would be withheld. */
  "countersign/context": { params: StartTurn; result: AttachmentPreview[] };
  /** Completes an `@` mention or a slash command. */
  "countersign/complete": { params: CompletionQuery; result: Completions };
  /** The rules of a conversation and its project. */
  "countersign/rules": { params: ConversationRef; result: Rule[] };
  /** The agents that can be chosen. */
  "countersign/agents": { params: Empty; result: Agent[] };
  /** The checks of `countersign doctor`. */
  "countersign/doctor": { params: Empty; result: Check[] };
}

/** Notifications from the server to the editor. */
export interface Notifications {
  /** A conversation or an approval changed, or the text that a pending edit applies to did. */
  "countersign/didChangeStatus": { params: Status; result: null };
  /** A transcript item was added or changed. */
  "countersign/item": { params: ItemUpdate; result: null };
  /** The model's text, as it streams. */
  "countersign/text": { params: TextDelta; result: null };
  /** Something the user should know. */
  "countersign/notice": { params: Notice; result: null };
  /** An edit, a command or an undo changed files. */
  "countersign/filesChanged": { params: FilesChanged; result: null };
}

/** Requests from the server to an extension. */
export interface ServerRequests {
  /** The diagnostics that the editor shows now. The server drops its own. */
  "countersign/diagnostics": { params: DiagnosticsQuery; result: EditorDiagnostic[] };
}

export type Activity =
  | "idle"
  | "working"
  | "waiting";

export interface Agent {
  name: string;
  description: string;
  /** Why it cannot be started. */
  unavailable?: string | null;
  /** The modes that the user's ceiling permits. */
  modes: Mode[];
  /** The models it offers. Any other name may be tried too. */
  models: Choice[];
  /** Whether `countersign auth set` has stored a token for it. */
  hasToken: boolean;
}

/** Something the agent is waiting for. Every string is plain text, with hidden characters made visible. */
export interface Approval {
  id: string;
  /** Names the content shown. A decision with another digest is refused as stale. */
  digest: string;
  conversation: string;
  kind: ApprovalKind;
  /** One line, such as "Edit src/lib.rs (+3 -1)". */
  title: string;
  /** Who asks: the agent's name, followed by "subagent" where one does. */
  asker: string;
  /** Where its first diagnostic is: the real file for an edit that has a line to sit on, else `page`. */
  uri: string;
  /** The zero-based line of that diagnostic. */
  line: number;
  /** A Markdown file that shows the whole request. For an edit it exists after `countersign.show`. */
  page: string;
  /** The exact command, URL, path, plan or tool input, or what landing a draft would do now. Empty for edits and questions. */
  detail: string;
  /** The folder a command runs in. */
  folder?: string | null;
  /** The model's own description of a command. Label it as the model's: it may be untrue. */
  modelDescription?: string | null;
  /** The end of what the model last said before it asked. Label it as the model's too. */
  modelNote?: string | null;
  /** Why this needs care: what would be lost, a secret file, a symlink's real target. */
  warnings: string[];
  /** What approving lets a command use beyond the workspace, such as a login, or where a draft's server is. Each is a sentence. */
  access: string[];
  edit?: EditSummary | null;
  questions: Question[];
  /** The decisions on offer for the whole approval, as in its code actions. */
  actions: OfferedAction[];
}

export type ApprovalKind =
  | "edit"
  | "command"
  | "question"
  | "plan"
  | "tool"
  /** A whole draft. Approving it lands every file and hunk not rejected; rejecting it discards the draft. */
  | "draft";

export interface ApprovalRef {
  id: string;
}

export interface Attachment {
  kind: AttachmentKind;
  /** The file. For `diagnostics`, leave it out to take every file's. */
  uri?: string | null;
  /** For `selection`. */
  lines?: Lines | null;
  /** For `selection`: what was selected, which is sent whatever happens to the file meanwhile. Without it, `lines` are read when the prompt is sent. */
  text?: string | null;
  /** For an `image` with no file, such as a pasted one: its bytes in base64. */
  data?: string | null;
  /** Send it although it is a secret file. */
  insist?: boolean | null;
}

export type AttachmentKind =
  | "selection"
  | "diagnostics"
  | "image"
  /** A folder stands for the names of the files in it. */
  | "file"
  /** The names of the files open in the editor. */
  | "openFiles";

/** One thing that would go with a prompt: its attachments in order, then its `@` mentions. */
export interface AttachmentPreview {
  label: string;
  /** The attachment, to send again with `insist` if the user wants a withheld secret file to go. */
  attachment: Attachment;
  /** Why it would not be sent. */
  withheld?: string | null;
  /** It is withheld as a secret file, which is the one reason that `insist` overrides. */
  secret?: boolean | null;
}

export type ChangeKind =
  | "added"
  | "modified"
  | "deleted";

export interface ChangedFile {
  uri: string;
  path: string;
  change: ChangeKind;
  /** Its new path, if it is renamed too. */
  renamedTo?: string | null;
  /** The text on each side; empty where the file is absent, and a description where it is not text. */
  before: string;
  after: string;
  /** The zero-based first line that differs. */
  line: number;
  added: number;
  removed: number;
  /** Why it needs a look: it steers a tool, or an undo would overlap the user's own work. */
  concern?: string | null;
}

export interface ChangedTurn {
  turn: number;
  /** It has been undone, and can be redone. */
  undone: boolean;
}

export interface Changes {
  turn: number;
  files: ChangedFile[];
  /** What undo does not cover, each with the reason. */
  leftOut: string[];
  /** What happened, or would happen, to git's branches, tags, stashes and index, in words. */
  git: string[];
}

export interface ChangesQuery {
  conversation?: string | null;
  /** The default is the latest turn that changed something. */
  turn?: number | null;
  /** The id of a transcript item, for that one call's changes. */
  item?: number | null;
  /** Show what this would do to the files as they are now. */
  preview?: Direction | null;
  /** Show what landing the conversation's draft would do. */
  draft?: boolean | null;
  /** Show what the edits that wait for a decision would do. */
  waiting?: boolean | null;
}

/** One line of `countersign doctor`. The first is its verdict. */
export interface Check {
  level: Level;
  subject: string;
  message: string;
  /** Most users need not see it. */
  detail: boolean;
}

export interface Choice {
  label: string;
  description: string;
}

export interface CommandProgress {
  seconds: number;
  /** How many whole lines it has printed. */
  lines: number;
}

export interface CommandResult {
  status: number;
  /** What it printed, cut to a limit. */
  output: string;
}

/** How a draft's commits land: as they were made, as one commit of what was approved, or not at all. */
export type CommitChoice =
  | "made"
  | "one"
  | "none";

export interface Completion {
  label: string;
  /** What to insert, quoted where the path needs it. */
  insert: string;
  detail?: string | null;
}

export interface CompletionQuery {
  /** The prompt up to the cursor. */
  text: string;
  /** The URI of a workspace root, or of a file in one. */
  root?: string | null;
}

export interface Completions {
  /** The end of the query's text that an item replaces, with its `@` or `/`. */
  replaces: string;
  items: Completion[];
  /** The workspace was too large to search whole. */
  partial: boolean;
}

export type ConcernChoice =
  | "skip"
  | "overwrite";

/** A place where the user's own changes and the proposal disagree. */
export interface Conflict {
  /** Its lines in `proposed`, markers included. For the whole file, they are those of the first hunk. */
  proposed: Lines;
  /** Keep mine, and take theirs. A marker that an amendment left behind has neither. */
  actions: OfferedAction[];
}

/** In tokens. */
export interface ContextGauge {
  used: number;
  size: number;
  nearLimit: boolean;
  /** The agent takes `countersign.compact`. */
  canCompact: boolean;
}

export interface Conversation {
  id: string;
  title: string;
  /** The URI of its workspace root. */
  root: string;
  agent: string;
  model?: string | null;
  mode: Mode;
  activity: Activity;
  /** How many turns have started. Turns are numbered from 1, and one that was rewound keeps its number. */
  turns: number;
  /** The latest turn that was not rewound, if it changed something. */
  changed?: ChangedTurn | null;
  /** How the latest turn ended. */
  outcome?: TurnOutcome | null;
  usage: Usage;
  /** How full the model's context is, where the agent says. */
  context?: ContextGauge | null;
  /** The agent's own task list. */
  tasks: Task[];
  /** The commands that are running, oldest first. */
  commands: RunningCommand[];
  /** It works on a task that another conversation delegated. */
  delegated: boolean;
  /** The conversation of the user's that the task is for, also through other workers. */
  worksFor?: string | null;
  /** A passing condition, such as a retry or the progress of a landing. */
  detail?: string | null;
  /** The URI of the Markdown transcript, which `countersign.show` writes. */
  transcript: string;
}

/** A conversation. The default is the current one, even if it is empty or idle. While there is none, `delete` is refused, `interrupt` stops nothing, and the others take the latest and say so. Commands also take the id alone as a string. */
export interface ConversationRef {
  conversation?: string | null;
}

/** The argument of every command that decides. */
export interface Decision {
  id: string;
  digest: string;
  /** `approve`, `amend`: the whole amended file, or the amended plan. With `commits` as `one`, that commit's message. */
  text?: string | null;
  /** With `text`: the `base` of the review it was made from. If the file still has that text, `text` is taken as it is. Otherwise it is merged with what the user has changed since the proposal. */
  base?: string | null;
  /** Consent to write unsaved changes along with the edit. Without it, a decision that would is refused with the problem `unsaved`. An extension then saves those buffers, without formatting, and sends it again. */
  save?: boolean | null;
  /** `reject`, `rejectHunk`: told to the model. */
  reason?: string | null;
  /** Added to the review's comments, each in place of any on its line. One with no text removes that. */
  comments?: LineComment[] | null;
  /** `resolve`: the conflict's place among the review's `conflicts`. `base` must be the review's too. */
  conflict?: number | null;
  /** `resolve`: whose version stays. */
  side?: Side | null;
  /** `acceptHunk`, `rejectHunk`, `reopen`: the hunk's `index`. */
  hunk?: number | null;
  /** `answer`: for each question in order, the chosen labels or free text. */
  answers?: string[][] | null;
  /** `answer`: `answers` is remembered but not sent yet. Code actions use it to collect several choices. */
  partial?: boolean | null;
  /** `allowAlways`: where the rule applies. The default is the conversation. */
  scope?: RuleScope | null;
  /** `allowAlways`: the rule is the wide one, for all edits or for all commands that stay in the sandbox. */
  wide?: boolean | null;
  /** `approve`, on a draft. The default is `made` if nothing was rejected or amended, and otherwise `none`. */
  commits?: CommitChoice | null;
  /** `approve`, on a plan: the agent carries it out in a draft. */
  inDraft?: boolean | null;
  /** `approve`, on an edit: other edits that are approved with it. Nothing is decided if any of them has changed. */
  along?: Shown[] | null;
}

export type Delivery =
  | "delivered"
  | "withdrawn"
  /** The model does not have it yet. If the turn is over, it goes with the next prompt. */
  | "waiting";

export interface DiagnosticsQuery {
  /** Only this file's. */
  uri?: string | null;
}

export type Direction =
  | "undo"
  | "redo"
  | "rewind";

/** `output` is all that the command with the id `item` has printed. */
export type Document =
  | "approval"
  | "transcript"
  | "output"
  | "changes"
  | "commits"
  | "log"
  | "rules"
  | "history"
  | "config";

export interface DocumentRef {
  uri: string;
}

/** The argument of `runInDraft`, which also takes the command alone as a string. */
export interface DraftCommand {
  conversation?: string | null;
  command: string;
}

export interface DraftTerminal {
  /** The program and arguments for a terminal to run, once. */
  command: string[];
}

/** The two sides of an edit, with LF line endings and no byte order mark. */
export interface EditReview {
  /** The file as the user has it now, unsaved changes included. */
  current: string;
  /** Names `current`. Send it back with an amended `text`. */
  base: string;
  /** What approving now would write: `current` with every hunk not rejected. In a conflict it has markers. */
  proposed: string;
  hunks: Hunk[];
  /** They go to the model with the decision, with a draft's next round, or when the approval expires. */
  comments: LineComment[];
  conflicts: Conflict[];
}

export interface EditSummary {
  /** The real file, which may not exist yet. */
  uri: string;
  /** Its path within the workspace root. */
  path: string;
  change: ChangeKind;
  /** Its new path, if it is renamed too. */
  renamedTo?: string | null;
  added: number;
  removed: number;
  /** All that approving would change, as a unified diff, if that is short enough to be decided on a card. */
  diff?: string | null;
  /** The buffer has unsaved changes. */
  unsaved: boolean;
  /** The user's own changes overlap the proposal, so it must be resolved, amended or rejected. */
  conflict: boolean;
  /** The id of the draft's approval, where this file is part of one. A decision on the file then writes nothing until the draft lands, which it does when its last file is decided. */
  draft?: string | null;
  /** `rejected` if nothing of it would be written, and else `accepted` once every hunk is decided. */
  state: HunkState;
}

/** A problem that another tool reports in the editor. */
export interface EditorDiagnostic {
  uri: string;
  /** Zero-based. */
  line: number;
  level: Level;
  source?: string | null;
  message: string;
}

export type Empty = Record<string, never>;

/** The argument of `export`, which also takes the conversation's id alone as a string. */
export interface Export {
  conversation?: string | null;
  /** A file URI, or a path from the conversation's root. The default is a new file in the state folder. */
  to?: string | null;
  /** Replace the file at `to`, if there is one. */
  overwrite?: boolean | null;
}

export interface FileComments {
  /** The id of the file's approval. */
  id: string;
  comments: LineComment[];
}

/** Files that changed on disk, so that open buffers can be reloaded. */
export interface FilesChanged {
  uris: string[];
}

export interface Fork {
  conversation?: string | null;
  /** The new conversation has the turns before this one. */
  turn: number;
}

/** A stored conversation, or one that was begun in a terminal. */
export interface HistoryEntry {
  id: string;
  title: string;
  root: string;
  agent: string;
  /** When it last changed, in RFC 3339. */
  updated: string;
  /** Another editor window has it open, so it cannot be resumed or deleted here. */
  openElsewhere: boolean;
}

export interface Hunk {
  index: number;
  state: HunkState;
  /** The lines of `current` that it replaces. */
  current: Lines;
  /** Its lines in `proposed`. */
  proposed: Lines;
  /** The decisions that would change its state. */
  actions: OfferedAction[];
}

export type HunkState =
  | "undecided"
  | "accepted"
  | "rejected";

/** A rule or a notice. */
export interface IdRef {
  id: string;
}

/** The argument of `include`, which also takes the folder alone as a string. */
export interface Include {
  conversation?: string | null;
  /** A URI, or a path. That may start with `~/`, or from the workspace. */
  folder: string;
}

/** The `initializationOptions` of `initialize`. */
export interface InitializationOptions {
  /** The client renders `countersign/notice`, answers `countersign/diagnostics`, reloads files on `countersign/filesChanged` and opens documents itself. The server then sends no `window/showMessage` or `workspace/applyEdit`, and `window/showDocument` only for the pages of `trustProject` and `importRules`. */
  extension?: boolean | null;
  /** Defaults for new conversations. A mode above the user's ceiling is refused when a turn starts. */
  agent?: string | null;
  model?: string | null;
  mode?: Mode | null;
}

/** One entry of a transcript. Ids rise within a conversation. */
export interface Item {
  id: number;
  turn: number;
  kind: ItemKind;
  /** The prompt, the model's Markdown, a tool call's title or a notice. Never trust it as markup. */
  text: string;
  /** For a prompt: the labels of what was attached. */
  attachments: string[];
  tool?: ToolCall | null;
  /** For the notice of a rewind: the items from this id up to the notice have left the transcript. */
  rewindsFrom?: number | null;
  /** The id of the subagent's item, where this is that subagent's text or call. */
  within?: number | null;
  /** What else the item is, beyond its kind. */
  role?: ItemRole | null;
  /** For a prompt that was sent during a turn. */
  delivery?: Delivery | null;
  /** For a notice that is the agent's task list. Its text has the same, a line for each. */
  tasks?: Task[] | null;
}

export type ItemKind =
  | "prompt"
  | "text"
  | "tool"
  | "notice";

/** An item of a conversation's transcript. */
export interface ItemRef {
  conversation?: string | null;
  item: number;
}

export type ItemRole =
  /** A text that is the model's note between calls, or its reasoning. */
  | "thinking"
  /** A notice that says why the turn failed. */
  | "failure"
  /** A tool item that heads a subagent's items. */
  | "subagent";

/** Adds an item, or replaces the one with its id. A text item with empty text is to be removed. */
export interface ItemUpdate {
  conversation: string;
  item: Item;
}

export type Level =
  | "info"
  | "warning"
  | "error";

export interface LineComment {
  /** A zero-based line of the review's `proposed` text, or of `text` where the decision has one. */
  line: number;
  text: string;
}

/** Zero-based lines, from `start` up to but not including `end`. */
export interface Lines {
  start: number;
  end: number;
}

export type Mode =
  | "plan"
  | "confirm"
  | "draft"
  | "dangerous";

/** A rule for the project of the current conversation. */
export interface NewRule {
  effect: RuleEffect;
  /** `command`, `exact`, `confined`, `edit`, `read`, `fetch` or `tool`. */
  kind: string;
  /** The command's first words, the folder, the host or the tool's name. It is empty for `confined`. */
  pattern: string;
}

/** Something to tell the user without taking the focus. */
export interface Notice {
  conversation?: string | null;
  level: Level;
  message: string;
  /** A set-up problem that an extension can offer a button for. */
  problem?: Problem | null;
  actions: OfferedAction[];
}

/** A command for `workspace/executeCommand`, ready to send. */
export interface OfferedAction {
  title: string;
  command: string;
  argument: unknown;
  /** It ends the approval, or moves a draft's file among the decided ones. */
  settles?: boolean | null;
  /** It lands a draft. */
  lands?: boolean | null;
  /** It saves the user's unsaved changes too. Its title says so, and its argument carries that consent. */
  saves?: boolean | null;
}

/** Also sent as `data.problem` in a JSON-RPC error. With the last two, `data.unsaved` lists the URIs of buffers to save. */
export type Problem =
  | "agentMissing"
  | "notLoggedIn"
  | "config"
  | "sandbox"
  | "undoConcerns"
  | "unsaved";

export interface Question {
  text: string;
  options: Choice[];
  /** Whether several options may be chosen. */
  multiple: boolean;
}

export interface Rename {
  conversation?: string | null;
  title: string;
}

/** The argument of `undo`, `redo` and `rewind`. */
export interface Revert {
  conversation?: string | null;
  /** A rewind needs it, and takes back every later turn too. */
  turn?: number | null;
  /** Only this file. A rewind takes none. */
  uri?: string | null;
  /** What to do with files that have a concern. Without it, nothing is written and the command fails with the problem `undoConcerns`. So it does if something cannot be restored, and then either choice goes on; `data.onlyLosses` says that the two would do the same. Overwriting saves unsaved changes, and keeps those that do not overlap. */
  concerns?: ConcernChoice | null;
}

export interface Reverted {
  /** The paths whose bytes were restored and checked. */
  restored: string[];
  /** The paths left as they are, each with the reason. */
  left: string[];
  /** All of it in a sentence. */
  message: string;
}

/** An approval with everything needed to show it. */
export interface Review {
  approval: Approval;
  edit?: EditReview | null;
  /** What the user has typed at the end of its page. A rejection with no `reason` takes it as that, except a whole draft's. */
  reply?: string | null;
}

/** The argument of `reviseDraft`. */
export interface Revision {
  conversation?: string | null;
  /** What the agent should change. */
  prompt?: string | null;
  files?: FileComments[] | null;
  /** The id of a file's approval, if `prompt` is about that one file. */
  about?: string | null;
}

/** The result of a rewind or a fork. */
export interface Rewound {
  /** The paths whose bytes were restored and checked. */
  restored: string[];
  /** The paths left as they are, each with the reason. */
  left: string[];
  /** All of it in a sentence. */
  message: string;
  /** The conversation to go on in. */
  conversation: string;
  /** For the composer: the turn's prompt, followed by any that steered it. */
  prompt: string;
  attachments: Attachment[];
}

export interface Rule {
  id: string;
  scope: RuleScope;
  /** Such as "allow command `cargo test`". */
  text: string;
}

export type RuleEffect =
  | "allow"
  | "deny";

export type RuleScope =
  | "turn"
  | "conversation"
  | "project";

export interface RunAgain {
  conversation: string;
  /** The command's item in the transcript. */
  item: number;
  /** As in `include`. */
  folder?: string | null;
}

export interface RunningCommand {
  /** The id of its transcript item. */
  item: number;
  /** The command, on one line. */
  title: string;
  /** The agent no longer waits for it. */
  background: boolean;
  /** Where it takes connections, such as `localhost:3000`. */
  addresses: string[];
}

/** Picks a conversation and how it runs. Whatever is left out stays as it is. */
export interface Settings {
  conversation?: string | null;
  /** The URI of a workspace root, or of the active file, whose root is then used. */
  root?: string | null;
  /** Naming another agent than the conversation's starts a new conversation. */
  agent?: string | null;
  model?: string | null;
  mode?: Mode | null;
}

/** The argument of `trustProject` and `importRules`. */
export interface SetupChoice {
  /** A URI in the project. The default is the current conversation's. */
  root?: string | null;
  /** The agent whose set-up is meant. The default is the current conversation's, or else `default_agent`. */
  agent?: string | null;
  /** Of what the user was shown. With none, nothing changes: the editor is asked to show a page, whose action has it. */
  digest?: string | null;
  /** Takes trust back. */
  revoke?: boolean | null;
}

export interface ShellLine {
  line: string;
}

/** What `countersign.show` opens. */
export interface Show {
  what: Document;
  /** For `approval`: its id. */
  id?: string | null;
  conversation?: string | null;
  /** The default is the latest turn that changed something. */
  turn?: number | null;
  /** The id of a transcript item, for that one call's changes. */
  item?: number | null;
  /** Show what this would do to the files as they are now. */
  preview?: Direction | null;
  /** Show what landing the conversation's draft would do. */
  draft?: boolean | null;
  /** Show what the edits that wait for a decision would do. */
  waiting?: boolean | null;
}

/** An approval as it was shown. */
export interface Shown {
  id: string;
  digest: string;
}

export type Side =
  | "mine"
  | "theirs";

/** The argument of `startTurn`, which also takes the prompt alone as a string. */
export interface StartTurn {
  prompt: string;
  /** The prompt holds text that the user did not type, so nothing in it is a mention or a slash command. */
  literal?: boolean | null;
  conversation?: string | null;
  /** The URI of a workspace root, or of the active file, whose root is then used. */
  root?: string | null;
  /** Naming another agent than the conversation's starts a new conversation. */
  agent?: string | null;
  model?: string | null;
  mode?: Mode | null;
  attachments?: Attachment[] | null;
}

/** Everything live in this server. */
export interface Status {
  /** The conversation that commands act on by default. */
  current?: string | null;
  /** The conversations open in this server. */
  conversations: Conversation[];
  /** Oldest first. */
  approvals: Approval[];
  /** The files of drafts that have been decided. Each can be decided again until its draft lands. */
  decided: Approval[];
  /** Only in a notification, and only with a large draft: the ids of drafts' files that are gone. The two lists then hold only those files that changed, and every other approval. */
  removed?: string[] | null;
  /** The URIs of the workspace roots. */
  roots: string[];
}

export interface Task {
  text: string;
  state: TaskState;
}

export type TaskState =
  | "pending"
  | "active"
  | "done";

/** Appends to a text item, creating it if it is new. An `ItemUpdate` with the whole text follows. */
export interface TextDelta {
  conversation: string;
  item: number;
  turn: number;
  text: string;
  /** As the item's. */
  role?: ItemRole | null;
}

export interface ToolCall {
  kind: ApprovalKind;
  state: ToolState;
  /** The id of its approval, while it is pending. */
  approval?: string | null;
  /** The file it reads or edits. */
  uri?: string | null;
  /** Who or which rule decided, and why, in words. */
  decision?: string | null;
  /** `decision` says more than `state` does, such as a reason or an answer. Keep it in sight. */
  notableDecision?: boolean | null;
  /** What it printed, cut to a limit. For a command it is the end, as plain text, and it grows while that runs. */
  output: string;
  /** For a command that is running. */
  progress?: CommandProgress | null;
  /** How many files it changed. `countersign/changes` with this item's id shows them. */
  changedFiles: number;
}

export type ToolState =
  | "pending"
  | "running"
  | "done"
  | "failed"
  | "expired"
  /** Its command, or something that this started, runs on while the agent does other things. */
  | "background"
  /** The user stopped it, or its turn. */
  | "interrupted"
  /** It ran in the background, and its exit status is not known. */
  | "ended"
  /** By the user. */
  | "rejected"
  /** By the gate, with no prompt. */
  | "refused"
  /** The agent stopped asking, or stopped. */
  | "withdrawn"
  /** It was allowed, but Countersign or the agent stopped before its result was known. */
  | "unknown";

export interface Transcript {
  /** Oldest first. */
  items: Item[];
  /** Whether there are older items. */
  more: boolean;
}

export interface TranscriptQuery {
  conversation?: string | null;
  /** Only items with a smaller id. */
  before?: number | null;
  /** The most items to return, counted from the newest. The default is 500. */
  limit?: number | null;
}

export type TurnOutcome =
  | "completed"
  | "interrupted"
  | "expired"
  | "failed";

/** Totals for a conversation. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  costUsd?: number | null;
}
