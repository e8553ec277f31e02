-- The approvals that are on screen, or that hold the user's amendments, kept in step with the server.

local async = require('countersign.async')
local server = require('countersign.server')
local status = require('countersign.status')

local M = {}

local LOOK_EVERY_MS, STATUS_LAG_MS = 20000, 3000

---@class countersign.View
---@field approval countersign.Approval As it was shown. Decisions carry this digest.
---@field void? boolean The approval is gone, and this stays only so that typing lands nowhere else.
---@field was_decided_here? boolean The user's decision closed it while the cursor was in it.
---@field edit? countersign.EditReview What the text on screen was made from.
---@field amendment? countersign.Amendment
---@field refresh fun() Shows its latest review, if it is open.
---@field is_open fun(self): boolean
---@field is_current fun(self): boolean
---@field show fun(self, review: countersign.Review)
---@field withdraw fun(self) The approval went away without a decision from this editor.
---@field dispose fun(self)
---@field at_cursor? fun(self): countersign.Hunk?, countersign.Conflict?
---@field go_to_undecided? fun(self)
---@field go_to_hunk? fun(self, step: 1|-1)

---@type countersign.View[]
local views = {}

--- While a decision is on its way, the approval that it names.
local deciding ---@type countersign.Approval?

---@param view countersign.View
function M.add(view)
  views[#views + 1] = view
  ---@async
  view.refresh = async.coalesced(function()
    local shown = view.approval
    -- It can be settled or amended before the answer comes, and then another status follows.
    local latest = view:is_open() and server.try_request('countersign/review', { id = shown.id })
    if latest and view.approval == shown and vim.list_contains(views, view) then
      view:show(latest)
    end
  end)
end

---@param view countersign.View
function M.remove(view)
  views = vim.tbl_filter(function(other)
    return other ~= view
  end, views)
end

--- The view that the cursor is in.
---@return countersign.View?
function M.current()
  return vim.iter(views):rev():find(function(view)
    return view:is_current()
  end)
end

--- An approval's view of one class, or else the one in which it can be amended.
---@generic T: countersign.View
---@param id string
---@param class? T
---@return T?
function M.find(id, class)
  return vim.iter(views):find(function(view)
    return view.approval.id == id and (getmetatable(view) == class or not class and view.amendment)
  end)
end

--- A draft's files belong with the draft.
---@param approval? countersign.Approval
---@return string?
local function family(approval)
  return approval and (status.draft_of(approval) or approval.id)
end

--- Sends what the user has typed in any review, and returns a refusal that concerns `approval`.
---@async
---@param approval? countersign.Approval
---@return countersign.Failure?
function M.flush(approval)
  local refusal
  for _, view in ipairs(vim.list_slice(views)) do
    local failure = view.amendment and view.amendment:send()
    refusal = refusal or family(view.approval) == family(approval) and failure or nil
  end
  return refusal
end

--- Updates every view, and closes those that the user has just settled.
---@param decided? countersign.Approval
local function update(decided)
  for _, view in ipairs(vim.list_slice(views)) do
    if status.approval(view.approval.id) then
      view.void = nil
      view.refresh()
    elseif family(decided) == family(view.approval) then
      view.was_decided_here = view:is_current()
      view:dispose()
    elseif family(deciding) ~= family(view.approval) then
      view:withdraw()
    end
  end
end

--- Sends a command that may settle an approval, and brings the status and the views up to its outcome.
---@async
---@param approval countersign.Approval
---@param command string
---@param argument table
---@return countersign.Failure?
function M.settle(approval, command, argument)
  async.wait_until(math.huge, function()
    return not deciding
  end)
  server.ensure_running()
  deciding = approval
  local _, failure = server.try_command(command, argument)
  local review = not failure and server.try_request('countersign/review', { id = approval.id })
  -- The notification can come after the answer, and asking for the whole status is costly.
  async.wait_until(STATUS_LAG_MS, function()
    local known = status.approval(approval.id)
    local agrees = review and status.is_pending(known) == status.is_pending(review.approval)
    return failure ~= nil or not known or agrees
  end)
  deciding = nil
  for _, view in ipairs(vim.list_slice(views)) do
    if review and view.approval.id == approval.id then
      view:show(review)
    end
  end
  update(not failure and approval or nil)
  return failure
end

local group = vim.api.nvim_create_augroup('countersign.views', {})

-- Asking for a review restarts the approval's clock, so that it does not expire under the cursor.
local last_look = 0
vim.api.nvim_create_autocmd({ 'CursorMoved', 'CursorMovedI' }, {
  group = group,
  callback = function()
    local view = vim.uv.now() - last_look > LOOK_EVERY_MS and M.current()
    if view and not view.void then
      last_look = vim.uv.now()
      view.refresh()
    end
  end,
})

status.on('Status', update)

vim.api.nvim_create_autocmd('QuitPre', {
  group = group,
  callback = function()
    async.block_on(M.flush)
  end,
})

return M
