-- The hunks, conflicts and comments of a review, as extmarks that follow typing.

local keys = require('countersign.ui.keys')
local status = require('countersign.status')
local text = require('countersign.text')

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace('countersign.marks')

M.STATES = {
  undecided = { sign = '?', group = 'CountersignPending' },
  accepted = { sign = '✓', group = 'CountersignAccepted' },
  rejected = { sign = '✗', group = 'CountersignRejected' },
}

--- The titles of two actions, each after its key.
---@param names string[]
---@param actions countersign.OfferedAction[]
---@return string
function M.offers(names, actions)
  local parts = {}
  for index, action in ipairs(vim.list_slice(actions, 1, #names)) do
    parts[index] = vim.trim((keys.label(names[index]) or '') .. ' ' .. action.title)
  end
  return table.concat(parts, ' · ')
end

---@param buffer integer
---@param edit countersign.EditReview
function M.draw(buffer, edit)
  api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
  local last = api.nvim_buf_line_count(buffer) - 1
  local function mark(line, sign, label, group)
    api.nvim_buf_set_extmark(buffer, NAMESPACE, math.min(line, last), 0, {
      sign_text = sign,
      sign_hl_group = group,
      virt_text = label and { { ' ' .. label, group } },
      hl_mode = 'combine',
    })
  end
  for position, hunk in ipairs(edit.hunks) do
    local state, label = M.STATES[hunk.state], ('%d/%d'):format(position, #edit.hunks)
    label = hunk.state == 'undecided' and label or label .. ' ' .. hunk.state
    mark(hunk.proposed.start, state.sign, label, state.group)
  end
  for _, conflict in ipairs(edit.conflicts) do
    local start = conflict.proposed.start
    local offers = M.offers({ 'keep_mine', 'take_theirs' }, conflict.actions)
    for line = start, math.max(start, conflict.proposed['end'] - 1) do
      local label = line == start and (offers ~= '' and offers or 'Remove this marker') or nil
      mark(line, '!', label, 'CountersignError')
    end
  end
  for _, comment in ipairs(edit.comments) do
    mark(comment.line, '»', '◂ ' .. text.one_line(comment.text), 'CountersignComment')
  end
end

--- The hunk or conflict on a zero-based line. One with no lines on this side counts for the lines beside it.
---@generic T: countersign.Hunk|countersign.Conflict
---@param parts T[]
---@param side 'current'|'proposed'
---@param line integer
---@return T?
function M.at(parts, side, line)
  local beside
  for _, part in ipairs(parts) do
    local start, stop = part[side].start, part[side]['end']
    if start <= line and line < stop then
      return part
    elseif start == stop and (line == start or line == start - 1 and not beside) then
      beside = part
    end
  end
  return beside
end

--- The first undecided hunk from a zero-based line on, going round the end.
---@param hunks countersign.Hunk[]
---@param side 'current'|'proposed'
---@param line integer
---@return countersign.Hunk?
function M.next_undecided(hunks, side, line)
  local first
  for _, hunk in ipairs(hunks) do
    if hunk.state == 'undecided' and hunk[side].start >= line then
      return hunk
    end
    first = first or hunk.state == 'undecided' and hunk or nil
  end
  return first
end

--- The hunk after or before a zero-based line, decided or not, going round the ends.
---@param hunks countersign.Hunk[]
---@param side 'current'|'proposed'
---@param line integer
---@param step 1|-1
---@return countersign.Hunk?
function M.neighbour(hunks, side, line, step)
  local here = M.at(hunks, side, line)
  local ordered = step == 1 and hunks or vim.iter(hunks):rev():totable()
  return vim.iter(ordered):find(function(hunk)
    return hunk ~= here and (hunk[side].start - line) * step > 0
  end) or ordered[1]
end

--- Such as "3 hunks: 1 accepted, 2 left".
---@param hunks countersign.Hunk[]
---@return string
function M.summary(hunks)
  local counts, parts = {}, {}
  for _, hunk in ipairs(hunks) do
    counts[hunk.state] = (counts[hunk.state] or 0) + 1
  end
  for _, state in ipairs({ 'accepted', 'rejected' }) do
    parts[#parts + 1] = counts[state] and ('%d %s'):format(counts[state], state) or nil
  end
  parts[#parts + 1] = #parts > 0 and counts.undecided and counts.undecided .. ' left' or nil
  return text.count(#hunks, 'hunk') .. (#parts > 0 and ': ' .. table.concat(parts, ', ') or '')
end

--- Says whose request this is, where the transcript on screen is another conversation's.
---@param approval countersign.Approval
---@return countersign.Row?
function M.origin(approval)
  local title = status.other_title(approval)
  return title and { ('From another conversation: %s'):format(text.one_line(title)), 'Info' }
end

return M
