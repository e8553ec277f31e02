-- A page of the server's in a window that was showing something else, with a key that goes back.

local keys = require('countersign.ui.keys')

local api = vim.api

local M = {}

--- Notes what is on screen. Call the result once the page is the current buffer.
---@return fun(afterwards?: async fun())
function M.begin()
  local origin, shown = api.nvim_get_current_win(), {}
  for _, window in ipairs(api.nvim_list_wins()) do
    shown[window] = api.nvim_win_get_buf(window)
  end
  return function(afterwards)
    local window, page = api.nvim_get_current_win(), api.nvim_get_current_buf()
    -- A page that was opened again keeps its first way back.
    if shown[window] == page then
      return
    end
    ---@async
    local function leave()
      local earlier = api.nvim_get_current_win() == window and shown[window]
      if earlier and api.nvim_buf_is_valid(earlier) then
        vim.cmd.buffer({ count = earlier, mods = { hide = true } })
      end
      -- This closes any window that has nothing to go back to.
      if not vim.bo[page].modified then
        api.nvim_buf_delete(page, {})
      end
      if api.nvim_win_is_valid(origin) then
        api.nvim_set_current_win(origin)
      end
      if afterwards then
        afterwards()
      end
    end
    keys.map(page, { { 'close', 'Go back', leave } })
  end
end

return M
