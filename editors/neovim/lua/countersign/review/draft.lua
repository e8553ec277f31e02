-- What can be done with a draft besides deciding it: another round, and the user's own commands in it.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local float = require('countersign.ui.float')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local setup = require('countersign.setup')
local status = require('countersign.status')
local transcript = require('countersign.conversation.transcript')
local views = require('countersign.review.views')

local M = {}

--- Starts the server if need be, since a draft may be waiting from before a restart.
---@async
function M.recover()
  if #status.requests() == 0 then
    server.sync_status()
  end
end

--- The draft of the conversation in view, once the server has all that the user typed in it.
---@async
---@param or_another? boolean Another conversation's will do, as it is only to be opened.
---@return countersign.Approval
function M.find(or_another)
  M.recover()
  local view = views.current()
  local conversation = view and view.approval.conversation or status.current.current
  local drafts = vim.tbl_filter(function(approval)
    return approval.kind == 'draft'
  end, status.requests())
  local draft = vim.iter(drafts):find(function(each)
    return each.conversation == conversation
  end) or (or_another or #drafts == 1 and not conversation) and drafts[1]
  if not draft and #drafts > 0 then
    async.fail('This conversation has no draft. :Countersign draft opens the one that is waiting.')
  elseif not draft then
    async.fail('No draft is waiting. :Countersign mode draft makes the next turn one.')
  end
  messages.raise(views.flush(not or_another and draft or nil))
  return draft --[[@as countersign.Approval]]
end

--- Sends a message, which the line comments go with, and the agent goes on in the same draft.
---@async
---@param prompt? string
function M.revise(prompt)
  local draft = M.find()
  prompt = prompt or dialog.input('What should change, besides what your comments say?')
  local revision = { conversation = draft.conversation, prompt = prompt ~= '' and prompt or nil }
  messages.raise(views.settle(draft, 'countersign.reviseDraft', revision), revision.prompt)
  transcript.reveal()
end

--- The key that leads from a result back to the draft's list, if the cursor is in that list.
---@return countersign.Binding?
local function back_to_list()
  local view = views.current()
  if not (view and view.approval.kind == 'draft') then
    return nil
  end
  local file = (view --[[@as countersign.Request]]):file_at_cursor()
  ---@async
  local function go_back()
    float.leave()
    -- A run can replace the draft and its files with new approvals.
    server.sync_status()
    local draft = vim.iter(status.requests()):find(function(each)
      return each.kind == 'draft' and each.conversation == view.approval.conversation
    end)
    -- The review calls this module, so it is loaded after it.
    require('countersign.review').open((draft or view.approval).id)
    local list = views.current() --[[@as countersign.Request?]]
    if draft and list and file then
      list:go_to_file(file.edit.path)
    end
  end
  return { 'close', "Go back to the draft's list", go_back, hint = 'back' }
end

--- Sends a command that runs something in the draft, and shows how that ended.
---@async
---@param method string
---@param argument table
---@param command string What runs, in words or as it was typed.
local function try(method, argument, command)
  messages.tell('info', 'Running in the draft: ' .. command)
  local origin, tick = vim.api.nvim_get_current_win(), vim.b.changedtick
  local back = back_to_list()
  local result = server.command(method, argument) ---@type countersign.CommandResult

  local outcome = ('Exit status %d'):format(result.status)
  local has_waited = vim.api.nvim_get_current_win() == origin and vim.fn.mode() == 'n'
  if has_waited and (vim.b.changedtick == tick or not vim.bo.modifiable) then
    local verdict = { outcome, result.status == 0 and 'Accepted' or 'Error' }
    local heading = { (argument.command and '$ ' or 'Ran ') .. command, 'Title' }
    float.leave()
    float.show('In the draft', { heading, verdict, { result.output } }, back)
  else
    -- The user has moved on, and a float would take their keys.
    local level = result.status == 0 and 'info' or 'warning'
    messages.tell(level, ('%s from `%s`\n%s'):format(outcome, command, result.output))
  end
end

---@async
---@param command? string
function M.run(command)
  local draft = M.find()
  command = command or dialog.required('Run in the draft:')
  try('countersign.runInDraft', { conversation = draft.conversation, command = command }, command)
end

---@async
function M.test()
  try(
    'countersign.testDraft',
    { conversation = M.find().conversation },
    'its tests, on what will land'
  )
end

---@async
function M.show_commits()
  local conversation, back = M.find().conversation, back_to_list()
  float.leave()
  setup.open_document({ what = 'commits', conversation = conversation }, back and back[3])
end

--- Opens a shell inside the draft, in a tab of its own.
---@async
function M.open_terminal()
  local argument = { conversation = M.find().conversation }
  local terminal = server.command('countersign.openTerminal', argument) ---@type countersign.DraftTerminal
  float.leave()
  vim.cmd.tabnew()
  local buffer = vim.api.nvim_get_current_buf()
  local options = { term = true }
  function options.on_exit()
    pcall(vim.api.nvim_buf_delete, buffer, { force = true })
  end
  vim.fn[vim.fn.has('nvim-0.11') == 1 and 'jobstart' or 'termopen'](terminal.command, options)
  vim.cmd.startinsert()
end

return M
