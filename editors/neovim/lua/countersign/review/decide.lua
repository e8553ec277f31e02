-- Completes a decision with what only the editor has: a reason, the latest typing and saved buffers.

local dialog = require('countersign.ui.dialog')
local files = require('countersign.files')
local messages = require('countersign.ui.messages')
local status = require('countersign.status')
local views = require('countersign.review.views')

local M = {}

local REJECT, RESET = 'countersign.reject', 'countersign.reset'
local VERBS = {
  [REJECT] = 'Rejected',
  ['countersign.rejectHunk'] = 'Decided',
  ['countersign.answer'] = 'Answered',
}

--- Sends what the user has typed, and then the decision, which is about the text with that typing.
---@async
---@param approval countersign.Approval
---@param command string
---@param decision countersign.Decision
---@return countersign.Failure?
local function transmit(approval, command, decision)
  local view = views.find(approval.id) ---@type countersign.View?
  local amendment = view and view.amendment
  -- Typing that the server refuses must not stand in the way of turning it down.
  local failure = views.flush(command ~= REJECT and command ~= RESET and approval or nil)
  if not amendment then
    return failure or views.settle(approval, command, decision)
  elseif command == RESET then
    amendment:drop()
    decision.digest = (status.approval(approval.id) or approval).digest
  elseif amendment.typed_over[decision.digest] and not (decision.hunk or decision.base) then
    decision.digest = assert(view).approval.digest
  end
  amendment:lock(true)
  failure = failure or views.settle(approval, command, decision)
  amendment:lock(false)
  return failure
end

---@param approval countersign.Approval
---@param command string
local function announce(approval, command)
  local verb, waiting = VERBS[command] or 'Approved', #status.requests()
  if status.draft_of(approval) then
    messages.tell('info', 'That was the last file, so the draft is settled.')
  elseif waiting > 0 then
    messages.tell('info', ('%s. %d waiting.  (:Countersign review)'):format(verb, waiting))
  else
    messages.tell('info', ('%s: %s'):format(verb, approval.title))
  end
end

--- Sends a decision, and closes the approval's views if that settles it.
---@async
---@param command string
---@param decision countersign.Decision
function M.send(command, decision)
  -- The server words the refusal of a decision on something that is gone.
  local approval = status.approval(decision.id) or { id = decision.id, title = '' }
  if command == REJECT and not decision.reason and approval.kind then
    local verb = approval.kind == 'draft' and 'Discard the draft' or 'Reject'
    decision.reason = dialog.input(verb .. '. Tell the agent why (optional):')
  end
  if decision.commits == 'one' then
    local subject = (decision.text or ''):match('[^\n]*')
    local typed = dialog.required("The commit's message:", subject)
    decision.text = typed == subject and decision.text or typed
  end
  local may_save = decision.save
  decision.reason, decision.save = decision.reason ~= '' and decision.reason or nil, nil

  local failure = transmit(approval, command, decision)
  if failure and failure.problem == 'unsaved' then
    local names = table.concat(vim.tbl_map(files.name, failure.unsaved), ', ')
    local question = ('You have unsaved changes in %s.'):format(names)
    if not may_save then
      dialog.confirm(question, 'Save them, and write the edit too')
    end
    files.save_as_is(failure.unsaved)
    decision.save = true
    failure = transmit(approval, command, decision)
  end
  local answers = decision.answers and vim.iter(decision.answers):flatten():join(', ')
  messages.raise(failure, decision.reason or answers)
  if not status.approval(approval.id) then
    announce(approval, command)
  end
end

return M
