-- Completes `@` mentions and slash commands while a prompt is typed.

local async = require('countersign.async')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')

local api = vim.api

local M = {}

---@return string
local function text_before_cursor()
  local cursor = api.nvim_win_get_cursor(0)
  return table.concat(api.nvim_buf_get_text(0, 0, 0, cursor[1] - 1, cursor[2], {}), '\n')
end

---@async
---@param buffer integer
---@param root string
local function complete(buffer, root)
  local function is_typing()
    return api.nvim_get_current_buf() == buffer
      and vim.fn.mode() == 'i'
      and vim.fn.complete_info({ 'selected' }).selected == -1
  end
  if not is_typing() then
    return
  end
  local typed = text_before_cursor()
  if not (typed:find('@%S*$') or typed:find('@"[^"\n]*$') or typed:find('^/%S*$')) then
    return
  end
  local query = { text = typed, root = server.use_root(root) }
  local found = server.try_request('countersign/complete', query) ---@type countersign.Completions?
  if not (found and is_typing() and text_before_cursor() == typed) then
    return
  end
  local items = vim.tbl_map(function(item)
    -- The server has matched them already, and not only by prefix.
    return { word = item.insert, abbr = item.label, menu = item.detail, equal = 1 }
  end, found.items)
  vim.fn.complete(vim.fn.col('.') - #found.replaces, items)
end

--- Makes Tab and Shift+Tab move in the menu, unless the user has a use of their own for them.
---@param buffer integer
local function map_tab(buffer)
  for key, in_menu in pairs({ ['<Tab>'] = '<C-n>', ['<S-Tab>'] = '<C-p>' }) do
    local mapping = vim.fn.maparg(key, 'i', false, true)
    -- From 0.11, Neovim itself maps both to jump in a snippet.
    if vim.tbl_isempty(mapping) or (mapping.desc or ''):find('^vim%.snippet%.jump') then
      vim.keymap.set('i', key, function()
        return vim.fn.pumvisible() == 1 and in_menu or key
      end, { buffer = buffer, expr = true, desc = 'Choose a completion' })
    end
  end
end

---@param buffer integer
---@param root fun(): string
function M.attach(buffer, root)
  map_tab(buffer)
  local asked ---@type string?
  ---@async
  local request = async.coalesced(function()
    complete(buffer, root())
  end)
  scratch.on(buffer, { 'TextChangedI', 'TextChangedP' }, function()
    -- Opening the menu fires these events too.
    local typed = text_before_cursor()
    if typed ~= asked then
      asked = typed
      request()
    end
  end)

  -- 'completeopt' has no local value in Neovim 0.10.
  local users ---@type string?
  scratch.on(buffer, { 'BufEnter', 'BufLeave' }, function(event)
    if event.event == 'BufEnter' then
      users = users or vim.go.completeopt
      vim.go.completeopt = 'menuone,noselect'
    elseif users then
      vim.go.completeopt, users = users, nil
    end
  end)
end

return M
