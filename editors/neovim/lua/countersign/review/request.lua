-- A command, plan, draft or other tool call in a float, with its exact text and its risks.

local float = require('countersign.ui.float')
local keys = require('countersign.ui.keys')
local scratch = require('countersign.ui.scratch')
local status = require('countersign.status')
local text = require('countersign.text')
local views = require('countersign.review.views')

local api = vim.api

local TITLES = {
  command = '%s asks to run a command',
  plan = '%s proposes a plan, which you can edit',
  tool = '%s asks to use a tool',
  draft = '%s has finished a draft',
}
local CHANGES = { added = 'A', modified = 'M', deleted = 'D' }

---@class countersign.Request: countersign.View
---@field private buffer integer
---@field package window? integer
---@field private bindings countersign.Binding[]
---@field private files table<integer, string> The approval of the draft's file on each line.
local Request = {}
Request.__index = Request

---@param approval countersign.Approval
---@return countersign.Row[]
local function rows_of(approval)
  local rows = {} ---@type countersign.Row[]
  for _, warning in ipairs(approval.warnings) do
    rows[#rows + 1] = { '! ' .. warning, 'Warning' }
  end
  if #rows > 0 then
    rows[#rows + 1] = { '' }
  end
  if approval.kind == 'tool' then
    rows[#rows + 1] = { approval.title, 'Title' }
  end
  rows[#rows + 1] = { approval.detail }
  if approval.folder or approval.modelDescription then
    rows[#rows + 1] = { '' }
  end
  if approval.folder then
    rows[#rows + 1] = { 'In ' .. vim.fn.fnamemodify(approval.folder, ':~'), 'Muted' }
  end
  if approval.modelDescription then
    local description = text.one_line(approval.modelDescription)
    rows[#rows + 1] = { 'The model says, unchecked: ' .. description, 'Muted' }
  end
  return rows
end

---@param approval countersign.Approval
---@param bindings countersign.Binding[]
function Request.open(approval, bindings)
  local self = views.find(approval.id, Request)
  if self and not (approval.kind == 'plan' and scratch.is_loaded(self.buffer)) then
    self:dispose()
    self = nil
  end
  if not self then
    self = setmetatable({ approval = approval, buffer = scratch.buffer(), files = {} }, Request)
    self:fill()
    views.add(self)
  end
  float.close(self.window)
  local close = float.close_binding(function()
    return self.window
  end)
  self.bindings = keys.with_help(vim.list_extend({ unpack(bindings) }, { close }))
  self.window = float.open(self.buffer, self:title(), self.bindings)
end

---@private
function Request:fill()
  if self.approval.kind == 'plan' then
    scratch.set_text(self.buffer, self.approval.detail)
    scratch.make_editable(self.buffer)
    vim.bo[self.buffer].filetype = 'markdown'
    return
  end
  if self.approval.kind == 'draft' then
    vim.bo[self.buffer].syntax = 'markdown'
  end
  local rows = {} ---@type countersign.Row[]
  self.files = {}
  for line, file in ipairs(status.files_of(self.approval.id)) do
    local edit = assert(file.edit)
    local flags = edit.conflict and { 'overlaps your changes' } or file.warnings
    local row = ('%s %s  +%d -%d'):format(CHANGES[edit.change], edit.path, edit.added, edit.removed)
    row = #flags > 0 and ('%s  ! %s'):format(row, table.concat(flags, ' ')) or row
    rows[line], self.files[line] =
      { text.one_line(row), #flags > 0 and 'Warning' or 'Info' }, file.id
  end
  rows[#rows + 1] = #rows > 0 and { '' } or nil
  scratch.set_rows(self.buffer, vim.list_extend(rows, rows_of(self.approval)))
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

---@private
---@return boolean
function Request:is_open()
  return self.window ~= nil and api.nvim_win_is_valid(self.window)
end

--- The approval of the draft's file under the cursor.
---@return string?
function Request:file_at_cursor()
  return self.files[vim.fn.line('.')]
end

---@return boolean
function Request:is_current()
  return api.nvim_get_current_buf() == self.buffer
end

function Request:refresh()
  if not self:is_open() then
    return
  end
  if self.approval.kind == 'draft' then
    self.approval = status.approval(self.approval.id) or self.approval
    self:fill()
  end
  float.fit(self.window, self:title(), self.bindings)
end

function Request:withdraw()
  if not self:is_open() then
    if self:amendment().text and not self.void then
      return views.keep_text(self, self.buffer)
    end
    return self:dispose()
  end
  -- Closing now would send the user's next keys to another buffer.
  self.void = true
  self:lock(true)
  float.fit(self.window, self:title(), { self.bindings[#self.bindings - 1] })
end

function Request:dispose()
  views.remove(self)
  float.close(self.window)
  scratch.wipe(self.buffer)
end

---@param locked boolean
function Request:lock(locked)
  if scratch.is_loaded(self.buffer) then
    vim.bo[self.buffer].modifiable = not locked and self.approval.kind == 'plan'
  end
end

---@return countersign.Amendment
function Request:amendment()
  if self.approval.kind ~= 'plan' or not scratch.is_loaded(self.buffer) then
    return {}
  end
  local lines = scratch.lines(self.buffer)
  local is_amended = not vim.deep_equal(lines, text.lines(self.approval.detail))
  return { text = is_amended and table.concat(lines, '\n') or nil }
end

return Request
