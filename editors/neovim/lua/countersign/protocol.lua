-- Generated from server/protocol by `cargo xtask codegen`. Do not edit.
---@meta

---@alias countersign.CommandName
---| 'countersign.startTurn' # countersign.StartTurn -> countersign.ConversationRef
---| 'countersign.warmUp' # countersign.Settings -> nil
---| 'countersign.interrupt' # countersign.ConversationRef -> nil
---| 'countersign.stop' # countersign.ItemRef -> nil
---| 'countersign.withdraw' # countersign.ItemRef -> nil
---| 'countersign.compact' # countersign.ConversationRef -> countersign.ConversationRef
---| 'countersign.newConversation' # countersign.Settings -> countersign.ConversationRef
---| 'countersign.resume' # countersign.ConversationRef -> countersign.ConversationRef
---| 'countersign.configure' # countersign.Settings -> countersign.ConversationRef
---| 'countersign.continueInTerminal' # countersign.ConversationRef -> countersign.ShellLine
---| 'countersign.rename' # countersign.Rename -> nil
---| 'countersign.delete' # countersign.ConversationRef -> nil
---| 'countersign.export' # countersign.Export -> countersign.DocumentRef
---| 'countersign.approve' # countersign.Decision -> nil
---| 'countersign.reject' # countersign.Decision -> nil
---| 'countersign.acceptHunk' # countersign.Decision -> nil
---| 'countersign.rejectHunk' # countersign.Decision -> nil
---| 'countersign.amend' # countersign.Decision -> countersign.Review
---| 'countersign.comment' # countersign.Decision -> countersign.Review
---| 'countersign.resolve' # countersign.Decision -> countersign.Review
---| 'countersign.reopen' # countersign.Decision -> countersign.Review
---| 'countersign.reset' # countersign.Decision -> countersign.Review
---| 'countersign.answer' # countersign.Decision -> nil
---| 'countersign.allowAlways' # countersign.Decision -> nil
---| 'countersign.runUnsandboxed' # countersign.Decision -> nil
---| 'countersign.runAgain' # countersign.RunAgain -> countersign.ConversationRef
---| 'countersign.include' # countersign.Include -> nil
---| 'countersign.reviseDraft' # countersign.Revision -> countersign.ConversationRef
---| 'countersign.runInDraft' # countersign.DraftCommand -> countersign.CommandResult
---| 'countersign.testDraft' # countersign.ConversationRef -> countersign.CommandResult
---| 'countersign.openTerminal' # countersign.ConversationRef -> countersign.DraftTerminal
---| 'countersign.undo' # countersign.Revert -> countersign.Reverted
---| 'countersign.redo' # countersign.Revert -> countersign.Reverted
---| 'countersign.rewind' # countersign.Revert -> countersign.Rewound
---| 'countersign.fork' # countersign.Fork -> countersign.Rewound
---| 'countersign.addRule' # countersign.NewRule -> nil
---| 'countersign.revokeRule' # countersign.IdRef -> nil
---| 'countersign.trustProject' # countersign.SetupChoice -> nil
---| 'countersign.importRules' # countersign.SetupChoice -> nil
---| 'countersign.dismiss' # countersign.IdRef -> nil
---| 'countersign.show' # countersign.Show -> countersign.DocumentRef

---@alias countersign.RequestName
---| 'countersign/status' # countersign.Empty -> countersign.Status
---| 'countersign/review' # countersign.ApprovalRef -> countersign.Review
---| 'countersign/transcript' # countersign.TranscriptQuery -> countersign.Transcript
---| 'countersign/changes' # countersign.ChangesQuery -> countersign.Changes
---| 'countersign/history' # countersign.Empty -> countersign.HistoryEntry[]
---| 'countersign/prompts' # countersign.Empty -> string[]
---| 'countersign/context' # countersign.StartTurn -> countersign.AttachmentPreview[]
---| 'countersign/complete' # countersign.CompletionQuery -> countersign.Completions
---| 'countersign/rules' # countersign.ConversationRef -> countersign.Rule[]
---| 'countersign/agents' # countersign.Empty -> countersign.Agent[]
---| 'countersign/doctor' # countersign.Empty -> countersign.Check[]

---@alias countersign.Activity
---| 'idle'
---| 'working'
---| 'waiting'

---@class countersign.Agent
---@field name string
---@field description string
---@field unavailable? string # Why it cannot be started.
---@field modes countersign.Mode[] # The modes that the user's ceiling permits.
---@field models countersign.Choice[] # The models it offers. Any other name may be tried too.
---@field hasToken boolean # Whether `countersign auth set` has stored a token for it.

--- Something the agent is waiting for. Every string is plain text, with hidden characters made visible.
---@class countersign.Approval
---@field id string
---@field digest string # Names the content shown. A decision with another digest is refused as stale.
---@field conversation string
---@field kind countersign.ApprovalKind
---@field title string # One line, such as "Edit src/lib.rs (+3 -1)".
---@field asker string # Who asks: the agent's name, followed by "subagent" where one does.
---@field uri string # Where its first diagnostic is: the real file for an edit that has a line to sit on, else `page`.
---@field line integer # The zero-based line of that diagnostic.
---@field page string # A Markdown file that shows the whole request. For an edit it exists after `countersign.show`.
---@field detail string # The exact command, URL, path, plan or tool input, or what landing a draft would do now. Empty for edits and questions.
---@field folder? string # The folder a command runs in.
---@field modelDescription? string # The model's own description of a command. Label it as the model's: it may be untrue.
---@field modelNote? string # The end of what the model last said before it asked. Label it as the model's too.
---@field warnings string[] # Why this needs care: what would be lost, a secret file, a symlink's real target.
---@field access string[] # What approving lets a command use beyond the workspace, such as a login, or where a draft's server is. Each is a sentence.
---@field edit? countersign.EditSummary
---@field questions countersign.Question[]
---@field actions countersign.OfferedAction[] # The decisions on offer for the whole approval, as in its code actions.

---@alias countersign.ApprovalKind
---| 'edit'
---| 'command'
---| 'question'
---| 'plan'
---| 'tool'
---| 'draft' # A whole draft. Approving it lands every file and hunk not rejected; rejecting it discards the draft.

---@class countersign.ApprovalRef
---@field id string

---@class countersign.Attachment
---@field kind countersign.AttachmentKind
---@field uri? string # The file. For `diagnostics`, leave it out to take every file's.
---@field lines? countersign.Lines # For `selection`.
---@field text? string # For `selection`: what was selected, which is sent whatever happens to the file meanwhile. Without it, `lines` are read when the prompt is sent.
---@field data? string # For an `image` with no file, such as a pasted one: its bytes in base64.
---@field insist? boolean # Send it although it is a secret file.

---@alias countersign.AttachmentKind
---| 'selection'
---| 'diagnostics'
---| 'image'
---| 'file' # A folder stands for the names of the files in it.
---| 'openFiles' # The names of the files open in the editor.

--- One thing that would go with a prompt: its attachments in order, then its `@` mentions.
---@class countersign.AttachmentPreview
---@field label string
---@field attachment countersign.Attachment # The attachment, to send again with `insist` if the user wants a withheld secret file to go.
---@field withheld? string # Why it would not be sent.
---@field secret? boolean # It is withheld as a secret file, which is the one reason that `insist` overrides.

---@alias countersign.ChangeKind
---| 'added'
---| 'modified'
---| 'deleted'

---@class countersign.ChangedFile
---@field uri string
---@field path string
---@field change countersign.ChangeKind
---@field renamedTo? string # Its new path, if it is renamed too.
---@field before string # The text on each side; empty where the file is absent, and a description where it is not text.
---@field after string
---@field line integer # The zero-based first line that differs.
---@field added integer
---@field removed integer
---@field concern? string # Why it needs a look: it steers a tool, or an undo would overlap the user's own work.

---@class countersign.ChangedTurn
---@field turn integer
---@field undone boolean # It has been undone, and can be redone.

---@class countersign.Changes
---@field turn integer
---@field files countersign.ChangedFile[]
---@field leftOut string[] # What undo does not cover, each with the reason.
---@field git string[] # What happened, or would happen, to git's branches, tags, stashes and index, in words.

---@class countersign.ChangesQuery
---@field conversation? string
---@field turn? integer # The default is the latest turn that changed something.
---@field item? integer # The id of a transcript item, for that one call's changes.
---@field preview? countersign.Direction # Show what this would do to the files as they are now.
---@field draft? boolean # Show what landing the conversation's draft would do.
---@field waiting? boolean # Show what the edits that wait for a decision would do.

--- One line of `countersign doctor`. The first is its verdict.
---@class countersign.Check
---@field level countersign.Level
---@field subject string
---@field message string
---@field detail boolean # Most users need not see it.

---@class countersign.Choice
---@field label string
---@field description string

---@class countersign.CommandProgress
---@field seconds integer
---@field lines integer # How many whole lines it has printed.

---@class countersign.CommandResult
---@field status integer
---@field output string # What it printed, cut to a limit.

--- How a draft's commits land: as they were made, as one commit of what was approved, or not at all.
---@alias countersign.CommitChoice
---| 'made'
---| 'one'
---| 'none'

---@class countersign.Completion
---@field label string
---@field insert string # What to insert, quoted where the path needs it.
---@field detail? string

---@class countersign.CompletionQuery
---@field text string # The prompt up to the cursor.
---@field root? string # The URI of a workspace root, or of a file in one.

---@class countersign.Completions
---@field replaces string # The end of the query's text that an item replaces, with its `@` or `/`.
---@field items countersign.Completion[]
---@field partial boolean # The workspace was too large to search whole.

---@alias countersign.ConcernChoice
---| 'skip'
---| 'overwrite'

--- A place where the user's own changes and the proposal disagree.
---@class countersign.Conflict
---@field proposed countersign.Lines # Its lines in `proposed`, markers included. For the whole file, they are those of the first hunk.
---@field actions countersign.OfferedAction[] # Keep mine, and take theirs. A marker that an amendment left behind has neither.

--- In tokens.
---@class countersign.ContextGauge
---@field used integer
---@field size integer
---@field nearLimit boolean
---@field canCompact boolean # The agent takes `countersign.compact`.

---@class countersign.Conversation
---@field id string
---@field title string
---@field root string # The URI of its workspace root.
---@field agent string
---@field model? string
---@field mode countersign.Mode
---@field activity countersign.Activity
---@field turns integer # How many turns have started. Turns are numbered from 1, and one that was rewound keeps its number.
---@field changed? countersign.ChangedTurn # The latest turn that was not rewound, if it changed something.
---@field outcome? countersign.TurnOutcome # How the latest turn ended.
---@field usage countersign.Usage
---@field context? countersign.ContextGauge # How full the model's context is, where the agent says.
---@field tasks countersign.Task[] # The agent's own task list.
---@field commands countersign.RunningCommand[] # The commands that are running, oldest first.
---@field delegated boolean # It works on a task that another conversation delegated.
---@field worksFor? string # The conversation of the user's that the task is for, also through other workers.
---@field detail? string # A passing condition, such as a retry or the progress of a landing.
---@field transcript string # The URI of the Markdown transcript, which `countersign.show` writes.

--- A conversation. The default is the current one, even if it is empty or idle. While there is none, `delete` is refused, `interrupt` stops nothing, and the others take the latest and say so. Commands also take the id alone as a string.
---@class countersign.ConversationRef
---@field conversation? string

--- The argument of every command that decides.
---@class countersign.Decision
---@field id string
---@field digest string
---@field text? string # `approve`, `amend`: the whole amended file, or the amended plan. With `commits` as `one`, that commit's message.
---@field base? string # With `text`: the `base` of the review it was made from. If the file still has that text, `text` is taken as it is. Otherwise it is merged with what the user has changed since the proposal.
---@field save? boolean # Consent to write unsaved changes along with the edit. Without it, a decision that would is refused with the problem `unsaved`. An extension then saves those buffers, without formatting, and sends it again.
---@field reason? string # `reject`, `rejectHunk`: told to the model.
---@field comments? countersign.LineComment[] # Added to the review's comments, each in place of any on its line. One with no text removes that.
---@field conflict? integer # `resolve`: the conflict's place among the review's `conflicts`. `base` must be the review's too.
---@field side? countersign.Side # `resolve`: whose version stays.
---@field hunk? integer # `acceptHunk`, `rejectHunk`, `reopen`: the hunk's `index`.
---@field answers? string[][] # `answer`: for each question in order, the chosen labels or free text.
---@field partial? boolean # `answer`: `answers` is remembered but not sent yet. Code actions use it to collect several choices.
---@field scope? countersign.RuleScope # `allowAlways`: where the rule applies. The default is the conversation.
---@field wide? boolean # `allowAlways`: the rule is the wide one, for all edits or for all commands that stay in the sandbox.
---@field commits? countersign.CommitChoice # `approve`, on a draft. The default is `made` if nothing was rejected or amended, and otherwise `none`.
---@field inDraft? boolean # `approve`, on a plan: the agent carries it out in a draft.
---@field along? countersign.Shown[] # `approve`, on an edit: other edits that are approved with it. Nothing is decided if any of them has changed.

---@alias countersign.Delivery
---| 'delivered'
---| 'withdrawn'
---| 'waiting' # The model does not have it yet. If the turn is over, it goes with the next prompt.

---@class countersign.DiagnosticsQuery
---@field uri? string # Only this file's.

---@alias countersign.Direction
---| 'undo'
---| 'redo'
---| 'rewind'

--- `output` is all that the command with the id `item` has printed.
---@alias countersign.Document
---| 'approval'
---| 'transcript'
---| 'output'
---| 'changes'
---| 'commits'
---| 'log'
---| 'rules'
---| 'history'
---| 'config'

---@class countersign.DocumentRef
---@field uri string

--- The argument of `runInDraft`, which also takes the command alone as a string.
---@class countersign.DraftCommand
---@field conversation? string
---@field command string

---@class countersign.DraftTerminal
---@field command string[] # The program and arguments for a terminal to run, once.

--- The two sides of an edit, with LF line endings and no byte order mark.
---@class countersign.EditReview
---@field current string # The file as the user has it now, unsaved changes included.
---@field base string # Names `current`. Send it back with an amended `text`.
---@field proposed string # What approving now would write: `current` with every hunk not rejected. In a conflict it has markers.
---@field hunks countersign.Hunk[]
---@field comments countersign.LineComment[] # They go to the model with the decision, with a draft's next round, or when the approval expires.
---@field conflicts countersign.Conflict[]

---@class countersign.EditSummary
---@field uri string # The real file, which may not exist yet.
---@field path string # Its path within the workspace root.
---@field change countersign.ChangeKind
---@field renamedTo? string # Its new path, if it is renamed too.
---@field added integer
---@field removed integer
---@field diff? string # All that approving would change, as a unified diff, if that is short enough to be decided on a card.
---@field unsaved boolean # The buffer has unsaved changes.
---@field conflict boolean # The user's own changes overlap the proposal, so it must be resolved, amended or rejected.
---@field draft? string # The id of the draft's approval, where this file is part of one. A decision on the file then writes nothing until the draft lands, which it does when its last file is decided.
---@field state countersign.HunkState # `rejected` if nothing of it would be written, and else `accepted` once every hunk is decided.

--- A problem that another tool reports in the editor.
---@class countersign.EditorDiagnostic
---@field uri string
---@field line integer # Zero-based.
---@field level countersign.Level
---@field source? string
---@field message string

---@class countersign.Empty

--- The argument of `export`, which also takes the conversation's id alone as a string.
---@class countersign.Export
---@field conversation? string
---@field to? string # A file URI, or a path from the conversation's root. The default is a new file in the state folder.
---@field overwrite? boolean # Replace the file at `to`, if there is one.

---@class countersign.FileComments
---@field id string # The id of the file's approval.
---@field comments countersign.LineComment[]

--- Files that changed on disk, so that open buffers can be reloaded.
---@class countersign.FilesChanged
---@field uris string[]

---@class countersign.Fork
---@field conversation? string
---@field turn integer # The new conversation has the turns before this one.

--- A stored conversation, or one that was begun in a terminal.
---@class countersign.HistoryEntry
---@field id string
---@field title string
---@field root string
---@field agent string
---@field updated string # When it last changed, in RFC 3339.
---@field openElsewhere boolean # Another editor window has it open, so it cannot be resumed or deleted here.

---@class countersign.Hunk
---@field index integer
---@field state countersign.HunkState
---@field current countersign.Lines # The lines of `current` that it replaces.
---@field proposed countersign.Lines # Its lines in `proposed`.
---@field actions countersign.OfferedAction[] # The decisions that would change its state.

---@alias countersign.HunkState
---| 'undecided'
---| 'accepted'
---| 'rejected'

--- A rule or a notice.
---@class countersign.IdRef
---@field id string

--- The argument of `include`, which also takes the folder alone as a string.
---@class countersign.Include
---@field conversation? string
---@field folder string # A URI, or a path. That may start with `~/`, or from the workspace.

--- The `initializationOptions` of `initialize`.
---@class countersign.InitializationOptions
---@field extension? boolean # The client renders `countersign/notice`, answers `countersign/diagnostics`, reloads files on `countersign/filesChanged` and opens documents itself. The server then sends no `window/showMessage` or `workspace/applyEdit`, and `window/showDocument` only for the pages of `trustProject` and `importRules`.
---@field agent? string # Defaults for new conversations. A mode above the user's ceiling is refused when a turn starts.
---@field model? string
---@field mode? countersign.Mode

--- One entry of a transcript. Ids rise within a conversation.
---@class countersign.Item
---@field id integer
---@field turn integer
---@field kind countersign.ItemKind
---@field text string # The prompt, the model's Markdown, a tool call's title or a notice. Never trust it as markup.
---@field attachments string[] # For a prompt: the labels of what was attached.
---@field tool? countersign.ToolCall
---@field rewindsFrom? integer # For the notice of a rewind: the items from this id up to the notice have left the transcript.
---@field within? integer # The id of the subagent's item, where this is that subagent's text or call.
---@field role? countersign.ItemRole # What else the item is, beyond its kind.
---@field delivery? countersign.Delivery # For a prompt that was sent during a turn.
---@field tasks? countersign.Task[] # For a notice that is the agent's task list. Its text has the same, a line for each.

---@alias countersign.ItemKind
---| 'prompt'
---| 'text'
---| 'tool'
---| 'notice'

--- An item of a conversation's transcript.
---@class countersign.ItemRef
---@field conversation? string
---@field item integer

---@alias countersign.ItemRole
---| 'thinking' # A text that is the model's note between calls, or its reasoning.
---| 'failure' # A notice that says why the turn failed.
---| 'subagent' # A tool item that heads a subagent's items.

--- Adds an item, or replaces the one with its id. A text item with empty text is to be removed.
---@class countersign.ItemUpdate
---@field conversation string
---@field item countersign.Item

---@alias countersign.Level
---| 'info'
---| 'warning'
---| 'error'

---@class countersign.LineComment
---@field line integer # A zero-based line of the review's `proposed` text, or of `text` where the decision has one.
---@field text string

--- Zero-based lines, from `start` up to but not including `end`.
---@class countersign.Lines
---@field start integer
---@field end integer

---@alias countersign.Mode
---| 'plan'
---| 'confirm'
---| 'draft'
---| 'dangerous'

--- A rule for the project of the current conversation.
---@class countersign.NewRule
---@field effect countersign.RuleEffect
---@field kind string # `command`, `exact`, `confined`, `edit`, `read`, `fetch` or `tool`.
---@field pattern string # The command's first words, the folder, the host or the tool's name. It is empty for `confined`.

--- Something to tell the user without taking the focus.
---@class countersign.Notice
---@field conversation? string
---@field level countersign.Level
---@field message string
---@field problem? countersign.Problem # A set-up problem that an extension can offer a button for.
---@field actions countersign.OfferedAction[]

--- A command for `workspace/executeCommand`, ready to send.
---@class countersign.OfferedAction
---@field title string
---@field command string
---@field argument any
---@field settles? boolean # It ends the approval, or moves a draft's file among the decided ones.
---@field lands? boolean # It lands a draft.
---@field saves? boolean # It saves the user's unsaved changes too. Its title says so, and its argument carries that consent.

--- Also sent as `data.problem` in a JSON-RPC error. With the last two, `data.unsaved` lists the URIs of buffers to save.
---@alias countersign.Problem
---| 'agentMissing'
---| 'notLoggedIn'
---| 'config'
---| 'sandbox'
---| 'undoConcerns'
---| 'unsaved'

---@class countersign.Question
---@field text string
---@field options countersign.Choice[]
---@field multiple boolean # Whether several options may be chosen.

---@class countersign.Rename
---@field conversation? string
---@field title string

--- The argument of `undo`, `redo` and `rewind`.
---@class countersign.Revert
---@field conversation? string
---@field turn? integer # A rewind needs it, and takes back every later turn too.
---@field uri? string # Only this file. A rewind takes none.
---@field concerns? countersign.ConcernChoice # What to do with files that have a concern. Without it, nothing is written and the command fails with the problem `undoConcerns`. So it does if something cannot be restored, and then either choice goes on; `data.onlyLosses` says that the two would do the same. Overwriting saves unsaved changes, and keeps those that do not overlap.

---@class countersign.Reverted
---@field restored string[] # The paths whose bytes were restored and checked.
---@field left string[] # The paths left as they are, each with the reason.
---@field message string # All of it in a sentence.

--- An approval with everything needed to show it.
---@class countersign.Review
---@field approval countersign.Approval
---@field edit? countersign.EditReview
---@field reply? string # What the user has typed at the end of its page. A rejection with no `reason` takes it as that, except a whole draft's.

--- The argument of `reviseDraft`.
---@class countersign.Revision
---@field conversation? string
---@field prompt? string # What the agent should change.
---@field files? countersign.FileComments[]
---@field about? string # The id of a file's approval, if `prompt` is about that one file.

--- The result of a rewind or a fork.
---@class countersign.Rewound
---@field restored string[] # The paths whose bytes were restored and checked.
---@field left string[] # The paths left as they are, each with the reason.
---@field message string # All of it in a sentence.
---@field conversation string # The conversation to go on in.
---@field prompt string # For the composer: the turn's prompt, followed by any that steered it.
---@field attachments countersign.Attachment[]

---@class countersign.Rule
---@field id string
---@field scope countersign.RuleScope
---@field text string # Such as "allow command `cargo test`".

---@alias countersign.RuleEffect
---| 'allow'
---| 'deny'

---@alias countersign.RuleScope
---| 'turn'
---| 'conversation'
---| 'project'

---@class countersign.RunAgain
---@field conversation string
---@field item integer # The command's item in the transcript.
---@field folder? string # As in `include`.

---@class countersign.RunningCommand
---@field item integer # The id of its transcript item.
---@field title string # The command, on one line.
---@field background boolean # The agent no longer waits for it.
---@field addresses string[] # Where it takes connections, such as `localhost:3000`.

--- Picks a conversation and how it runs. Whatever is left out stays as it is.
---@class countersign.Settings
---@field conversation? string
---@field root? string # The URI of a workspace root, or of the active file, whose root is then used.
---@field agent? string # Naming another agent than the conversation's starts a new conversation.
---@field model? string
---@field mode? countersign.Mode

--- The argument of `trustProject` and `importRules`.
---@class countersign.SetupChoice
---@field root? string # A URI in the project. The default is the current conversation's.
---@field agent? string # The agent whose set-up is meant. The default is the current conversation's, or else `default_agent`.
---@field digest? string # Of what the user was shown. With none, nothing changes: the editor is asked to show a page, whose action has it.
---@field revoke? boolean # Takes trust back.

---@class countersign.ShellLine
---@field line string

--- What `countersign.show` opens.
---@class countersign.Show
---@field what countersign.Document
---@field id? string # For `approval`: its id.
---@field conversation? string
---@field turn? integer # The default is the latest turn that changed something.
---@field item? integer # The id of a transcript item, for that one call's changes.
---@field preview? countersign.Direction # Show what this would do to the files as they are now.
---@field draft? boolean # Show what landing the conversation's draft would do.
---@field waiting? boolean # Show what the edits that wait for a decision would do.

--- An approval as it was shown.
---@class countersign.Shown
---@field id string
---@field digest string

---@alias countersign.Side
---| 'mine'
---| 'theirs'

--- The argument of `startTurn`, which also takes the prompt alone as a string.
---@class countersign.StartTurn
---@field prompt string
---@field literal? boolean # The prompt holds text that the user did not type, so nothing in it is a mention or a slash command.
---@field conversation? string
---@field root? string # The URI of a workspace root, or of the active file, whose root is then used.
---@field agent? string # Naming another agent than the conversation's starts a new conversation.
---@field model? string
---@field mode? countersign.Mode
---@field attachments? countersign.Attachment[]

--- Everything live in this server.
---@class countersign.Status
---@field current? string # The conversation that commands act on by default.
---@field conversations countersign.Conversation[] # The conversations open in this server.
---@field approvals countersign.Approval[] # Oldest first.
---@field decided countersign.Approval[] # The files of drafts that have been decided. Each can be decided again until its draft lands.
---@field removed? string[] # Only in a notification, and only with a large draft: the ids of drafts' files that are gone. The two lists then hold only those files that changed, and every other approval.
---@field roots string[] # The URIs of the workspace roots.

---@class countersign.Task
---@field text string
---@field state countersign.TaskState

---@alias countersign.TaskState
---| 'pending'
---| 'active'
---| 'done'

--- Appends to a text item, creating it if it is new. An `ItemUpdate` with the whole text follows.
---@class countersign.TextDelta
---@field conversation string
---@field item integer
---@field turn integer
---@field text string
---@field role? countersign.ItemRole # As the item's.

---@class countersign.ToolCall
---@field kind countersign.ApprovalKind
---@field state countersign.ToolState
---@field approval? string # The id of its approval, while it is pending.
---@field uri? string # The file it reads or edits.
---@field decision? string # Who or which rule decided, and why, in words.
---@field notableDecision? boolean # `decision` says more than `state` does, such as a reason or an answer. Keep it in sight.
---@field output string # What it printed, cut to a limit. For a command it is the end, as plain text, and it grows while that runs.
---@field progress? countersign.CommandProgress # For a command that is running.
---@field changedFiles integer # How many files it changed. `countersign/changes` with this item's id shows them.

---@alias countersign.ToolState
---| 'pending'
---| 'running'
---| 'done'
---| 'failed'
---| 'expired'
---| 'background' # Its command, or something that this started, runs on while the agent does other things.
---| 'interrupted' # The user stopped it, or its turn.
---| 'ended' # It ran in the background, and its exit status is not known.
---| 'rejected' # By the user.
---| 'refused' # By the gate, with no prompt.
---| 'withdrawn' # The agent stopped asking, or stopped.
---| 'unknown' # It was allowed, but Countersign or the agent stopped before its result was known.

---@class countersign.Transcript
---@field items countersign.Item[] # Oldest first.
---@field more boolean # Whether there are older items.

---@class countersign.TranscriptQuery
---@field conversation? string
---@field before? integer # Only items with a smaller id.
---@field limit? integer # The most items to return, counted from the newest. The default is 500.

---@alias countersign.TurnOutcome
---| 'completed'
---| 'interrupted'
---| 'expired'
---| 'failed'

--- Totals for a conversation.
---@class countersign.Usage
---@field inputTokens integer
---@field outputTokens integer
---@field costUsd? number
