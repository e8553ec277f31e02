-- The transcript items in a buffer. A change rewrites only the lines that differ.

local keys = require('countersign.ui.keys')
local render = require('countersign.conversation.render')
local scratch = require('countersign.ui.scratch')

local HINTS = vim.api.nvim_create_namespace('countersign.page')
local ON_PROMPT = { { 'rewind', hint = 'rewind' }, { 'fork', hint = 'fork' } }
local ON_WAITING = { { 'stop', hint = 'withdraw' } }

---@class countersign.Entry
---@field item countersign.Item
---@field start integer Its zero-based first line.
---@field rows countersign.Row[] One for each line.
---@field folded? integer How many of the first are a fold.
---@field small_edit? countersign.Approval The pending edit whose diff they show.

--- The buffer ends with one empty line after the last entry.
---@class countersign.Page
---@field buffer integer
---@field entries countersign.Entry[] In the order of their ids.
local Page = {}
Page.__index = Page

---@param buffer integer
---@return countersign.Page
function Page.new(buffer)
  scratch.set_rows(buffer, {})
  vim.api.nvim_buf_clear_namespace(buffer, HINTS, 0, -1)
  return setmetatable({ buffer = buffer, entries = {} }, Page)
end

--- The index of the last entry of which `holds` is true, given that it is true of all before it.
---@private
---@param holds fun(entry: countersign.Entry): boolean
---@return integer
function Page:last_where(holds)
  local low, high = 0, #self.entries
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if holds(self.entries[middle]) then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

---@param line integer One-based.
---@return countersign.Entry?
function Page:at(line)
  return self.entries[self:last_where(function(entry)
    return entry.start < line
  end)]
end

---@param id integer
---@return countersign.Item?
---@return integer index Where it is, or the index of the entry before its place.
function Page:find(id)
  local index = self:last_where(function(entry)
    return entry.item.id <= id
  end)
  local entry = self.entries[index]
  return entry and entry.item.id == id and entry.item or nil, index
end

--- Adds an item, or replaces the one with its id.
---@param item countersign.Item
---@param small_edit? countersign.Approval
function Page:put(item, small_edit)
  local known, index = self:find(item.id)
  if not known then
    local previous = self.entries[index]
    local start = previous and previous.start + #previous.rows or 0
    index = index + 1
    table.insert(self.entries, index, { item = item, start = start, rows = {} })
  end
  local entry = self.entries[index]
  local above = self.entries[index - 1] and self.entries[index - 1].item
  local is_apart = item.within and above and (above.within or above.id) ~= item.within
  local head = is_apart and self:find(item.within) or nil
  local old, new, folded = entry.rows, render.item(item, head and head.text, small_edit)
  local is_plain = folded == 0 and item.kind == 'text'
  entry.item, entry.rows, entry.folded, entry.small_edit = item, new, folded, small_edit
  for later = index + 1, #self.entries do
    self.entries[later].start = self.entries[later].start + #new - #old
  end

  local same = 0
  while is_plain and same < #old and vim.deep_equal(old[same + 1], new[same + 1]) do
    same = same + 1
  end
  local changed = vim.list_slice(new, same + 1)
  scratch.set_rows(self.buffer, changed, entry.start + same, entry.start + #old)
  if item.kind == 'prompt' then
    local hints = {
      id = item.id,
      virt_text = keys.hints(item.delivery == 'waiting' and ON_WAITING or ON_PROMPT, math.huge),
    }
    vim.api.nvim_buf_set_extmark(self.buffer, HINTS, entry.start, 0, hints)
  end
end

--- Removes the item with this id, and all later ones.
---@param id integer
function Page:drop_from(id)
  local _, kept = self:find(id - 1)
  local first, last = self.entries[kept + 1], self.entries[#self.entries]
  if first then
    vim.api.nvim_buf_clear_namespace(self.buffer, HINTS, first.start, -1)
    scratch.set_rows(self.buffer, {}, first.start, last.start + #last.rows)
    self.entries = vim.list_slice(self.entries, 1, kept)
  end
end

--- The value of 'foldexpr'.
---@param line integer
---@return string
function Page:fold_level(line)
  local entry = self:at(line)
  if not (entry and (entry.folded or 0) > 1 and line <= entry.start + entry.folded) then
    return '0'
  end
  return line == entry.start + 1 and '>1' or '1'
end

return Page
