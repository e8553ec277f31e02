-- Which folder the agent works in, and which buffers hold real files.

local status = require('countersign.status')

local M = {}

---@param path string
---@return string
function M.real(path)
  return vim.uv.fs_realpath(path) or vim.fs.normalize(path, { expand_env = false })
end

--- The real path that a URI names.
---@param uri string
---@return string
function M.path_of(uri)
  return M.real(vim.uri_to_fname(uri))
end

---@param folder string
---@param path string
---@return boolean
function M.contains(folder, path)
  return vim.startswith(M.real(path) .. '/', (M.real(folder):gsub('/?$', '/', 1)))
end

---@param folder string
---@return boolean
function M.holds_home(folder)
  return M.contains(folder, vim.fs.normalize('~'))
end

--- The path of a buffer's file, if it is an ordinary file buffer.
---@param buffer integer
---@return string?
function M.file_of(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == '' and vim.startswith(name, '/') and name or nil
end

--- The loaded buffers of ordinary files, by real path.
---@return table<string, integer>
function M.file_buffers()
  local buffers = {}
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local file = vim.api.nvim_buf_is_loaded(buffer) and M.file_of(buffer)
    if file then
      buffers[M.real(file)] = buffer
    end
  end
  return buffers
end

---@param uri string
---@return integer?
function M.buffer_of(uri)
  return M.file_buffers()[M.path_of(uri)]
end

--- The innermost of the server's roots that holds a path.
---@param path string
---@return string?
function M.root_of(path)
  local found ---@type string?
  for _, uri in ipairs(status.current.roots) do
    local root = M.path_of(uri)
    if M.contains(root, path) and #root > #(found or '') then
      found = root
    end
  end
  return found
end

--- The root of the current file, else the current directory.
---@return string
function M.default_root()
  local file, directory = M.file_of(0), vim.fn.getcwd()
  local conversation = not file and status.conversation()
  local root = file and M.root_of(file)
    or conversation and vim.bo.buftype ~= '' and M.path_of(conversation.root)
    or M.root_of(directory)
    or directory
  -- `nvim project/file`, run from the home folder, means the project.
  return file and M.holds_home(root) and vim.fs.root(file, '.git') or root
end

return M
