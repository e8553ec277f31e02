-- The hunks and the user's comments in a proposal, as extmarks that follow typing.

local text = require('countersign.text')

local api = vim.api

local M = {}

local HUNKS = api.nvim_create_namespace('countersign.hunks')
local COMMENTS = api.nvim_create_namespace('countersign.comments')

M.STATES = {
  undecided = { sign = '?', group = 'CountersignPending' },
  accepted = { sign = '✓', group = 'CountersignAccepted' },
  rejected = { sign = '✗', group = 'CountersignRejected' },
}

---@param buffer integer
---@param hunks countersign.Hunk[]
function M.show_hunks(buffer, hunks)
  api.nvim_buf_clear_namespace(buffer, HUNKS, 0, -1)
  local last = api.nvim_buf_line_count(buffer) - 1
  for position, hunk in ipairs(hunks) do
    local state = M.STATES[hunk.state]
    local label = ('%d/%d'):format(position, #hunks)
    label = hunk.state == 'undecided' and label or label .. ' ' .. hunk.state
    api.nvim_buf_set_extmark(buffer, HUNKS, math.min(hunk.proposed.start, last), 0, {
      sign_text = state.sign,
      sign_hl_group = state.group,
      virt_text = { { ' ' .. label, state.group } },
      hl_mode = 'combine',
    })
  end
end

--- The hunk on a zero-based line. One with no lines on this side counts for the lines beside it.
---@param hunks countersign.Hunk[]
---@param side 'current'|'proposed'
---@param line integer
---@return countersign.Hunk?
function M.hunk_at(hunks, side, line)
  local beside
  for _, hunk in ipairs(hunks) do
    local start, stop = hunk[side].start, hunk[side]['end']
    if start <= line and line < stop then
      return hunk
    elseif start == stop and (line == start or line == start - 1) then
      beside = hunk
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

--- Such as "3 hunks: 1 accepted, 2 undecided".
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
  return text.count(#hunks, 'hunk') .. (#parts > 0 and ': ' .. table.concat(parts, ', ') or '')
end

local COMMENT_PREFIX = ' ◂ '

---@param buffer integer
---@return countersign.LineComment[]
function M.comments(buffer)
  local last = api.nvim_buf_line_count(buffer) - 1
  return vim.tbl_map(function(mark)
    local shown = mark[4].virt_text[1][1]
    return { line = math.min(mark[2], last), text = shown:sub(#COMMENT_PREFIX + 1) }
  end, api.nvim_buf_get_extmarks(buffer, COMMENTS, 0, -1, { details = true }))
end

--- Replaces the comment on a zero-based line. An empty one removes it.
---@param buffer integer
---@param line integer
---@param comment string
function M.set_comment(buffer, line, comment)
  api.nvim_buf_clear_namespace(buffer, COMMENTS, line, line + 1)
  if comment ~= '' then
    api.nvim_buf_set_extmark(buffer, COMMENTS, line, 0, {
      virt_text = { { COMMENT_PREFIX .. text.one_line(comment), 'CountersignComment' } },
      sign_text = '»',
      sign_hl_group = 'CountersignComment',
      hl_mode = 'combine',
    })
  end
end

return M
