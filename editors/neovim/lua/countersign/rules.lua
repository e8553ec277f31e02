-- Lists, adds and revokes rules.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local messages = require('countersign.ui.messages')
local server = require('countersign.server')

local M = {}

M.KINDS = { 'command', 'edit', 'read', 'fetch', 'tool', 'confined' }

local PATTERNS = {
  command = 'The first words of the command, such as `cargo test`:',
  edit = 'A folder of the workspace:',
  read = 'A folder:',
  fetch = 'A host, such as `docs.rs`:',
  tool = "The tool's name:",
}

---@async
---@param effect countersign.RuleEffect
---@param kind? string
---@param pattern? string
function M.add(effect, kind, pattern)
  kind = kind or dialog.select(('Always %s in this project'):format(effect), M.KINDS)
  if kind == 'confined' then
    server.command('countersign.addRule', { effect = effect, kind = kind, pattern = '' })
    messages.tell('info', 'This project will always allow commands that stay in the sandbox.')
    return
  elseif not PATTERNS[kind] then
    async.fail(('A rule is for one of %s, not `%s`.'):format(table.concat(M.KINDS, ', '), kind))
  end
  pattern = pattern or dialog.required(PATTERNS[kind])
  server.command('countersign.addRule', { effect = effect, kind = kind, pattern = pattern })
  messages.tell('info', ('This project will always %s %s `%s`.'):format(effect, kind, pattern))
end

---@async
---@param rule countersign.Rule
local function revoke(rule)
  dialog.confirm(rule.text, 'Revoke this rule')
  server.command('countersign.revokeRule', { id = rule.id })
  messages.tell('info', 'Revoked: ' .. rule.text)
end

--- The server opens a page of them, and offers the import.
---@async
function M.import()
  server.command('countersign.importRules', vim.empty_dict())
end

---@async
function M.manage()
  local items = {} ---@type countersign.MenuItem[]
  for _, rule in ipairs(server.request('countersign/rules')) do
    items[#items + 1] = { ('%s (this %s)'):format(rule.text, rule.scope), async.bind(revoke, rule) }
  end
  local prompt = #items > 0 and 'Rules: choose one to revoke it' or 'There are no rules yet'
  items[#items + 1] = { 'Add an allow rule…', async.bind(M.add, 'allow') }
  items[#items + 1] = { 'Add a deny rule…', async.bind(M.add, 'deny') }
  dialog.menu(prompt, items)
end

return M
