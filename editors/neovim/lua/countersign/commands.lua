-- `:Countersign`: its parsing, completion and palette.

local SUBCOMMANDS = require('countersign.subcommands')
local actions = require('countersign.actions')
local async = require('countersign.async')
local attachments = require('countersign.conversation.attachments')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local status = require('countersign.status')
local views = require('countersign.review.views')

local M = {}

---@param name string
---@return countersign.Subcommand?
local function find(name)
  return vim.iter(SUBCOMMANDS):find(function(subcommand)
    return subcommand[1] == name
  end)
end

---@async
---@param lines? countersign.Attachment
local function palette(lines)
  local present = {
    approval = #status.current.approvals > 0,
    conversation = status.conversation() ~= nil,
    review = views.current() ~= nil,
    draft = vim.iter(status.requests()):any(function(approval)
      return approval.kind == 'draft'
    end),
  }
  local items = {} ---@type countersign.MenuItem[]
  -- Offers come first, as their notice has just sent the user here.
  for _, offer in ipairs(lines and {} or messages.offers) do
    local label = ('%-12s%s'):format('(notice)', offer.title)
    items[#items + 1] = { label, async.bind(actions.invoke, offer) }
  end
  for _, subcommand in ipairs(SUBCOMMANDS) do
    if (not subcommand.needs or present[subcommand.needs]) and (subcommand.range or not lines) then
      local label = ('%-12s%s'):format(subcommand[1], subcommand[2])
      items[#items + 1] = { label, async.bind(subcommand[3], nil, lines) }
    end
  end
  dialog.menu('Countersign', items)
end

---@async
---@param command vim.api.keyset.create_user_command.command_args
local function dispatch(command)
  local name, argument = vim.trim(command.args):match('^(%S*)%s*(.*)$')
  local subcommand = find(name)
  if name ~= '' and not subcommand then
    async.fail(('There is no subcommand `%s`. :Countersign alone lists them.'):format(name))
  elseif subcommand and argument ~= '' and not subcommand.argument then
    async.fail((':Countersign %s takes no argument.'):format(name))
  elseif subcommand and command.range > 0 and not subcommand.range then
    async.fail((':Countersign %s takes no range.'):format(name))
  end
  local lines = command.range > 0 and attachments.lines(command.line1, command.line2) or nil
  if subcommand then
    subcommand[3](argument ~= '' and argument or nil, lines)
  else
    palette(lines)
  end
end

---@param command vim.api.keyset.create_user_command.command_args
function M.execute(command)
  async.run(dispatch, command)
end

---@param line string The command line up to the cursor.
---@return string[]
function M.complete(line)
  local arguments = line:match('Cou%a*%s+(.*)$') or ''
  local name, typed = arguments:match('^(%S+)%s+(.*)$')
  local candidates
  if name then
    candidates = (find(name) or {}).argument
    candidates = type(candidates) == 'function' and candidates(typed) or candidates
  else
    typed = arguments
    candidates = vim.tbl_map(function(subcommand)
      return subcommand[1]
    end, SUBCOMMANDS)
  end

  -- Neovim replaces only the last word.
  local earlier_words, matches = typed:match('^(.*%s)') or '', {}
  for _, candidate in ipairs(type(candidates) == 'table' and candidates or {}) do
    matches[#matches + 1] = vim.startswith(candidate, typed) and candidate:sub(#earlier_words + 1)
      or nil
  end
  return matches
end

return M
