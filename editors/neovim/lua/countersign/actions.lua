-- Runs a command that the server offered, in a code action, a lens or a notice, the editor's way.

local changes = require('countersign.changes')
local decide = require('countersign.review.decide')
local draft = require('countersign.review.draft')
local prompt = require('countersign.conversation.prompt')
local review = require('countersign.review')
local rewind = require('countersign.conversation.rewind')
local server = require('countersign.server')
local setup = require('countersign.setup')
local transcript = require('countersign.conversation.transcript')

local M = {}

---@async
---@param show countersign.Show
local function show(show)
  if show.what == 'approval' then
    review.open(show.id)
  elseif show.what == 'changes' then
    local query = vim.tbl_extend('force', {}, show)
    query.what = nil
    if query.waiting then
      review.show_waiting(query)
    else
      changes.show(query)
    end
  elseif show.what == 'transcript' then
    transcript.focus()
  elseif show.what == 'commits' then
    draft.show_commits()
  else
    setup.open_document(show)
  end
end

---@type table<string, async fun(argument: any)>
M.handlers = {
  ['countersign.show'] = show,
  ['countersign.startTurn'] = function(turn)
    prompt.start_turn(type(turn) == 'string' and { prompt = turn } or turn)
  end,
  ['countersign.undo'] = function(revert)
    changes.revert('undo', revert)
  end,
  ['countersign.redo'] = function(revert)
    changes.revert('redo', revert)
  end,
  ['countersign.rewind'] = rewind.offer,
  ['countersign.fork'] = rewind.fork,
  ['countersign.testDraft'] = draft.test,
  ['countersign.openTerminal'] = draft.open_terminal,
}

local DECISIONS = 'approve reject acceptHunk rejectHunk allowAlways runUnsandboxed answer'
for name in (DECISIONS .. ' resolve reopen reset'):gmatch('%a+') do
  M.handlers['countersign.' .. name] = function(decision)
    decide.send('countersign.' .. name, decision)
  end
end

---@async
---@param offer countersign.OfferedAction
function M.invoke(offer)
  local handle = M.handlers[offer.command]
  if handle then
    handle(vim.deepcopy(offer.argument or {}))
  else
    server.command(offer.command, offer.argument)
  end
end

return M
