-- The prompt buffer, and starting a turn. Text and attachments are kept until they are sent.

local async = require('countersign.async')
local attachments = require('countersign.conversation.attachments')
local completion = require('countersign.conversation.completion')
local dialog = require('countersign.ui.dialog')
local keys = require('countersign.ui.keys')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local status = require('countersign.status')
local text = require('countersign.text')
local transcript = require('countersign.conversation.transcript')
local unsent = require('countersign.conversation.unsent')
local views = require('countersign.review.views')
local workspace = require('countersign.workspace')
local writing = require('countersign.ui.writing')

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace('countersign.prompt')
local HEIGHT = 6

local buffer = -1
local attached = {} ---@type countersign.Attachment[]
local previews = {} ---@type countersign.AttachmentPreview[]
local root = ''
--- The prompt of the latest rewind, which makes way for the next if it has not been touched.
local given_back = ''
local origin = { window = -1, buffer = -1 }
local is_warm, is_sending = false, false
--- Whom the buffer's text belongs to.
local owner ---@type string?
--- What was typed, then the earlier prompts, and which of them the buffer shows.
local recalled = { prompts = {}, position = 1 }

---@return string
local function typed()
  return scratch.is_loaded(buffer) and table.concat(scratch.lines(buffer), '\n') or ''
end

--- Lists below the text what would go with it, and what would be withheld.
---@async
local show_attachments = async.coalesced(function()
  -- The text is read once the server has started, as a change before that calls for no update.
  local uri = server.use_root(root)
  local all = attachments.with_dropped(attached, typed())
  local turn = { prompt = typed(), attachments = all, root = uri }
  -- A refusal comes back when the prompt is sent, and is reported then.
  previews = server.try_request('countersign/context', turn) or {}
  if not scratch.is_loaded(buffer) then
    return
  end
  local rows = {}
  for _, preview in ipairs(previews) do
    local label = text.one_line(preview.label)
    if preview.withheld then
      rows[#rows + 1] = { { '! withheld: ' .. label, 'CountersignWarning' } }
      rows[#rows + 1] = { { '  ' .. text.one_line(preview.withheld), 'CountersignMuted' } }
    else
      rows[#rows + 1] = { { '+ ' .. label, 'CountersignInfo' } }
    end
  end
  local last = api.nvim_buf_line_count(buffer) - 1
  api.nvim_buf_set_extmark(buffer, NAMESPACE, last, 0, { id = 1, virt_lines = rows })
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    local wanted =
      math.min(api.nvim_win_text_height(window, {}).all + 2, math.floor(vim.o.lines / 2))
    if wanted > api.nvim_win_get_height(window) then
      api.nvim_win_set_height(window, wanted)
    end
  end
end)

---@param attachment countersign.Attachment
local function add(attachment)
  attached = vim.tbl_filter(function(other)
    return not vim.deep_equal(other, attachment)
  end, attached)
  attached[#attached + 1] = attachment
  show_attachments()
end

---@async
local function manage_attachments()
  local items = attachments.menu_items(origin.buffer, add)
  for index, preview in ipairs(previews) do
    local function remove()
      table.remove(attached, index)
      show_attachments()
    end
    local function insist()
      attached[math.min(index, #attached + 1)] =
        vim.tbl_extend('force', preview.attachment, { insist = true })
      show_attachments()
    end
    items[#items + 1] = attached[index] and { 'Remove ' .. preview.label, remove } or nil
    if preview.secret then
      items[#items + 1] =
        { ('Send %s after all (%s)'):format(preview.label, preview.withheld), insist }
    end
  end
  dialog.menu('Attachments', items)
end

local function close()
  local was_current = api.nvim_get_current_buf() == buffer
  if was_current then
    vim.cmd.stopinsert()
  end
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    pcall(api.nvim_win_close, window, true)
  end
  if was_current and api.nvim_win_is_valid(origin.window) then
    api.nvim_set_current_win(origin.window)
  end
end

---@async
---@param turn countersign.StartTurn
---@return countersign.Failure?
local function try_turn(turn)
  transcript.reveal()
  turn.root = turn.root or server.use_root(workspace.default_root())
  views.flush()
  local _, failure = server.try_command('countersign.startTurn', turn)
  return failure
end

---@async
---@param turn countersign.StartTurn
function M.start_turn(turn)
  messages.raise(try_turn(turn))
end

---@async
local function send()
  local prompt, uri = vim.trim(typed()), server.use_root(root)
  if is_sending then
    return
  elseif prompt == '' then
    async.fail('The prompt is empty.')
  end
  is_sending = true
  vim.cmd.stopinsert()
  local all = attachments.with_dropped(attached, prompt)
  local failure = try_turn({ prompt = prompt, attachments = all, root = uri })
  is_sending = false
  messages.raise(failure)
  attached, previews, is_warm = {}, {}, false
  if vim.trim(typed()) == prompt then
    -- `u` brings the prompt back.
    api.nvim_buf_set_lines(buffer, 0, -1, true, {})
    api.nvim_buf_clear_namespace(buffer, NAMESPACE, 0, -1)
    close()
  end
end

local function send_written()
  -- After `:wq` the cursor is in whichever window took the prompt's room.
  if vim.fn.bufwinid(buffer) == -1 and api.nvim_win_is_valid(origin.window) then
    api.nvim_set_current_win(origin.window)
  end
  async.run(send)
end

--- Shows an earlier or a later prompt. Within the text, it moves the cursor instead.
---@async
---@param step 1|-1
local function recall(step)
  local cursor = api.nvim_win_get_cursor(0)
  if
    vim.fn.pumvisible() == 1 or cursor[1] ~= (step > 0 and 1 or api.nvim_buf_line_count(buffer))
  then
    api.nvim_feedkeys(vim.keycode(step > 0 and '<Up>' or '<Down>'), 'in', false)
    return
  end
  local shown = typed()
  if recalled.prompts[recalled.position] ~= shown then
    local earlier = step > 0 and server.request('countersign/prompts') or {}
    recalled = { prompts = vim.list_extend({ shown }, earlier), position = 1 }
  end
  local prompt = recalled.prompts[recalled.position + step]
  if prompt and typed() == shown then
    recalled.position = recalled.position + step
    api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(prompt, '\n'))
  end
end

local BINDINGS = keys.with_help({
  { 'send', 'Send the prompt', send, hint = 'send', stays = true, modes = { 'n', 'i' } },
  { 'open', 'Send the prompt, from Normal mode', send },
  { 'attach', 'Add or remove attachments', manage_attachments, hint = 'attach' },
  { 'earlier_prompt', 'Recall an earlier prompt', async.bind(recall, 1), modes = { 'n', 'i' } },
  { 'later_prompt', 'Go back to a later one', async.bind(recall, -1), modes = { 'n', 'i' } },
  { 'interrupt', 'Stop the turn, from Normal mode', require('countersign').interrupt },
  { 'close', 'Close, and keep the text for later', close },
})

local function describe()
  if not scratch.is_loaded(buffer) then
    return
  end
  local conversation, label = status.conversation(), 'Ask in ' .. vim.fs.basename(root)
  -- What is on the screen goes to whichever conversation is current.
  -- So does a first prompt that is half written, when its conversation is started in another way.
  local has_just_begun = conversation
    and conversation.turns == 1
    and conversation.activity ~= 'idle'
  if vim.fn.bufwinid(buffer) ~= -1 or has_just_begun and owner == unsent.of_new(root) then
    owner = unsent.owner(root)
  end
  if conversation and workspace.path_of(conversation.root) == workspace.real(root) then
    label = ('%s · %s · %s'):format(label, conversation.agent, conversation.mode)
  end
  keys.set_winbar(buffer, label, BINDINGS)
end

local group = api.nvim_create_augroup('countersign.prompt', {})
api.nvim_create_autocmd('WinResized', { group = group, callback = describe })
status.on('Status', describe)
api.nvim_create_autocmd('VimLeavePre', {
  group = group,
  callback = function()
    unsent.keep(owner or '', typed())
  end,
})

--- Puts the buffer's text aside if it is another conversation's, and brings back the current one's.
local function change_owner()
  local wanted = unsent.owner(root)
  if wanted == owner then
    return
  end
  local earlier, lines = typed(), unsent.take(wanted)
  if owner and vim.trim(earlier) ~= '' then
    unsent.keep(owner, earlier)
    attached = {}
  end
  owner = wanted
  if earlier ~= '' or #lines > 0 then
    api.nvim_buf_set_lines(buffer, 0, -1, true, lines)
  end
end

---@async
local function warm_up()
  -- A failure here comes back when the prompt is sent, and is reported then.
  server.try_command('countersign.warmUp', { root = server.use_root(root) })
end

local function changed()
  if not server.is_running() then
    return
  end
  show_attachments()
  if not is_warm and typed() ~= '' then
    is_warm = true
    async.run(warm_up)
  end
end

---@return integer
local function create_buffer()
  scratch.wipe(buffer)
  local new = scratch.buffer('prompt')
  scratch.make_editable(new)
  vim.bo[new].filetype = 'markdown'
  keys.map(new, BINDINGS)
  writing.on_write(new, send_written)
  completion.attach(new, function()
    return root
  end)
  scratch.on(new, { 'TextChanged', 'TextChangedI', 'TextChangedP' }, changed)
  scratch.on(new, 'BufHidden', function()
    -- Closing an empty prompt abandons its attachments.
    attached = vim.trim(typed()) == '' and {} or attached
  end)
  return new
end

--- Opens and enters the prompt buffer.
local function open()
  if api.nvim_get_current_buf() ~= buffer then
    origin = { window = api.nvim_get_current_win(), buffer = api.nvim_get_current_buf() }
    root = workspace.default_root()
  end
  buffer = scratch.is_loaded(buffer) and buffer or create_buffer()
  local window = vim.fn.bufwinid(buffer)
  if window == -1 then
    change_owner()
    local above = transcript.window()
    local is_tall = above and api.nvim_win_get_height(above) > 3 * HEIGHT
    window = api.nvim_open_win(
      buffer,
      true,
      { split = 'below', win = is_tall and above or -1, height = HEIGHT }
    )
    scratch.set_options(window, scratch.PROSE)
    scratch.set_options(window, { winfixheight = true, statuscolumn = ' ' })
  end
  api.nvim_set_current_win(window)
  api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(buffer), 0 })
  vim.cmd.startinsert({ bang = true })
  describe()
  show_attachments()
end

--- Sends a prompt at once. Without one, it opens the prompt buffer.
---@async
---@param prompt? string
---@param extra? countersign.Attachment[]
function M.ask(prompt, extra)
  extra = vim.tbl_map(attachments.with_text, extra or {})
  if not prompt then
    open()
    vim.tbl_map(add, extra)
    return
  end
  -- A prompt that is half written keeps its attachments.
  local is_kept = vim.trim(typed()) ~= ''
  local turn = {
    prompt = prompt,
    attachments = vim.list_extend(is_kept and {} or { unpack(attached) }, extra),
  }
  M.start_turn(turn)
  attached = is_kept and attached or {}
  local sent = (#turn.attachments > 0 or prompt:find('@'))
    and server.try_request('countersign/context', turn)
  for _, preview in ipairs(sent or {}) do
    if preview.withheld and preview.attachment.uri then
      messages.tell('warning', ('%s was not sent: %s'):format(preview.label, preview.withheld))
    end
  end
end

--- Opens the prompt buffer with the prompt of a turn that was taken back. What the user has typed stays below it.
---@async
---@param rewound countersign.Rewound
function M.take_back(rewound)
  server.sync_status()
  open()
  local kept = vim.trim(typed()) == vim.trim(given_back) and '' or vim.trim(typed())
  given_back, attached = rewound.prompt, kept == '' and {} or attached
  local conversation = status.conversation()
  root = conversation and vim.uri_to_fname(conversation.root) or root
  local whole = kept == '' and rewound.prompt or rewound.prompt .. '\n\n' .. kept
  api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(whole, '\n'))
  api.nvim_win_set_cursor(0, { api.nvim_buf_line_count(buffer), 0 })
  vim.cmd.startinsert({ bang = true })
  vim.tbl_map(add, rewound.attachments)
  describe()
end

--- Adds an attachment to the next prompt.
---@async
---@param attachment countersign.Attachment
function M.attach(attachment)
  if vim.fn.bufwinid(buffer) == -1 then
    root = workspace.default_root()
    messages.tell('info', 'It will go with the next prompt.  (:Countersign ask)')
  end
  add(attachment)
end

--- Asks the agent to fix the diagnostics on the cursor's line.
---@async
function M.fix()
  local line = vim.fn.line('.')
  local is_problem = vim.iter(vim.diagnostic.get(0, { lnum = line - 1 })):any(function(diagnostic)
    return diagnostic.source ~= 'countersign'
  end)
  if not is_problem then
    async.fail('Put the cursor on a line that has a diagnostic.')
  end
  -- The message travels as an attachment: in the prompt, an `@` in it would be read as a mention.
  local selection = attachments.lines(line, line)
  local prompt = ('Fix the problem reported on line %d.'):format(line)
  M.ask(prompt, { selection, { kind = 'diagnostics', uri = selection.uri } })
end

return M
