-- Coroutines over callbacks, so that a dialogue with the user and the server reads top to bottom.

local M = {}

local BLOCK_TIMEOUT_MS = 60000
local STOPPED = {}

--- An error whose message is written for the user.
---@class countersign.Failure
---@field message string
---@field problem? countersign.Problem
---@field unsaved? string[] The URIs of the buffers that stand in the way.
---@field onlyLosses? boolean An undo asks only whether to go on.

---@param thread thread
---@param ... any
local function resume(thread, ...)
  local ok, failure = coroutine.resume(thread, ...)
  if ok or failure == STOPPED then
    return
  elseif type(failure) ~= 'table' then
    failure = { message = debug.traceback(thread, tostring(failure)) }
  end
  require('countersign.ui.messages').report(failure)
end

--- Runs a task, and reports its failure to the user.
---@param task async fun(...): ...
---@param ... any
---@return thread
function M.run(task, ...)
  local thread = coroutine.create(task)
  resume(thread, ...)
  return thread
end

--- Runs a task and blocks until it ends, for the few places where Neovim needs an answer at once.
---@param task async fun(): ...
function M.block_on(task)
  local thread = M.run(task)
  vim.wait(BLOCK_TIMEOUT_MS, function()
    return coroutine.status(thread) == 'dead'
  end, 10)
end

--- A task with its arguments filled in.
---@param task async fun(...): ...
---@param ... any
---@return async fun()
function M.bind(task, ...)
  local arguments, count = { ... }, select('#', ...)
  return function()
    task(unpack(arguments, 1, count))
  end
end

--- Ends the running task with a message.
---@param message string
---@return any never
function M.fail(message)
  error({ message = message })
end

--- Ends the running task with nothing to tell.
function M.stop()
  error(STOPPED)
end

--- Waits until `start` calls its argument, and returns what it passed.
---@async
---@param start fun(done: fun(...))
---@return any ...
function M.await(start)
  local thread = coroutine.running()
  start(vim.schedule_wrap(function(...)
    resume(thread, ...)
  end))
  return coroutine.yield()
end

--- Waits until a condition holds, or the time is up.
---@async
---@param timeout_ms number
---@param holds fun(): boolean
function M.wait_until(timeout_ms, holds)
  local deadline = vim.uv.now() + timeout_ms
  while not holds() and vim.uv.now() < deadline do
    M.await(function(done)
      vim.defer_fn(done, 2)
    end)
  end
end

--- Makes a function that runs `task` once more after the run under way, however often it is called.
---@param task async fun()
---@return fun()
function M.coalesced(task)
  local thread, again = nil, false ---@type thread?, boolean
  return function()
    again = true
    if thread and coroutine.status(thread) ~= 'dead' then
      return
    end
    ---@async
    thread = coroutine.create(function()
      while again do
        again = false
        task()
      end
    end)
    resume(thread)
  end
end

return M
