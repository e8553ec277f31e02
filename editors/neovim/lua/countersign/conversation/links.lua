-- Opens the file that the model's text or a command's output names under the cursor.

local dialog = require('countersign.ui.dialog')
local files = require('countersign.files')
local server = require('countersign.server')
local workspace = require('countersign.workspace')

local M = {}

---@param is_prose boolean
---@return string? name
---@return string? line
local function named_here(is_prose)
  local name, line = vim.fn.getline('.'):match('File "([^"]+)", line (%d+)')
  if name then
    return name, line
  end
  local word = vim.fn.expand('<cWORD>')
  name, line = word:match('([^%s`\'"(<%[:]+):(%d+)')
  if not is_prose then
    return name, line
  end
  -- A Markdown link's label may be only the end of its path.
  local target, anchor = word:match('%]%(([^)#:]+)#?L?:?(%d*)')
  return target or name or word:match('[%w_./-]*[%w_]'), target and anchor or line
end

--- The file whose path ends with a name, since models and test runners often leave out the folders.
--- The user chooses among several.
---@async
---@param name string
---@param root string A URI.
---@return string?
local function find_by_end(name, root)
  local query = { text = '@' .. name, root = root }
  local found = server.try_request('countersign/complete', query) ---@type countersign.Completions?
  local paths = {}
  for _, item in ipairs(found and found.items or {}) do
    paths[#paths + 1] = vim.endswith(item.label, '/' .. name) and item.label or nil
  end
  return #paths > 1 and dialog.select(('Which %s?'):format(name), paths) or paths[1]
end

--- Opens the `path:line` or the Python traceback's line under the cursor, if that is a file of the workspace.
---@async
---@param root string The URI of the conversation's root.
---@param is_prose boolean In the model's text a path needs no line. On a call, the key has another job.
---@return boolean is_link
function M.follow(root, is_prose)
  local name, line = named_here(is_prose)
  if not name or vim.fn.foldclosed('.') ~= -1 then
    return false
  end
  local folder = vim.uri_to_fname(root)
  local path = name:find('^/') and name or vim.fs.joinpath(folder, name)
  if vim.fn.filereadable(path) == 0 and name:find('^[^/].*%.%a') then
    path = vim.fs.joinpath(folder, find_by_end(name, root) or name)
  end
  local is_link = vim.fn.filereadable(path) == 1 and workspace.root_of(path) ~= nil
  if is_link then
    local number = tonumber(line)
    files.open(vim.uri_from_fname(path), number and math.max(number - 1, 0))
  end
  return is_link
end

return M
