-- Runs a command that the server offered, in a code action, a lens or a notice, the editor's way.

local async = require('countersign.async')

local M = {}

---@async
---@param show countersign.Show
local function show(show)
  if show.what == 'approval' then
    require('countersign.review').open(show.id)
  elseif show.what == 'changes' then
    local query = vim.tbl_extend('force', {}, show)
    query.what = nil
    require('countersign.changes').show(query)
  elseif show.what == 'transcript' then
    require('countersign.conversation.transcript').focus()
  elseif show.what == 'rules' then
    require('countersign.rules').manage()
  elseif show.what == 'history' then
    require('countersign.conversation.manage').history()
  else
    require('countersign.setup').open_document(show)
  end
end

---@type table<string, async fun(argument: any, command: string)>
local HANDLERS = {
  ['countersign.show'] = show,
  ['countersign.startTurn'] = function(turn)
    turn = type(turn) == 'string' and { prompt = turn } or turn
    require('countersign.conversation.prompt').start_turn(turn)
  end,
  ['countersign.undo'] = function(revert)
    require('countersign.changes').revert('undo', revert)
  end,
  ['countersign.redo'] = function(revert)
    require('countersign.changes').revert('redo', revert)
  end,
}

local DECISIONS = 'approve reject acceptHunk rejectHunk allowAlways runUnsandboxed answer'
for name in (DECISIONS .. ' resolve reopen reset'):gmatch('%a+') do
  HANDLERS['countersign.' .. name] = function(decision, command)
    require('countersign.review.decide').send(command, decision)
  end
end

---@async
---@param command string
---@param argument any
function M.invoke(command, argument)
  local handle = HANDLERS[command]
  if handle then
    handle(vim.deepcopy(argument or {}), command)
  else
    require('countersign.server').command(command, argument)
  end
end

--- The `commands` of the LSP client.
---@return table<string, fun(command: lsp.Command)>
function M.lsp_commands()
  return vim.tbl_map(function()
    return function(command)
      local argument = vim.json.encode((command.arguments or {})[1] or {})
      async.run(
        M.invoke,
        command.command,
        vim.json.decode(argument, { luanil = { object = true } })
      )
    end
  end, HANDLERS)
end

return M
