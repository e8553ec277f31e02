-- Finds the programs that the plugin starts.

local async = require('countersign.async')
local config = require('countersign.config')
local status = require('countersign.status')
local workspace = require('countersign.workspace')

local M = {}

local CARGO_BIN = '~/.cargo/bin'

--- The repository that this plugin is part of.
---@return string
function M.checkout()
  local source = debug.getinfo(1, 'S').source:sub(2)
  return vim.fn.fnamemodify(vim.uv.fs_realpath(source) or source, ':h:h:h:h:h')
end

--- The program in the first of these folders that has it.
---@param name string
---@param folders string[]
---@return string?
local function first_in(name, folders)
  for _, folder in ipairs(folders) do
    local path = vim.fs.joinpath(folder, name)
    if vim.fn.executable(path) == 1 then
      return path
    end
  end
end

--- PATH, without the entries through which a project could supply a program.
---@return string[]
local function trusted_path()
  local roots = vim.tbl_map(vim.uri_to_fname, status.current.roots)
  vim.list_extend(roots, { workspace.default_root(), vim.fn.getcwd() })
  return vim.tbl_filter(function(folder)
    return vim.startswith(folder, '/')
      and not vim.iter(roots):any(function(root)
        return not workspace.holds_home(root) and workspace.contains(root, folder)
      end)
  end, vim.split(vim.env.PATH or '', ':'))
end

---@return string?
function M.cargo()
  return first_in('cargo', vim.list_extend(trusted_path(), { vim.fs.normalize(CARGO_BIN) }))
end

--- The server's program.
---@return string
function M.find()
  local chosen = config.options.server and vim.fs.normalize(config.options.server)
  if chosen and not vim.startswith(chosen, '/') then
    async.fail(('The option `server` must be an absolute path, not %s.'):format(chosen))
  elseif chosen and vim.fn.executable(chosen) == 0 then
    async.fail(('There is no program at %s. Correct the option `server`.'):format(chosen))
  elseif chosen then
    return chosen
  end

  local built, installed = M.checkout() .. '/target/release', vim.fs.normalize(CARGO_BIN)
  local path = first_in('countersign', vim.list_extend(trusted_path(), { built, installed }))
  local problem = 'The `countersign` program is not on PATH, in %s or in %s. '
    .. 'Run :Countersign build, or set the option `server`.'
  return path or async.fail(problem:format(built, installed))
end

return M
