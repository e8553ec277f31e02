-- Where the transcript's window goes, and how large it is, for the size of the terminal.

local config = require('countersign.config')
local scratch = require('countersign.ui.scratch')

local api = vim.api

local M = {}

local BESIDE_COLUMNS, WIDEST, SHARE = 120, 80, 0.4

---@return vim.api.keyset.win_config
local function wanted()
  local position = config.options.transcript_position
  if position == 'auto' then
    position = vim.o.columns >= BESIDE_COLUMNS and 'right' or 'below'
  end
  local is_below = position == 'below'
  return {
    split = position --[[@as 'right'|'left'|'below']],
    win = -1,
    width = not is_below and math.min(WIDEST, math.floor(vim.o.columns * SHARE)) or nil,
    height = is_below and math.floor(vim.o.lines * SHARE) or nil,
  }
end

---@param window integer
---@param place vim.api.keyset.win_config
local function hold(window, place)
  vim.w[window].countersign_place = place
  -- Neovim 0.10 can ignore the size that a split is opened with.
  if place.width then
    api.nvim_win_set_width(window, place.width)
  else
    api.nvim_win_set_height(window, place.height)
  end
  scratch.set_options(
    window,
    { winfixwidth = place.width ~= nil, winfixheight = place.height ~= nil }
  )
  -- A split with a size takes all of its room from the next window, whatever 'equalalways' says.
  if vim.o.equalalways then
    vim.cmd(place.width and 'horizontal wincmd =' or 'vertical wincmd =')
  end
end

---@param buffer integer
---@return integer window
function M.open(buffer)
  local place = wanted()
  local window = api.nvim_open_win(buffer, false, place)
  hold(window, place)
  -- A fixed size belongs to the window, so a file that is opened there would keep it.
  scratch.on(buffer, 'BufWinLeave', function()
    if api.nvim_win_is_valid(window) then
      scratch.set_options(window, { winfixwidth = false, winfixheight = false })
    end
  end)
  return window
end

--- Whether another window, such as the prompt's, shares the column of this one.
---@param window integer
---@return boolean
local function shares_column(window)
  return api.nvim_win_call(window, function()
    return vim.fn.winnr('j') ~= vim.fn.winnr('k')
  end)
end

--- Follows a change in the terminal's size. The window's own size is fixed, so the files would bear all of it.
---@param window integer It must be in the current tab page.
---@return boolean changed
function M.adapt(window)
  local before, place = vim.w[window].countersign_place, wanted()
  if not before or vim.deep_equal(before, place) or vim.fn.getcmdwintype() ~= '' then
    return false
  end
  local is_moving = before.split ~= place.split
  if is_moving and before.width and shares_column(window) then
    -- Moving would leave the whole column to the other window.
    place = { split = before.split, win = -1, width = math.floor(vim.o.columns * SHARE) }
  elseif is_moving and not pcall(api.nvim_win_set_config, window, place) then
    -- Neovim cannot move the only window, or split a screen that is too small.
    return false
  end
  hold(window, place)
  return true
end

return M
