-- `:checkhealth countersign`: the plugin's own checks, then the server's.

local async = require('countersign.async')
local program = require('countersign.program')
local server = require('countersign.server')

local M = {}

function M.check()
  local health = vim.health
  health.start('Plugin')
  health.ok('Neovim ' .. tostring(vim.version()))
  local is_found, found = pcall(program.find)
  if not is_found then
    return health.error((found --[[@as countersign.Failure]]).message)
  end
  health.ok('The server is ' .. found)
  health.info("Its own errors go to Neovim's LSP log, " .. vim.fn.stdpath('log') .. '/lsp.log')

  health.start('Server')
  local checks, failure ---@type countersign.Check[]?, countersign.Failure?
  ---@async
  async.block_on(function()
    checks, failure = server.try_request('countersign/doctor')
  end)
  if not checks then
    local cause = failure and failure.message or 'The server did not answer.'
    return health.error(cause, 'Run `countersign doctor` in a terminal.')
  end
  local report = { info = health.info, warning = health.warn, error = health.error }
  for _, is_detail in ipairs({ false, true }) do
    if is_detail then
      health.start('Details and other agents')
    end
    for _, check in ipairs(checks) do
      if check.detail == is_detail then
        report[check.level](('%s: %s'):format(check.subject, check.message))
      end
    end
  end
end

return M
