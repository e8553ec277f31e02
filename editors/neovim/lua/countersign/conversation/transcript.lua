-- The split that shows the current conversation as it streams.

local Page = require('countersign.conversation.page')
local async = require('countersign.async')
local config = require('countersign.config')
local guard = require('countersign.review.guard')
local keys = require('countersign.ui.keys')
local links = require('countersign.conversation.links')
local messages = require('countersign.ui.messages')
local placement = require('countersign.conversation.placement')
local render = require('countersign.conversation.render')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local status = require('countersign.status')

local api = vim.api

local M = {}

local PAGE_ITEMS = 200
local STREAM_MS = 30

--- It exists only while its buffer is in a window.
---@class countersign.TranscriptState
---@field page countersign.Page
---@field conversation? string
---@field more? boolean Whether the server has older items.
---@field queued table<integer, countersign.Item> Changes that are not drawn yet.

---@type countersign.TranscriptState?
local shown

--- The transcript's window in this tab page.
---@return integer?
function M.window()
  local window = shown and vim.fn.bufwinid(shown.page.buffer) or -1
  return window ~= -1 and window or nil
end

--- The pending edit that an item stands for, if its diff is short enough to show.
---@param item countersign.Item
---@return countersign.Approval?
local function small_edit_of(item)
  local approval = item.tool and status.approval(item.tool.approval)
  return approval and approval.edit and approval.edit.diff and approval or nil
end

--- Puts the cursor on the last line, with as much text above it as fits.
---@param window integer
local function go_to_end(window)
  api.nvim_win_call(window, function()
    -- Neovim scrolls down to the cursor by itself, but never back up after the text has shrunk.
    vim.fn.winrestview({ lnum = vim.fn.line('$'), col = 0, topline = 1, skipcol = 0 })
    vim.fn.winline()
  end)
end

--- Draws the queued items. A window follows them only if its cursor is at the end.
---@param state countersign.TranscriptState
local function draw(state)
  if shown ~= state then
    return
  end
  local buffer, ids = state.page.buffer, vim.tbl_keys(state.queued)
  local following = vim.tbl_filter(function(window)
    return api.nvim_win_get_cursor(window)[1] == api.nvim_buf_line_count(buffer)
  end, vim.fn.win_findbuf(buffer))
  table.sort(ids)
  for _, id in ipairs(ids) do
    local item = state.queued[id]
    state.page:put(item, small_edit_of(item))
    -- A call that comes or shrinks can put another edit under the cursor.
    if item.tool and api.nvim_get_current_buf() == buffer then
      guard.raise('card')
    end
  end
  state.queued = {}
  for _, window in ipairs(following) do
    go_to_end(window)
  end
end

---@param state countersign.TranscriptState
---@param item countersign.Item
local function queue(state, item)
  if not next(state.queued) then
    vim.defer_fn(function()
      draw(state)
    end, STREAM_MS)
  end
  state.queued[item.id] = item
end

---@param delta countersign.TextDelta
function M.on_text(delta)
  if shown and shown.conversation == delta.conversation then
    local earlier = shown.queued[delta.item] or shown.page:find(delta.item)
    local whole = (earlier and earlier.text or '') .. delta.text
    queue(shown, {
      id = delta.item,
      turn = delta.turn,
      kind = 'text',
      text = whole,
      attachments = {},
      role = delta.role,
    })
  end
end

---@async
---@param state countersign.TranscriptState
---@param before? integer
local function load(state, before)
  local query = { conversation = state.conversation, before = before, limit = PAGE_ITEMS }
  local transcript = server.request('countersign/transcript', query) ---@type countersign.Transcript
  state.more = transcript.more
  for _, item in ipairs(transcript.items) do
    -- What arrived while the page was on its way is at least as new, unless it is only a later piece of a text.
    local known = state.queued[item.id] or state.page:find(item.id)
    local is_piece = known and item.kind == 'text' and item.text:find(known.text, 1, true)
    state.queued[item.id] = not is_piece and known or item
  end
  draw(state)
end

---@param update countersign.ItemUpdate
function M.on_item(update)
  if not (shown and shown.conversation == update.conversation) then
    return
  elseif update.item.rewindsFrom then
    draw(shown)
    shown.page:drop_from(update.item.rewindsFrom)
    -- A rewind can take back the whole page.
    async.run(load, shown)
  end
  queue(shown, update.item)
end

---@async
local function load_older()
  if shown and shown.more then
    load(shown, shown.page.entries[1].item.id)
  else
    messages.tell('info', 'This is the whole conversation.')
  end
end

--- The top of a long conversation's latest page looks like its start.
local function mention_older()
  local key = shown and shown.more and vim.fn.line('.') == 1 and keys.label('older')
  if key then
    messages.progress(key .. ' loads older messages.')
  end
end

--- The turn under the cursor. A notice may have the number of one that was rewound, so its prompt decides.
---@return countersign.Fork
local function turn_here()
  local line, turn = vim.fn.line('.'), nil
  for _, entry in ipairs(shown and shown.page.entries or {}) do
    turn = entry.start < line and entry.item.kind == 'prompt' and entry.item.turn or turn
  end
  if not turn then
    async.fail('Put the cursor on a prompt, or in its turn.')
  end
  return { conversation = assert(shown).conversation, turn = turn }
end

---@async
local function rewind()
  require('countersign.conversation.rewind').offer(turn_here())
end

---@async
local function fork()
  require('countersign.conversation.rewind').fork(turn_here())
end

---@return countersign.Item?
---@return countersign.ItemRef
local function item_here()
  local entry = shown and shown.page:at(vim.fn.line('.'))
  local item = entry and entry.item
  return item, { conversation = shown and shown.conversation, item = item and item.id or 0 }
end

---@async
local function stop_item()
  local item, target = item_here()
  if not (item and (item.delivery == 'waiting' or item.tool and item.tool.kind == 'command')) then
    async.fail('Put the cursor on a running command, or on a prompt that is waiting.')
  end
  server.command(assert(item).tool and 'countersign.stop' or 'countersign.withdraw', target)
end

---@async
local function show_output()
  local item, target = item_here()
  if not (item and item.tool) then
    async.fail('Put the cursor on a command.')
  end
  require('countersign.conversation.running').show_output(target)
end

--- Opens what the item under the cursor is about.
---@async
local function open_item()
  local entry = shown and shown.page:at(vim.fn.line('.'))
  local tool = entry and entry.item.tool
  local root = (status.conversation() or {}).root
  -- The transcript can close while a link is looked up.
  if not entry or root and links.follow(root, entry.item.kind == 'text') or not shown then
    return
  elseif entry.item.kind == 'prompt' then
    require('countersign.conversation.rewind').offer(turn_here(), true)
  elseif entry.item.role == 'failure' then
    local again = { prompt = 'Go on from where you stopped.', conversation = shown.conversation }
    require('countersign.conversation.prompt').start_turn(again)
  elseif not tool then
    vim.cmd('silent! normal! za')
  elseif tool.approval then
    require('countersign.review').open(tool.approval)
  elseif tool.changedFiles > 0 then
    require('countersign.changes').show({ conversation = shown.conversation, item = entry.item.id })
  elseif tool.uri then
    require('countersign.files').open(tool.uri)
  elseif vim.fn.foldlevel('.') > 0 then
    vim.cmd('silent! normal! za')
  end
end

--- Decides the edit under the cursor if all of its diff is in the window. Otherwise it opens a review.
---@async
---@param command string
local function decide_card(command)
  guard.check('card')
  local entry = shown and shown.page:at(vim.fn.line('.'))
  local approval = entry and entry.small_edit
  local is_in_window = entry
    and vim.fn.screenpos(0, entry.start + 1, 1).row > 0
    and entry.start + #entry.rows - 1 <= vim.fn.line('w$')
  if approval and is_in_window then
    local decision = { id = approval.id, digest = approval.digest, reason = '' }
    require('countersign.review.decide').send(command, decision)
  else
    require('countersign.review').open(entry and entry.item.tool and entry.item.tool.approval)
    guard.raise('request')
  end
end

local function close()
  scratch.wipe(shown and shown.page.buffer)
end

---@type countersign.Binding
local INTERRUPT = { 'interrupt', 'Stop the turn', require('countersign').interrupt, stays = true }

local BINDINGS = keys.with_help({
  { 'ask', 'Write a prompt', require('countersign').ask, hint = 'ask' },
  {
    'open',
    "Open this call's approval, changes or file, or this path:line",
    open_item,
    hint = 'open',
  },
  { 'yes', 'Approve this small edit', async.bind(decide_card, 'countersign.approve') },
  { 'no', 'Reject this small edit', async.bind(decide_card, 'countersign.reject') },
  INTERRUPT,
  { 'stop', 'Stop this command, or withdraw this prompt', stop_item },
  { 'output', "Open this command's whole output", show_output },
  { 'rewind', 'Rewind to before this turn', rewind },
  { 'fork', 'Fork from before this turn', fork },
  { 'older', 'Load older messages', load_older },
  { 'close', 'Close the transcript', close },
})

---@return string
local function heading()
  local conversation = status.conversation()
  if not conversation then
    return 'No conversation yet'
  end
  local parts, cost = { status.line(), conversation.detail }, conversation.usage.costUsd
  local done = #vim.tbl_filter(function(task)
    return task.state == 'done'
  end, conversation.tasks)
  parts[#parts + 1] = done < #conversation.tasks
      and ('%d of %d tasks'):format(done, #conversation.tasks)
    or nil
  local context = conversation.context
  parts[#parts + 1] = context
    and ('context %.0f%%'):format(math.min(100, 100 * context.used / context.size))
  parts[#parts + 1] = conversation.model
  if #status.current.roots > 1 then
    parts[#parts + 1] = vim.fn.fnamemodify(vim.uri_to_fname(conversation.root), ':p:h:t')
  end
  parts[#parts + 1] = cost and cost >= 0.005 and ('$%.2f'):format(cost) or nil
  return table.concat(parts, ' · ')
end

local function update()
  if not shown then
    return
  end
  local current = status.current.current
  if current and current ~= shown.conversation then
    shown.page.entries = {}
    shown = { page = Page.new(shown.page.buffer), conversation = current, queued = {} }
    async.run(load, shown)
  end
  for _, entry in ipairs(shown.page.entries) do
    if not vim.deep_equal(entry.small_edit, small_edit_of(entry.item)) then
      queue(shown, shown.queued[entry.item.id] or entry.item)
    end
  end
  INTERRUPT.hint = status.is_in_turn(status.conversation()) and 'stop' or nil
  keys.set_winbar(shown.page.buffer, heading(), BINDINGS)
end

---@return [string, string][]
function M.fold_text()
  local entry = shown and shown.page:at(vim.v.foldstart)
  return entry and render.closed_fold(entry.item, entry.rows[1], vim.fn.winwidth(0) - 1) or {}
end

--- Unsaved changes or the user's answer can call off a quit for which the transcript has closed.
local function reopen_unless_quit()
  local page = api.nvim_get_current_tabpage()
  api.nvim_create_autocmd('SafeState', {
    nested = true,
    callback = function()
      -- The event also comes while a question about quitting is open.
      if vim.fn.mode(1) ~= 'n' then
        return false
      elseif api.nvim_get_current_tabpage() == page then
        M.open()
      end
      return true
    end,
  })
end

--- `:q` in the last window but the transcript's does what it would do without the transcript.
local function leave_with_last_window()
  local own = M.window()
  local others = vim.tbl_filter(function(window)
    return window ~= own and api.nvim_win_get_config(window).relative == ''
  end, api.nvim_tabpage_list_wins(0))
  if own and #others == 1 and others[1] == api.nvim_get_current_win() then
    api.nvim_win_close(own, true)
    reopen_unless_quit()
  end
end

local function follow_terminal()
  local window = M.window()
  if window and placement.adapt(window) then
    if api.nvim_win_get_cursor(window)[1] == vim.fn.line('$', window) then
      go_to_end(window)
    end
    update()
  end
end

--- The wheel pulls the cursor off the last line on its way up, but does not put it back on its way down.
local function follow_wheel()
  local window = M.window()
  local moved = window and window ~= api.nvim_get_current_win() and vim.v.event[tostring(window)]
  if window and moved and moved.topline > 0 and moved.height == 0 and moved.width == 0 then
    if vim.fn.line('w$', window) == vim.fn.line('$', window) then
      api.nvim_win_set_cursor(window, { vim.fn.line('$', window), 0 })
    end
  end
end

--- A prompt that is marked as waiting looks as if it will go by itself.
---@param conversation countersign.Conversation
local function mention_unsent(conversation)
  local is_cut_short = conversation.outcome ~= 'completed'
  if not (is_cut_short and shown and shown.conversation == conversation.id) then
    return
  end
  draw(shown)
  local is_left = vim.iter(shown.page.entries):any(function(entry)
    return entry.item.delivery == 'waiting'
  end)
  if is_left then
    messages.tell('info', 'The waiting prompt will go with your next one.')
  end
end

local group = api.nvim_create_augroup('countersign.transcript', {})
api.nvim_create_autocmd(
  'QuitPre',
  { group = group, nested = true, callback = leave_with_last_window }
)
api.nvim_create_autocmd('WinResized', { group = group, callback = update })
api.nvim_create_autocmd(
  { 'VimResized', 'TabEnter' },
  { group = group, callback = vim.schedule_wrap(follow_terminal) }
)
api.nvim_create_autocmd('WinScrolled', { group = group, callback = follow_wheel })
status.on('Status', update)
status.on('TurnEnd', mention_unsent)

--- A double click opens or closes the fold whose title it is on. Elsewhere it selects, as usual.
---@return string keys
local function double_click()
  local mouse = vim.fn.getmousepos()
  local entry = shown and mouse.winid == api.nvim_get_current_win() and shown.page:at(mouse.line)
  local is_title = entry and (entry.folded or 0) > 1 and mouse.line == entry.start + 1
  return is_title and 'za' or '<2-LeftMouse>'
end

---@return integer
local function create_buffer()
  local buffer = scratch.buffer('transcript')
  shown = { page = Page.new(buffer), queued = {} }
  vim.bo[buffer].filetype = 'markdown'
  keys.map(buffer, BINDINGS)
  local click = { buffer = buffer, expr = true, desc = 'Open or close this fold' }
  vim.keymap.set('n', '<2-LeftMouse>', double_click, click)
  scratch.on(buffer, 'CursorMoved', mention_older)
  scratch.on(buffer, 'BufUnload', function()
    shown = nil
  end)
  return buffer
end

--- Opens the transcript without entering it.
---@return integer window
function M.open()
  local window = M.window()
  if window then
    return window
  end
  local buffer = shown and shown.page.buffer or create_buffer()
  window = placement.open(buffer)
  scratch.set_options(window, scratch.PROSE)
  scratch.set_options(window, {
    statuscolumn = ' ',
    smoothscroll = true,
    foldenable = true,
    foldlevel = 0,
    foldmethod = 'manual',
    foldtext = "v:lua.require'countersign.conversation.transcript'.fold_text()",
    winhighlight = 'Folded:Normal',
  })
  assert(shown).page:fold_all(window)
  go_to_end(window)
  update()
  return window
end

--- Opens the transcript for a turn that the user starts, unless they have turned that off.
function M.reveal()
  if config.options.open_transcript then
    M.open()
  end
end

function M.focus()
  api.nvim_set_current_win(M.open())
end

function M.toggle()
  if M.window() then
    close()
  else
    M.focus()
  end
end

return M
