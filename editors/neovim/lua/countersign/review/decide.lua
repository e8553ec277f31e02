-- Completes a decision with what only the editor has: a reason, an amendment and saved buffers.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local draft = require('countersign.review.draft')
local files = require('countersign.files')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local status = require('countersign.status')
local views = require('countersign.review.views')
local workspace = require('countersign.workspace')

local M = {}

local APPROVE, REJECT = 'countersign.approve', 'countersign.reject'
local ACCEPT_HUNK, REJECT_HUNK = 'countersign.acceptHunk', 'countersign.rejectHunk'

--- What a decision does to its approval.
---@async
---@param command string
---@param decision countersign.Decision
---@return boolean settles
---@return boolean writes
local function effect_of(command, decision)
  if command ~= ACCEPT_HUNK and command ~= REJECT_HUNK then
    return true, command ~= REJECT
  end
  local review = server.request('countersign/review', { id = decision.id }) ---@type countersign.Review
  local keeps_some = command == ACCEPT_HUNK
  for _, hunk in ipairs(review.edit and review.edit.hunks or {}) do
    if hunk.index ~= decision.hunk and hunk.state == 'undecided' then
      return false, false
    end
    keeps_some = keeps_some or hunk.index ~= decision.hunk and hunk.state == 'accepted'
  end
  return true, keeps_some
end

--- The files that settling an approval may write.
---@async
---@param approval countersign.Approval
---@param writes boolean
---@return { uri: string, path: string }[]
local function targets_of(approval, writes)
  local whole = approval.edit and approval.edit.draft
  local lands = approval.kind == 'draft' and writes or whole and #status.files_of(whole) == 1
  if lands then
    local query = { conversation = approval.conversation, draft = true }
    return vim.tbl_filter(function(file)
      return writes or file.uri ~= approval.edit.uri
    end, server.request('countersign/changes', query).files)
  end
  return writes and not whole and { approval.edit } or {}
end

--- Saves the targets' unsaved changes, with the user's consent. Returns false without it.
---@async
---@param targets { uri: string, path: string }[]
---@param decision countersign.Decision
---@return boolean
local function save(targets, decision)
  local open, buffers, paths = workspace.file_buffers(), {}, {}
  for _, target in ipairs(targets) do
    local buffer = open[workspace.real(vim.uri_to_fname(target.uri))]
    if buffer and vim.bo[buffer].modified then
      buffers[#buffers + 1], paths[#paths + 1] = buffer, target.path
    end
  end
  if #buffers == 0 then
    return true
  end
  local question = ('You have unsaved changes in %s.'):format(table.concat(paths, ', '))
  if not (decision.save or dialog.confirm(question, 'Save them, and write the edit too')) then
    return false
  end
  vim.tbl_map(files.save_as_is, buffers)
  decision.save = true
  return true
end

---@param approval countersign.Approval
---@param command string
---@param writes boolean
local function announce(approval, command, writes)
  local verb = command == 'countersign.answer' and 'Answered' or writes and 'Approved' or 'Rejected'
  local waiting = #status.requests()
  local whole = approval.edit and approval.edit.draft
  if whole and not status.approval(whole) then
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
  local approval = status.approval(decision.id)
  if not approval then
    -- The server words the refusal of a stale decision.
    server.command(command, decision)
    return
  end
  if
    approval.kind == 'draft'
    and not draft.may_settle(approval, command == REJECT and 'Discard' or 'Land')
  then
    return
  end
  if command == REJECT and not decision.reason then
    local verb = approval.kind == 'draft' and 'Discard the draft' or 'Reject'
    decision.reason = dialog.input(verb .. '. Tell the agent why (optional):')
    if not decision.reason then
      return
    end
  end
  decision.reason = decision.reason ~= '' and decision.reason or nil

  if approval.kind == 'draft' and command == APPROVE then
    draft.keep_amendments(approval)
  end

  local settles, writes = effect_of(command, decision)
  local view = views.editable(approval.id)
  local amendment = view and view:amendment() or {}
  if command == APPROVE or command == REJECT then
    decision.text, decision.base = amendment.text, amendment.base
  elseif amendment.text then
    async.fail('You have changed this proposal. Approve it, or keep the change with :w first.')
  end
  decision.comments = settles and amendment.comments or nil

  local is_blocked = writes and approval.edit and approval.edit.conflict and not decision.text
  if settles and not is_blocked and not save(targets_of(approval, writes), decision) then
    return
  elseif views.deciding then
    async.fail('The last decision is still on its way.')
  end

  views.deciding = approval
  if view then
    view:lock(true)
  end
  local _, failure = server.try_command(command, decision)
  server.sync_status()
  views.deciding = nil
  if view then
    view:lock(false)
  end
  views.update(not failure and approval or nil)
  if failure then
    error(failure)
  elseif not status.approval(approval.id) then
    announce(approval, command, writes)
  end
end

return M
