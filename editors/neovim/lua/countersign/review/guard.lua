-- Keeps a key from deciding what came up by itself a moment ago, since it was meant for what was there before.

local async = require('countersign.async')

local M = {}

local SETTLE_MS = 400

--- A card is a small edit in the transcript.
---@alias countersign.Guarded 'request'|'hunk'|'card'

---@type table<countersign.Guarded, number>
local came_up = {}

---@return number
local function now_ms()
  return vim.uv.hrtime() / 1e6
end

---@param what countersign.Guarded
---@return boolean
local function is_new(what)
  return came_up[what] ~= nil and now_ms() - came_up[what] < SETTLE_MS
end

--- Notes that something has come up. A new request has a new hunk too.
---@param what countersign.Guarded
function M.raise(what)
  came_up[what] = now_ms()
  came_up.hunk = what == 'request' and came_up[what] or came_up.hunk
end

--- Ends the running task if it is too soon. That starts the wait again, so a held key decides nothing.
---@param what countersign.Guarded
function M.check(what)
  if is_new(what) then
    M.raise(what)
    async.fail('This has only just come up. Look, then decide again.')
  end
end

--- Whether any decision would be held back now.
---@return boolean
function M.is_up()
  return vim.iter(vim.tbl_keys(came_up)):any(is_new)
end

return M
