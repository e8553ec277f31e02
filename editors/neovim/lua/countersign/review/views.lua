-- The approvals that are on screen, or that hold the user's amendments, kept in step with the server.

local async = require('countersign.async')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')
local status = require('countersign.status')

local M = {}

local LOOK_EVERY_MS = 20000

---@class countersign.View
---@field approval countersign.Approval As it was shown. Decisions carry this digest.
---@field void? boolean The approval is gone, and this stays only so that typing lands nowhere else.
---@field is_current fun(self): boolean
---@field refresh fun(self) The status changed, and the approval is still pending.
---@field withdraw fun(self) The approval went away without a decision from this editor.
---@field dispose fun(self)
---@field amendment? fun(self): countersign.Amendment
---@field hunk_at_cursor? async fun(self): countersign.Hunk?, countersign.Hunk[]
---@field after_hunk? async fun(self)
---@field lock? fun(self, locked: boolean)

--- What the user has added to a proposal.
---@class countersign.Amendment
---@field text? string
---@field base? string
---@field comments? countersign.LineComment[]

---@type countersign.View[]
local views = {}

--- While a decision is on its way, the approval that it names.
---@type countersign.Approval?
M.deciding = nil

---@param view countersign.View
function M.add(view)
  views[#views + 1] = view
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

--- An approval's view of one class.
---@generic T
---@param id string
---@param class T
---@return T?
function M.find(id, class)
  return vim.iter(views):find(function(view)
    return view.approval.id == id and getmetatable(view) == class
  end)
end

--- The view in which an approval can be amended.
---@param id string
---@return countersign.View?
function M.editable(id)
  return vim.iter(views):find(function(view)
    return view.approval.id == id and view.amendment ~= nil
  end)
end

--- Lets go of a view whose approval is gone, and leaves the user's text in a listed buffer.
---@param view countersign.View
---@param buffer integer
function M.keep_text(view, buffer)
  M.remove(view)
  view.void = true
  vim.bo[buffer].modifiable, vim.bo[buffer].modified = false, false
  vim.bo[buffer].bufhidden, vim.bo[buffer].buflisted = 'hide', true
  local message = 'A proposal that you changed is no longer pending. Your text is in buffer %d.'
  messages.tell('warning', message:format(buffer))
end

--- A draft's files belong with the draft.
---@param approval countersign.Approval
---@return string
local function family(approval)
  return approval.edit and approval.edit.draft or approval.id
end

--- Updates every view, and closes those that the user has just settled.
---@param decided? countersign.Approval
function M.update(decided)
  for _, view in ipairs({ unpack(views) }) do
    local is_decided = decided and family(decided) == family(view.approval)
    local is_deciding = M.deciding and family(M.deciding) == family(view.approval)
    if status.approval(view.approval.id) then
      view.void = nil
      view:refresh()
    elseif is_decided then
      view:dispose()
    elseif not is_deciding then
      view:withdraw()
    end
  end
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
      ---@async
      async.run(function()
        server.try_request('countersign/review', { id = view.approval.id })
      end)
    end
  end,
})

vim.api.nvim_create_autocmd('User', {
  group = group,
  pattern = 'CountersignStatus',
  callback = function()
    M.update()
  end,
})

return M
