-- Opens approvals, and decides the one that the user is looking at.

local Inline = require('countersign.review.inline')
local Proposal = require('countersign.review.proposal')
local Request = require('countersign.review.request')
local actions = require('countersign.actions')
local async = require('countersign.async')
local bindings = require('countersign.review.bindings')
local decide = require('countersign.review.decide')
local dialog = require('countersign.ui.dialog')
local draft = require('countersign.review.draft')
local float = require('countersign.ui.float')
local keys = require('countersign.ui.keys')
local messages = require('countersign.ui.messages')
local questions = require('countersign.review.questions')
local server = require('countersign.server')
local status = require('countersign.status')
local views = require('countersign.review.views')
local workspace = require('countersign.workspace')

local M = {}

local NOTHING = 'Nothing is waiting for a decision.'
local GONE = 'That request is no longer pending.'

--- The approval whose file or page is in the current buffer.
---@return countersign.Approval?
local function approval_here()
  local file = workspace.file_of(0)
  file = file and workspace.real(file)
  return vim.iter(status.current.approvals):find(function(approval)
    return workspace.real(vim.uri_to_fname(approval.page)) == file
      or approval.edit ~= nil and workspace.real(vim.uri_to_fname(approval.edit.uri)) == file
  end)
end

---@param approval countersign.Approval
---@return string
local function label(approval)
  return ('%s · %s'):format(approval.title, approval.asker)
end

--- A question has no view to move on from, so one that was put off makes way once.
local put_off ---@type string?

---@return countersign.Approval?
local function oldest()
  local waiting, skipped = status.requests(), put_off
  put_off = nil
  return waiting[2] and waiting[1].id == skipped and waiting[2] or waiting[1]
end

--- Opens an approval. The default is the current file's, else the oldest.
---@async
---@param id? string
function M.open(id)
  local view = views.current()
  if not id and view and getmetatable(view) ~= Inline and not view.void then
    M.move(1)
    return
  end
  local here = approval_here()
  here = here and not (here.edit and here.edit.draft) and here or nil
  local approval = id and status.approval(id) or not id and (here or oldest())
  if not approval then
    messages.tell('info', id and GONE or NOTHING)
    return
  end
  float.leave()
  if approval.edit then
    Proposal.open(approval.id, approval.edit.draft and bindings.draft_file or bindings.edit)
    return
  end
  approval = server.request('countersign/review', { id = approval.id }).approval
  if approval.kind == 'question' then
    put_off = approval.id
    questions.answer(approval)
  else
    Request.open(approval, approval.kind == 'draft' and bindings.draft or bindings.request)
  end
end

--- Goes to the next or previous approval, or only among those that edit a file.
---@async
---@param step 1|-1
---@param only_files? boolean
function M.move(step, only_files)
  local view, all = views.current(), status.current.approvals
  local from = step == 1 and 0 or 1
  for index, approval in ipairs(all) do
    from = view and approval.id == view.approval.id and index or from
  end
  for distance = 1, #all do
    local approval = all[(from + step * distance - 1) % #all + 1]
    if (approval.edit or not only_files) and not (view and approval.id == view.approval.id) then
      M.open(approval.id)
      return
    end
  end
  messages.tell('info', only_files and 'No other file is waiting.' or 'Nothing else is waiting.')
end

---@async
function M.list()
  if #status.current.approvals == 0 then
    return messages.tell('info', NOTHING)
  end
  local chosen = dialog.select('Waiting for you', status.current.approvals, label)
  if chosen then
    M.open(chosen.id)
  end
end

---@async
function M.open_draft()
  M.open(draft.find(true).id)
end

---@async
function M.open_draft_file()
  local view = views.current() --[[@as countersign.Request]]
  local id = view:file_at_cursor()
  if id then
    M.open(id)
  else
    M.move(1, true)
  end
end

--- Shows or hides an edit in its real buffer.
---@async
function M.preview()
  local view = views.current()
  if view and getmetatable(view) == Inline then
    return view:dispose()
  end
  local approval = view and view.approval
    or approval_here()
    or vim.iter(status.current.approvals):find(function(each)
      return each.edit ~= nil
    end)
  if not (approval and approval.edit) then
    return messages.tell('info', 'No edit is waiting.')
  elseif approval.edit.change ~= 'modified' or approval.edit.conflict then
    return M.open(approval.id)
  end
  local proposal = views.find(approval.id, Proposal)
  local failure = proposal and proposal:amend()
  if failure then
    error(failure)
  end
  approval = proposal and proposal.approval or approval
  local earlier = views.find(approval.id, Inline)
  if earlier then
    earlier:dispose()
  end
  if view then
    (view --[[@as countersign.Proposal]]).tab:close()
  end
  Inline.open(approval, bindings.inline)
  local hints = vim.tbl_map(function(chunk)
    return chunk[1]
  end, keys.hints(bindings.inline, vim.o.columns))
  local lines = vim.list_extend({ vim.trim(table.concat(hints)) }, approval.warnings)
  messages.tell(#lines > 1 and 'warning' or 'info', table.concat(lines, '\n! '))
end

--- Whether the message that announced a request is enough to decide it by.
---@param approval countersign.Approval
---@return boolean
local function is_plain(approval)
  return #approval.warnings == 0
    and approval.title:find(approval.detail, 1, true) ~= nil
    and not status.came_during_a_command[approval.id]
end

--- The approval to decide: the one on screen. If there is none, one is opened for the user to see.
---@async
---@param typed? boolean A typed command may also decide the only request, if it is plain.
---@return countersign.Approval?
local function target(typed)
  local view, waiting = views.current(), status.requests()
  if view and view.void then
    async.fail(GONE)
  elseif view then
    return view.approval
  elseif typed and #waiting == 1 and is_plain(waiting[1]) then
    return waiting[1]
  end
  M.open()
end

--- A draft is reviewed file after file.
---@async
---@param approval countersign.Approval
local function go_on_in_draft(approval)
  local following = approval.edit
    and approval.edit.draft
    and status.files_of(approval.edit.draft)[1]
  if following and not status.approval(approval.id) then
    M.open(following.id)
  end
end

---@async
---@param typed? boolean
function M.approve(typed)
  local approval = target(typed)
  if not approval then
    return
  elseif approval.kind == 'question' then
    M.open(approval.id)
    return
  end
  decide.send('countersign.approve', { id = approval.id, digest = approval.digest })
  go_on_in_draft(approval)
end

---@async
---@param reason? string Asked for if it is left out.
---@param typed? boolean
function M.reject(reason, typed)
  local waiting = status.requests()
  local is_only = typed and #waiting == 1 and waiting[1].kind ~= 'draft' and not views.current()
  local approval = is_only and waiting[1] or target()
  if approval then
    decide.send(
      'countersign.reject',
      { id = approval.id, digest = approval.digest, reason = reason }
    )
    go_on_in_draft(approval)
  end
end

---@async
---@param accept boolean
---@param reason? string
function M.decide_hunk(accept, reason)
  local view = views.current()
  if not (view and view.hunk_at_cursor) then
    M.preview()
    return
  elseif view.void then
    async.fail(GONE)
  end
  local hunk = view:hunk_at_cursor()
  if not hunk then
    async.fail('The cursor is not on a hunk.')
    return
  end
  local approval = view.approval
  local decision =
    { id = approval.id, digest = approval.digest, hunk = hunk.index, reason = reason }
  decide.send(accept and 'countersign.acceptHunk' or 'countersign.rejectHunk', decision)
  if status.approval(approval.id) then
    view:after_hunk()
  else
    go_on_in_draft(approval)
  end
end

---@async
---@param comment? string
function M.comment(comment)
  local view = views.current()
  if getmetatable(view) ~= Proposal then
    async.fail('Comments go on the lines of a proposal. Open one with :Countersign review.')
  end
  (view --[[@as countersign.Proposal]]):comment(comment)
end

--- Lists every decision that the server offers.
---@async
function M.choose_action()
  local approval = target()
  local chosen = approval
    and dialog.select(approval.title, approval.actions, function(action)
      return action.title
    end)
  if chosen then
    actions.invoke(chosen.command, chosen.argument)
  end
end

return M
