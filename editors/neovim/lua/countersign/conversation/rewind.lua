-- Going back to before a turn, in place or in a new conversation.

local async = require('countersign.async')
local changes = require('countersign.changes')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local prompt = require('countersign.conversation.prompt')
local server = require('countersign.server')

local M = {}

local LISTED_ITEMS = 5000

---@async
---@param fork countersign.Fork
function M.fork(fork)
  local forked = server.command('countersign.fork', fork) ---@type countersign.Rewound
  messages.tell('info', forked.message)
  prompt.take_back(forked)
end

---@async
---@param target countersign.Fork
function M.preview(target)
  changes.show({ conversation = target.conversation, turn = target.turn, preview = 'rewind' })
end

--- The conversation cannot be brought forward again, so one stray key must not be enough.
---@async
---@param target countersign.Fork
---@param or_fork? boolean
function M.offer(target, or_fork)
  dialog.menu(('Go back to before turn %d?'):format(target.turn), {
    { 'Preview a rewind', async.bind(M.preview, target) },
    { 'Rewind the files and the conversation', async.bind(changes.revert, 'rewind', target) },
    or_fork and { 'Fork, and leave the files', async.bind(M.fork, target) } or nil,
  })
end

--- Has the user choose one of a conversation's turns by its prompt.
---@async
---@param conversation string
---@return integer
function M.pick_turn(conversation)
  local query, prompts = { conversation = conversation, limit = LISTED_ITEMS }, {}
  local transcript = server.request('countersign/transcript', query) ---@type countersign.Transcript
  for _, item in ipairs(transcript.items) do
    if item.kind == 'prompt' and item.turn ~= (prompts[1] or {}).turn then
      table.insert(prompts, 1, item)
    end
  end
  if #prompts == 0 then
    async.fail('This conversation has no turn to go back to.')
  end
  return dialog.select('Go back to before', prompts, function(item)
    return ('Turn %d: %s'):format(item.turn, vim.fn.strcharpart(item.text, 0, 60))
  end).turn
end

return M
