-- Opens approvals, and decides the one that the user is looking at.

local DiffTab = require('countersign.ui.diff_tab')
local Inline = require('countersign.review.inline')
local Proposal = require('countersign.review.proposal')
local Request = require('countersign.review.request')
local async = require('countersign.async')
local changes = require('countersign.changes')
local decide = require('countersign.review.decide')
local dialog = require('countersign.ui.dialog')
local draft = require('countersign.review.draft')
local float = require('countersign.ui.float')
local guard = require('countersign.review.guard')
local marks = require('countersign.review.marks')
local messages = require('countersign.ui.messages')
local questions = require('countersign.review.questions')
local queue = require('countersign.review.queue')
local server = require('countersign.server')
local status = require('countersign.status')
local views = require('countersign.review.views')
local workspace = require('countersign.workspace')

local M = {}

local NOTHING = 'Nothing is waiting for a decision.'
local GONE = 'That request is no longer pending.'

--- The approval whose file or page is in the current buffer.
---@param among countersign.Approval[]
---@return countersign.Approval?
local function approval_here(among)
  local file = workspace.file_of(0)
  file = file and workspace.real(file)
  return vim.iter(file and among or {}):find(function(approval)
    return workspace.path_of(approval.page) == file
      or approval.edit ~= nil and workspace.path_of(approval.edit.uri) == file
  end)
end

--- A question has no view to move on from, so one that was put off makes way once.
local put_off ---@type string?

---@return countersign.Approval?
local function oldest()
  local waiting, skipped = status.requests(), put_off
  put_off = nil
  return waiting[2] and waiting[1].id == skipped and waiting[2] or waiting[1]
end

--- Shows any request but a question.
---@param review countersign.Review
local function show(review)
  -- The keys call this module, so they are loaded after it.
  local bindings, approval = require('countersign.review.bindings'), review.approval
  float.leave()
  if approval.edit then
    Proposal.open(review, approval.edit.draft and bindings.draft_file or bindings.edit)
  else
    Request.open(approval, bindings[approval.kind] or bindings.request)
  end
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
  draft.recover()
  local here = not id and approval_here(status.requests())
  local approval = id and status.approval(id) or not id and (here or oldest())
  if not approval then
    messages.tell('info', id and GONE or NOTHING)
    return
  end
  local review = server.request('countersign/review', { id = approval.id })
  if approval.kind == 'question' then
    put_off = approval.id
    float.leave()
    questions.answer(review.approval)
    queue.go_on(review.approval, show)
  else
    show(review)
  end
end

--- Goes to the next or previous approval, or to a file, decided or not.
---@async
---@param step 1|-1
---@param only_files? boolean
function M.move(step, only_files)
  local view, all = views.current(), status.all()
  local from = step == 1 and 0 or 1
  for index, approval in ipairs(all) do
    from = view and approval.id == view.approval.id and index or from
  end
  for distance = 1, #all do
    local approval = all[(from + step * distance - 1) % #all + 1]
    local is_wanted = only_files and approval.edit or not only_files and status.is_pending(approval)
    if is_wanted and not (view and approval.id == view.approval.id) then
      M.open(approval.id)
      return
    end
  end
  messages.tell('info', only_files and 'No other file is waiting.' or 'Nothing else is waiting.')
end

---@async
function M.list()
  draft.recover()
  if #status.current.approvals == 0 then
    return messages.tell('info', NOTHING)
  end
  local chosen = dialog.select('Waiting for you', status.current.approvals, function(approval)
    return ('%s · %s'):format(approval.title, approval.asker)
  end)
  M.open(chosen.id)
end

---@async
function M.open_draft()
  M.open(draft.find(true).id)
end

---@async
function M.open_draft_file()
  local file = (views.current() --[[@as countersign.Request]]):file_at_cursor()
  if file then
    M.open(file.id)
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
  draft.recover()
  local approval = view and view.approval
    or approval_here(status.all())
    or vim.iter(status.current.approvals):find(function(each)
      return each.edit ~= nil
    end)
  if not (approval and approval.edit) then
    return messages.tell('info', 'No edit is waiting.')
  elseif approval.edit.change ~= 'modified' or approval.edit.conflict then
    return M.open(approval.id)
  end
  messages.raise(views.flush(approval))
  if view then
    (view --[[@as countersign.Proposal]]).tab:close()
  end
  Inline.open(approval, require('countersign.review.bindings').inline)
end

--- A waiting edit, and its offer to approve the others along with it.
---@param conversation? string
---@return countersign.Approval?
---@return countersign.OfferedAction?
local function offer_on_all(conversation)
  for _, approval in ipairs(status.requests()) do
    for _, action in ipairs(approval.conversation == conversation and approval.actions or {}) do
      if action.argument.along then
        return approval, action
      end
    end
  end
end

--- Shows all the edits that wait, with keys to approve them together or to review them one by one.
---@async
---@param query countersign.ChangesQuery
function M.show_waiting(query)
  -- The offer is taken before the diffs, so the server refuses it if any edit changes after it was shown.
  server.sync_status()
  local first, offer = offer_on_all(query.conversation)
  if not (first and offer) then
    changes.show(query)
    return
  end
  ---@async
  local function approve_all()
    local buffer = vim.api.nvim_get_current_buf()
    decide.send(offer.command, vim.deepcopy(offer.argument))
    if vim.api.nvim_get_current_buf() == buffer then
      DiffTab.close_open()
      queue.go_on(vim.tbl_extend('force', first, { title = offer.title }), show)
    end
  end
  changes.show(query, nil, {
    { 'approve', offer.title, approve_all, hint = 'approve all' },
    { 'open', 'Review them one by one', M.open, hint = 'review' },
    { 'yes', 'Review them one by one', M.open },
    { 'no', 'Review them one by one', M.open },
  })
end

--- Whether the message that announced a request is enough to decide it by.
---@param approval countersign.Approval
---@return boolean
local function is_plain(approval)
  return #approval.warnings == 0
    and #approval.access == 0
    and approval.title:find(approval.detail, 1, true) ~= nil
    and not status.came_during_a_command[approval.id]
end

--- The only request, which a typed command may decide although no review is on screen.
---@return countersign.Approval?
local function only_request()
  local waiting = status.requests()
  return #waiting == 1 and not views.current() and waiting[1] or nil
end

--- The review to decide. If none is on screen, one is opened for the user to see, and the task ends.
---@async
---@return countersign.View
local function in_view()
  local view = views.current()
  if not view then
    M.open()
    async.stop()
  elseif view.void then
    async.fail(GONE)
  end
  return assert(view)
end

--- Sends a decision, and goes on to the next hunk, a draft's next undecided file, or the next request.
---@async
---@param command string
---@param argument countersign.Decision
local function carry_out(command, argument)
  local view, before = views.current(), status.approval(argument.id)
  decide.send(command, vim.deepcopy(argument))
  if view and view.was_decided_here and getmetatable(view) ~= Inline then
    local is_draft = view.approval.kind == 'draft' or status.draft_of(view.approval)
    if not is_draft then
      queue.go_on(view.approval, show)
    end
    return
  elseif not view or view ~= views.current() then
    return
  end
  local after = status.approval(argument.id)
  if view.edit and after and not status.is_pending(after) and status.is_pending(before) then
    local following = vim.iter(status.files_of(after.edit.draft)):find(status.is_pending)
    M.open(following and following.id or after.edit.draft)
    guard.raise('request')
  elseif view.edit then
    local line = vim.fn.line('.')
    view:go_to_undecided()
    if vim.fn.line('.') ~= line then
      guard.raise('hunk')
    end
  end
end

---@async
---@param verb string
---@param approval countersign.Approval
---@param more? table
local function act(verb, approval, more)
  local decision = { id = approval.id, digest = approval.digest }
  carry_out('countersign.' .. verb, vim.tbl_extend('force', decision, more or {}))
end

---@async
---@param typed? boolean
function M.approve(typed)
  guard.check('request')
  local only = typed and only_request()
  local approval = only and is_plain(only) and only or in_view().approval
  if approval.kind == 'question' then
    M.open(approval.id)
  elseif approval.kind == 'draft' then
    messages.raise(views.flush(approval))
    -- The server's first offer says what becomes of the draft's commits.
    local offered = (status.approval(approval.id) or approval).actions[1].argument
    act('approve', approval, { commits = offered.commits, text = offered.text })
  else
    act('approve', approval)
  end
end

---@async
function M.approve_in_draft()
  guard.check('request')
  act('approve', in_view().approval, { inDraft = true })
end

---@async
---@param reason? string Asked for if it is left out.
---@param typed? boolean
function M.reject(reason, typed)
  guard.check('request')
  local only = typed and only_request()
  act('reject', only and only.kind ~= 'draft' and only or in_view().approval, { reason = reason })
end

--- What the cursor is on, once the server has what the user typed. In a draft's list, that is a file.
---@async
---@return countersign.Approval
---@return countersign.Hunk?
---@return countersign.Conflict?
local function at_cursor()
  local view = in_view()
  if not view.edit then
    return (view --[[@as countersign.Request]]):file_at_cursor() or view.approval
  end
  local shown = view.amendment and view.amendment:text()
  messages.raise(views.flush(view.approval))
  if view ~= views.current() or view.amendment and shown ~= view.amendment:text() then
    async.fail('Your amendment was merged, and the hunks have moved. Look, then decide again.')
  end
  return view.approval, view:at_cursor()
end

--- Decides the hunk under the cursor. A file in a draft's list, or one with no hunks, is decided whole.
---@async
---@param accept boolean
---@param reason? string
function M.decide_hunk(accept, reason)
  guard.check('hunk')
  local view = views.current()
  if not view then
    M.preview()
    return
  end
  local approval, hunk = at_cursor()
  if hunk then
    act(accept and 'acceptHunk' or 'rejectHunk', approval, { hunk = hunk.index, reason = reason })
  elseif approval.edit and not (view.edit and #view.edit.hunks > 0) then
    act(accept and 'approve' or 'reject', approval, { reason = reason or '' })
  else
    async.fail('The cursor is not on a hunk.')
  end
end

--- Decides what is in front of the user and asks for no reason: a hunk, or a request that has none.
--- Between hunks, it goes to the next undecided one instead.
---@async
---@param accept boolean
function M.decide_in_view(accept)
  guard.check('hunk')
  local view = in_view()
  local approval, hunk = at_cursor()
  if not (view.edit and #view.edit.hunks > 0) then
    act(accept and 'approve' or 'reject', approval, { reason = '' })
  elseif hunk or not marks.next_undecided(view.edit.hunks, 'proposed', 0) then
    M.decide_hunk(accept)
  else
    view:go_to_undecided()
    guard.raise('hunk')
  end
end

---@async
---@param step 1|-1
function M.move_to_hunk(step)
  in_view():go_to_hunk(step)
end

--- Takes back the decision on the hunk under the cursor, or else all those on its file.
---@async
function M.reopen()
  local approval, hunk = at_cursor()
  act('reopen', approval, { hunk = hunk and hunk.index })
end

---@async
function M.reset()
  local view = in_view()
  act('reset', view.amendment and view.approval or (at_cursor()))
end

--- Settles the conflict under the cursor, or else the only one.
---@async
---@param side 1|2 Mine or theirs.
function M.resolve(side)
  local _, _, conflict = at_cursor()
  local edit = in_view().edit
  conflict = conflict or edit and #edit.conflicts == 1 and edit.conflicts[1] or nil
  local action = conflict and conflict.actions[side]
  if action then
    carry_out(action.command, action.argument)
  else
    async.fail('The cursor is not on a conflict that has two sides.')
  end
end

---@async
---@param comment? string
function M.comment(comment)
  local view = views.current()
  if not (view and view.edit and view.amendment and vim.bo.buftype == 'acwrite') then
    error({ message = 'Put the cursor on a line of a proposal to comment on it.' })
  end
  -- The line is named along with its text, which can change while the comment is typed.
  local line, shown = vim.fn.line('.') - 1, view.amendment:text()
  messages.raise(views.flush(view.approval), comment)
  local earlier = vim.iter(view.edit.comments):find(function(each)
    return each.line == line
  end)
  comment = comment or dialog.input(('Comment on line %d:'):format(line + 1), (earlier or {}).text)
  local decision = { id = view.approval.id, digest = view.approval.digest, text = shown }
  decision.comments = { { line = line, text = comment } }
  messages.raise(select(2, server.try_command('countersign.comment', decision)), comment)
end

--- Lists every decision that the server offers, on the whole and on what is under the cursor.
---@async
function M.choose_action()
  local approval, hunk, conflict = at_cursor()
  local items = {} ---@type countersign.MenuItem[]
  for _, part in ipairs({ conflict or {}, approval, hunk or {} }) do
    for _, action in ipairs(part.actions or {}) do
      -- The other actions call this module, so they are loaded after it.
      local run = action.argument.digest and async.bind(carry_out, action.command, action.argument)
        or async.bind(require('countersign.actions').invoke, action)
      table.insert(items, { action.title, run })
    end
  end
  dialog.menu(approval.title, items)
end

return M
