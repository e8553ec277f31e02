-- Calls the user back when the agent needs them, and asks before quitting cuts it off.

local config = require('countersign.config')
local status = require('countersign.status')

local api = vim.api

local group = api.nvim_create_augroup('countersign.attention', {})
local has_focus = true

api.nvim_create_autocmd({ 'FocusGained', 'FocusLost' }, {
  group = group,
  callback = function(event)
    has_focus = event.event == 'FocusGained'
  end,
})

--- Many terminals show OSC 9 as a desktop notification, and the others mark the window for the bell.
---@param news string
local function call_back(news)
  local is_terminal = vim.iter(api.nvim_list_uis()):any(function(ui)
    return ui.stdout_tty
  end)
  if config.options.notify_in_background and not has_focus and is_terminal then
    local codes = ('\27]9;Countersign: %s\7\7'):format((news:gsub('[^%w ()._-]', '')))
    if api.nvim_ui_send then
      api.nvim_ui_send(codes)
    else
      api.nvim_chan_send(vim.v.stderr, codes)
    end
  end
end

---@param approval countersign.Approval
status.on('Approval', function(approval)
  if #status.requests() == 1 and not status.draft_of(approval) then
    call_back(approval.asker .. ' is waiting for you')
  end
end)

---@param conversation countersign.Conversation
status.on('TurnEnd', function(conversation)
  if
    conversation.activity == 'idle'
    and conversation.outcome ~= 'interrupted'
    and not conversation.delegated
  then
    call_back(
      conversation.agent
        .. (conversation.outcome == 'completed' and ' has finished' or ' has stopped')
    )
  end
end)

--- What quitting would end, as the start of a sentence.
---@return string?
local function at_stake()
  local conversations = status.current.conversations
  if vim.iter(conversations):any(status.is_in_turn) then
    return 'A turn is running'
  end
  return status.in_background() > 0 and "A command of the agent's is running in the background"
    or nil
end

api.nvim_create_autocmd('ExitPre', {
  group = group,
  callback = function()
    local stake = at_stake()
    local is_forced = vim.fn.histget(':'):find('^%s*[qwx]%a*!%s*$')
    if not stake or is_forced or #api.nvim_list_uis() == 0 then
      return
    end
    if vim.fn.confirm(stake .. '. End it and quit?', '&Quit\n&Stay', 2) ~= 1 then
      -- Neovim gives up quitting if this event closes the current window, so a copy takes its place.
      local window = api.nvim_get_current_win()
      local place = api.nvim_win_get_config(window)
      local height = api.nvim_win_get_height(window)
      local copy = api.nvim_open_win(0, true, place.relative == '' and { split = 'above' } or place)
      api.nvim_win_close(window, true)
      api.nvim_win_set_height(copy, height)
    end
  end,
})
