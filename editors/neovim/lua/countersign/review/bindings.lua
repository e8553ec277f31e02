-- The keys of each kind of review.

local bind = require('countersign.async').bind
local draft = require('countersign.review.draft')
local review = require('countersign.review')

local M = {}

---@param ... countersign.Binding[]
---@return countersign.Binding[]
local function join(...)
  return vim.iter({ ... }):fold({}, vim.list_extend)
end

---@type countersign.Binding[]
local QUICK = {
  { 'yes', 'Accept this hunk or request', bind(review.decide_in_view, true), hint = 'yes' },
  { 'no', 'Reject this hunk or request', bind(review.decide_in_view, false), hint = 'no' },
}

---@type countersign.Binding[]
local WHOLE = {
  { 'approve', 'Approve all that is not rejected', review.approve, hint = 'approve' },
  { 'reject', 'Reject it, with a reason', review.reject, hint = 'reject' },
}

---@type countersign.Binding[]
local HUNKS = {
  { 'accept_hunk', 'Accept this hunk', bind(review.decide_hunk, true), hint = 'accept hunk' },
  { 'reject_hunk', 'Reject this hunk', bind(review.decide_hunk, false), hint = 'reject hunk' },
  { 'reopen', 'Take back the decision on this hunk, or on all', review.reopen },
  { 'next_hunk', 'Go to the next hunk', bind(review.move_to_hunk, 1) },
  { 'previous_hunk', 'Go to the previous hunk', bind(review.move_to_hunk, -1) },
}

---@type countersign.Binding[]
local AROUND = {
  {
    'actions',
    'Other decisions, such as "Always allow"',
    review.choose_action,
    hint = 'more',
    stays = true,
  },
  { 'next_approval', 'Go to the next approval', bind(review.move, 1), hint = 'next' },
  { 'previous_approval', 'Go to the previous approval', bind(review.move, -1) },
  { 'next_file', 'Go to the next file', bind(review.move, 1, true) },
  { 'previous_file', 'Go to the previous file', bind(review.move, -1, true) },
}

---@type countersign.Binding
local RESET = { 'reset', "Go back to the agent's proposal", review.reset }

---@type countersign.Binding[]
local TEXT = {
  { 'comment', 'Comment on this line', review.comment, hint = 'comment' },
  { 'keep_mine', 'Keep your side of this conflict', bind(review.resolve, 1) },
  { 'take_theirs', "Take the agent's side of this conflict", bind(review.resolve, 2) },
  RESET,
}

---@type countersign.Binding[]
local DRAFT = {
  { 'revise', 'Send comments for another round', draft.revise, hint = 'revise' },
  { 'run', 'Run a command in the draft', draft.run, hint = 'run' },
  { 'test', 'Run the tests on what will land', draft.test },
  { 'terminal', 'Open a terminal in the draft', draft.open_terminal },
  { 'commits', "Show the draft's commits", draft.show_commits },
}

M.inline = join(QUICK, WHOLE, HUNKS)
M.edit = join(QUICK, WHOLE, HUNKS, TEXT, AROUND)
M.draft_file = join(QUICK, WHOLE, HUNKS, TEXT, DRAFT, AROUND)
M.request = join(QUICK, WHOLE, AROUND)
M.plan = join(QUICK, WHOLE, {
  { 'in_draft', 'Approve it, for a draft', review.approve_in_draft, hint = 'in a draft' },
  RESET,
}, AROUND)
M.draft = join({
  { 'open', 'Review this file', review.open_draft_file, hint = 'review' },
  { 'yes', 'Review this file', review.open_draft_file },
  { 'no', 'Review this file', review.open_draft_file },
  { 'approve', 'Land all that is not rejected', review.approve, hint = 'land' },
  { 'reject', 'Discard the draft', review.reject, hint = 'discard' },
  { 'accept_hunk', 'Accept this file', bind(review.decide_hunk, true) },
  { 'reject_hunk', 'Reject this file', bind(review.decide_hunk, false) },
  { 'reopen', 'Take back the decision on this file', review.reopen, hint = 'reopen' },
  RESET,
}, DRAFT, AROUND)

return M
