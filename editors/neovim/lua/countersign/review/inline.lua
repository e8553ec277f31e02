-- A proposed edit drawn over the real buffer with virtual lines. The buffer's text is not touched.

local files = require('countersign.files')
local keys = require('countersign.ui.keys')
local marks = require('countersign.review.marks')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local text = require('countersign.text')
local views = require('countersign.review.views')

local api = vim.api

local NAMESPACE = api.nvim_create_namespace('countersign.inline')

---@class countersign.Inline: countersign.View
---@field private buffer integer
---@field edit countersign.EditReview
---@field private unmap fun()
---@field private hidden? vim.diagnostic.Filter The diagnostics that the preview stands in for.
local Inline = {}
Inline.__index = Inline

--- Virtual lines do not wrap, so a long one is cut into rows, each padded to the window's edge.
---@param lines string[]
---@param buffer integer
---@return [string, string][][]
local function added_rows(lines, buffer)
  local window = vim.fn.getwininfo(vim.fn.win_findbuf(buffer)[1] or 0)[1]
  local width = math.max(10, window and window.width - window.textoff - 2 or vim.o.columns)
  local tab, rows = (' '):rep(vim.bo[buffer].tabstop), {}
  local fitting = ([[^.\{-}\%%>%dv\|^.*]]):format(width)
  for _, line in ipairs(lines) do
    local rest = vim.fn.strtrans((line:gsub('\t', tab)))
    repeat
      local piece = vim.fn.matchstr(rest:sub(1, width * 8), fitting)
      rows[#rows + 1] = { { piece .. (' '):rep(width + 2), 'CountersignAdded' } }
      rest = rest:sub(math.max(#piece, 1) + 1)
    until rest == ''
  end
  return rows
end

---@async
---@param approval countersign.Approval
---@param bindings countersign.Binding[]
function Inline.open(approval, bindings)
  local earlier = views.find(approval.id, Inline)
  if earlier then
    earlier:dispose()
  end
  files.open(approval.edit.uri)
  local buffer = api.nvim_get_current_buf()
  files.reload(buffer)
  local review = server.request('countersign/review', { id = approval.id })
  local self = setmetatable({ buffer = buffer, approval = approval, edit = review.edit }, Inline)
  self.unmap = keys.borrow(buffer, bindings)
  local diagnostics = { bufnr = buffer, ns_id = server.namespace() }
  if diagnostics.ns_id and vim.diagnostic.is_enabled(diagnostics) then
    self.hidden = diagnostics
    vim.diagnostic.enable(false, diagnostics)
  end
  views.add(self)
  self:show(review)
  self:go_to_undecided(0)

  local hints = vim.tbl_map(function(chunk)
    return chunk[1]
  end, keys.hints(bindings, vim.v.echospace))
  local lines = vim.list_extend({ vim.trim(table.concat(hints)) }, approval.warnings)
  messages.tell(#lines > 1 and 'warning' or 'info', table.concat(lines, '\n! '))
end

---@param review countersign.Review
function Inline:show(review)
  if not self:is_open() or review.approval.edit.conflict then
    self:dispose()
    return
  end
  self.approval, self.edit = review.approval, assert(review.edit)
  api.nvim_buf_clear_namespace(self.buffer, NAMESPACE, 0, -1)
  local proposed, count = text.lines(review.edit.proposed), api.nvim_buf_line_count(self.buffer)
  for position, hunk in ipairs(self.edit.hunks) do
    local start, stop = math.min(hunk.current.start, count), math.min(hunk.current['end'], count)
    local state = marks.STATES[hunk.state]
    api.nvim_buf_set_extmark(self.buffer, NAMESPACE, math.min(start, count - 1), 0, {
      sign_text = state.sign,
      sign_hl_group = state.group,
      virt_text = { { (' %d/%d %s'):format(position, #self.edit.hunks, hunk.state), state.group } },
    })
    if hunk.state ~= 'rejected' then
      if stop > start then
        local removed = { end_row = stop, hl_group = 'CountersignRemoved', hl_eol = true }
        api.nvim_buf_set_extmark(self.buffer, NAMESPACE, start, 0, removed)
      end
      local added = vim.list_slice(proposed, hunk.proposed.start + 1, hunk.proposed['end'])
      api.nvim_buf_set_extmark(self.buffer, NAMESPACE, math.max(stop - 1, 0), 0, {
        virt_lines = added_rows(added, self.buffer),
        virt_lines_above = stop == 0,
      })
    end
  end
end

---@param line? integer The default is the cursor's.
function Inline:go_to_undecided(line)
  self:go_to(marks.next_undecided(self.edit.hunks, 'current', line or vim.fn.line('.') - 1))
end

---@param step 1|-1
function Inline:go_to_hunk(step)
  self:go_to(marks.neighbour(self.edit.hunks, 'current', vim.fn.line('.') - 1, step))
end

---@private
---@param hunk? countersign.Hunk
function Inline:go_to(hunk)
  if hunk and self:is_current() then
    vim.fn.cursor(hunk.current.start + 1, 1)
    -- The new lines are virtual, and Neovim would leave them below the window's edge.
    vim.cmd('normal! zvzz')
    if hunk.current['end'] == 0 then
      -- Lines above the first one are hidden until the window scrolls to them.
      vim.fn.winrestview({ topline = 1, topfill = hunk.proposed['end'] })
    end
  end
end

---@return boolean
function Inline:is_current()
  return api.nvim_get_current_buf() == self.buffer
end

---@return boolean
function Inline:is_open()
  return scratch.is_loaded(self.buffer)
end

function Inline:dispose()
  views.remove(self)
  if api.nvim_buf_is_valid(self.buffer) then
    api.nvim_buf_clear_namespace(self.buffer, NAMESPACE, 0, -1)
    self.unmap()
    if self.hidden then
      vim.diagnostic.enable(true, self.hidden)
    end
  end
end

Inline.withdraw = Inline.dispose

---@return countersign.Hunk?
function Inline:at_cursor()
  return marks.at(self.edit.hunks, 'current', vim.fn.line('.') - 1)
end

return Inline
