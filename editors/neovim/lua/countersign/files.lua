-- Keeps the user's buffers in step with files that the server writes.

local messages = require('countersign.ui.messages')
local status = require('countersign.status')
local text = require('countersign.text')
local workspace = require('countersign.workspace')

local api = vim.api

local M = {}

--- Reads a buffer's file again as one undoable change, and never prompts.
---@param buffer integer
---@param is_empty boolean
local function read_again(buffer, is_empty)
  local undoreload = vim.o.undoreload
  vim.o.undoreload = -1
  local answer = api.nvim_create_autocmd('FileChangedShell', {
    buffer = buffer,
    callback = function()
      vim.v.fcs_choice = 'edit'
    end,
  })
  local ok, problem = pcall(api.nvim_buf_call, buffer, function()
    -- `:checktime` prompts about a file that did not exist when its buffer was opened.
    vim.cmd(is_empty and 'silent edit' or ('silent checktime %d'):format(buffer))
  end)
  pcall(api.nvim_del_autocmd, answer)
  vim.o.undoreload = undoreload
  if not ok then
    messages.tell('warning', ('A buffer could not be reloaded: %s'):format(problem))
  end
end

---@param buffer integer
---@return vim.fn.getmarklist.ret.item[]
local function marks_in(buffer)
  return vim.tbl_filter(function(mark)
    return mark.pos[1] == buffer and mark.mark:match("^'[%a<>]$") ~= nil
  end, vim.list_extend(vim.fn.getmarklist(buffer), vim.fn.getmarklist()))
end

--- Reloads an unmodified buffer. Its cursors and marks stay with their text.
---@param buffer integer
function M.reload(buffer)
  if vim.bo[buffer].modified or not vim.uv.fs_stat(api.nvim_buf_get_name(buffer)) then
    return
  end
  local before, marks, views = api.nvim_buf_get_lines(buffer, 0, -1, true), marks_in(buffer), {}
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    views[window] = api.nvim_win_call(window, vim.fn.winsaveview)
  end

  read_again(buffer, #before == 1 and before[1] == '')

  local after = api.nvim_buf_get_lines(buffer, 0, -1, true)
  local differences = text.differences(before, after)
  for _, mark in ipairs(marks) do
    local line = math.min(text.follow(differences, mark.pos[2]), #after)
    api.nvim_buf_set_mark(buffer, mark.mark:sub(2), line, math.max(mark.pos[3] - 1, 0), {})
  end
  for window, view in pairs(views) do
    view.lnum = text.follow(differences, view.lnum)
    view.topline = view.topline == 1 and 1 or text.follow(differences, view.topline)
    api.nvim_win_call(window, function()
      vim.fn.winrestview(view)
    end)
  end
end

---@param uri string
---@return string
function M.name(uri)
  return vim.fn.fnamemodify(vim.uri_to_fname(uri), ':~:.')
end

---@param change countersign.FilesChanged
function M.changed(change)
  local buffers, gone = workspace.file_buffers(), {}
  for _, uri in ipairs(change.uris) do
    local buffer = buffers[workspace.path_of(uri)]
    if buffer and not vim.uv.fs_stat(vim.uri_to_fname(uri)) then
      -- Neovim itself tells of a hidden buffer's missing file, when the user comes back to it.
      local is_in_use = vim.bo[buffer].modified or #vim.fn.win_findbuf(buffer) > 0
      gone[#gone + 1] = is_in_use and M.name(uri) or nil
    elseif buffer and vim.bo[buffer].modified then
      local message = '%s changed on disk. Your unsaved changes are kept, so it was not reloaded.'
      messages.tell('warning', message:format(M.name(uri)))
    elseif buffer then
      M.reload(buffer)
    end
  end
  if #gone > 0 then
    local message = 'Deleted or moved on disk, but still open here: %s'
    messages.tell('warning', message:format(table.concat(gone, ', ')), true)
  end
  status.emit('FilesChanged', change)
end

--- Saves exactly what was reviewed: no formatter runs.
---@param uris string[]
function M.save_as_is(uris)
  for _, buffer in pairs(vim.tbl_map(workspace.buffer_of, uris)) do
    local saved, problem
    api.nvim_buf_call(buffer, function()
      saved, problem = pcall(api.nvim_command, 'silent noautocmd update')
    end)
    local uri = vim.uri_from_bufnr(buffer)
    if not saved or vim.bo[buffer].modified then
      local message = '%s was not saved, so nothing was done. %s'
      error({ message = message:format(M.name(uri), problem or '') })
    end
    require('countersign.server').notify('textDocument/didSave', { textDocument = { uri = uri } })
  end
end

--- Shows a file in a window that holds files, or in a new one.
---@param uri string
---@param line? integer Zero-based.
function M.open(uri, line)
  local buffer = workspace.buffer_of(uri) or vim.uri_to_bufnr(uri)
  local windows = { vim.fn.bufwinid(buffer), api.nvim_get_current_win() }
  local window = vim
    .iter(vim.list_extend(windows, api.nvim_tabpage_list_wins(0)))
    :find(function(each)
      return each ~= -1
        and vim.bo[api.nvim_win_get_buf(each)].buftype == ''
        and not vim.wo[each].diff
    end)
  if window then
    api.nvim_set_current_win(window)
    vim.cmd.buffer({ count = buffer, mods = { hide = true } })
  else
    vim.cmd.sbuffer({ count = buffer, mods = { tab = vim.fn.tabpagenr() } })
  end
  vim.bo[buffer].buflisted = true
  if line then
    api.nvim_win_set_cursor(0, { math.min(line + 1, api.nvim_buf_line_count(buffer)), 0 })
  end
end

return M
