-- The language server: its life cycle, commands and requests.

local async = require('countersign.async')
local config = require('countersign.config')
local messages = require('countersign.ui.messages')
local program = require('countersign.program')
local status = require('countersign.status')
local text = require('countersign.text')
local workspace = require('countersign.workspace')

local M = {}

local IS_0_10 = vim.fn.has('nvim-0.11') == 0

---@class countersign.Connection
---@field id? integer
---@field client? vim.lsp.Client Set once the server has answered `initialize`.
---@field waiting table<function, true> Callbacks that must hear if the server exits.
---@field stopping? boolean

---@type countersign.Connection?
local connection

--- A client's methods take no `self` in Neovim 0.10.
---@param client vim.lsp.Client
---@param method string
---@param ... any
---@return any ...
local function call(client, method, ...)
  if IS_0_10 then
    return client[method](...)
  end
  return client[method](client, ...)
end

--- Neovim 0.12 decodes `null` as `vim.NIL`, which is truthy.
---@param value any
---@return any
local function without_nulls(value)
  if type(value) == 'table' then
    for key, each in pairs(value) do
      value[key] = without_nulls(each)
    end
  elseif value == vim.NIL then
    return nil
  end
  return value
end

---@param live countersign.Connection
---@param failure? countersign.Failure
local function release(live, failure)
  local waiting = live.waiting
  live.waiting = {}
  for callback in pairs(waiting) do
    callback(nil, failure)
  end
end

---@param buffer integer
local function attach(buffer)
  if connection and connection.client and workspace.file_of(buffer) then
    vim.lsp.buf_attach_client(buffer, connection.id)
  end
end

---@param live countersign.Connection
---@param code integer
---@param signal integer
local function exited(live, code, signal)
  -- Neovim clears only those of attached buffers.
  vim.diagnostic.reset(vim.lsp.diagnostic.get_namespace(live.id))
  if connection == live then
    connection = nil
    status.update(status.EMPTY)
  end
  local cause = signal ~= 0 and ('signal %d'):format(signal) or ('status %d'):format(code)
  local message = ('The server stopped with %s, and whatever was pending is void. '):format(cause)
    .. 'Go on with :Countersign resume, or see :checkhealth countersign.'
  if next(live.waiting) then
    release(live, { message = live.stopping and 'The server was stopped.' or message })
  elseif not live.stopping and vim.v.exiting == vim.NIL then
    messages.tell('error', message)
  end
end

---@param handle fun(params: any, context: lsp.HandlerContext): any
---@return lsp.Handler
local function lsp_handler(handle)
  return function(_, params, context)
    return handle(without_nulls(params), context)
  end
end

---@param handle async fun(argument: any)
---@return fun(command: lsp.Command)
local function lsp_command(handle)
  return function(command)
    async.run(handle, without_nulls(vim.deepcopy(command.arguments or {}))[1] or {})
  end
end

--- Neovim sends a buffer's or a folder's bytes as they are, and the server reads only UTF-8.
---@param send fun(method: string, params: any, ...): ...
---@return fun(method: string, params: any, ...): ...
local function in_utf8(send)
  return function(method, params, ...)
    local json = vim.json.encode(params)
    local repaired = text.as_utf8(json)
    if repaired ~= json then
      params = vim.json.decode(repaired)
    end
    return send(method, params, ...)
  end
end

---@return countersign.Connection
local function start()
  local path = program.find()
  local live = { waiting = {} } ---@type countersign.Connection
  local options, root = config.options, workspace.default_root()
  ---@type vim.lsp.ClientConfig
  local settings = {
    name = 'countersign',
    cmd = function(dispatchers)
      local rpc = vim.lsp.rpc.start({ path, 'serve' }, dispatchers)
      rpc.notify, rpc.request = in_utf8(rpc.notify), in_utf8(rpc.request)
      return rpc
    end,
    root_dir = root,
    capabilities = vim.tbl_deep_extend('force', vim.lsp.protocol.make_client_capabilities(), {
      -- Some of Neovim's own functions assume that a buffer's clients share one encoding.
      general = { positionEncodings = { 'utf-16' } },
    }),
    init_options = {
      extension = true,
      agent = options.agent,
      model = options.model,
      mode = options.mode,
    },
    handlers = vim.tbl_map(lsp_handler, require('countersign.handlers').methods),
    commands = vim.tbl_map(lsp_command, require('countersign.actions').handlers),
    on_init = vim.schedule_wrap(function(client)
      live.client = client
      status.update(vim.tbl_extend('force', status.EMPTY, { roots = { vim.uri_from_fname(root) } }))
      for _, buffer in pairs(workspace.file_buffers()) do
        -- A hidden buffer can be older than its file, and the server would take its text for typing.
        require('countersign.files').reload(buffer)
        attach(buffer)
      end
      release(live)
    end),
    on_exit = vim.schedule_wrap(function(code, signal)
      exited(live, code, signal)
    end),
  }
  if IS_0_10 then
    live.id = vim.lsp.start_client(settings) ---@diagnostic disable-line: deprecated
  else
    local function never()
      return false
    end
    live.id = vim.lsp.start(settings, { attach = false, reuse_client = never })
  end
  if not live.id then
    async.fail(('%s could not be started. See :checkhealth countersign.'):format(path))
  end
  vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
    group = vim.api.nvim_create_augroup('countersign.attach', {}),
    callback = function(event)
      attach(event.buf)
    end,
  })
  return live
end

---@return boolean
function M.is_running()
  return connection ~= nil and connection.client ~= nil
end

--- The namespace of the server's diagnostics.
---@return integer?
function M.namespace()
  return connection and vim.lsp.diagnostic.get_namespace(connection.id)
end

---@async
function M.ensure_running()
  connection = connection or start()
  local live = connection
  if not live.client then
    local _, failure = async.await(function(done)
      live.waiting[done] = true
    end)
    messages.raise(failure)
  end
end

---@async
function M.stop()
  local live = connection
  local client = live and vim.lsp.get_client_by_id(live.id)
  if live and client then
    live.stopping = true
    async.await(function(done)
      live.waiting[done] = true
      call(client, 'stop', not live.client)
    end)
  end
end

---@param method string
---@param params table
function M.notify(method, params)
  if connection and connection.client then
    call(connection.client, 'notify', method, params)
  end
end

--- Makes a folder one of the server's roots, and returns its URI.
---@async
---@param folder string
---@return string
function M.use_root(folder)
  M.ensure_running()
  local uri = vim.uri_from_fname(folder)
  if workspace.root_of(folder) ~= workspace.real(folder) then
    local event = { added = { { uri = uri, name = folder } }, removed = {} }
    M.notify('workspace/didChangeWorkspaceFolders', { event = event })
  end
  return uri
end

--- Sends a request, and returns its result or its failure.
---@async
---@param method countersign.RequestName|'textDocument/codeLens'|'workspace/executeCommand'
---@param params? table
---@return any result
---@return countersign.Failure? failure
function M.try_request(method, params)
  M.ensure_running()
  local live = connection
  local stopped = { message = 'The server has stopped. Try again to start it.' }
  if not (live and live.client) then
    return nil, stopped
  end
  -- What the user typed must not be changed on its way.
  local json = vim.json.encode(params)
  if text.as_utf8(json) ~= json then
    return nil, { message = 'That holds bytes which are not UTF-8, so it was not sent.' }
  end
  return async.await(function(done)
    local function answered(refusal, result)
      live.waiting[done] = nil
      local data = refusal and type(refusal.data) == 'table' and without_nulls(refusal.data) or {}
      local failure = refusal and vim.tbl_extend('keep', { message = refusal.message }, data)
      done(without_nulls(result), failure)
    end
    local object = params and next(params) and params or vim.empty_dict()
    if call(live.client, 'request', method, object, answered) then
      live.waiting[done] = true
    else
      done(nil, stopped)
    end
  end)
end

---@async
---@param command countersign.CommandName|string
---@param argument? table
---@return any result
---@return countersign.Failure? failure
function M.try_command(command, argument)
  local object = argument and next(argument) and argument or vim.empty_dict()
  return M.try_request('workspace/executeCommand', { command = command, arguments = { object } })
end

---@async
---@param method countersign.RequestName|'textDocument/codeLens'
---@param params? table
---@return any
function M.request(method, params)
  local result, failure = M.try_request(method, params)
  messages.raise(failure)
  return result
end

---@async
---@param command countersign.CommandName|string
---@param argument? table
---@return any
function M.command(command, argument)
  local result, failure = M.try_command(command, argument)
  messages.raise(failure)
  return result
end

--- Waits for the latest status, which the server notifies before it answers. It is costly with a large draft.
---@async
function M.sync_status()
  M.request('countersign/status')
end

return M
