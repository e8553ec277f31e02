-- `vim.ui.select` and `vim.ui.input` as coroutines. Only a user's own action may lead here.
-- Cancelling a dialog ends the task that opened it.

local async = require('countersign.async')
local messages = require('countersign.ui.messages')
local text = require('countersign.text')

local M = {}

---@async
---@param open fun(done: fun(answer: any))
---@return any
local function answer_to(open)
  messages.clear()
  local answer = async.await(open)
  messages.clear()
  if not answer then
    async.stop()
  end
  return answer
end

---@async
---@generic T
---@param prompt string
---@param items T[]
---@param label? fun(item: T): string
---@return T
function M.select(prompt, items, label)
  return answer_to(function(done)
    vim.ui.select(items, {
      prompt = text.one_line(prompt),
      kind = 'countersign',
      format_item = function(item)
        return text.one_line(label and label(item) or item)
      end,
    }, done)
  end)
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
  chosen[2]()
end

--- Returns only with consent. The first choice is the one that a stray Enter picks, so it is to cancel.
---@async
---@param question string
---@param consent string
function M.confirm(question, consent)
  if M.select(question, { 'Cancel', consent }) ~= consent then
    async.stop()
  end
end

---@async
---@param prompt string
---@param default? string
---@param completion? string
---@return string
function M.input(prompt, default, completion)
  local options = { prompt = text.one_line(prompt) .. ' ', default = default }
  options.completion = completion
  return vim.trim(answer_to(function(done)
    vim.ui.input(options, done)
  end))
end

--- Like `input`, but an empty answer cancels too.
---@async
---@param prompt string
---@param default? string
---@param completion? string
---@return string
function M.required(prompt, default, completion)
  local typed = M.input(prompt, default, completion)
  if typed == '' then
    async.stop()
  end
  return typed
end

return M
