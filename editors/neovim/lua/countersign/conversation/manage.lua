-- New, stored and exported conversations, and their agent, model and mode.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local setup = require('countersign.setup')
local status = require('countersign.status')
local stored = require('countersign.conversation.stored')
local transcript = require('countersign.conversation.transcript')
local views = require('countersign.review.views')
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
  views.flush()
  server.command('countersign.interrupt')
end

---@async
function M.compact()
  server.command('countersign.compact', { conversation = stored.in_view().id })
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
function M.history()
  M.resume(stored.pick('Resume a conversation').id)
end

---@async
function M.delete()
  local entry = stored.pick('Delete a conversation')
  dialog.confirm(entry.title, 'Delete it and its log; your files and exports stay')
  server.command('countersign.delete', { conversation = entry.id })
  messages.tell('info', 'The conversation is deleted.')
end

---@async
---@param title? string
function M.rename(title)
  -- With nothing to ask, nothing is waited for, so a command that follows in a script cannot overtake this one.
  if title and status.conversation() then
    server.command('countersign.rename', { title = title })
    return
  end
  local conversation = stored.in_view()
  title = title or dialog.required('Title:', conversation.title)
  server.command('countersign.rename', { conversation = conversation.id, title = title })
end

--- Lets the conversation work in another folder too.
---@async
---@param folder? string
function M.include(folder)
  local conversation = stored.in_view()
  folder = vim.fn.fnamemodify(folder or dialog.required('Folder:'), ':p')
  server.command('countersign.include', { conversation = conversation.id, folder = folder })
  messages.tell('info', 'This conversation now takes in ' .. folder)
end

---@async
function M.continue_in_terminal()
  local request = { conversation = stored.in_view().id }
  local line = server.command('countersign.continueInTerminal', request).line ---@type string
  vim.fn.setreg('"', line)
  messages.tell('info', 'Run this in a terminal. It is yanked.\n' .. line)
end

--- Saves the conversation as Markdown, and opens that.
---@async
---@param file? string The default is a new file in the server's state folder.
function M.export(file)
  local request = { conversation = stored.in_view().id } ---@type countersign.Export
  if file then
    -- Completion escapes the characters that are special on the command line.
    local path = vim.fn.fnamemodify((file:gsub('\\(.)', '%1')), ':p')
    request.to, request.overwrite = vim.uri_from_fname(path), vim.fn.filereadable(path) == 1
    if request.overwrite then
      dialog.confirm(file .. ' exists already', 'Overwrite it')
    end
  end
  setup.open_written(server.command('countersign.export', request))
  local hint = '  (:Countersign export FILE chooses where)'
  messages.tell('info', 'The conversation is saved in this file.' .. (file and '' or hint))
end

---@async
function M.log()
  setup.open_document({ what = 'log', conversation = stored.in_view().id })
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
    value = chosen == other and dialog.required("The model's name:") or chosen.label
  end
  server.command('countersign.configure', { conversation = conversation.id, [setting] = value })
  messages.tell('info', ('The %s is now %s.'):format(setting, value))
end

return M
