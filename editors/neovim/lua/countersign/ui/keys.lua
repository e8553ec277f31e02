-- Buffer-local keys, their hints and their help.

local async = require('countersign.async')
local config = require('countersign.config')
local scratch = require('countersign.ui.scratch')
local text = require('countersign.text')

local M = {}

local SEPARATOR = ' · '
--- A part of a winbar's label that would be cut to fewer bytes is left out.
local SHORTEST_PART = 12

---@class countersign.Binding
---@field [1] string Its name in the option `keys`.
---@field [2] string What it does, for the help.
---@field [3] async fun(): ...
---@field hint? string A word or two for the winbar.
---@field stays? boolean Its hint is the last to go when room is short.
---@field modes? string[]

---@param name string
---@return string?
local function key_of(name)
  return config.options.keys[name] or nil
end

--- A key as the user types it.
---@param name string
---@return string?
function M.label(name)
  local key = key_of(name)
  local spelled = key and vim.fn.keytrans(vim.keycode(key))
  return spelled
    and (
      spelled:gsub('<C%-(%u)>', function(letter)
        return ('<C-%s>'):format(letter:lower())
      end)
    )
end

---@param bindings countersign.Binding[]
local function show_help(bindings)
  local rows = {}
  for _, binding in ipairs(bindings) do
    local label = M.label(binding[1])
    rows[#rows + 1] = label and { ('%-9s %s'):format(label, binding[2]) } or nil
  end
  require('countersign.ui.float').show('Keys', rows)
end

--- Maps keys that the buffer does not map already, and returns a function that removes them.
---@param buffer integer
---@param bindings countersign.Binding[]
---@return fun()
function M.borrow(buffer, bindings)
  local free = vim.tbl_filter(function(binding)
    local key = key_of(binding[1])
    return key ~= nil
      and vim.api.nvim_buf_call(buffer, function()
        return vim.fn.maparg(key, 'n', false, true).buffer ~= 1
      end)
  end, bindings)
  M.map(buffer, free)
  return function()
    for _, binding in ipairs(free) do
      pcall(vim.keymap.del, 'n', key_of(binding[1]), { buffer = buffer })
    end
  end
end

---@param buffer integer
---@param bindings countersign.Binding[]
function M.map(buffer, bindings)
  for _, binding in ipairs(bindings) do
    local key = key_of(binding[1])
    if key then
      vim.keymap.set(binding.modes or 'n', key, function()
        async.run(binding[3])
      end, { buffer = buffer, nowait = true, desc = binding[2] })
    end
  end
end

--- Adds the key that lists the others.
---@param bindings countersign.Binding[]
---@return countersign.Binding[]
function M.with_help(bindings)
  local function help()
    show_help(bindings)
  end
  return vim.list_extend({ unpack(bindings) }, { { 'help', 'List the keys', help, hint = 'keys' } })
end

--- The hint to do without: the latest but one, since the last lists the others.
---@param hinted countersign.Binding[]
---@return integer
local function least_needed(hinted)
  for index = #hinted - 1, 1, -1 do
    if not hinted[index].stays then
      return index
    end
  end
  return #hinted
end

--- As many hints as fit, as text chunks. One always stays.
---@param bindings countersign.Binding[]
---@param width integer
---@return [string, string][]
---@return integer width
function M.hints(bindings, width)
  local hinted = vim.tbl_filter(function(binding)
    return binding.hint ~= nil and key_of(binding[1]) ~= nil
  end, bindings)
  while true do
    local chunks, used = {}, 0
    for _, binding in ipairs(hinted) do
      local key, hint = ' ' .. M.label(binding[1]), ' ' .. binding.hint .. ' '
      vim.list_extend(chunks, { { key, 'CountersignKey' }, { hint, 'CountersignMuted' } })
      used = used + vim.fn.strdisplaywidth(key .. hint)
    end
    if used <= width or #hinted <= 1 then
      return chunks, used
    end
    table.remove(hinted, least_needed(hinted))
  end
end

--- Cuts a label to a width, at the end of one of its parts if that is near.
---@param label string
---@param width integer
---@return string
local function shortened(label, width)
  if vim.fn.strdisplaywidth(label) <= width then
    return label
  end
  local start = text.cut(label, width - 1)
  local whole =
    text.cut(label, width + vim.fn.strdisplaywidth(SEPARATOR)):match('^(.*)' .. SEPARATOR)
  return whole and #start - #whole - #SEPARATOR < SHORTEST_PART and whole or start .. '…'
end

--- Gives a buffer's windows a winbar with literal text on the left, and on the right the hints that fit.
---@param buffer integer
---@param label string
---@param bindings countersign.Binding[]
function M.set_winbar(buffer, label, bindings)
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    local width = vim.api.nvim_win_get_width(window) - (label == '' and 0 or 2)
    local hints, used = M.hints(bindings, width - vim.fn.strdisplaywidth(label))
    local shown = text.for_statusline(shortened(text.one_line(label), width - used))
    local parts = { label == '' and '' or ' %<' .. shown .. '%=' }
    for _, chunk in ipairs(hints) do
      parts[#parts + 1] = ('%%#%s#%s'):format(chunk[2], (chunk[1]:gsub('%%', '%%%%')))
    end
    scratch.set_options(window, { winbar = table.concat(parts) .. '%*' })
  end
end

return M
