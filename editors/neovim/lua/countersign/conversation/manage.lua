-- New, stored and exported conversations, and their agent, model and mode.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local status = require('countersign.status')
local transcript = require('countersign.conversation.transcript')
local workspace = require('countersign.workspace')

local M = {}

local MODES = {
  plan = 'reads only, and ends in a plan to approve',
  confirm = 'each edit and command waits for your decision',
  draft = 'works unprompted on a private copy, which you review once',
  dangerous = 'no prompts and no sandbox; undo still works',
}

---@async
function M.interrupt()
  server.command('countersign.interrupt')
end

---@async
---@param folder? string
function M.new(folder)
  local root = folder and workspace.real(vim.fn.fnamemodify(folder, ':p'))
    or workspace.default_root()
  if vim.fn.isdirectory(root) == 0 then
    async.fail(('There is no folder %s.'):format(folder))
  end
  server.command('countersign.newConversation', { root = server.use_root(root) })
  messages.tell('info', ('A new conversation in %s.'):format(vim.fn.fnamemodify(root, ':~')))
end

--- Makes a conversation the current one. The default is the latest.
---@async
---@param id? string
function M.resume(id)
  server.command('countersign.resume', { conversation = id })
  transcript.open()
end

---@async
---@param prompt string
---@return countersign.HistoryEntry?
local function pick_stored(prompt)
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

---@async
function M.history()
  local entry = pick_stored('Resume a conversation')
  if entry then
    M.resume(entry.id)
  end
end

---@async
function M.delete()
  local entry = pick_stored('Delete a conversation')
  if
    entry and dialog.confirm(entry.title, 'Delete it and its log; your files stay as they are')
  then
    server.command('countersign.delete', { conversation = entry.id })
    messages.tell('info', 'The conversation is deleted.')
  end
end

---@async
---@param title? string
function M.rename(title)
  local conversation = status.conversation()
  title = dialog.required(title, 'Title:', conversation and conversation.title)
  if title then
    server.command('countersign.rename', { title = title })
  end
end

---@async
function M.export()
  require('countersign.setup').open_written(server.command('countersign.export'))
end

--- The current conversation, opened first if there is none.
---@async
---@return countersign.Conversation
local function current()
  if not status.conversation() then
    server.command(
      'countersign.newConversation',
      { root = server.use_root(workspace.default_root()) }
    )
    server.sync_status()
  end
  return assert(status.conversation())
end

---@alias countersign.Setting 'agent'|'model'|'mode'

--- The values that the server offers for a setting.
---@async
---@param setting countersign.Setting
---@return countersign.Choice[]
function M.choices(setting)
  local conversation, choices = status.conversation(), {}
  for _, agent in ipairs(server.request('countersign/agents')) do
    if setting == 'agent' then
      choices[#choices + 1] =
        { label = agent.name, description = agent.unavailable or agent.description }
    elseif conversation and agent.name == conversation.agent then
      return setting == 'model' and agent.models
        or vim.tbl_map(function(mode)
          return { label = mode, description = MODES[mode] }
        end, agent.modes)
    end
  end
  return choices
end

---@async
---@param setting countersign.Setting
---@param value? string
function M.configure(setting, value)
  local conversation = current()
  if not value then
    local choices, other = M.choices(setting), { label = 'Another model…', description = '' }
    choices[#choices + 1] = setting == 'model' and other or nil
    local chosen = dialog.select('Choose the ' .. setting, choices, function(choice)
      local mark = choice.label == conversation[setting] and ' (current)' or ''
      return choice.label .. mark .. (choice.description ~= '' and ': ' .. choice.description or '')
    end)
    value = chosen and dialog.required(chosen ~= other and chosen.label or nil, "The model's name:")
  end
  if value then
    server.command('countersign.configure', { [setting] = value })
    messages.tell('info', ('The %s is now %s.'):format(setting, value))
  end
end

return M
