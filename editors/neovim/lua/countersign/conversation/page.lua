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

--- Folds an entry in the current window.
--- 'foldexpr' would not do: Neovim skips it for text that comes while the user is in Insert mode.
---@param entry countersign.Entry
---@param is_open? boolean
local function fold(entry, is_open)
  if (entry.folded or 0) > 1 then
    local range = { entry.start + 1, entry.start + entry.folded }
    vim.cmd.fold({ range = range, mods = { emsg_silent = true } })
    if is_open then
      vim.cmd.foldopen({ range = range, mods = { emsg_silent = true } })
    end
  end
end

--- Notes how a window shows an entry, and returns a function that shows its new lines the same way.
---@param window integer
---@param entry countersign.Entry
---@return fun()
local function remember(window, entry)
  local last = entry.start + #entry.rows
  local view, is_open
  vim.api.nvim_win_call(window, function()
    view = vim.fn.winsaveview()
    is_open = (entry.folded or 0) > 1 and vim.fn.foldclosed(entry.start + 1) == -1
  end)
  return function()
    vim.api.nvim_win_call(window, function()
      fold(entry, is_open)
      if view.lnum > entry.start and view.lnum <= last then
        vim.fn.winrestview({ lnum = math.min(view.lnum, entry.start + #entry.rows), col = view.col })
      end
      -- Until they were folded, the lines may have scrolled the window.
      if view.topline <= math.min(last, entry.start + #entry.rows) then
        vim.fn.winrestview({ topline = view.topline, skipcol = view.skipcol })
      end
    end)
  end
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
  local restorers = vim.tbl_map(function(window)
    return remember(window, entry)
  end, vim.fn.win_findbuf(self.buffer))
  local was_folded = entry.folded or 0
  entry.item, entry.rows, entry.folded, entry.small_edit = item, new, folded, small_edit
  for later = index + 1, #self.entries do
    self.entries[later].start = self.entries[later].start + #new - #old
  end

  local same = 0
  while
    is_plain
    and was_folded == 0
    and same < #old - 1
    and vim.deep_equal(old[same + 1], new[same + 1])
  do
    same = same + 1
  end
  local changed = vim.list_slice(new, same + 1)
  local last = entry.start + #old - was_folded
  if was_folded > 0 then
    -- A fold outlives lines that are replaced, but not lines that are deleted.
    scratch.set_rows(self.buffer, {}, entry.start, entry.start + was_folded)
  elseif #old == 0 then
    -- Unlike `nvim_buf_set_lines`, this pushes down a fold that starts here rather than stretching it.
    vim.bo[self.buffer].modifiable = true
    vim.fn.appendbufline(self.buffer, entry.start, '')
    vim.bo[self.buffer].modifiable, last = false, last + 1
  end
  scratch.set_rows(self.buffer, changed, entry.start + same, last)
  for _, restore in ipairs(restorers) do
    restore()
  end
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

--- Gives a new window its folds, in place of any that it inherited.
---@param window integer
function Page:fold_all(window)
  vim.api.nvim_win_call(window, function()
    vim.cmd('normal! zE')
    for _, entry in ipairs(self.entries) do
      fold(entry)
    end
  end)
end

return Page
