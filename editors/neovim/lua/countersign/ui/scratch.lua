-- The plugin's own buffers and windows. Their text is never read as a modeline.

local text = require('countersign.text')

local api = vim.api

require('countersign.ui.highlights').define()

local M = {}

local NAMESPACE = api.nvim_create_namespace('countersign.rows')

--- A read-only buffer that is wiped when hidden.
---@param name? string
---@return integer
function M.buffer(name)
  local buffer = api.nvim_create_buf(false, true)
  local options = vim.bo[buffer]
  options.modeline, options.undofile, options.modifiable = false, false, false
  options.bufhidden, options.undolevels = 'wipe', -1
  if name then
    vim.b[buffer].countersign_live = true
    local full = 'countersign://' .. name
    api.nvim_buf_set_name(buffer, vim.fn.bufexists(full) == 0 and full or full .. ' ' .. buffer)
  end
  return buffer
end

--- Lets the user type in a buffer. What it holds now cannot be undone.
---@param buffer integer
function M.make_editable(buffer)
  local options = vim.bo[buffer]
  options.modifiable, options.modified = true, false
  options.bufhidden, options.undolevels = 'hide', vim.go.undolevels
end

--- Handles a buffer's events for as long as it exists.
---@param buffer integer
---@param events vim.api.keyset.events|vim.api.keyset.events[]
---@param callback fun(event: vim.api.keyset.create_autocmd.callback_args)
function M.on(buffer, events, callback)
  api.nvim_create_autocmd(events, { buffer = buffer, callback = callback })
end

---@param buffer? integer
---@return boolean
function M.is_loaded(buffer)
  return buffer ~= nil and api.nvim_buf_is_loaded(buffer)
end

---@param buffer? integer
function M.wipe(buffer)
  if buffer and api.nvim_buf_is_valid(buffer) then
    api.nvim_buf_delete(buffer, { force = true })
  end
end

--- A session file brings back one of these buffers by its name alone, as an empty window that does nothing.
---@param buffer integer
function M.wipe_if_restored(buffer)
  if api.nvim_buf_is_valid(buffer) and not vim.b[buffer].countersign_live then
    M.wipe(buffer)
  end
end

---@param buffer integer
---@param first integer
---@param last integer
---@param lines string[]
function M.set_lines(buffer, first, last, lines)
  local modifiable = vim.bo[buffer].modifiable
  vim.bo[buffer].modifiable = true
  api.nvim_buf_set_lines(buffer, first, last, false, lines)
  vim.bo[buffer].modifiable = modifiable
end

---@param buffer integer
---@return string[]
function M.lines(buffer)
  return api.nvim_buf_get_lines(buffer, 0, -1, true)
end

--- Changes only the lines that differ, so that the cursor and extmarks stay with the rest.
---@param buffer integer
---@param content string
function M.set_text(buffer, content)
  local lines = text.lines(content)
  local differences = text.differences(M.lines(buffer), lines)
  for index = #differences, 1, -1 do
    local each = differences[index]
    local new = vim.list_slice(lines, each.new_start + 1, each.new_start + each.new_count)
    M.set_lines(buffer, each.old_start, each.old_start + each.old_count, new)
  end
  vim.bo[buffer].modified = false
end

--- A buffer with one version of a file, highlighted as that file would be. Its name ends with the side,
--- since many tablines and statuslines show only the end.
---@param side string
---@param path string
---@param content string
---@return integer
function M.file(side, path, content)
  local buffer = M.buffer(('%s/%s (%s)'):format(side, text.one_line(path), side))
  M.set_lines(buffer, 0, -1, text.lines(content))
  vim.bo[buffer].filetype = vim.filetype.match({ filename = path, buf = buffer }) or ''
  return buffer
end

--- Replaces the zero-based lines from `first` up to `last`, which by default are all.
---@param buffer integer
---@param rows countersign.Row[]
---@param first? integer
---@param last? integer
function M.set_rows(buffer, rows, first, last)
  first, last, rows = first or 0, last or -1, text.split_rows(rows)
  local lines = vim.tbl_map(function(row)
    return row[1]
  end, rows)
  if first ~= last then
    api.nvim_buf_clear_namespace(buffer, NAMESPACE, first, last)
  end
  M.set_lines(buffer, first, last, lines)
  for index, row in ipairs(rows) do
    if row[2] then
      local mark = { end_col = #row[1], hl_group = 'Countersign' .. row[2] }
      api.nvim_buf_set_extmark(buffer, NAMESPACE, first + index - 1, 0, mark)
    end
  end
end

--- Sets options for the buffer now in a window, so that no other buffer inherits them.
---@param window integer
---@param options table<string, any>
function M.set_options(window, options)
  for name, value in pairs(options) do
    api.nvim_set_option_value(name, value, { win = window, scope = 'local' })
  end
end

--- Options for a window of prose, whatever window it was split from.
M.PROSE = {
  number = false,
  relativenumber = false,
  signcolumn = 'no',
  statuscolumn = '',
  foldcolumn = '0',
  foldenable = false,
  colorcolumn = '',
  cursorline = false,
  list = false,
  spell = false,
  conceallevel = 0,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  fillchars = 'eob: ,fold: ',
}

--- A margin of one column. That of 'statuscolumn' has no width until it is drawn, so text would measure too short.
M.MARGIN = { foldcolumn = '1', foldmethod = 'manual' }

return M
