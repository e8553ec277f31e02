-- Gives `:w` a meaning in a buffer that has no file.

local scratch = require('countersign.ui.scratch')

local M = {}

local WRITES = { write = true, wq = true, xit = true, exit = true, update = true }

--- Whether a command line does no more than write the whole buffer to its own name, and perhaps quit.
---@param line string
---@return boolean
local function is_plain_write(line)
  local ok, command = pcall(vim.api.nvim_parse_cmd, line, {})
  return ok and WRITES[command.cmd] == true and #command.args == 0 and #(command.range or {}) == 0
end

--- Calls `written` after the user has entered `:w`, `:wq` or `:x` in a buffer.
--- The buffer is writable for that one command, so `:wall` and autosave plugins pass it by, and `:q` never objects.
---@param buffer integer
---@param written fun()
function M.on_write(buffer, written)
  local options = vim.bo[buffer]
  scratch.on(buffer, 'CmdlineLeave', function(event)
    if event.file == ':' and not vim.v.event.abort and is_plain_write(vim.fn.getcmdline()) then
      options.buftype, options.modified = 'acwrite', true
      vim.schedule(function()
        if scratch.is_loaded(buffer) then
          options.buftype = 'nofile'
        end
      end)
    end
  end)
  vim.api.nvim_create_autocmd('BufWriteCmd', {
    -- A buffer-local handler would also take over `:w FILE`.
    pattern = vim.api.nvim_buf_get_name(buffer),
    group = vim.api.nvim_create_augroup('countersign.writing.' .. vim.fn.bufname(buffer), {}),
    callback = function()
      options.modified = false
      -- `:wq` has yet to close its window, and would close another if this one were gone.
      vim.schedule(written)
    end,
  })
end

return M
