-- The Lua API. See `:help countersign-api`.

local M = {}

--- Calls a function of a module that is loaded only now, and reports its failure.
---@param module string
---@param name string
---@param ... any
local function run(module, name, ...)
  require('countersign.async').run(require('countersign.' .. module)[name], ...)
end

--- Sets options. The plugin works without this call.
---@param options? countersign.Options
function M.setup(options)
  local config = require('countersign.config')
  config.set(options or {})
  if config.options.autostart then
    vim.schedule(function()
      run('server', 'ensure_running')
    end)
  end
end

--- Sends a prompt, or opens the prompt buffer if there is none.
---@param prompt? string
---@param attachments? countersign.Attachment[]
function M.ask(prompt, attachments)
  run('conversation.prompt', 'ask', prompt, attachments)
end

--- Opens an approval; by default, the next one.
---@param id? string
function M.review(id)
  run('review', 'open', id)
end

--- Approves the approval on screen. If there is none, it opens the next one instead.
function M.approve()
  run('review', 'approve')
end

--- Rejects the approval on screen, and asks for a reason unless one is given.
---@param reason? string
function M.reject(reason)
  run('review', 'reject', reason)
end

function M.accept_hunk()
  run('review', 'decide_hunk', true)
end

---@param reason? string
function M.reject_hunk(reason)
  run('review', 'decide_hunk', false, reason)
end

function M.interrupt()
  run('conversation.manage', 'interrupt')
end

--- The conversations and pending approvals. It never starts the server.
---@return countersign.Status
function M.status()
  return vim.deepcopy(require('countersign.status').current)
end

--- A few words for a statusline, or an empty string. It never starts the server.
---@return string
function M.statusline()
  return require('countersign.status').line()
end

return M
