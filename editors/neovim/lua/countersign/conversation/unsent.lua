-- Keeps each conversation's unsent prompt, also once Neovim has quit.

local status = require('countersign.status')
local workspace = require('countersign.workspace')

local M = {}

local OWNER_ONLY_FOLDER, OWNER_ONLY_FILE = tonumber('700', 8), tonumber('600', 8)

--- The owner that stands for the next new conversation in a root.
---@param root string
---@return string
function M.of_new(root)
  return vim.fn.sha256(workspace.real(root))
end

--- Names whom a prompt for this root belongs to: the current conversation, or the next new one there.
---@param root string
---@return string
function M.owner(root)
  local conversation = status.conversation()
  local is_here = conversation and workspace.path_of(conversation.root) == workspace.real(root)
  return conversation and is_here and conversation.turns > 0 and conversation.id or M.of_new(root)
end

---@param owner string
---@return string
local function file_of(owner)
  return vim.fs.joinpath(vim.fn.stdpath('state') --[[@as string]], 'countersign', 'unsent', owner)
end

--- Returns what was kept, which is then no longer on disk.
---@param owner string
---@return string[]
function M.take(owner)
  local file = file_of(owner)
  local lines = vim.fn.filereadable(file) == 1 and vim.fn.readfile(file) or {}
  os.remove(file)
  return lines
end

---@param owner string
---@param prompt string
function M.keep(owner, prompt)
  if vim.trim(prompt) == '' then
    return
  end
  local file = file_of(owner)
  ---@diagnostic disable-next-line: param-type-mismatch
  vim.fn.mkdir(vim.fs.dirname(file), 'p', OWNER_ONLY_FOLDER)
  -- Another Neovim may have left a prompt for the same new conversation.
  local descriptor = assert(vim.uv.fs_open(file, 'a', OWNER_ONLY_FILE))
  vim.uv.fs_write(descriptor, prompt .. '\n')
  vim.uv.fs_close(descriptor)
end

return M
