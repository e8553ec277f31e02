-- The plugin's own buffers and windows. Their text is never read as a modeline.

local text = require('countersign.text')

local api = vim.api

require('countersign.ui.highlights').define()

local M = {}

local NAMESPACE = api.nvim_create_namespace('countersign.rows')

--- Text, which may span lines, and its highlight group without the prefix.
---@alias countersign.Row { [1]: string, [2]: string? }

--- A read-only buffer that is wiped when hidden.
---@param name? string
---@return integer
function M.buffer(name)
  local buffer = api.nvim_create_buf(false, true)
  local options = vim.bo[buffer]
  options.modeline, options.undofile, options.modifiable = false, false, false
  options.bufhidden, options.undolevels = 'wipe', -1
  if name then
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

--- A buffer with one version of a file, highlighted as that file would be.
---@param side string
---@param path string
---@param content string
---@return integer
function M.file(side, path, content)
  local buffer = M.buffer(side .. '/' .. text.one_line(path))
  M.set_lines(buffer, 0, -1, text.lines(content))
  vim.bo[buffer].filetype = vim.filetype.match({ filename = path, buf = buffer }) or ''
  return buffer
end

---@param buffer integer
---@param rows countersign.Row[]
function M.set_rows(buffer, rows)
  local lines, groups = {}, {}
  for _, row in ipairs(rows) do
    for _, line in ipairs(text.lines(row[1])) do
      lines[#lines + 1] = line
      groups[#lines] = row[2]
    end
  end
  api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  M.set_lines(buffer, 0, -1, lines)
  for line, group in pairs(groups) do
    local mark = { end_col = #lines[line], hl_group = 'Countersign' .. group }
    api.nvim_buf_set_extmark(buffer, NAMESPACE, line - 1, 0, mark)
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

return M
