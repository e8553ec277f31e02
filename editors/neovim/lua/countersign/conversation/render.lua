-- One transcript item as lines of Markdown.
-- The plugin's own lines are highlighted, which the model's text cannot imitate.

local text = require('countersign.text')

local M = {}

---@type table<countersign.ToolState, { [1]: string, [2]: string, [3]: string? }>
local STATES = {
  pending = { '?', 'Pending', 'waiting for you' },
  running = { '…', 'Info', 'running' },
  done = { '✓', 'Accepted' },
  failed = { '✗', 'Error', 'failed' },
  rejected = { '✗', 'Rejected', 'rejected' },
  refused = { '✗', 'Rejected', 'refused' },
  expired = { '-', 'Muted', 'expired' },
  withdrawn = { '-', 'Muted', 'withdrawn' },
  unknown = { '!', 'Warning', 'outcome unknown' },
}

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
local function tool_call(item, tool)
  local state = STATES[tool.state]
  local has_output = vim.trim(tool.output) ~= ''
  local parts = { ('%s %s'):format(state[1], text.one_line(item.text)), state[3] }
  if tool.changedFiles > 0 and tool.kind ~= 'edit' then
    parts[#parts + 1] = 'changed ' .. text.count(tool.changedFiles, 'file')
  end
  parts[#parts + 1] = has_output and text.count(#text.lines(tool.output), 'line') .. ' ▸' or nil

  local rows = { { table.concat(parts, ' · '), state[2] } }
  rows[2] = tool.decision and { '  ' .. text.one_line(tool.decision), 'Muted' }
  if has_output then
    local fence = fence_for(tool.output)
    vim.list_extend(rows, { { fence }, { tool.output }, { fence } })
  end
  return rows
end

---@param item countersign.Item
---@return countersign.Row[]
local function prompt(item)
  local quoted = '> ' .. table.concat(text.lines(item.text), '\n> ')
  local rows = { { ('## You · turn %d'):format(item.turn), 'Title' }, { quoted } }
  for _, label in ipairs(item.attachments) do
    rows[#rows + 1] = { '> + ' .. text.one_line(label), 'Muted' }
  end
  return rows
end

--- A row for each line, and an empty one after them.
---@param item countersign.Item
---@return countersign.Row[]
function M.item(item)
  local rows ---@type countersign.Row[]
  if item.tool then
    rows = tool_call(item, item.tool)
  elseif item.kind == 'prompt' then
    rows = prompt(item)
  elseif item.text == '' then
    return {}
  else
    rows = { { item.text, item.kind == 'notice' and 'Warning' or nil } }
  end
  table.insert(rows, { '' })
  return text.split_rows(rows)
end

return M
