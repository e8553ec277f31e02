-- The commands that the agent has running: stopping them, and opening their output or their address.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local setup = require('countersign.setup')
local status = require('countersign.status')

local M = {}

---@param target countersign.ItemRef
---@return boolean
local function is_running(target)
  for _, conversation in ipairs(status.current.conversations) do
    for _, command in ipairs(conversation.commands) do
      if conversation.id == target.conversation and command.item == target.item then
        return true
      end
    end
  end
  return false
end

---@async
---@param target countersign.ItemRef
function M.show_output(target)
  setup.open_document({ what = 'output', conversation = target.conversation, item = target.item })
  vim.api.nvim_win_set_cursor(0, { vim.api.nvim_buf_line_count(0), 0 })
  -- The page never grows, which looks like a command that hangs.
  if is_running(target) then
    messages.tell('info', 'This is the output so far. Open it again for more.')
  end
end

--- Lists what can be done with each of them.
---@async
function M.manage()
  local items = {}
  for _, conversation in ipairs(status.current.conversations) do
    for _, command in ipairs(conversation.commands) do
      local target = { conversation = conversation.id, item = command.item }
      items[#items + 1] =
        { 'Show the output of ' .. command.title, async.bind(M.show_output, target) }
      for _, address in ipairs(command.addresses) do
        items[#items + 1] = { 'Open ' .. address, async.bind(vim.ui.open, 'http://' .. address) }
      end
      items[#items + 1] =
        { 'Stop ' .. command.title, async.bind(server.command, 'countersign.stop', target) }
    end
  end
  if #items == 0 then
    async.fail('The agent has no command running.')
  end
  dialog.menu('Running commands', items)
end

return M
