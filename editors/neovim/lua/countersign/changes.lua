-- What a turn, a call or a draft changed, and taking a turn back.

local DiffTab = require('countersign.ui.diff_tab')
local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local files = require('countersign.files')
local messages = require('countersign.ui.messages')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')
local text = require('countersign.text')
local workspace = require('countersign.workspace')

local M = {}

---@param query countersign.ChangesQuery
---@param changes countersign.Changes
---@return string
local function title_of(query, changes)
  if query.draft then
    return 'The draft'
  elseif query.waiting then
    return 'The edits that wait'
  elseif query.preview == 'rewind' then
    return ('What a rewind to before turn %d would do'):format(changes.turn)
  elseif query.preview then
    return ('What %s of turn %d would do'):format(query.preview, changes.turn)
  end
  return (query.item and 'One call of turn %d' or 'Turn %d'):format(changes.turn)
end

---@param file countersign.ChangedFile
---@return string
local function summary_of(file)
  local change = file.renamedTo and 'renamed to ' .. file.renamedTo or file.change
  return ('%s, +%d -%d'):format(change, file.added, file.removed)
end

--- What no diff shows.
---@param changes countersign.Changes
---@return string[]
local function remarks(changes)
  local all = {}
  for _, change in ipairs(changes.git) do
    all[#all + 1] = 'In git: ' .. text.one_line(change)
  end
  for _, entry in ipairs(changes.leftOut) do
    all[#all + 1] = 'Not covered: ' .. text.one_line(entry)
  end
  return all
end

---@async
---@param query countersign.ChangesQuery
---@return countersign.Changes
local function fetch(query)
  local changes = server.request('countersign/changes', query) ---@type countersign.Changes
  if #changes.files == 0 then
    local none = query.preview and 'No files would change.' or 'No files were changed.'
    async.fail(table.concat(vim.list_extend({ none }, remarks(changes)), '\n'))
  end
  return changes
end

--- Lists the changed files in a new quickfix list.
---@async
---@param query countersign.ChangesQuery
function M.list(query)
  local changes, items = fetch(query), {}
  for _, file in ipairs(changes.files) do
    items[#items + 1] = {
      bufnr = vim.uri_to_bufnr(file.uri),
      lnum = file.line + 1,
      type = file.concern and 'W' or nil,
      text = summary_of(file) .. (file.concern and ': ' .. text.one_line(file.concern) or ''),
    }
  end
  for _, remark in ipairs(remarks(changes)) do
    items[#items + 1] = { text = remark }
  end
  vim.fn.setqflist({}, ' ', { title = 'Countersign: ' .. title_of(query, changes), items = items })
  vim.cmd.copen({ count = math.min(#items, 10), mods = { split = 'botright' } })
end

---@param query countersign.ChangesQuery
---@param changes countersign.Changes
---@param index integer
---@param only? string
---@param more? countersign.Binding[]
local function show_file(query, changes, index, only, more)
  local file, direction = changes.files[index], query.preview

  ---@param step integer
  ---@return async fun()
  local function move(step)
    return async.bind(
      show_file,
      query,
      changes,
      (index + step - 1) % #changes.files + 1,
      only,
      more
    )
  end
  ---@param uri? string
  ---@return async fun()
  local function revert(uri)
    return function()
      DiffTab.close_open()
      local request = { conversation = query.conversation, turn = changes.turn, uri = uri }
      M.revert(assert(direction), request)
    end
  end

  ---@type countersign.Binding[]
  local bindings = {
    { 'next_file', 'Go to the next file', move(1), hint = 'next file' },
    { 'previous_file', 'Go to the previous file', move(-1), hint = 'previous' },
    { 'close', 'Close', DiffTab.close_open, hint = 'close' },
  }
  if direction == 'rewind' then
    table.insert(bindings, 1, { 'approve', 'Go ahead with the rewind', revert(), hint = 'rewind' })
  elseif direction then
    bindings = vim.list_extend({
      { 'approve', 'Go ahead with every file', revert(only), hint = direction .. ' all' },
      { 'accept_hunk', 'Go ahead with this file', revert(file.uri), hint = direction .. ' file' },
    }, bindings)
  end
  bindings = vim.list_extend({ unpack(more or {}) }, bindings)
  local before = scratch.file('before', file.path, file.before)
  local tab = DiffTab.open(before, scratch.file('after', file.path, file.after), bindings)

  local heading = '%s · %s (%s) · file %d of %d'
  heading =
    heading:format(title_of(query, changes), file.path, summary_of(file), index, #changes.files)
  local rows = { { text.one_line(heading), 'Title' } }
  rows[2] = file.concern and { '! ' .. file.concern, 'Warning' } or nil
  for _, remark in ipairs(remarks(changes)) do
    rows[#rows + 1] = { remark, 'Muted' }
  end
  tab:describe(rows, (direction or query.draft or query.waiting) and 'Now' or 'Before', 'After')
  tab:go_to(file.line)
end

--- Shows the changes file by file, starting with the current file if it is among them.
---@async
---@param query countersign.ChangesQuery
---@param only? string The URI of the one file to show.
---@param more? countersign.Binding[] Keys to offer before the usual ones.
function M.show(query, only, more)
  local here = workspace.file_of(0)
  local changes, first = fetch(query), 1
  changes.files = vim.tbl_filter(function(file)
    return not only or workspace.path_of(file.uri) == workspace.path_of(only)
  end, changes.files)
  if #changes.files == 0 then
    async.fail('That turn did not change this file.')
  end
  for index, file in ipairs(changes.files) do
    first = here and workspace.real(here) == vim.uri_to_fname(file.uri) and index or first
  end
  show_file(query, changes, first, only, more)
end

---@async
---@param direction countersign.Direction
---@param revert countersign.Revert
function M.revert(direction, revert)
  local reverted, failure = server.try_command('countersign.' .. direction, revert)
  if not failure then
    messages.tell(#reverted.left > 0 and 'warning' or 'info', reverted.message)
    if direction == 'rewind' then
      require('countersign.conversation.prompt').take_back(reverted)
    end
    return
  elseif failure.problem ~= 'undoConcerns' then
    error(failure)
  end

  local unsaved = failure.unsaved or {}
  ---@param concerns countersign.ConcernChoice
  ---@return async fun()
  local function again(concerns)
    return function()
      files.save_as_is(concerns == 'overwrite' and unsaved or {})
      M.revert(direction, vim.tbl_extend('force', revert, { concerns = concerns }))
    end
  end
  local query = { conversation = revert.conversation, turn = revert.turn, preview = direction }
  local overwrite = #unsaved > 0 and 'Save your changes, and overwrite those files'
    or 'Overwrite them'
  dialog.menu(failure.message, {
    { 'Preview', async.bind(M.show, query, revert.uri) },
    { failure.onlyLosses and 'Go on' or 'Skip those files', again('skip') },
    not failure.onlyLosses and { overwrite, again('overwrite') } or nil,
  })
end

return M
