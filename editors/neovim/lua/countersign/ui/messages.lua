-- Messages to the user. None of them waits for a key, which would swallow typing.

local scratch = require('countersign.ui.scratch')
local text = require('countersign.text')

local api = vim.api

local M = {}

local KEPT = 50
local TOAST_WIDTH, TOAST_HEIGHT = 64, 8
local TOAST_MS = { info = 5000, warning = 12000, error = 20000 }
local GROUPS = { info = 'Info', warning = 'Warning', error = 'Error' }
local LEVELS = { info = 'INFO', warning = 'WARN', error = 'ERROR' }

local REMEDIES = {
  agentMissing = 'See :Countersign config, or :Countersign agent.',
  notLoggedIn = 'See :Countersign token set, or :Countersign doctor.',
  config = 'Open it with :Countersign config.',
  sandbox = 'See :Countersign doctor.',
}

--- The server makes each of these offers only once, and often two together.
local SUBCOMMANDS =
  { ['countersign.trustProject'] = 'trust', ['countersign.importRules'] = 'import' }

--- The latest messages, newest first.
---@type countersign.Row[]
M.history = {}

--- What the latest notice with actions offers. The palette lists them.
---@type countersign.OfferedAction[]
M.offers = {}

--- The latest warning that came with offers, and its entry in the history.
---@type { notice: countersign.Notice, row: countersign.Row }?
local offering

local toast ---@type integer?

--- The offers in the toast that a later message must not replace.
---@type string[]
local held = {}

function M.dismiss_toast()
  held = {}
  -- No buffer can be deleted while the command-line window is open.
  if vim.fn.getcmdwintype() == '' then
    scratch.wipe(toast)
  end
end

---@param level countersign.Level
---@param message string
---@param holds? boolean
local function show_toast(level, message, holds)
  local buffer, earlier = scratch.buffer(), held
  M.dismiss_toast()
  -- A hint at the end gets a line of its own.
  local shown = vim.list_extend({ (message:gsub('  %((:Countersign %a+)%)$', '\n%1')) }, earlier)
  held = holds and shown or earlier
  scratch.set_rows(buffer, { { table.concat(shown, '\n\n') } })
  local widest = math.max(
    #' Countersign ',
    unpack(
      vim.tbl_map(vim.fn.strdisplaywidth, vim.list_slice(scratch.lines(buffer), 1, TOAST_HEIGHT))
    )
  )
  local window = api.nvim_open_win(buffer, false, {
    relative = 'editor',
    anchor = 'SE',
    row = vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = math.max(1, math.min(TOAST_WIDTH, vim.o.columns - 2, widest)),
    height = 1,
    style = 'minimal',
    border = 'rounded',
    title = { { ' Countersign ', 'Countersign' .. GROUPS[level] } },
    focusable = false,
    noautocmd = true,
    zindex = 60,
  })
  scratch.set_options(window, scratch.PROSE)
  local height = api.nvim_win_text_height(window, {}).all
  api.nvim_win_set_height(window, math.min(height, TOAST_HEIGHT))
  if height > TOAST_HEIGHT then
    api.nvim_win_set_config(window, { footer = ' the rest: :Countersign messages ' })
  end
  toast = buffer
  vim.defer_fn(function()
    if toast == buffer then
      M.dismiss_toast()
    end
  end, TOAST_MS[#held > 0 and 'error' or level])
end

---@return boolean
local function notify_is_built_in()
  return debug.getinfo(vim.notify, 'S').source:find('vim/_[%w/]*editor') ~= nil
end

---@param level countersign.Level
---@param message string
---@param holds? boolean Whether it stays up beside the messages that follow.
function M.tell(level, message, holds)
  table.insert(M.history, 1, { '• ' .. message, level ~= 'info' and GROUPS[level] or nil })
  M.history[KEPT + 1] = nil
  if not notify_is_built_in() or #api.nvim_list_uis() == 0 then
    vim.notify(message, vim.log.levels[LEVELS[level]], { title = 'Countersign' })
    return
  end
  -- The built-in `vim.notify` asks for Enter after a long message, and an error drops typed keys.
  if #held == 0 then
    M.dismiss_toast()
  end
  local fits = not holds
    and not message:find('%c')
    and vim.fn.strdisplaywidth(message) < vim.v.echospace
  if fits and vim.o.cmdheight > 0 and api.nvim_get_mode().mode == 'n' then
    vim.cmd.redraw()
    vim.notify(message, level == 'info' and vim.log.levels.INFO or vim.log.levels.WARN)
  elseif not (scratch.is_loaded(toast) and vim.fn.getcmdwintype() ~= '') then
    show_toast(level, message, holds)
  end
end

--- Shows how far some work has got, where that disturbs no typing. It is not kept.
---@param message string
function M.progress(message)
  if vim.o.cmdheight > 0 and #api.nvim_list_uis() > 0 and api.nvim_get_mode().mode == 'n' then
    vim.cmd.redraw()
    api.nvim_echo({ { vim.fn.strcharpart(message, 0, vim.v.echospace - 1) } }, false, {})
  end
end

--- Takes down the latest message, once the user has acted on it.
function M.clear()
  M.dismiss_toast()
  if #api.nvim_list_uis() > 0 and api.nvim_get_mode().mode == 'n' then
    vim.cmd.redraw()
    api.nvim_echo({ { '' } }, false, {})
  end
end

---@param message string
---@param problem? countersign.Problem
---@return string
local function with_remedy(message, problem)
  return REMEDIES[problem] and message .. '\n' .. REMEDIES[problem] or message
end

---@param failure countersign.Failure
function M.report(failure)
  M.tell('error', with_remedy(failure.message, failure.problem))
end

--- Ends the running task if there is a failure. Its message keeps what the user typed for the task.
---@param failure? countersign.Failure
---@param typed? string
function M.raise(failure, typed)
  if failure then
    failure.message = failure.message .. (typed and '\nThis was not sent: ' .. typed or '')
    error(failure)
  end
end

---@param notice countersign.Notice
function M.notice(notice)
  local message = with_remedy(notice.message, notice.problem)
  local subcommand = #notice.actions == 1 and SUBCOMMANDS[notice.actions[1].command]
  if subcommand then
    M.tell(notice.level, ('%s  (:Countersign %s)'):format(message, subcommand), true)
    return
  elseif #notice.actions > 0 then
    M.offers = notice.actions
    local titles = vim.tbl_map(function(action)
      return text.one_line(action.title)
    end, notice.actions)
    message = ('%s\nIn the :Countersign palette: %s'):format(message, table.concat(titles, ', '))
  end
  M.tell(notice.level, message)
  if #notice.actions > 0 then
    offering = notice.level ~= 'info' and { notice = notice, row = M.history[1] } or nil
  end
end

--- Tells a conversation's warning with offers once more, if later messages have taken its place.
--- In a turn, the next request can replace it before anybody has read it.
---@param conversation string
function M.repeat_offer(conversation)
  if not (offering and offering.notice.conversation == conversation) then
    return
  elseif M.offers == offering.notice.actions and M.history[1] ~= offering.row then
    M.notice(offering.notice)
  end
  offering = nil
end

return M
