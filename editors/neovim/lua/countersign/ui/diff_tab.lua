-- A tab page with a header above two buffers in diff mode. It touches no other window.

local config = require('countersign.config')
local float = require('countersign.ui.float')
local keys = require('countersign.ui.keys')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local text = require('countersign.text')

local api = vim.api

local GROUP = api.nvim_create_augroup('countersign.diff_tab', {})
local SIDE_BY_SIDE_COLUMNS = 100
--- Enough for the label above a side that has no text.
local EMPTY_WIDTH, EMPTY_HEIGHT = 14, 2

-- Set one by one, since `:diffthis` and `:diffoff` also change the global 'scrollopt'.
local DIFF = {
  diff = true,
  scrollbind = true,
  cursorbind = true,
  wrap = false,
  -- A line that runs off the window must say so.
  list = true,
  listchars = 'extends:›,precedes:‹,tab:  ,trail:·,nbsp:␣',
  foldmethod = 'diff',
  foldenable = true,
  foldlevel = 0,
  foldcolumn = '0',
  conceallevel = 0,
  number = true,
  signcolumn = 'yes',
}

---@class countersign.DiffTab
---@field left integer The buffer with the earlier text.
---@field right integer The buffer with the later text.
---@field header integer
---@field private page integer
---@field private origin integer The window to go back to.
---@field private bindings countersign.Binding[]
---@field private scrollopt string
---@field private stacked boolean
---@field private is_shrunk? boolean Whether the earlier side has given up its room.
---@field private measured? string The texts and the width that were last checked for a hidden change.
local DiffTab = {}
DiffTab.__index = DiffTab

--- Only one is open at a time.
---@type countersign.DiffTab?
local open

function DiffTab.close_open()
  if open then
    open:close()
  end
end

---@param left integer
---@param right integer
---@param bindings countersign.Binding[]
---@return countersign.DiffTab
function DiffTab.open(left, right, bindings)
  messages.clear()
  float.leave()
  DiffTab.close_open()
  local self = setmetatable({ left = left, right = right, scrollopt = vim.o.scrollopt }, DiffTab)
  self.header, self.origin = scratch.buffer('review'), api.nvim_get_current_win()
  self.bindings = keys.with_help(bindings)
  vim.cmd.sbuffer({ count = self.header, mods = { tab = vim.fn.tabpagenr() } })
  self.page = api.nvim_get_current_tabpage()

  local layout = config.options.diff_layout
  self.stacked = layout == 'horizontal' or layout == 'auto' and vim.o.columns < SIDE_BY_SIDE_COLUMNS
  local top = api.nvim_get_current_win()
  local before = api.nvim_open_win(left, false, { split = 'below', win = top })
  local after =
    api.nvim_open_win(right, true, { split = self.stacked and 'below' or 'right', win = before })
  scratch.set_options(top, scratch.PROSE)
  scratch.set_options(top, scratch.MARGIN)
  scratch.set_options(top, {
    winfixheight = true,
    winhighlight = 'WinBar:Normal,WinBarNC:Normal,FoldColumn:Normal',
    statusline = '%#WinSeparator#%=',
    fillchars = 'eob: ,stl:─,stlnc:─',
  })
  scratch.set_options(before, DIFF)
  scratch.set_options(after, DIFF)

  for _, buffer in ipairs({ self.header, left, right }) do
    keys.map(buffer, self.bindings)
    -- In the proposal, `q` still records a macro.
    if not vim.bo[buffer].modifiable then
      keys.map(buffer, { { 'close', 'Close the review', DiffTab.close_open } })
    end
    api.nvim_create_autocmd('BufWinLeave', {
      group = GROUP,
      buffer = buffer,
      callback = function()
        local was_current = self:is_current()
        vim.schedule(function()
          self:close(was_current)
        end)
      end,
    })
  end
  api.nvim_create_autocmd('VimResized', {
    group = GROUP,
    callback = function()
      self:fit_header()
      self:wrap_hidden_change()
    end,
  })
  open = self
  return self
end

---@return boolean
function DiffTab:is_open()
  return open == self
end

---@return boolean
function DiffTab:is_current()
  return self:is_open() and api.nvim_get_current_tabpage() == self.page
end

---@param buffer integer
---@return integer?
function DiffTab:window(buffer)
  return self:is_open() and vim.fn.win_findbuf(buffer)[1] or nil
end

---@package
function DiffTab:fit_header()
  local window = self:window(self.header)
  if not window then
    return
  end
  keys.set_winbar(self.header, '', self.bindings)
  local wanted = math.min(api.nvim_win_text_height(window, {}).all, math.floor(vim.o.lines / 3)) + 1
  if api.nvim_win_get_height(window) ~= wanted then
    api.nvim_win_set_height(window, wanted)
    api.nvim_win_call(window, function()
      vim.cmd.wincmd('=')
    end)
  end
end

--- Gives a new file the room that its empty side has no use for, until that side has text.
---@private
function DiffTab:share_room()
  local window = self:window(self.left)
  local is_empty = window and vim.deep_equal(scratch.lines(self.left), { '' })
  if not window or is_empty == (self.is_shrunk or false) then
    return
  end
  self.is_shrunk = is_empty
  scratch.set_options(window, { [self.stacked and 'winfixheight' or 'winfixwidth'] = is_empty })
  if not is_empty then
    api.nvim_win_call(window, function()
      vim.cmd.wincmd('=')
    end)
  elseif self.stacked then
    api.nvim_win_set_height(window, EMPTY_HEIGHT)
  else
    api.nvim_win_set_width(window, EMPTY_WIDTH)
  end
end

--- Whether a line and its replacement differ only beyond so many columns.
---@param old string[]
---@param new string[]
---@param width integer
---@return boolean
local function hides_change(old, new, width)
  for _, each in ipairs(text.differences(old, new)) do
    local cut_off = {}
    for line = each.old_start + 1, each.new_count > 0 and each.old_start + each.old_count or 0 do
      local start = text.cut(old[line], width)
      cut_off[start] = start ~= old[line] or cut_off[start] or false
    end
    for line = each.new_start + 1, each.old_count > 0 and each.new_start + each.new_count or 0 do
      local start = text.cut(new[line], width)
      if cut_off[start] or cut_off[start] == false and start ~= new[line] then
        return true
      end
    end
  end
  return false
end

--- Wrapped lines put the sides out of step, so they wrap only where a change could not be seen otherwise.
---@package
function DiffTab:wrap_hidden_change()
  local left, right = self:window(self.left), self:window(self.right)
  if not (left and right) then
    return
  end
  local narrower = math.min(api.nvim_win_get_width(left), api.nvim_win_get_width(right))
  -- The numbers, the signs and the mark of a line that runs off take the rest.
  local width = narrower - math.max(4, #tostring(api.nvim_buf_line_count(self.right)) + 1) - 3
  local measured = ('%d %d %d'):format(
    vim.b[self.left].changedtick,
    vim.b[self.right].changedtick,
    width
  )
  if measured == self.measured then
    return
  end
  self.measured = measured
  local is_hidden = api.nvim_win_call(right, function()
    return hides_change(scratch.lines(self.left), scratch.lines(self.right), width)
  end)
  for _, window in ipairs(is_hidden and { left, right } or {}) do
    scratch.set_options(window, { wrap = true, linebreak = true, breakindent = true })
  end
end

--- Sets the header, and the label above each side.
---@param rows countersign.Row[]
---@param left string
---@param right string
function DiffTab:describe(rows, left, right)
  if not self:window(self.header) then
    return
  end
  scratch.set_rows(self.header, rows)
  for buffer, label in pairs({ [self.left] = left, [self.right] = right }) do
    local window = self:window(buffer)
    if window then
      scratch.set_options(window, { winbar = ' ' .. text.for_statusline(label) .. '%<' })
    end
  end
  self:fit_header()
  self:share_room()
  self:wrap_hidden_change()
end

--- Puts the cursor on a zero-based line of the later text.
---@param line integer
function DiffTab:go_to(line)
  local window = self:window(self.right)
  if window then
    api.nvim_set_current_win(window)
    api.nvim_win_set_cursor(window, { math.min(line + 1, api.nvim_buf_line_count(self.right)), 0 })
    local fits = api.nvim_buf_line_count(self.right) <= vim.fn.winheight(window)
    vim.cmd(fits and 'normal! zv' or 'normal! zvzz')
  end
end

---@param go_back? boolean Whether to return to the earlier window. The default is: if this tab is current.
function DiffTab:close(go_back)
  if not self:is_open() then
    return
  end
  go_back = go_back or self:is_current()
  open = nil
  api.nvim_clear_autocmds({ group = GROUP })
  for _, buffer in ipairs({ self.header, self.left, self.right }) do
    for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
      -- The editor's last window cannot close.
      if api.nvim_win_is_valid(window) and not pcall(api.nvim_win_close, window, true) then
        api.nvim_win_set_buf(window, api.nvim_create_buf(true, false))
      end
    end
  end
  -- Closing a diff takes "hor" out of it, although the user's own diffs may need it.
  vim.o.scrollopt = self.scrollopt
  -- The tab is still there if the user opened something else in it.
  if
    go_back
    and not api.nvim_tabpage_is_valid(self.page)
    and api.nvim_win_is_valid(self.origin)
  then
    api.nvim_set_current_win(self.origin)
  end
end

return DiffTab
