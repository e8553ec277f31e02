-- `vim.ui.select` and `vim.ui.input` as coroutines. Only a user's own action may lead here.

local async = require('countersign.async')
local messages = require('countersign.ui.messages')
local text = require('countersign.text')

local M = {}

--- Returns the chosen item, or nothing if the user cancels.
---@async
---@generic T
---@param prompt string
---@param items T[]
---@param label? fun(item: T): string
---@return T?
function M.select(prompt, items, label)
  messages.clear()
  local chosen = async.await(function(done)
    vim.ui.select(items, {
      prompt = text.one_line(prompt),
      kind = 'countersign',
      format_item = function(item)
        return text.one_line(label and label(item) or item)
      end,
    }, done)
  end)
  messages.clear()
  return chosen
end

---@class countersign.MenuItem
---@field [1] string The label.
---@field [2] async fun(): ...

--- Runs the chosen item.
---@async
---@param prompt string
---@param items countersign.MenuItem[]
function M.menu(prompt, items)
  local chosen = M.select(prompt, items, function(item)
    return item[1]
  end)
  if chosen then
    chosen[2]()
  end
end

--- The first choice is the one that a stray Enter picks, so it is always to cancel.
---@async
---@param question string
---@param consent string
---@return boolean
function M.confirm(question, consent)
  return M.select(question, { 'Cancel', consent }) == consent
end

--- Returns what was typed, or nothing if the user cancels.
---@async
---@param prompt string
---@param default? string
---@param completion? string
---@return string?
function M.input(prompt, default, completion)
  messages.clear()
  local typed = async.await(function(done)
    local options = { prompt = text.one_line(prompt) .. ' ', default = default }
    options.completion = completion
    vim.ui.input(options, done)
  end)
  messages.clear()
  return typed and vim.trim(typed)
end

--- Returns `given`, or else asks. An empty answer is none.
---@async
---@param given? string
---@param prompt string
---@param default? string
---@return string?
function M.required(given, prompt, default)
  local value = given or M.input(prompt, default)
  return value ~= '' and value or nil
end

return M
