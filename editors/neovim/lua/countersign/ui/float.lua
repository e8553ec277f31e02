-- A centred floating window, opened at the user's request.

local keys = require('countersign.ui.keys')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local text = require('countersign.text')

local api = vim.api

local M = {}

local WIDTH, NARROWEST = 90, 50

--- What each open float was last fitted with.
---@type table<integer, { title: string, bindings: countersign.Binding[], beside?: integer }>
local fitted = {}

--- The wider stretch of columns to one side of a window, or all of them if that is too narrow.
---@param beside? integer
---@return integer first
---@return integer count
local function free_columns(beside)
  if not (beside and api.nvim_win_is_valid(beside)) then
    return 0, vim.o.columns
  end
  local left = api.nvim_win_get_position(beside)[2]
  local right = left + api.nvim_win_get_width(beside)
  if math.max(left, vim.o.columns - right) < NARROWEST then
    return 0, vim.o.columns
  elseif left > vim.o.columns - right then
    return 0, left
  end
  return right, vim.o.columns - right
end

--- Sizes a float to its text, and sets its title and key hints.
---@param window integer
---@param title string
---@param bindings countersign.Binding[]
---@param beside? integer A window to leave uncovered, if there is room next to it.
function M.fit(window, title, bindings, beside)
  fitted[window] = { title = title, bindings = bindings, beside = beside }
  local first, columns = free_columns(beside)
  local width = math.max(1, math.min(WIDTH, columns - 2))
  api.nvim_win_set_width(window, width)
  local needed = api.nvim_win_text_height(window, {}).all
  local height = math.max(1, math.min(needed, vim.o.lines - 6))
  local more = needed > height and (' (%d lines: scroll for the rest)'):format(needed) or ''
  local hints = keys.hints(bindings, width)
  api.nvim_win_set_config(window, {
    relative = 'editor',
    width = width,
    height = height,
    row = math.floor((vim.o.lines - height) / 2) - 2,
    col = first + math.floor((columns - width) / 2) - 1,
    title = { { (' %s%s '):format(text.one_line(title), more), 'CountersignTitle' } },
    footer = #hints > 0 and hints or '',
  })
end

local group = api.nvim_create_augroup('countersign.float', {})
api.nvim_create_autocmd('WinClosed', {
  group = group,
  callback = function(event)
    fitted[tonumber(event.match) or 0] = nil
  end,
})
api.nvim_create_autocmd('VimResized', {
  group = group,
  callback = function()
    for window, last in pairs(fitted) do
      -- `WinClosed` does not come for a window that another autocommand closes.
      if api.nvim_win_is_valid(window) and api.nvim_win_get_config(window).relative ~= '' then
        M.fit(window, last.title, last.bindings, last.beside)
      end
    end
  end,
})

---@param window? integer
function M.close(window)
  if window and api.nvim_win_is_valid(window) then
    api.nvim_win_close(window, true)
  end
end

--- Closes the current window if it is one of these floats.
function M.leave()
  if vim.w.countersign_float then
    M.close(0)
  end
end

---@type countersign.Binding
M.CLOSE = { 'close', 'Close this window', M.leave, hint = 'close' }

--- Opens and enters a float, which closes when the user goes to an ordinary window.
---@param buffer integer
---@param title string
---@param bindings countersign.Binding[]
---@param beside? integer A window to leave uncovered, if there is room next to it.
---@return integer window
function M.open(buffer, title, bindings, beside)
  messages.clear()
  local window = api.nvim_open_win(buffer, true, {
    relative = 'editor',
    row = 0,
    col = 0,
    width = 1,
    height = 1,
    style = 'minimal',
    border = 'rounded',
  })
  vim.w[window].countersign_float = true
  scratch.set_options(window, scratch.PROSE)
  scratch.set_options(window, scratch.MARGIN)
  scratch.set_options(window, { winbar = '', winhighlight = 'FoldColumn:NormalFloat' })
  keys.map(buffer, bindings)
  M.fit(window, title, bindings, beside)
  api.nvim_create_autocmd('WinEnter', {
    callback = function()
      if api.nvim_win_get_config(0).relative == '' then
        vim.schedule(function()
          M.close(window)
        end)
        return true
      end
    end,
  })
  return window
end

--- Shows read-only text.
---@param title string
---@param rows countersign.Row[]
---@param close? countersign.Binding Takes the place of the key that only closes it.
function M.show(title, rows, close)
  local buffer = scratch.buffer()
  scratch.set_rows(buffer, rows)
  M.open(buffer, title, { close or M.CLOSE })
end

return M
