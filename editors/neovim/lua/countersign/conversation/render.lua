-- One transcript item as lines of Markdown.
-- The plugin's own lines are highlighted, which the model's text cannot imitate.

local keys = require('countersign.ui.keys')
local text = require('countersign.text')

local M = {}

---@type table<countersign.ToolState, { [1]: string, [2]: string, [3]: string? }>
local STATES = {
  pending = { '?', 'Pending', 'waiting for you' },
  running = { '…', 'Info', 'running' },
  background = { '↻', 'Info', 'in the background' },
  interrupted = { '■', 'Warning', 'interrupted' },
  ended = { '-', 'Muted', 'ended' },
  done = { '✓', 'Accepted' },
  failed = { '✗', 'Error', 'failed' },
  rejected = { '✗', 'Rejected', 'rejected' },
  refused = { '✗', 'Rejected', 'refused' },
  expired = { '-', 'Muted', 'expired' },
  withdrawn = { '-', 'Muted', 'withdrawn' },
  unknown = { '!', 'Warning', 'outcome unknown' },
}

--- In these states a command's last lines are not folded away.
local GLIMPSED = { running = true, background = true, failed = true, interrupted = true }
local GLIMPSED_LINES = 6
--- Longer reasoning is a fold.
local FOLDED_CHARS = 400
local DELIVERIES = {
  waiting = { ' · waiting', 'Pending' },
  delivered = { ' · delivered', 'Title' },
  withdrawn = { ' · withdrawn', 'Muted' },
}
local TASKS =
  { pending = { '○', 'Muted' }, active = { '●', 'Info' }, done = { '✓', 'Accepted' } }
local DIFF_GROUPS = { ['+'] = 'Added', ['-'] = 'Removed' }
local ON_CARD =
  { { 'yes', hint = 'approve' }, { 'no', hint = 'reject' }, { 'open', hint = 'review' } }

--- A fence that nothing in the content can close.
---@param content string
---@return string
local function fence_for(content)
  local longest = 2
  for run in content:gmatch('`+') do
    longest = math.max(longest, #run)
  end
  return ('`'):rep(longest + 1)
end

---@param item countersign.Item
---@param tool countersign.ToolCall
---@return countersign.Row[]
---@return integer folded
local function tool_call(item, tool)
  local state = STATES[tool.state]
  local lines = vim.trim(tool.output) ~= '' and text.lines(tool.output) or {}
  local is_glimpsed = tool.kind == 'command' and GLIMPSED[tool.state]
  local folded = vim.list_slice(lines, 1, is_glimpsed and #lines - GLIMPSED_LINES or #lines)
  local parts = { ('%s %s'):format(state[1], text.one_line(item.text)), state[3] }
  if tool.state == 'running' and tool.progress and tool.progress.seconds > 0 then
    parts[2] = text.duration(tool.progress.seconds)
  end
  if tool.changedFiles > 0 and tool.kind ~= 'edit' then
    parts[#parts + 1] = 'changed ' .. text.count(tool.changedFiles, 'file')
  end
  parts[#parts + 1] = #folded > 0
      and text.count(#folded, is_glimpsed and 'more line' or 'line') .. ' ▸'
    or nil

  local rows = { { table.concat(parts, ' · '), state[2] } }
  local decision = tool.decision and { '  ' .. text.one_line(tool.decision), 'Muted' }
  local is_told = tool.notableDecision
  rows[2] = not is_told and decision or nil
  if #folded > 0 then
    local fence = fence_for(tool.output)
    vim.list_extend(
      rows,
      text.split_rows({ { fence }, { table.concat(folded, '\n') .. '\n' }, { fence } })
    )
  end
  local count = #rows
  -- An amendment, a reason or an answer stays out of the fold, where nobody would look for it.
  rows[#rows + 1] = is_told and decision or nil
  for index = #folded + 1, #lines do
    rows[#rows + 1] = { '    ' .. lines[index], 'Muted' }
  end
  return rows, count
end

--- All of a small edit, so that it can be decided in the transcript.
---@param approval countersign.Approval
---@return countersign.Row[]
local function card(approval)
  local rows = {}
  for _, line in ipairs(text.lines(approval.edit.diff)) do
    rows[#rows + 1] = { '    ' .. line, DIFF_GROUPS[line:sub(1, 1)] or 'Muted' }
  end
  -- These come last, as the transcript keeps its end in view.
  rows[#rows + 1] = { '  ' .. approval.title, 'Title' }
  for _, warning in ipairs(approval.warnings) do
    rows[#rows + 1] = { '  ! ' .. text.one_line(warning), 'Warning' }
  end
  local hints = vim.tbl_map(function(chunk)
    return chunk[1]
  end, keys.hints(ON_CARD, math.huge))
  rows[#rows + 1] = { ' ' .. table.concat(hints), 'Key' }
  return rows
end

---@param item countersign.Item
---@return countersign.Row[]
local function prompt(item)
  local delivery = DELIVERIES[item.delivery] or { '', 'Title' }
  local quoted = '> ' .. table.concat(text.lines(item.text), '\n> ')
  local rows =
    { { ('## You · turn %d%s'):format(item.turn, delivery[1]), delivery[2] }, { quoted } }
  for _, label in ipairs(item.attachments) do
    rows[#rows + 1] = { '> + ' .. text.one_line(label), 'Muted' }
  end
  return rows
end

--- Long reasoning is folded, all but its last line.
---@param note string
---@return countersign.Row[]
---@return integer folded
local function thinking(note)
  local rows = vim.tbl_map(function(line)
    return { '┊ ' .. line, 'Thinking' }
  end, text.lines(vim.trim(note)))
  if #note <= FOLDED_CHARS then
    return rows, 0
  end
  table.insert(
    rows,
    1,
    { ('┊ Reasoning · %s ▸'):format(text.count(#rows, 'line')), 'Thinking' }
  )
  return rows, #rows[#rows][1] > FOLDED_CHARS and #rows or #rows - 1
end

---@param item countersign.Item
---@return countersign.Row[]
---@return integer? folded
local function body(item)
  if item.tool then
    return tool_call(item, item.tool)
  elseif item.kind == 'prompt' then
    return prompt(item)
  elseif item.tasks then
    return vim.tbl_map(function(task)
      return { TASKS[task.state][1] .. ' ' .. task.text, TASKS[task.state][2] }
    end, item.tasks)
  elseif item.role == 'thinking' then
    return thinking(item.text)
  elseif item.role == 'failure' then
    local again =
      { ('  %s here tries again.'):format(keys.label('open') or 'A new prompt'), 'Muted' }
    return { { '✗ The turn failed. ' .. item.text, 'Error' }, again }
  end
  return { { item.text, item.kind == 'notice' and 'Warning' or nil } }
end

--- A closed fold cannot wrap, so a call's title is cut short to leave room for what follows it.
---@param item countersign.Item
---@param row countersign.Row The first of the item's rows.
---@param width integer
---@return [string, string][]
function M.closed_fold(item, row, width)
  local line = row[1]
  local _, title_end = line:find(text.one_line(item.text), 1, true)
  if item.tool and title_end and vim.fn.strdisplaywidth(line) > width then
    local rest = '…' .. line:sub(title_end + 1)
    local room = math.max(width - vim.fn.strdisplaywidth(rest), math.floor(width / 3))
    local title = text.cut(line:sub(1, title_end), room)
    line = #title < title_end and title .. rest or line
  end
  return { { line, row[2] and 'Countersign' .. row[2] or 'Normal' } }
end

--- A row for each line, and an empty one after them.
---@param item countersign.Item
---@param subagent? string The title of the subagent that it belongs to, where the item above does not say.
---@param small_edit? countersign.Approval What it waits for, if that has a diff to show.
---@return countersign.Row[]
---@return integer folded How many of the first rows are a fold.
function M.item(item, subagent, small_edit)
  if item.text == '' and item.kind ~= 'prompt' then
    return {}, 0
  end
  local unsplit, folded = body(item)
  local rows = text.split_rows(vim.list_extend(unsplit, small_edit and card(small_edit) or {}))
  if item.within then
    for _, row in ipairs(rows) do
      row[1] = '│ ' .. row[1]
    end
    local name = subagent and ('  (%s)'):format(text.one_line(subagent))
    if name and (folded or 0) > 1 then
      -- A closed fold cannot wrap, so the name goes below it.
      table.insert(rows, folded + 1, { '│ ' .. name, 'Muted' })
    elseif name then
      rows[1][1] = rows[1][1] .. name
    end
  end
  table.insert(rows, { '' })
  return rows, folded or 0
end

return M
