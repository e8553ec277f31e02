-- Choosing a stored conversation, and the one that a command acts on.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local server = require('countersign.server')
local status = require('countersign.status')

local M = {}

---@async
---@param prompt string
---@return countersign.HistoryEntry
function M.pick(prompt)
  local history = server.request('countersign/history') ---@type countersign.HistoryEntry[]
  if #history == 0 then
    async.fail('There are no stored conversations in this workspace yet.')
  end
  return dialog.select(prompt, history, function(entry)
    local utc =
      vim.fn.strptime('%Y-%m-%dT%H:%M:%S%z', (entry.updated:gsub('%.%d+', ''):gsub('Z$', '+0000')))
    local parts = { entry.title, entry.agent, os.date('%Y-%m-%d %H:%M', utc) }
    parts[#parts + 1] = entry.id == status.current.current and 'current' or nil
    parts[#parts + 1] = entry.openElsewhere and 'open in another editor' or nil
    return table.concat(parts, ' · ')
  end)
end

--- The conversation in view. With none, the user chooses one to open.
---@async
---@return countersign.Conversation
function M.in_view()
  if server.is_running() then
    server.sync_status()
  end
  if not status.conversation() then
    local entry = M.pick('No conversation is open. Choose one')
    server.command('countersign.resume', { conversation = entry.id })
    server.sync_status()
  end
  return assert(status.conversation())
end

return M
