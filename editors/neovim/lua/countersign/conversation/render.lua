-- One transcript item as lines of Markdown.

local text = require('countersign.text')

local M = {}

--- An item's lines. The plugin's own are highlighted, which the model's text cannot imitate.
---@class countersign.Rendered
---@field lines string[]
---@field groups table<integer, string> The highlight group of a line, without the prefix.
---@field folded? integer How many of the first lines make a fold.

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
---@return countersign.Rendered
local function tool_call(item, tool)
  local state = STATES[tool.state]
  local output = vim.trim(tool.output) ~= '' and text.lines(tool.output) or {}
  local parts = { ('%s %s'):format(state[1], text.one_line(item.text)), state[3] }
  if tool.changedFiles > 0 and tool.kind ~= 'edit' then
    parts[#parts + 1] = 'changed ' .. text.count(tool.changedFiles, 'file')
  end
  parts[#parts + 1] = #output > 0 and text.count(#output, 'line') .. ' ▸' or nil

  local lines, groups = { table.concat(parts, ' · ') }, { state[2] }
  if tool.decision then
    lines[2], groups[2] = '  ' .. text.one_line(tool.decision), 'Muted'
  end
  if #output > 0 then
    local fence = fence_for(tool.output)
    lines[#lines + 1] = fence
    vim.list_extend(lines, output)
    lines[#lines + 1] = fence
  end
  return { lines = lines, groups = groups, folded = #lines > 1 and #lines or nil }
end

---@param item countersign.Item
---@return countersign.Rendered
local function prompt(item)
  local lines, groups = { ('## You · turn %d'):format(item.turn) }, { 'Title' }
  for _, line in ipairs(text.lines(item.text)) do
    lines[#lines + 1] = '> ' .. line
  end
  for _, label in ipairs(item.attachments) do
    lines[#lines + 1] = '> + ' .. text.one_line(label)
    groups[#lines] = 'Muted'
  end
  return { lines = lines, groups = groups }
end

---@param item countersign.Item
---@return countersign.Rendered
function M.item(item)
  local rendered ---@type countersign.Rendered
  if item.tool then
    rendered = tool_call(item, item.tool)
  elseif item.kind == 'prompt' then
    rendered = prompt(item)
  elseif item.text == '' then
    return { lines = {}, groups = {} }
  else
    rendered = { lines = text.lines(item.text), groups = {} }
    for index = 1, item.kind == 'notice' and #rendered.lines or 0 do
      rendered.groups[index] = 'Warning'
    end
  end
  table.insert(rendered.lines, '')
  return rendered
end

return M
