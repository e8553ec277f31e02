-- A proposed edit in a diff tab, where the user can amend it. It outlives the tab until it is settled.

local DiffTab = require('countersign.ui.diff_tab')
local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local marks = require('countersign.review.marks')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local status = require('countersign.status')
local text = require('countersign.text')
local views = require('countersign.review.views')

local api = vim.api

local PROPOSED = { added = 'New file', modified = 'Proposed', deleted = 'Deleted' }

---@class countersign.Proposal: countersign.View
---@field edit countersign.EditReview What the text on screen was made from.
---@field buffer integer
---@field tab? countersign.DiffTab
---@field package was_amended? boolean
---@field package fetch fun()
local Proposal = {}
Proposal.__index = Proposal

---@param review countersign.Review
---@return countersign.Proposal
local function create(review)
  local self = setmetatable({ approval = review.approval, edit = review.edit }, Proposal)
  self.buffer = scratch.file('proposed', review.approval.edit.path, review.edit.proposed)
  vim.bo[self.buffer].buftype = 'acwrite'
  scratch.make_editable(self.buffer)
  api.nvim_create_autocmd('BufWriteCmd', {
    buffer = self.buffer,
    callback = function(event)
      self:write(event.match)
    end,
  })
  api.nvim_create_autocmd('BufReadCmd', {
    buffer = self.buffer,
    callback = function()
      scratch.set_text(self.buffer, self.edit.proposed)
      marks.show_hunks(self.buffer, self.edit.hunks)
    end,
  })
  ---@async
  self.fetch = async.coalesced(function()
    local shown = self.edit
    -- It can be settled before the request arrives, and then another status follows.
    local latest = server.try_request('countersign/review', { id = self.approval.id })
    if latest and self.edit == shown then
      self:show(latest)
    end
  end)
  views.add(self)
  return self
end

---@async
---@param id string
---@param bindings countersign.Binding[]
function Proposal.open(id, bindings)
  local review = server.request('countersign/review', { id = id }) ---@type countersign.Review
  local self = views.find(id, Proposal)
  if self and not scratch.is_loaded(self.buffer) then
    self:dispose()
    self = nil
  end
  self = self or create(review)
  if not (self.tab and self.tab:is_open()) then
    local current = scratch.file('current', review.approval.edit.path, self.edit.current)
    self.tab = DiffTab.open(current, self.buffer, bindings)
  end
  self:show(review)
  local hunk = marks.next_undecided(self.edit.hunks, 'proposed', 0)
  self.tab:go_to(hunk and hunk.proposed.start or 0)
end

--- Brings the screen up to a review, unless that would discard the user's typing.
---@param review countersign.Review
function Proposal:show(review)
  if self.void or not scratch.is_loaded(self.buffer) then
    return
  end
  self.approval.edit = review.approval.edit
  if not vim.bo[self.buffer].modified then
    self.approval, self.edit = review.approval, review.edit
    scratch.set_text(self.buffer, self.edit.proposed)
    marks.show_hunks(self.buffer, self.edit.hunks)
    if self.tab and scratch.is_loaded(self.tab.left) then
      scratch.set_text(self.tab.left, self.edit.current)
    end
  end
  self:describe()
end

---@return string
function Proposal:position()
  local draft = self.approval.edit.draft
  local list = draft and status.files_of(draft) or status.requests()
  for index, approval in ipairs(list) do
    if draft and #list == 1 then
      return ' · last file: deciding it lands the draft'
    elseif approval.id == self.approval.id and (draft or #list > 1) then
      return (draft and ' · draft file %d of %d' or ' · %d of %d waiting'):format(index, #list)
    end
  end
  return ''
end

---@private
function Proposal:describe()
  if not self.tab then
    return
  end
  local approval = status.approval(self.approval.id) or self.approval
  local summary = assert(approval.edit)
  local heading = ('%s · %s%s'):format(approval.title, approval.asker, self:position())
  local rows = { { heading, 'Title' } } ---@type countersign.Row[]
  if self.void then
    rows[2] = { 'No longer pending. Nothing here will be written; :q closes it.', 'Error' }
  elseif summary.unsaved and not summary.conflict then
    rows[2] = { 'The file has unsaved changes. They are on both sides, and kept.', 'Warning' }
  end
  for _, warning in ipairs(approval.warnings) do
    rows[#rows + 1] = { '! ' .. warning, 'Warning' }
  end
  for _, comment in ipairs(scratch.is_loaded(self.buffer) and marks.comments(self.buffer) or {}) do
    rows[#rows + 1] = { ('» Line %d: %s'):format(comment.line + 1, comment.text), 'Comment' }
  end

  ---@param content string
  ---@return string
  local function ending(content)
    return text.lacks_final_newline(content) and ' · no final newline' or ''
  end
  local left = (summary.change == 'added' and 'No file yet' or 'Current')
    .. ending(self.edit.current)
  local right = ('%s · %s'):format(PROPOSED[summary.change], marks.summary(self.edit.hunks))
  self.tab:describe(rows, left, right .. ending(self.edit.proposed))
end

---@return boolean
function Proposal:is_current()
  return self.tab ~= nil
    and self.tab:is_current()
    and vim.list_contains(
      { self.buffer, self.tab.left, self.tab.header },
      api.nvim_get_current_buf()
    )
end

function Proposal:refresh()
  if self.tab and self.tab:is_open() then
    self.fetch()
  end
end

function Proposal:withdraw()
  local is_open = self.tab and self.tab:is_open()
  -- A draft itself holds the amendments that were saved to it.
  local was_saved = self.was_amended and not self.approval.edit.draft
  local is_amended = scratch.is_loaded(self.buffer) and (vim.bo[self.buffer].modified or was_saved)
  if self.void and is_open then
    return
  elseif is_open and self.tab:is_current() then
    -- Closing now would send the user's next keys to another buffer.
    self.void = true
    vim.bo[self.buffer].modifiable, vim.bo[self.buffer].modified = false, false
    vim.bo[self.buffer].bufhidden = 'wipe'
    self:describe()
  elseif is_amended and not self.void then
    views.keep_text(self, self.buffer)
    if is_open then
      self.tab:close()
    end
  else
    self:dispose()
  end
end

function Proposal:dispose()
  views.remove(self)
  if self:is_current() then
    vim.cmd.stopinsert()
  end
  if self.tab then
    self.tab:close()
  end
  scratch.wipe(self.buffer)
end

---@param locked boolean
function Proposal:lock(locked)
  if scratch.is_loaded(self.buffer) then
    vim.bo[self.buffer].modifiable = not locked
  end
end

---@return countersign.Amendment
function Proposal:amendment()
  if not scratch.is_loaded(self.buffer) then
    return {}
  end
  local comments = marks.comments(self.buffer)
  local amendment = { comments = #comments > 0 and comments or nil }
  if vim.bo[self.buffer].modified then
    local content = table.concat(scratch.lines(self.buffer), '\n')
    local ends_line = content ~= '' and not text.lacks_final_newline(self.edit.proposed)
    amendment.text, amendment.base = content .. (ends_line and '\n' or ''), self.edit.base
  end
  return amendment
end

--- Makes the user's text the proposal, which stays pending.
---@async
---@return countersign.Failure?
function Proposal:amend()
  local amendment = self:amendment()
  if not amendment.text then
    return
  end
  local tick = api.nvim_buf_get_changedtick(self.buffer)
  local decision = { id = self.approval.id, digest = self.approval.digest }
  decision.text, decision.base = amendment.text, amendment.base
  local review, failure = server.try_command('countersign.amend', decision)
  if review and scratch.is_loaded(self.buffer) then
    self.approval, self.edit, self.was_amended = review.approval, review.edit, true
    vim.bo[self.buffer].modified = api.nvim_buf_get_changedtick(self.buffer) ~= tick
    self:show(review)
  end
  return failure
end

--- `:w` amends and never approves. It waits for the server, so that `:wq` knows whether it worked.
---@param target string
function Proposal:write(target)
  local failure = { message = 'The server has not answered yet.' } ---@type countersign.Failure?
  if target ~= api.nvim_buf_get_name(self.buffer) then
    failure = { message = 'A proposal is not written to a file. Approve it, or copy its text.' }
  elseif self.void then
    failure = { message = 'This proposal is no longer pending, so it cannot be saved.' }
  else
    ---@async
    async.block_on(function()
      failure = self:amend()
    end)
  end
  if failure then
    messages.report(failure)
  else
    messages.tell('info', 'The proposal is kept as it is here, and is still pending.')
  end
end

---@async
---@return countersign.Hunk?
function Proposal:hunk_at_cursor()
  local buffer, line = api.nvim_get_current_buf(), vim.fn.line('.') - 1
  if buffer == self.tab.header then
    return nil
  end
  local typed = self:amendment().text
  local failure = self:amend()
  if failure then
    error(failure)
  elseif typed and typed ~= self.edit.proposed then
    async.fail('Your amendment was merged, and the hunks have moved. Look, then decide again.')
  end
  return marks.hunk_at(self.edit.hunks, buffer == self.buffer and 'proposed' or 'current', line)
end

---@async
function Proposal:after_hunk()
  local review = server.try_request('countersign/review', { id = self.approval.id })
  if review and self:is_current() then
    self:show(review)
    local line = api.nvim_win_get_cursor(self.tab:window(self.buffer) or 0)[1] - 1
    local hunk = marks.next_undecided(self.edit.hunks, 'proposed', line)
    if hunk then
      self.tab:go_to(hunk.proposed.start)
    end
  end
end

---@async
---@param comment? string
function Proposal:comment(comment)
  if api.nvim_get_current_buf() ~= self.buffer then
    async.fail('Put the cursor on a line of the proposal to comment on it.')
  end
  local line = vim.fn.line('.') - 1
  local earlier = vim.iter(marks.comments(self.buffer)):find(function(each)
    return each.line == line
  end)
  comment = comment
    or dialog.input(('Comment on line %d:'):format(line + 1), earlier and earlier.text)
  if comment and scratch.is_loaded(self.buffer) then
    marks.set_comment(self.buffer, line, comment)
    self:describe()
  end
end

return Proposal
