-- The options, and their validation.

local M = {}

---@class countersign.Options
---@field server? string The path of the `countersign` program.
---@field autostart? boolean Start the server in `setup()` rather than on first use.
---@field agent? string
---@field model? string
---@field mode? countersign.Mode
---@field diff_layout? 'auto'|'vertical'|'horizontal'
---@field transcript_position? 'auto'|'right'|'left'|'below'
---@field open_transcript? boolean Show the transcript when a prompt is sent.
---@field keep_reviewing? boolean After a decision, stay in the review for the next request.
---@field notify_in_background? boolean Have the terminal notify you when a turn ends or waits while it has no focus.
---@field keys? table<string, string|false> Keys in the plugin's own buffers.

local DEFAULTS = {
  autostart = false,
  diff_layout = 'auto',
  transcript_position = 'auto',
  open_transcript = true,
  keep_reviewing = true,
  notify_in_background = true,
  keys = {
    yes = '<M-y>',
    no = '<M-n>',
    accept_hunk = '<LocalLeader>a',
    reject_hunk = '<LocalLeader>r',
    approve = '<LocalLeader>A',
    reject = '<LocalLeader>R',
    comment = '<LocalLeader>c',
    reopen = '<LocalLeader>u',
    reset = '<LocalLeader>U',
    keep_mine = '<LocalLeader>k',
    take_theirs = '<LocalLeader>t',
    actions = '<LocalLeader>m',
    revise = '<LocalLeader>v',
    run = '<LocalLeader>x',
    test = '<LocalLeader>T',
    terminal = '<LocalLeader>X',
    commits = '<LocalLeader>g',
    in_draft = '<LocalLeader>D',
    next_hunk = ']h',
    previous_hunk = '[h',
    next_approval = ']a',
    previous_approval = '[a',
    next_file = ']f',
    previous_file = '[f',
    send = '<C-s>',
    attach = '<LocalLeader>t',
    ask = 'i',
    interrupt = '<C-c>',
    stop = '<LocalLeader>s',
    output = '<LocalLeader>l',
    earlier_prompt = '<Up>',
    later_prompt = '<Down>',
    older = '<LocalLeader>o',
    rewind = '<LocalLeader>b',
    fork = '<LocalLeader>f',
    open = '<CR>',
    close = 'q',
    help = 'g?',
  },
}

--- Each option's type, or its permitted values.
---@type table<string, string|string[]>
local EXPECTED = {
  server = 'string',
  autostart = 'boolean',
  agent = 'string',
  model = 'string',
  mode = { 'plan', 'confirm', 'draft', 'dangerous' },
  diff_layout = { 'auto', 'vertical', 'horizontal' },
  transcript_position = { 'auto', 'right', 'left', 'below' },
  open_transcript = 'boolean',
  keep_reviewing = 'boolean',
  notify_in_background = 'boolean',
  keys = 'table',
}

---@type countersign.Options
M.options = DEFAULTS

---@param known table<string, any>
---@return string
local function names(known)
  local sorted = vim.tbl_keys(known)
  table.sort(sorted)
  return table.concat(sorted, ', ')
end

---@param options any
---@return string?
local function problem_with(options)
  if type(options) ~= 'table' then
    return 'the options must be a table'
  end
  for name, value in pairs(options) do
    local expected = EXPECTED[name]
    if not expected then
      return ('there is no option `%s`. The options are %s'):format(name, names(EXPECTED))
    elseif type(expected) == 'table' and not vim.list_contains(expected, value) then
      local choices = table.concat(expected, ', ')
      return ('`%s` must be one of %s, not %s'):format(name, choices, vim.inspect(value))
    elseif type(expected) == 'string' and type(value) ~= expected then
      return ('`%s` must be a %s, not %s'):format(name, expected, vim.inspect(value))
    end
  end
  for name, key in pairs(options.keys or {}) do
    if not DEFAULTS.keys[name] then
      return ('there is no `keys.%s`. The keys are %s'):format(name, names(DEFAULTS.keys))
    elseif key ~= false and (type(key) ~= 'string' or key == '') then
      return ('`keys.%s` must be a key or false, not %s'):format(name, vim.inspect(key))
    end
  end
end

--- Replaces the options. Invalid ones raise an error and change nothing.
---@param options countersign.Options
function M.set(options)
  local problem = problem_with(options)
  if problem then
    error(('countersign.setup(): %s.'):format(problem), 0)
  end
  M.options = vim.tbl_deep_extend('force', DEFAULTS, options)
end

return M
