-- What each subcommand of `:Countersign` does, in the order of the palette.

local async = require('countersign.async')
local attachments = require('countersign.conversation.attachments')
local changes = require('countersign.changes')
local draft = require('countersign.review.draft')
local manage = require('countersign.conversation.manage')
local prompt = require('countersign.conversation.prompt')
local review = require('countersign.review')
local rewind = require('countersign.conversation.rewind')
local rules = require('countersign.rules')
local running = require('countersign.conversation.running')
local server = require('countersign.server')
local setup = require('countersign.setup')
local stored = require('countersign.conversation.stored')
local transcript = require('countersign.conversation.transcript')

---@class countersign.Subcommand
---@field [1] string The name.
---@field [2] string What it does.
---@field [3] async fun(argument?: string, lines?: countersign.Attachment): ...
---@field argument? true|string[]|fun(typed: string): string[] It takes one; how to complete it.
---@field range? boolean
---@field needs? 'approval'|'review'|'draft'|'conversation' The palette lists it only while there is one.

---@param argument? string
---@param usage string
local function misused(argument, usage)
  async.fail(('Expected %s, not `%s`.'):format(usage, argument or ''))
end

---@param present async fun(query: countersign.ChangesQuery)
---@return async fun(argument?: string)
local function with_changes(present)
  ---@async
  return function(argument)
    if argument == 'draft' then
      return present({ conversation = draft.find().conversation, draft = true })
    elseif argument and not argument:find('^%d+$') then
      misused(argument, "a turn's number or `draft`")
    end
    present({ conversation = stored.in_view().id, turn = tonumber(argument) })
  end
end

---@param direction countersign.Direction
---@return async fun(argument?: string)
local function revert(direction)
  ---@async
  return function(argument)
    local request, preview = {}, false
    for word in (argument or ''):gmatch('%S+') do
      if word == 'preview' then
        preview = true
      elseif word == 'file' then
        request.uri = attachments.named('buffer', 0).uri
      elseif word:find('^%d+$') then
        request.turn = tonumber(word)
      else
        misused(word, "`preview`, `file` or a turn's number")
      end
    end
    -- Naming the conversation keeps a preview or a question with it, whichever is current by then.
    request.conversation = stored.in_view().id
    if preview then
      local query =
        { conversation = request.conversation, turn = request.turn, preview = direction }
      changes.show(query, request.uri)
    else
      changes.revert(direction, request)
    end
  end
end

---@async
---@param turn? string Its number. With none, the user chooses.
---@param usage string
---@return countersign.Fork
local function turn_named(turn, usage)
  if turn and not turn:find('^%d+$') then
    misused(turn, usage)
  end
  local conversation = stored.in_view().id
  return { conversation = conversation, turn = tonumber(turn) or rewind.pick_turn(conversation) }
end

---@async
---@param argument? string
local function go_back(argument)
  local rest, previews = (argument or ''):gsub('preview', '', 1)
  local turn = rest:match('%S.*') and vim.trim(rest)
  local target = turn_named(turn, "`preview` or a turn's number")
  if previews > 0 then
    rewind.preview(target)
  elseif turn then
    changes.revert('rewind', { conversation = target.conversation, turn = target.turn })
  else
    rewind.offer(target)
  end
end

---@async
---@param turn? string
local function fork(turn)
  rewind.fork(turn_named(turn, "a turn's number"))
end

---@param name countersign.Setting
---@param known string[] What to complete while the server is not running.
---@return countersign.Subcommand
local function setting(name, known)
  return {
    name,
    'Choose the ' .. name,
    function(value)
      manage.configure(name, value)
    end,
    argument = function()
      local labels = {}
      if server.is_running() then
        ---@async
        async.block_on(function()
          for index, choice in ipairs(manage.choices(name)) do
            labels[index] = choice.label
          end
        end)
      end
      return #labels > 0 and labels or known
    end,
  }
end

---@async
---@param argument? string
---@param lines? countersign.Attachment
local function ask(argument, lines)
  prompt.ask(argument, { lines })
end

---@async
---@param argument? string
---@param lines? countersign.Attachment
local function attach(argument, lines)
  prompt.attach(lines or attachments.named(argument or 'buffer', 0))
end

---@param kind 'file'|'dir'
---@param words? string[]
---@return fun(typed: string): string[]
local function paths(kind, words)
  return function(typed)
    return vim.list_extend(vim.fn.getcompletion(typed, kind), words or {})
  end
end

local files, folders, attachable = paths('file'), paths('dir'), paths('file', attachments.WORDS)

---@async
---@param reason? string
local function reject(reason)
  review.reject(reason or '', true)
end

---@async
---@param reason? string
local function reject_hunk(reason)
  review.decide_hunk(false, reason)
end

---@async
---@param argument? string
local function manage_rules(argument)
  if not argument then
    rules.manage()
    return
  end
  local effect, kind, pattern = argument:match('^(%S+)%s*(%S*)%s*(.*)$')
  if effect ~= 'allow' and effect ~= 'deny' then
    misused(effect, '`allow` or `deny`')
  end
  rules.add(effect, kind ~= '' and kind or nil, pattern ~= '' and pattern or nil)
end

---@param typed string
---@return string[]
local function rule_words(typed)
  local effect = typed:match('^(%a+) ')
  return effect and vim.tbl_map(function(kind)
    return effect .. ' ' .. kind
  end, rules.KINDS) or { 'allow', 'deny' }
end

---@async
---@param argument? string
local function token(argument)
  local action, agent = (argument or 'set'):match('^(%S+)%s*(%S*)$')
  if action ~= 'set' and action ~= 'clear' then
    async.fail('Expected `set` or `clear`, then an agent. The token itself is asked for.')
  end
  setup.token(action, agent ~= '' and agent or nil)
end

local bind = async.bind
local list_changes, show_changes = with_changes(changes.list), with_changes(changes.show)

---@type countersign.Subcommand[]
return {
  { 'review', 'Open the next approval', review.open },
  { 'pending', 'List what is waiting', review.list, needs = 'approval' },
  { 'preview', 'Show an edit in its real buffer', review.preview, needs = 'approval' },
  { 'approve', 'Approve it', bind(review.approve, true), needs = 'review' },
  { 'reject', 'Reject it', reject, argument = true, needs = 'review' },
  { 'accept-hunk', 'Accept this hunk', bind(review.decide_hunk, true), needs = 'review' },
  { 'reject-hunk', 'Reject this hunk', reject_hunk, argument = true, needs = 'review' },
  { 'comment', 'Comment on this line', review.comment, argument = true, needs = 'review' },
  { 'reopen', 'Take back the decision on this hunk or file', review.reopen, needs = 'review' },
  { 'reset', "Go back to the agent's proposal", review.reset, needs = 'review' },
  { 'keep-mine', 'Keep your side of this conflict', bind(review.resolve, 1), needs = 'review' },
  { 'take-theirs', "Take the agent's side of it", bind(review.resolve, 2), needs = 'review' },
  { 'actions', 'List every decision on offer', review.choose_action, needs = 'review' },
  { 'draft', 'Open the draft', review.open_draft, needs = 'draft' },
  { 'revise', 'Send comments on the draft', draft.revise, argument = true, needs = 'draft' },
  { 'run', 'Run a command in the draft', draft.run, argument = true, needs = 'draft' },
  { 'test', "Run the draft's tests on what will land", draft.test, needs = 'draft' },
  { 'terminal', 'Open a terminal in the draft', draft.open_terminal, needs = 'draft' },
  { 'commits', "Show the draft's commits", draft.show_commits, needs = 'draft' },
  { 'ask', 'Write a prompt', ask, argument = true, range = true },
  { 'attach', 'Attach this file to the next prompt', attach, argument = attachable, range = true },
  { 'fix', 'Ask for a fix of the diagnostic on this line', prompt.fix },
  { 'transcript', 'Show or hide the transcript', transcript.toggle },
  { 'interrupt', 'Stop the turn', manage.interrupt, needs = 'conversation' },
  {
    'running',
    'Stop a running command, or show its output',
    running.manage,
    needs = 'conversation',
  },
  { 'compact', 'Have the agent summarise its context', manage.compact, needs = 'conversation' },
  { 'changes', "List a turn's changes in the quickfix list", list_changes, argument = { 'draft' } },
  { 'diff', "Show a turn's changes as diffs", show_changes, argument = { 'draft' } },
  { 'undo', "Take back a turn's changes", revert('undo'), argument = { 'preview', 'file' } },
  { 'redo', 'Reverse the latest undo', revert('redo'), argument = { 'preview', 'file' } },
  { 'rewind', 'Take files and conversation back', go_back, argument = { 'preview' } },
  { 'fork', 'Go back in a new conversation', fork, argument = true },
  { 'new', 'Start a new conversation', manage.new, argument = folders },
  { 'resume', 'Go on with the latest conversation', manage.resume },
  { 'history', 'Choose a stored conversation', manage.history },
  { 'include', 'Take in a folder', manage.include, argument = folders, needs = 'conversation' },
  { 'rename', 'Rename the conversation', manage.rename, argument = true, needs = 'conversation' },
  { 'export', 'Save as a Markdown file', manage.export, argument = files, needs = 'conversation' },
  {
    'continue',
    'Go on with it in a terminal',
    manage.continue_in_terminal,
    needs = 'conversation',
  },
  { 'delete', 'Delete a stored conversation', manage.delete },
  setting('agent', { 'claude', 'codex', 'gemini', 'opencode', 'demo' }),
  setting('model', {}),
  setting('mode', { 'plan', 'confirm', 'draft' }),
  { 'rules', 'List, add and revoke rules', manage_rules, argument = rule_words },
  { 'import', "Import the agent's allow rules", rules.import },
  { 'trust', "Trust the project's own set-up", setup.trust },
  { 'log', 'Show who decided what', manage.log },
  { 'messages', 'Show the latest messages', setup.show_messages },
  { 'dismiss', 'Remove the diagnostics of notices', setup.dismiss_notices, needs = 'conversation' },
  { 'config', "Edit the server's config", bind(setup.open_document, { what = 'config' }) },
  { 'token', "Store an agent's token", token, argument = { 'set', 'clear' } },
  { 'doctor', 'Check the set-up', bind(vim.cmd.checkhealth, 'countersign') },
  { 'restart', 'Start or restart the server', setup.restart },
  { 'build', 'Build the server with cargo', setup.build },
}
