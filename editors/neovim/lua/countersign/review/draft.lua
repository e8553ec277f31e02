-- What can be done with a draft besides deciding it: another round, and a command of the user's own.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local float = require('countersign.ui.float')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local status = require('countersign.status')
local transcript = require('countersign.conversation.transcript')
local views = require('countersign.review.views')

local M = {}

--- The draft on screen, else the current conversation's.
---@param or_another? boolean Another conversation's will do, as it is only to be opened.
---@return countersign.Approval
function M.find(or_another)
  local view = views.current()
  local shown = view and (view.approval.edit and view.approval.edit.draft or view.approval.id)
  local drafts = vim.tbl_filter(function(approval)
    return approval.kind == 'draft'
  end, status.current.approvals)
  local draft = vim.iter(drafts):find(function(each)
    return each.id == shown
  end) or vim.iter(drafts):find(function(each)
    return each.conversation == status.current.current
  end) or or_another and drafts[1]
  if not draft and #drafts > 0 then
    async.fail('This conversation has no draft. :Countersign draft opens the one that is waiting.')
  elseif not draft then
    async.fail('No draft is waiting. :Countersign mode draft makes the next turn one.')
  end
  return draft --[[@as countersign.Approval]]
end

--- Hands the server the user's unsaved amendments to a draft's files.
---@async
---@param draft countersign.Approval
function M.keep_amendments(draft)
  for _, file in ipairs(status.files_of(draft.id)) do
    local proposal = views.editable(file.id) --[[@as countersign.Proposal?]]
    if proposal and proposal:amendment().text then
      local failure = proposal:amend()
      if failure then
        error(failure)
      end
    end
  end
end

---@param draft countersign.Approval
---@return countersign.FileComments[]
local function comments_on(draft)
  local files = {} ---@type countersign.FileComments[]
  for _, file in ipairs(status.files_of(draft.id)) do
    local view = views.editable(file.id)
    local comments = view and view:amendment().comments
    files[#files + 1] = comments and { id = file.id, comments = comments } or nil
  end
  return files
end

--- Whether to land or discard a draft, which would drop the comments on its undecided files.
---@async
---@param draft countersign.Approval
---@param verb string
---@return boolean
function M.may_settle(draft, verb)
  return #comments_on(draft) == 0
    or dialog.confirm(
      'Your comments are not sent. :Countersign revise sends them.',
      verb .. ' without them'
    )
end

--- Sends the line comments and a message, and the agent goes on in the same draft.
---@async
---@param prompt? string
function M.revise(prompt)
  local draft = M.find()
  local files = comments_on(draft)
  local question = #files > 0 and 'Send your comments. Anything to add?' or 'What should change?'
  prompt = prompt or dialog.input(question)
  if not prompt or prompt == '' and #files == 0 then
    return
  end
  M.keep_amendments(draft)

  views.deciding = draft
  local revision = { conversation = draft.conversation, files = files }
  revision.prompt = prompt ~= '' and prompt or nil
  local _, failure = server.try_command('countersign.reviseDraft', revision)
  server.sync_status()
  views.deciding = nil
  views.update(not failure and draft or nil)
  if failure then
    error(failure)
  end
  transcript.reveal()
end

---@async
---@param command? string
function M.run(command)
  local draft = M.find()
  command = dialog.required(command, 'Run in the draft:')
  if not command then
    return
  end
  M.keep_amendments(draft)
  messages.tell('info', 'Running in the draft: ' .. command)
  local origin, tick = vim.api.nvim_get_current_win(), vim.b.changedtick
  local argument = { conversation = draft.conversation, command = command }
  local result = server.command('countersign.runInDraft', argument) ---@type countersign.CommandResult

  local outcome = ('Exit status %d'):format(result.status)
  local has_waited = vim.api.nvim_get_current_win() == origin and vim.fn.mode() == 'n'
  if has_waited and (vim.b.changedtick == tick or not vim.bo.modifiable) then
    local verdict = { outcome, result.status == 0 and 'Accepted' or 'Error' }
    float.leave()
    float.show('In the draft', { { '$ ' .. command, 'Title' }, verdict, { result.output } })
  else
    -- The user has moved on, and a float would take their keys.
    local level = result.status == 0 and 'info' or 'warning'
    messages.tell(level, ('%s from `%s`\n%s'):format(outcome, command, result.output))
  end
end

return M
