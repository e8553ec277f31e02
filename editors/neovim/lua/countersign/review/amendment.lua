-- Sends what the user types in a proposal or a plan to the server, and shows the server's text.

local async = require('countersign.async')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local status = require('countersign.status')
local text = require('countersign.text')

local api = vim.api

local PAUSE_MS = 400

---@class countersign.Amendment
---@field private view countersign.View
---@field private buffer integer
---@field package source string The server's text, as last shown.
---@field private held string The buffer's text when the server last had it. 'modified' is no guide after an undo.
---@field private is_sending? boolean
---@field private locked? boolean
---@field typed_over table<string, true> The digests that only the user's own typing has outdated.
local Amendment = {}
Amendment.__index = Amendment

---@param view countersign.View
---@param buffer integer
---@param content string
---@return countersign.Amendment
function Amendment.new(view, buffer, content)
  local self = setmetatable({ view = view, buffer = buffer, typed_over = {} }, Amendment)
  self:set(content)
  scratch.make_editable(buffer)
  local changes = 0
  ---@async
  local function after_pause(change)
    if change == changes and status.approval(view.approval.id) then
      messages.raise(self:send())
      view.refresh()
    end
  end
  local events = { 'TextChanged', 'TextChangedI', 'TextChangedP', 'InsertLeave', 'BufLeave' }
  scratch.on(buffer, events, function(event)
    changes = changes + 1
    local pause = event.event == 'BufLeave' and 0 or PAUSE_MS
    vim.defer_fn(async.bind(async.run, after_pause, changes), pause)
  end)
  vim.bo[buffer].buftype = 'acwrite'
  scratch.on(buffer, 'BufWriteCmd', function(event)
    -- It waits for the server, so that `:wq` knows whether it worked.
    async.block_on(async.bind(self.write, self, event.match))
  end)
  scratch.on(buffer, 'BufReadCmd', function()
    self:set(self.source)
    view.refresh()
  end)
  return self
end

---@return string
function Amendment:text()
  local content = scratch.is_loaded(self.buffer) and table.concat(scratch.lines(self.buffer), '\n')
  local ends_line = content ~= '' and not text.lacks_final_newline(self.source)
  return content and content .. (ends_line and '\n' or '') or self.held
end

---@package
---@param content string
function Amendment:set(content)
  scratch.set_text(self.buffer, content)
  self.source = content
  self.held = self:text()
end

--- Shows the server's text, unless that would overwrite typing or break into it.
---@param content string
---@return boolean
function Amendment:replace(content)
  local is_typing = api.nvim_get_current_buf() == self.buffer and vim.fn.mode():find('[iR]')
  local breaks_in = is_typing and content ~= self.held and content ~= self.source
  if breaks_in or self:text() ~= self.held or not scratch.is_loaded(self.buffer) then
    return false
  end
  self.typed_over = content == self.held and self.typed_over or {}
  self:set(content)
  self:lock(self.locked)
  return true
end

--- Keeps the user from typing what a decision on its way would leave out.
---@param locked? boolean
function Amendment:lock(locked)
  self.locked = locked
  if scratch.is_loaded(self.buffer) and not self.view.void then
    vim.bo[self.buffer].modifiable, vim.bo[self.buffer].bufhidden = not locked, 'hide'
  end
end

--- Gives up what is not sent, so that the next review replaces it.
function Amendment:drop()
  self.held = self:text()
end

--- Returns once the server has what is typed so far, or has refused it.
---@async
---@return countersign.Failure?
function Amendment:send()
  async.wait_until(math.huge, function()
    return not self.is_sending
  end)
  local view, typed = self.view, self:text()
  if typed == self.held or not status.approval(view.approval.id) then
    return nil
  end
  local decision = { id = view.approval.id, digest = view.approval.digest, text = typed }
  decision.base, self.is_sending = view.edit and view.edit.base, true
  local review, failure = server.try_command('countersign.amend', decision)
  self.is_sending = false
  if review then
    view.approval, self.held, self.typed_over[decision.digest] = review.approval, typed, true
    view:show(review)
  end
  local hint = '\n:Countersign reset drops your typing.'
  return failure and { message = failure.message .. hint }
end

--- `:w` amends and never approves.
---@async
---@param target string
function Amendment:write(target)
  if target ~= api.nvim_buf_get_name(self.buffer) then
    async.fail('A proposal is not written to a file. Approve it, or copy its text.')
  elseif self.view.void then
    async.fail('This proposal is no longer pending, so it cannot be saved.')
  end
  messages.raise(self:send())
  vim.bo[self.buffer].modified = false
  messages.tell('info', 'The proposal is kept as it is here, and is still pending.')
end

--- Makes the buffer read-only once its approval is gone. It is kept if the server never got its text.
---@return boolean is_kept
function Amendment:close()
  if not scratch.is_loaded(self.buffer) then
    return false
  end
  local options, is_unsent = vim.bo[self.buffer], self:text() ~= self.held
  options.modifiable, options.modified = false, false
  options.bufhidden = is_unsent and 'hide' or 'wipe'
  if is_unsent and not options.buflisted then
    options.buflisted = true
    local message = 'A proposal that you changed is no longer pending. Your text is in buffer %d.'
    messages.tell('warning', message:format(self.buffer))
  end
  return is_unsent
end

return Amendment
