-- Keeps the review open after a decision: a float holds the cursor until the next request takes its place.
-- Leaving the float ends that, so no request ever takes the focus from other work.

local async = require('countersign.async')
local config = require('countersign.config')
local float = require('countersign.ui.float')
local guard = require('countersign.review.guard')
local keys = require('countersign.ui.keys')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local status = require('countersign.status')
local transcript = require('countersign.conversation.transcript')

local M = {}

---@class countersign.Wait
---@field buffer integer
---@field window integer
---@field decided countersign.Approval
---@field conversation? string
---@field show fun(review: countersign.Review)

---@type countersign.Wait?
local waiting

--- Opens the prompt buffer, and takes up the review again when that closes under the cursor.
---@async
local function steer()
  local wait = assert(waiting)
  float.leave()
  local behind = vim.api.nvim_get_current_win()
  require('countersign.conversation.prompt').ask()
  local window = vim.api.nvim_get_current_win()
  local function go_back()
    local is_back = vim.api.nvim_get_current_win() == behind
    if is_back and not vim.api.nvim_win_is_valid(window) then
      M.go_on(wait.decided, wait.show)
    end
  end
  vim.api.nvim_create_autocmd('WinLeave', { once = true, callback = vim.schedule_wrap(go_back) })
end

--- The keys that decide do nothing here, and must not fall through to Vim's own commands.
---@type countersign.Binding[]
local BINDINGS = vim.tbl_map(function(name)
  return { name, 'Nothing is waiting yet', async.stop }
end, { 'yes', 'no', 'approve', 'reject', 'accept_hunk', 'reject_hunk' })
vim.list_extend(BINDINGS, {
  { 'open', 'Open what is waiting', require('countersign').review },
  { 'ask', 'Write a prompt', steer, hint = 'steer' },
  { 'interrupt', 'Stop the turn', require('countersign').interrupt, hint = 'stop' },
  { 'close', 'Leave the review', float.leave, hint = 'leave' },
})

---@param id? string
---@return countersign.Conversation?
local function conversation_of(id)
  return vim.iter(status.current.conversations):find(function(conversation)
    return conversation.id == id
  end)
end

--- The user's own conversation, also for a request of a task that it delegated.
---@param approval countersign.Approval
---@return string
local function owner_of(approval)
  return (conversation_of(approval.conversation) or {}).worksFor or approval.conversation
end

--- Another conversation's request would pass for the next of this one.
---@param conversation? string
---@return countersign.Approval?
local function next_request(conversation)
  return vim.iter(status.requests()):find(function(approval)
    return owner_of(approval) == conversation
  end)
end

---@param wait countersign.Wait
---@return boolean
local function holds_cursor(wait)
  return vim.api.nvim_get_current_buf() == wait.buffer and vim.fn.mode(1) == 'n'
end

---@param wait countersign.Wait
local function describe(wait)
  local following, conversation =
    next_request(wait.conversation), conversation_of(wait.conversation)
  local key = keys.label('open') or ':Countersign review'
  local rows = { { 'Decided: ' .. wait.decided.title, 'Muted' } }
  rows[2] = following
      and following.kind == 'question'
      and { ('%s has a question. %s opens it.'):format(following.asker, key), 'Pending' }
    or { 'The next request comes up here.' }
  scratch.set_rows(wait.buffer, rows)
  local agent = conversation and conversation.agent or 'The agent'
  local title = agent .. (following and ' is waiting' or ' is working')
  -- The transcript has the output of the command that was just approved.
  float.fit(wait.window, title, BINDINGS, transcript.window())
end

---@async
local advance = async.coalesced(function()
  local wait = waiting
  if not (wait and scratch.is_loaded(wait.buffer)) then
    waiting = nil
    return
  end
  describe(wait)
  local following = next_request(wait.conversation)
  if not following then
    if holds_cursor(wait) and not status.is_in_turn(conversation_of(wait.conversation)) then
      float.leave()
    end
  -- A question opens a picker, which any key would answer.
  elseif following.kind ~= 'question' and holds_cursor(wait) then
    local review = server.try_request('countersign/review', { id = following.id })
    if review and holds_cursor(wait) then
      wait.show(review)
      guard.raise('request')
    end
  end
end)

--- A file that the user opens from the float belongs in the window behind it.
---@param window integer
local function move_out_of(window)
  if vim.api.nvim_get_current_win() == window then
    local buffer, place = vim.api.nvim_get_current_buf(), vim.fn.winsaveview()
    vim.api.nvim_win_hide(window)
    vim.cmd.buffer({ count = buffer, mods = { hide = true } })
    vim.fn.cursor(place.lnum, place.col + 1)
  end
end

--- Goes on from a request that the user has just decided in its review.
---@param decided countersign.Approval
---@param show fun(review: countersign.Review)
function M.go_on(decided, show)
  local conversation = owner_of(decided)
  local has_more = next_request(conversation) or status.is_in_turn(conversation_of(conversation))
  if not (has_more and config.options.keep_reviewing) then
    return
  end
  local buffer = scratch.buffer()
  local window = float.open(buffer, '', BINDINGS)
  waiting = {
    buffer = buffer,
    window = window,
    decided = decided,
    conversation = conversation,
    show = show,
  }
  scratch.on(
    buffer,
    'BufWinLeave',
    vim.schedule_wrap(function()
      move_out_of(window)
    end)
  )
  advance()
end

status.on('Status', advance)

-- What arrives while the user is on the command line waits until they are back.
vim.api.nvim_create_autocmd('ModeChanged', {
  group = vim.api.nvim_create_augroup('countersign.queue', {}),
  pattern = '*:n',
  callback = function()
    if waiting then
      vim.schedule(advance)
    end
  end,
})

return M
