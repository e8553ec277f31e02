-- A proposed edit in a diff tab, where the user can amend it. It outlives the tab until it is settled.

local Amendment = require('countersign.review.amendment')
local DiffTab = require('countersign.ui.diff_tab')
local keys = require('countersign.ui.keys')
local marks = require('countersign.review.marks')
local scratch = require('countersign.ui.scratch')
local status = require('countersign.status')
local text = require('countersign.text')
local views = require('countersign.review.views')

local api = vim.api

local PROPOSED = { added = 'New file', modified = 'Proposed', deleted = 'Deleted' }

---@class countersign.Proposal: countersign.View
---@field edit countersign.EditReview
---@field amendment countersign.Amendment
---@field buffer integer
---@field tab countersign.DiffTab
local Proposal = {}
Proposal.__index = Proposal

---@param review countersign.Review
---@return countersign.Proposal
local function create(review)
  local self = setmetatable({ approval = review.approval, edit = review.edit }, Proposal)
  self.buffer = scratch.file('proposed', review.approval.edit.path, review.edit.proposed)
  self.amendment = Amendment.new(self, self.buffer, review.edit.proposed)
  views.add(self)
  return self
end

---@param review countersign.Review
---@param bindings countersign.Binding[]
function Proposal.open(review, bindings)
  local self = views.find(review.approval.id, Proposal)
  if self and not scratch.is_loaded(self.buffer) then
    self:dispose()
    self = nil
  end
  self = self or create(review)
  if not self:is_open() then
    local current = scratch.file('current', review.approval.edit.path, self.edit.current)
    self.tab = DiffTab.open(current, self.buffer, bindings)
  elseif not self:is_current() then
    api.nvim_set_current_win(self.tab:window(self.buffer) or 0)
  end
  self:show(review)
  self:go_to_undecided(0)
end

--- Brings the screen up to a review, unless that would disturb the user's typing.
---@param review countersign.Review
function Proposal:show(review)
  if not self.void and self.amendment:replace(review.edit.proposed) then
    self.approval, self.edit = review.approval, review.edit
    marks.draw(self.buffer, self.edit)
    if scratch.is_loaded(self.tab.left) then
      scratch.set_text(self.tab.left, self.edit.current)
    end
  end
  self:describe()
end

---@private
---@return string
function Proposal:position()
  local draft = status.draft_of(self.approval)
  local list = draft and status.files_of(draft) or status.requests()
  for index, approval in ipairs(list) do
    if approval.id == self.approval.id and (draft or #list > 1) then
      return (draft and ' · draft file %d of %d' or ' · %d of %d waiting'):format(index, #list)
    end
  end
  return ''
end

---@private
function Proposal:describe()
  local approval = status.approval(self.approval.id) or self.approval
  local summary = assert(approval.edit)
  local heading = ('%s · %s%s'):format(approval.title, approval.asker, self:position())
  local rows = { { heading, 'Title' } } ---@type countersign.Row[]
  if self.void then
    rows[2] = { 'No longer pending. Nothing here will be written; :q closes it.', 'Error' }
  elseif not status.is_pending(approval) then
    local key = keys.label('reopen') or ':Countersign reopen'
    rows[2] = { ('This file is %s. %s takes that back.'):format(summary.state, key), 'Info' }
  elseif vim.tbl_get(approval.actions, 1, 'lands') then
    local names = summary.conflict and { 'reject' } or { 'approve', 'reject' }
    rows[2] = { 'The last file to decide: ' .. marks.offers(names, approval.actions), 'Info' }
  end
  rows[#rows + 1] = marks.origin(approval)
  if summary.unsaved and not summary.conflict and not self.void then
    rows[#rows + 1] = { 'The file has unsaved changes. They are on both sides.', 'Warning' }
  end
  for _, warning in ipairs(approval.warnings) do
    rows[#rows + 1] = { '! ' .. warning, 'Warning' }
  end
  for _, comment in ipairs(self.edit.comments) do
    rows[#rows + 1] = { ('» Line %d: %s'):format(comment.line + 1, comment.text), 'Comment' }
  end
  if approval.modelNote then
    rows[#rows + 1] = { "The model's note: " .. text.one_line(approval.modelNote), 'Muted' }
  end

  ---@param content string
  ---@return string
  local function ending(content)
    return text.lacks_final_newline(content) and ' · no final newline' or ''
  end
  -- The user may have created the file since the agent proposed to.
  local is_absent = summary.change == 'added' and self.edit.current == ''
  local left = (is_absent and 'No file yet' or 'Current') .. ending(self.edit.current)
  local right = summary.renamedTo and 'Renamed to ' .. summary.renamedTo or PROPOSED[summary.change]
  right = ('%s · %s'):format(right, marks.summary(self.edit.hunks))
  self.tab:describe(rows, left, right .. ending(self.edit.proposed))
end

---@return boolean
function Proposal:is_current()
  local tab = self.tab
  local buffers = tab and tab:is_current() and { self.buffer, tab.left, tab.header }
  return vim.list_contains(buffers or {}, api.nvim_get_current_buf())
end

---@return boolean
function Proposal:is_open()
  return self.tab ~= nil and self.tab:is_open()
end

function Proposal:withdraw()
  if not self.tab:is_current() then
    return self:dispose()
  end
  -- Closing now would send the user's next keys to another buffer.
  self.void = true
  self.amendment:close()
  self:describe()
end

function Proposal:dispose()
  views.remove(self)
  if self:is_current() then
    vim.cmd.stopinsert()
  end
  self.tab:close()
  if not self.amendment:close() then
    scratch.wipe(self.buffer)
  end
end

---@return countersign.Hunk?
---@return countersign.Conflict?
function Proposal:at_cursor()
  local buffer, line = api.nvim_get_current_buf(), vim.fn.line('.') - 1
  local side = buffer == self.buffer and 'proposed' or buffer == self.tab.left and 'current'
  local conflict = side == 'proposed' and marks.at(self.edit.conflicts, side, line) or nil
  return side and marks.at(self.edit.hunks, side, line) or nil, conflict
end

--- Goes to a conflict, or else to the next hunk to decide.
---@param line? integer The default is the cursor's.
function Proposal:go_to_undecided(line)
  local from = line or vim.fn.line('.', self.tab:window(self.buffer) or 0) - 1
  local part = self.edit.conflicts[1] or marks.next_undecided(self.edit.hunks, 'proposed', from)
  part = part or line and self.edit.hunks[1]
  if part and self:is_current() then
    self.tab:go_to(part.proposed.start)
  end
end

---@param step 1|-1
function Proposal:go_to_hunk(step)
  local line = vim.fn.line('.', self.tab:window(self.buffer) or 0) - 1
  local hunk = marks.neighbour(self.edit.hunks, 'proposed', line, step)
  if hunk then
    self.tab:go_to(hunk.proposed.start)
  end
end

return Proposal
