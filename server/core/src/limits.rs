//! Every bound on input, memory and time. `docs/limits.md` lists them, and a test keeps the two in step.

use std::time::Duration;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

// The editor.
pub const LSP_FRAME_BYTES: usize = 64 * MIB;
pub const LSP_HEADER_BYTES: usize = 8 * KIB;
pub const LSP_REQUESTS_IN_FLIGHT: usize = 256;
/// With this much unread, the agents are made to wait.
pub const UNREAD_OUTPUT_BYTES: usize = MIB;
pub const EDITOR_ANSWER_TIME: Duration = Duration::from_secs(5);
pub const OPEN_CONVERSATIONS: usize = 12;
pub const PROMPT_BYTES: usize = MIB;
pub const ATTACHMENTS: usize = 50;
pub const ATTACHED_TEXT_BYTES: usize = 256 * KIB;
pub const ATTACHED_IMAGE_BYTES: usize = 5 * MIB;
pub const ATTACHED_DIAGNOSTICS: usize = 200;
pub const SHOWN_DIFF_BYTES: usize = 64 * KIB;
pub const SHOWN_CHANGES_BYTES: usize = 32 * MIB;
pub const NOTICES: usize = 20;
pub const COMMENTS_BYTES: usize = 64 * KIB;
/// With more files of drafts than this, a notified status lists only those that changed.
pub const STATUS_FILES: usize = 50;

// The agent. A 5 MB write makes lines of 15 MB.
pub const AGENT_LINE_BYTES: usize = 64 * MIB;
pub const AGENT_STDERR_BYTES: usize = 4 * KIB;
pub const AGENT_START_TIME: Duration = Duration::from_secs(60);
pub const TERMINAL_SESSIONS: usize = 1000;
pub const HOOK_TIME: Duration = Duration::from_secs(600);
pub const HOOK_VARIABLES_BYTES: usize = 16 * KIB;
pub const AGENT_STOP_TIME: Duration = Duration::from_secs(5);
pub const SETUP_PAGE_BYTES: usize = 64 * KIB;
pub const PROJECT_RULES_BYTES: usize = 64 * KIB;
pub const PENDING_APPROVALS: usize = 100;
pub const DELEGATION_DEPTH: usize = 2;
pub const DELEGATIONS_PER_TURN: usize = 8;
pub const DELEGATION_TIME: Duration = Duration::from_secs(30 * 60);
pub const OPEN_CALLS: usize = 2_000;
pub const HUNKS: usize = 500;
pub const REPORTED_DIFF_BYTES: usize = 4 * KIB;
pub const TOOL_OUTPUT_BYTES: usize = 8 * KIB;
/// Of each command's output, half from its start and half from its end, and for how many commands it is kept.
pub const KEPT_OUTPUT_BYTES: usize = 16 * MIB;
pub const KEPT_OUTPUTS: usize = 20;
/// Between two updates of a running command's last lines.
pub const OUTPUT_UPDATE_TIME: Duration = Duration::from_millis(40);
pub const TASKS: usize = 200;
pub const TEXT_BLOCK_BYTES: usize = 256 * KIB;
pub const TURN_OUTPUT_BYTES: usize = 8 * MIB;
/// The transcript for an agent that starts afresh after a rewind, and each tool's output in it.
pub const RECAP_BYTES: usize = 128 * KIB;
pub const RECAP_OUTPUT_BYTES: usize = KIB;

// What is stored.
pub const CONFIG_BYTES: usize = MIB;
pub const TOKEN_BYTES: usize = 16 * KIB;
pub const JOURNAL_RECORD_BYTES: usize = 128 * MIB;
pub const LOG_BYTES: usize = 4 * MIB;

// Files.
pub const FILE_BYTES: usize = 16 * MIB;
pub const DIFF_TIME: Duration = Duration::from_millis(100);
/// A diff this small always finishes, so a busy machine cannot change its hunks.
pub const DIFF_UNTIMED_LINES: usize = 2_000;
pub const SYMLINK_HOPS: usize = 40;
/// How long a write waits for another to the same file, and how often it looks.
pub const WRITE_LOCK_TIME: Duration = Duration::from_secs(10);
pub const WRITE_RETRY_TIME: Duration = Duration::from_millis(5);

// Walks, for checkpoints and mentions.
pub const WALK_DEPTH: usize = 64;
pub const WALK_ENTRIES: usize = 250_000;
pub const WALK_TIME: Duration = Duration::from_secs(20);
pub const IGNORE_FILE_BYTES: usize = 256 * KIB;
/// Names tried while following `@path` through a project's instructions.
pub const IMPORTS: usize = 20_000;
pub const MENTION_QUERY_BYTES: usize = KIB;

// Checkpoints. Past its time a checkpoint stops copying, but still notes which files changed.
pub const CHECKPOINT_BYTES: usize = 1024 * MIB;
pub const CHECKPOINT_COPY_TIME: Duration = Duration::from_secs(15);
/// A checkpoint takes an ignored file or folder that is no larger.
pub const IGNORED_FILE_BYTES: usize = MIB;
pub const IGNORED_FOLDER_ENTRIES: usize = 200;
pub const CHECKPOINT_STORE_BYTES: usize = 2048 * MIB;
pub const CHECKPOINT_AGE: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// How soon after a command's write its file is looked at, and at the latest while the command keeps it open.
pub const WRITE_SETTLE_TIME: Duration = Duration::from_millis(50);
pub const OPEN_FILE_SETTLE_TIME: Duration = Duration::from_secs(2);

// Drafts.
/// Changed files in one draft.
pub const DRAFT_FILES: usize = 2_000;
pub const DRAFT_COMMITS: usize = 100;
pub const DRAFT_SERVERS: usize = 16;
/// Of a command that the user runs in a draft.
pub const DRAFT_OUTPUT_BYTES: usize = 64 * KIB;
/// Where there are no overlays. Past either, ignored files are left out of the copy, and then the draft is refused.
pub const DRAFT_COPY_BYTES: usize = 4096 * MIB;
pub const DRAFT_COPY_ENTRIES: usize = 500_000;

// Commands.
pub const COMMAND_BYTES: usize = 100 * KIB;
pub const ANALYSER_MEMORY_BYTES: usize = 512 * MIB;
pub const ANALYSER_TIME: Duration = Duration::from_secs(5);
pub const GLOB_MATCHES: usize = 5_000;
pub const COMMAND_NESTING: usize = 32;
pub const COMMAND_WORD_NESTING: usize = 12;
pub const COMMAND_BRACE_WORDS: usize = 1024;
pub const COMMAND_EXPANDED_BYTES: usize = 4 * MIB;

// Processes and the sandbox.
/// Between SIGTERM and SIGKILL.
pub const STOP_GRACE_TIME: Duration = Duration::from_secs(1);
pub const HELPER_MESSAGE_BYTES: usize = 16 * MIB;
pub const SANDBOX_PROBE_TIME: Duration = Duration::from_secs(10);
/// How old a sandbox that was built ahead of its command may be.
pub const STANDBY_TIME: Duration = Duration::from_millis(100);
pub const READ_ONLY_RUN_TIME: Duration = Duration::from_secs(10);
/// Past either of these, a read-only command asks.
pub const SECRET_WALK_TIME: Duration = Duration::from_secs(3);
pub const MASKED_FILES: usize = 500;
/// A pack of git's that holds an uncommitted secret is copied without it.
pub const MASKED_PACK_BYTES: usize = 512 * MIB;
/// In git's packs together. Past this or [`MASKED_PACK_BYTES`], a draft leaves git's ordinary packs unsearched.
pub const SEARCHED_OBJECTS: usize = 200_000;
/// The search for nested repositories at any depth, which is made once for each agent.
pub const REPOSITORY_SEARCH_TIME: Duration = Duration::from_secs(3);
/// At each of the two levels that are searched again before every command.
pub const PROJECT_SCAN_ENTRIES: usize = 2_000;
/// Agents at work in one workspace that each get overlays on the tool caches. Further ones get plain folders.
pub const CACHE_LAYERS: usize = 8;
/// In each ignored folder that steers a tool, such as `.vscode`, when looking for a command's changes.
pub const STEERING_DEPTH: usize = 3;
pub const STEERING_ENTRIES: usize = 1_000;
/// Of one answer from git, such as the names in an index.
pub const GIT_OUTPUT_BYTES: usize = 256 * MIB;
pub const GIT_FOLDERS: usize = 200;
pub const GIT_HOOK_FILES: usize = 200;
pub const GIT_CONFIG_FILES: usize = 200;
pub const GIT_CONFIG_BYTES: usize = MIB;
/// Hosts that one command may be waiting on an answer for.
pub const WAITING_HOSTS: usize = 8;
/// Hosts that one command may try to reach.
pub const COMMAND_HOSTS: usize = 256;
/// Names that one agent's commands may look up.
pub const LOOKED_UP_NAMES: usize = 65_000;
/// Waiting for one of a host's several addresses.
pub const ADDRESS_TIME: Duration = Duration::from_secs(2);
/// The head of a request to the user's proxy.
pub const PROXY_HEAD_BYTES: usize = 64 * KIB;
