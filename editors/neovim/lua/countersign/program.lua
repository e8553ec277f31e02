-- Finds the `countersign` program.

local config = require('countersign.config')
local workspace = require('countersign.workspace')

local M = {}

--- The repository that this plugin is part of.
---@return string
function M.checkout()
  local source = debug.getinfo(1, 'S').source:sub(2)
  return vim.fn.fnamemodify(vim.uv.fs_realpath(source) or source, ':h:h:h:h:h')
end

--- PATH, without the entries through which a project could supply the program.
---@return string[]
local function trusted_path()
  local root = workspace.default_root()
  local is_project = not workspace.holds_home(root)
  return vim.tbl_filter(function(folder)
    return vim.startswith(folder, '/') and not (is_project and workspace.contains(root, folder))
  end, vim.split(vim.env.PATH or '', ':'))
end

---@return string? path
---@return string? problem
function M.find()
  local chosen = config.options.server and vim.fs.normalize(config.options.server)
  if chosen and not vim.startswith(chosen, '/') then
    return nil, ('The option `server` must be an absolute path, not %s.'):format(chosen)
  elseif chosen and vim.fn.executable(chosen) == 0 then
    return nil, ('There is no program at %s. Correct the option `server`.'):format(chosen)
  elseif chosen then
    return chosen
  end

  local built, installed = M.checkout() .. '/target/release', vim.fs.normalize('~/.cargo/bin')
  for _, folder in ipairs(vim.list_extend(trusted_path(), { built, installed })) do
    local path = vim.fs.joinpath(folder, 'countersign')
    if vim.fn.executable(path) == 1 then
      return path
    end
  end
  local problem = 'The `countersign` program is not on PATH, in %s or in %s. '
    .. 'Run :Countersign build, or set the option `server`.'
  return nil, problem:format(built, installed)
end

return M
