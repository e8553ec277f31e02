-- The server's latest status, and the `User` events that announce changes to it.

local M = {}

local GROUP = vim.api.nvim_create_augroup('countersign.status', {})

---@type countersign.Status
M.EMPTY = { conversations = {}, approvals = {}, decided = {}, roots = {} }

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

---@param name string
---@param callback fun(data: any)
function M.on(name, callback)
  vim.api.nvim_create_autocmd('User', {
    group = GROUP,
    pattern = 'Countersign' .. name,
    callback = function(event)
      callback(event.data)
    end,
  })
end

local approvals = {} ---@type table<string, countersign.Approval>
local requests = {} ---@type countersign.Approval[]
--- The ids of every draft's files, in path order.
local file_ids = {} ---@type string[]

---@return countersign.Conversation?
function M.conversation()
  return vim.iter(M.current.conversations):find(function(conversation)
    return conversation.id == M.current.current
  end)
end

--- A pending approval, or a decided file of a draft.
---@param id? string
---@return countersign.Approval?
function M.approval(id)
  return approvals[id]
end

--- The id of the draft that an approval is a file of.
---@param approval countersign.Approval
---@return string?
function M.draft_of(approval)
  return approval.edit and approval.edit.draft
end

--- The title of an approval's conversation, unless that is the one in view.
---@param approval countersign.Approval
---@return string?
function M.other_title(approval)
  local other = vim.iter(M.current.conversations):find(function(conversation)
    return conversation.id == approval.conversation and conversation.id ~= M.current.current
  end)
  return other and other.title
end

---@param approval? countersign.Approval
---@return boolean
function M.is_pending(approval)
  return approval ~= nil and not (M.draft_of(approval) and approval.edit.state ~= 'undecided')
end

--- A draft's files, decided or not.
---@param draft string
---@return countersign.Approval[]
function M.files_of(draft)
  local files = {}
  for _, id in ipairs(file_ids) do
    files[#files + 1] = approvals[id].edit.draft == draft and approvals[id] or nil
  end
  return files
end

--- The pending approvals, with a draft and its files counted as one.
---@return countersign.Approval[]
function M.requests()
  return requests
end

--- Every approval, oldest first, with a draft's files ahead of it.
---@return countersign.Approval[]
function M.all()
  local all = {}
  for _, request in ipairs(requests) do
    table.insert(vim.list_extend(all, M.files_of(request.id)), request)
  end
  return all
end

--- A draft waits for the user after its turn has ended.
---@param conversation? countersign.Conversation
---@return boolean
function M.is_in_turn(conversation)
  return conversation ~= nil
    and conversation.activity ~= 'idle'
    and not vim.iter(requests):any(function(approval)
      return approval.kind == 'draft' and approval.conversation == conversation.id
    end)
end

--- Takes in a status. One with `removed` lists only those of the drafts' files that changed.
---@param status countersign.Status
local function merge(status)
  local known, has_new_files = approvals, false
  approvals, requests = {}, {}
  for _, id in ipairs(status.removed and file_ids or {}) do
    approvals[id] = known[id]
  end
  for _, id in ipairs(status.removed or {}) do
    approvals[id] = nil
  end
  file_ids = vim.tbl_filter(M.approval, file_ids)
  for _, approval in ipairs(vim.list_extend(vim.list_slice(status.approvals), status.decided)) do
    if not M.draft_of(approval) then
      requests[#requests + 1] = approval
    elseif not approvals[approval.id] then
      file_ids[#file_ids + 1], has_new_files = approval.id, true
    end
    approvals[approval.id] = approval
  end
  if has_new_files then
    table.sort(file_ids, function(one, other)
      return approvals[one].edit.path < approvals[other].edit.path
    end)
  end
  M.current = vim.tbl_extend('force', status, { approvals = {}, decided = {} })
  M.current.removed = nil
  for _, approval in ipairs(M.all()) do
    table.insert(M.is_pending(approval) and M.current.approvals or M.current.decided, approval)
  end
end

---@param status countersign.Status
function M.update(status)
  local before, known, was_busy = M.current, approvals, {}
  for _, conversation in ipairs(before.conversations) do
    was_busy[conversation.id] = M.is_in_turn(conversation)
  end
  merge(status)
  for _, approval in ipairs(before.approvals) do
    if not M.is_pending(approvals[approval.id]) then
      M.came_during_a_command[approval.id] = nil
      M.emit('Settled', approval)
    end
  end
  for _, conversation in ipairs(status.conversations) do
    if (was_busy[conversation.id] or false) ~= M.is_in_turn(conversation) then
      M.emit(was_busy[conversation.id] and 'TurnEnd' or 'TurnStart', conversation)
    end
  end
  for _, approval in ipairs(status.approvals) do
    if not M.is_pending(known[approval.id]) then
      M.came_during_a_command[approval.id] = vim.fn.mode() == 'c'
      M.emit('Approval', approval)
    end
  end
  M.emit('Status')
  vim.cmd.redrawstatus({ bang = true })
end

--- How many commands run in the background, in all conversations.
---@return integer
function M.in_background()
  local count = 0
  for _, conversation in ipairs(M.current.conversations) do
    for _, command in ipairs(conversation.commands) do
      count = count + (command.background and 1 or 0)
    end
  end
  return count
end

--- What the conversations that are not in view are doing, apart from delegated tasks.
---@return 'working'|'waiting'|nil
local function elsewhere()
  local found
  for _, other in ipairs(M.current.conversations) do
    if other.id ~= M.current.current and not other.delegated and other.activity ~= 'idle' then
      found = found == 'waiting' and found or other.activity
    end
  end
  return found --[[@as 'working'|'waiting'|nil]]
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
  local other = elsewhere()
  local is_own = other ~= 'waiting' or conversation.activity == 'waiting'
  local state = waiting > 0 and is_own and ('%d waiting'):format(waiting)
    or conversation.activity ~= 'idle' and 'working'
    or conversation.outcome ~= 'completed' and conversation.outcome
    or 'idle'
  local parts = { ('%s%s: %s'):format(agent, mode, state) }
  parts[#parts + 1] = other and 'another conversation is ' .. other or nil
  parts[#parts + 1] = M.in_background() > 0 and M.in_background() .. ' in the background' or nil
  return table.concat(parts, ' · ')
end

return M
