-- A command, plan, draft or other tool call in a float, with its exact text and its risks.

local Amendment = require('countersign.review.amendment')
local float = require('countersign.ui.float')
local keys = require('countersign.ui.keys')
local marks = require('countersign.review.marks')
local scratch = require('countersign.ui.scratch')
local status = require('countersign.status')
local text = require('countersign.text')
local transcript = require('countersign.conversation.transcript')
local views = require('countersign.review.views')

local api = vim.api

local TITLES = {
  command = '%s asks to run a command',
  plan = '%s proposes a plan, which you can edit',
  tool = '%s asks for approval',
  draft = '%s has finished a draft',
}
local CHANGES = { added = 'A ', modified = 'M ', deleted = 'D ' }

---@class countersign.Request: countersign.View
---@field private buffer integer
---@field package window? integer
---@field private bindings countersign.Binding[]
---@field private files table<integer, string> The approval of the draft's file on each line.
local Request = {}
Request.__index = Request

---@param file countersign.Approval
---@return countersign.Row
local function file_row(file)
  local edit = assert(file.edit)
  local name = edit.renamedTo and ('R %s → %s'):format(edit.path, edit.renamedTo)
  local row = marks.STATES[edit.state].sign .. ' ' .. (name or CHANGES[edit.change] .. edit.path)
  if edit.state == 'rejected' then
    return { row .. '  rejected: will not land', 'Muted' }
  end
  local flags = edit.conflict and 'overlaps your changes' or table.concat(file.warnings, ' ')
  row = ('%s  +%d -%d'):format(row, edit.added, edit.removed)
  return flags == '' and { row } or { text.one_line(row .. '  ! ' .. flags), 'Warning' }
end

---@param approval countersign.Approval
---@return countersign.Row[] rows
---@return table<integer, string> files
local function rows_of(approval)
  local rows, files, detail = {}, {}, approval.detail
  if approval.kind == 'tool' or approval.kind == 'draft' then
    rows[1] = { approval.title, 'Title' }
  end
  rows[#rows + 1] = marks.origin(approval)
  for _, warning in ipairs(approval.warnings) do
    rows[#rows + 1] = { '! ' .. text.one_line(warning), 'Warning' }
  end
  for _, sentence in ipairs(approval.access) do
    rows[#rows + 1] = { sentence, 'Title' }
  end
  rows[#rows + 1] = #rows > 0 and { '' } or nil
  if approval.kind == 'draft' then
    local offer = approval.actions[1]
    if offer.argument.commits then
      rows[#rows + 1] = { marks.offers({ 'approve' }, { offer }), 'Info' }
    end
    for _, file in ipairs(status.files_of(approval.id)) do
      rows[#rows + 1], files[#rows + 1] = file_row(file), file.id
    end
    -- These rows stand in for the server's own list, which is cut short and cannot be opened.
    detail = '\n' .. vim.trim(((detail .. '\n\n'):gsub('\n\nFiles:\n.-\n\n', '\n\n', 1)))
  end
  rows[#rows + 1] = { detail }
  rows[#rows + 1] = (approval.folder or approval.modelDescription or approval.modelNote) and { '' }
    or nil
  if approval.folder then
    rows[#rows + 1] = { 'In ' .. vim.fn.fnamemodify(approval.folder, ':~'), 'Muted' }
  end
  if approval.modelDescription then
    local description = text.one_line(approval.modelDescription)
    rows[#rows + 1] = { 'The model says, unchecked: ' .. description, 'Muted' }
  end
  if approval.modelNote then
    rows[#rows + 1] = { "The model's note: " .. approval.modelNote, 'Muted' }
  end
  return rows, files
end

---@param approval countersign.Approval
---@param bindings countersign.Binding[]
function Request.open(approval, bindings)
  local self = views.find(approval.id, Request)
  if self and not (self.amendment and scratch.is_loaded(self.buffer)) then
    self:dispose()
    self = nil
  end
  if not self then
    local buffer = scratch.buffer(approval.kind == 'plan' and 'plan' or nil)
    self = setmetatable({ approval = approval, buffer = buffer, files = {} }, Request)
    if approval.kind == 'plan' then
      self.amendment = Amendment.new(self, self.buffer, approval.detail)
      vim.bo[self.buffer].filetype = 'markdown'
    end
    views.add(self)
  end
  self:show({ approval = approval })
  float.close(self.window)
  self.bindings = keys.with_help(vim.list_extend({ unpack(bindings) }, { float.CLOSE }))
  self.window = float.open(self.buffer, self:title(), self.bindings, self:beside())
  vim.fn.cursor(vim.fn.min(vim.tbl_keys(self.files)), 0)
end

---@param review countersign.Review
function Request:show(review)
  if not scratch.is_loaded(self.buffer) then
    return
  elseif not self.amendment then
    local rows, files = rows_of(review.approval)
    local chosen = self:is_current() and self:file_at_cursor()
    self.approval, self.files = review.approval, files
    scratch.set_rows(self.buffer, rows)
    -- A warning that comes or goes must not put another file under the next key.
    if chosen then
      self:go_to_file(chosen.edit.path)
    end
  elseif self.amendment:replace(review.approval.detail) then
    self.approval = review.approval
  end
  if self:is_open() then
    float.fit(self.window, self:title(), self.bindings, self:beside())
  end
end

---@private
---@return string
function Request:title()
  if self.void then
    return 'No longer pending'
  end
  local title, waiting = TITLES[self.approval.kind]:format(self.approval.asker), #status.requests()
  return waiting > 1 and ('%s · %d waiting'):format(title, waiting) or title
end

--- A command is judged by what led up to it, so its float leaves the transcript in view.
---@private
---@return integer?
function Request:beside()
  return self.approval.kind == 'command' and transcript.window() or nil
end

---@return boolean
function Request:is_open()
  return self.window ~= nil and api.nvim_win_is_valid(self.window)
end

--- The approval of the draft's file under the cursor.
---@return countersign.Approval?
function Request:file_at_cursor()
  return status.approval(self.files[vim.fn.line('.')])
end

--- Puts the cursor on one of the draft's files, if that is still listed.
---@param path string
function Request:go_to_file(path)
  for line, id in pairs(self.files) do
    if vim.tbl_get(status.approval(id) or {}, 'edit', 'path') == path then
      vim.fn.cursor(line, 0)
    end
  end
end

---@return boolean
function Request:is_current()
  return api.nvim_get_current_buf() == self.buffer
end

function Request:withdraw()
  if not self:is_open() then
    return self:dispose()
  end
  -- Closing now would send the user's next keys to another buffer.
  self.void, vim.bo[self.buffer].modifiable = true, false
  float.fit(self.window, self:title(), { float.CLOSE }, self:beside())
end

function Request:dispose()
  views.remove(self)
  float.close(self.window)
  if not (self.amendment and self.amendment:close()) then
    scratch.wipe(self.buffer)
  end
end

return Request
