-- Text, lines and the line diffs that keep marks in place when a buffer's text is replaced.

local M = {}

---@diagnostic disable-next-line: deprecated
local diff = vim.text and vim.text.diff or vim.diff

---@param text string
---@return string[]
function M.lines(text)
  local lines = vim.split(text, '\n', { plain = true })
  if #lines > 1 and lines[#lines] == '' then
    lines[#lines] = nil
  end
  return lines
end

--- Text, which may span lines, and its highlight group without the prefix.
---@alias countersign.Row { [1]: string, [2]: string? }

--- A row for each line.
---@param rows countersign.Row[]
---@return countersign.Row[]
function M.split_rows(rows)
  local split = {}
  for _, row in ipairs(rows) do
    for _, line in ipairs(M.lines(row[1])) do
      split[#split + 1] = { line, row[2] }
    end
  end
  return split
end

---@param text string
---@return boolean
function M.lacks_final_newline(text)
  return text ~= '' and text:sub(-1) ~= '\n'
end

---@param text string
---@return string
function M.one_line(text)
  return (vim.trim(text):gsub('%s*\n%s*', ' ⏎ '):gsub('%c', ' '))
end

local R = vim.lpeg.R
local TAIL = R('\128\191')
local CHARACTER = R('\0\127')
  + R('\194\223') * TAIL
  + ('\224' * R('\160\191') + '\237' * R('\128\159') + R('\225\236', '\238\239') * TAIL) * TAIL
  + ('\240' * R('\144\191') + '\244' * R('\128\143') + R('\241\243') * TAIL) * TAIL * TAIL
local REPAIRED = vim.lpeg.Cs((CHARACTER + vim.lpeg.P(1) / '\239\191\189') ^ 0)

--- Puts U+FFFD in place of each byte that is not part of a UTF-8 character.
---@param text string
---@return string
function M.as_utf8(text)
  return REPAIRED:match(text)
end

---@param amount integer
---@param noun string
---@return string
function M.count(amount, noun)
  return ('%d %s%s'):format(amount, noun, amount == 1 and '' or 's')
end

---@param seconds integer
---@return string
function M.duration(seconds)
  return seconds < 60 and seconds .. ' s'
    or ('%d min %d s'):format(math.floor(seconds / 60), seconds % 60)
end

--- As much of the start of a line as fits in so many columns.
---@param line string
---@param width integer
---@return string
function M.cut(line, width)
  -- Vim's functions take a string with a NUL for a blob, and refuse it.
  local start = vim.fn.strcharpart((line:gsub('%z', ' ')), 0, math.max(width, 0))
  while start ~= '' and vim.fn.strdisplaywidth(start) > width do
    start = vim.fn.strcharpart(start, 0, vim.fn.strchars(start) - 1)
  end
  return start
end

--- Keeps text literal in a statusline or winbar.
---@param text string
---@return string
function M.for_statusline(text)
  return (M.one_line(text):gsub('%%', '%%%%'))
end

--- Lines that differ, with zero-based starts.
---@class countersign.Difference
---@field old_start integer
---@field old_count integer
---@field new_start integer
---@field new_count integer

---@param old string[]
---@param new string[]
---@return countersign.Difference[]
function M.differences(old, new)
  local before, after = table.concat(old, '\n') .. '\n', table.concat(new, '\n') .. '\n'
  local hunks = diff(before, after, { result_type = 'indices' }) --[[@as integer[][] ]]
  return vim.tbl_map(function(hunk)
    return {
      old_start = hunk[2] == 0 and hunk[1] or hunk[1] - 1,
      old_count = hunk[2],
      new_start = hunk[4] == 0 and hunk[3] or hunk[3] - 1,
      new_count = hunk[4],
    }
  end, hunks)
end

--- Where a one-based line is after the differences.
---@param differences countersign.Difference[]
---@param line integer
---@return integer
function M.follow(differences, line)
  local shift = 0
  for _, each in ipairs(differences) do
    if line <= each.old_start then
      break
    elseif line <= each.old_start + each.old_count then
      return each.new_start + math.max(1, math.min(line - each.old_start, each.new_count))
    end
    shift = shift + each.new_count - each.old_count
  end
  return line + shift
end

return M
