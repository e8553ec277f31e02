-- The server's latest status, and the `User` events that announce changes to it.

local M = {}

---@type countersign.Status
M.EMPTY = { conversations = {}, approvals = {}, roots = {} }

M.current = M.EMPTY

--- The approvals that arrived while the user was on the command line, and so may have gone unseen.
---@type table<string, boolean?>
M.came_during_a_command = {}

---@param name string
---@param data? table
function M.emit(name, data)
  vim.api.nvim_exec_autocmds(
    'User',
    { pattern = 'Countersign' .. name, data = data, modeline = false }
  )
end

---@generic T: { id: string }
---@param list T[]
---@return table<string, T>
local function by_id(list)
  local index = {}
  for _, each in ipairs(list) do
    index[each.id] = each
  end
  return index
end

local approvals = {} ---@type table<string, countersign.Approval>

---@return countersign.Conversation?
function M.conversation()
  return by_id(M.current.conversations)[M.current.current]
end

---@param id? string
---@return countersign.Approval?
function M.approval(id)
  return approvals[id]
end

--- The approvals of a draft's undecided files.
---@param draft string
---@return countersign.Approval[]
function M.files_of(draft)
  return vim.tbl_filter(function(approval)
    return approval.edit ~= nil and approval.edit.draft == draft
  end, M.current.approvals)
end

--- The pending approvals, with a draft and its files counted as one.
---@return countersign.Approval[]
function M.requests()
  return vim.tbl_filter(function(approval)
    return not (approval.edit and approval.edit.draft)
  end, M.current.approvals)
end

--- A draft waits for the user after its turn has ended.
---@param conversation? countersign.Conversation
---@param status countersign.Status
---@return boolean
function M.is_in_turn(conversation, status)
  return conversation ~= nil
    and conversation.activity ~= 'idle'
    and not vim.iter(status.approvals):any(function(approval)
      return approval.kind == 'draft' and approval.conversation == conversation.id
    end)
end

---@param status countersign.Status
function M.update(status)
  local before = M.current
  if vim.deep_equal(before, status) then
    -- The text under a pending edit can change while its summary does not.
    M.emit('Status')
    return
  end
  local known_approvals, known_conversations = approvals, by_id(before.conversations)
  M.current, approvals = status, by_id(status.approvals)
  for _, approval in ipairs(before.approvals) do
    if not M.approval(approval.id) then
      M.came_during_a_command[approval.id] = nil
      M.emit('Settled', approval)
    end
  end
  for _, conversation in ipairs(status.conversations) do
    local earlier = known_conversations[conversation.id]
    local was_busy = M.is_in_turn(earlier, before)
    if was_busy ~= M.is_in_turn(conversation, status) then
      M.emit(was_busy and 'TurnEnd' or 'TurnStart', conversation)
    end
  end
  for _, approval in ipairs(status.approvals) do
    if not known_approvals[approval.id] then
      M.came_during_a_command[approval.id] = vim.fn.mode() == 'c'
      M.emit('Approval', approval)
    end
  end
  M.emit('Status')
  vim.cmd.redrawstatus({ bang = true })
end

--- It holds no text from the model, and nothing that a statusline would expand.
---@return string
function M.line()
  local conversation, waiting = M.conversation(), #M.requests()
  if not conversation then
    return waiting > 0 and ('%d waiting'):format(waiting) or ''
  end
  local agent = conversation.agent:gsub('[%%%c]', '')
  local mode = conversation.mode == 'confirm' and '' or (' (%s)'):format(conversation.mode)
  local state = waiting > 0 and ('%d waiting'):format(waiting)
    or conversation.activity ~= 'idle' and 'working'
    or conversation.outcome ~= 'completed' and conversation.outcome
    or 'idle'
  return ('%s%s: %s'):format(agent, mode, state)
end

return M
