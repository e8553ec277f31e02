-- The keys of each kind of review.

local M = {}

---@param name string
---@param ... any
---@return async fun()
local function review(name, ...)
  local arguments = { ... }
  return function()
    require('countersign.review')[name](unpack(arguments))
  end
end

---@param name string
---@return async fun()
local function draft(name)
  return function()
    require('countersign.review.draft')[name]()
  end
end

---@param ... countersign.Binding[]
---@return countersign.Binding[]
local function join(...)
  local all = {}
  for _, list in ipairs({ ... }) do
    vim.list_extend(all, list)
  end
  return all
end

---@type countersign.Binding[]
local WHOLE = {
  { 'approve', 'Approve all that is not rejected', review('approve'), hint = 'approve' },
  { 'reject', 'Reject it, with a reason', review('reject'), hint = 'reject' },
}

---@type countersign.Binding[]
local HUNKS = {
  { 'accept_hunk', 'Accept this hunk', review('decide_hunk', true), hint = 'accept hunk' },
  { 'reject_hunk', 'Reject this hunk', review('decide_hunk', false), hint = 'reject hunk' },
}

---@type countersign.Binding[]
local AROUND = {
  { 'actions', 'Other decisions, such as "Always allow"', review('choose_action'), hint = 'more' },
  { 'next_approval', 'Go to the next approval', review('move', 1), hint = 'next' },
  { 'previous_approval', 'Go to the previous approval', review('move', -1) },
  { 'next_file', 'Go to the next file', review('move', 1, true) },
  { 'previous_file', 'Go to the previous file', review('move', -1, true) },
}

---@type countersign.Binding[]
local COMMENT = { { 'comment', 'Comment on this line', review('comment'), hint = 'comment' } }

---@type countersign.Binding[]
local DRAFT = {
  { 'revise', 'Send comments for another round', draft('revise'), hint = 'revise' },
  { 'run', 'Run a command in the draft', draft('run'), hint = 'run' },
}

M.inline = join(WHOLE, HUNKS)
M.edit = join(WHOLE, HUNKS, COMMENT, AROUND)
M.draft_file = join(WHOLE, HUNKS, COMMENT, DRAFT, AROUND)
M.request = join(WHOLE, AROUND)
M.draft = join({
  { 'open', 'Review this file', review('open_draft_file'), hint = 'review' },
  { 'approve', 'Land all that is not rejected', review('approve'), hint = 'land' },
  { 'reject', 'Discard the draft', review('reject'), hint = 'discard' },
}, DRAFT, AROUND)

return M
