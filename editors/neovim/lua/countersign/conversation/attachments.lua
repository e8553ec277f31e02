-- What the editor can send along with a prompt.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local text = require('countersign.text')
local workspace = require('countersign.workspace')

local M = {}

M.WORDS = { 'buffer', 'diagnostics', 'open-files' }

local IMAGES = { png = true, jpg = true, jpeg = true, gif = true, webp = true }
local LONGEST_PATH = 1024

---@param buffer integer
---@return string
local function uri_of(buffer)
  local file = workspace.file_of(buffer)
  if not file then
    async.fail('This buffer is not a file, so it cannot be attached.')
  end
  return vim.uri_from_fname(file --[[@as string]])
end

--- Gives a selection its text, because the file may be edited before the prompt is sent.
---@param attachment countersign.Attachment
---@return countersign.Attachment
function M.with_text(attachment)
  local uri, lines = attachment.uri, attachment.lines
  local buffer = attachment.kind == 'selection' and uri and workspace.buffer_of(uri)
  if not (buffer and lines) or attachment.text then
    return attachment
  end
  local stop = math.max(lines['end'], lines.start + 1)
  local selected = table.concat(vim.api.nvim_buf_get_lines(buffer, lines.start, stop, false), '\n')
  if text.as_utf8(selected) ~= selected then
    async.fail('These lines are not text, so they cannot be attached.')
  end
  return vim.tbl_extend('force', attachment, { text = selected .. '\n' })
end

--- Lines of the current buffer.
---@param first integer One-based.
---@param last integer
---@return countersign.Attachment
function M.lines(first, last)
  local lines = { start = first - 1, ['end'] = last }
  return M.with_text({ kind = 'selection', uri = uri_of(0), lines = lines })
end

--- One of `WORDS`, or the path of a file or an image.
---@param name string
---@param buffer integer The buffer that `buffer` means.
---@return countersign.Attachment
function M.named(name, buffer)
  if name == 'buffer' or name == '%' then
    return { kind = 'file', uri = uri_of(buffer) }
  elseif name == 'diagnostics' then
    return { kind = 'diagnostics' }
  elseif name == 'open-files' then
    return { kind = 'openFiles' }
  end
  local path = vim.fn.fnamemodify(name, ':p')
  if not vim.uv.fs_stat(path) then
    -- Completion escapes the characters that are special on the command line.
    path = vim.fn.fnamemodify((name:gsub('\\(.)', '%1')), ':p')
  end
  if not vim.uv.fs_stat(path) then
    async.fail(('There is no file %s.'):format(name))
  end
  local is_image = IMAGES[vim.fn.fnamemodify(path, ':e'):lower()]
  return { kind = is_image and 'image' or 'file', uri = vim.uri_from_fname(path) }
end

--- The path that starts a text, as a terminal types it for a dropped file: quoted, or with backslashes.
---@param rest string
---@return string?
local function dropped_path(rest)
  local quoted = rest:match("^'(/[^'\n]*)'") or rest:match('^"(/[^"\n]*)"')
  -- Masking the escapes keeps their length, and hides their spaces from the pattern.
  local bare = not quoted and rest:gsub('\\.', '__'):match('^/%S*%w')
  return quoted or bare and (rest:sub(1, #bare):gsub('\\(.)', '%1')) or nil
end

--- The attachments, followed by the other images whose absolute paths are in a prompt.
---@param attached countersign.Attachment[]
---@param prompt string
---@return countersign.Attachment[]
function M.with_dropped(attached, prompt)
  local all = { unpack(attached) }
  for start in (' ' .. prompt):gmatch('()%s[\'"]?/') do
    ---@cast start -string, +integer
    local path = dropped_path(prompt:sub(start, start + LONGEST_PATH))
    if path and IMAGES[(path:match('%.(%a+)$') or ''):lower()] and vim.uv.fs_stat(path) then
      local uri = vim.uri_from_fname(path)
      local is_known = vim.iter(all):any(function(other)
        return other.uri == uri
      end)
      all[#all + 1] = not is_known and { kind = 'image', uri = uri } or nil
    end
  end
  return all
end

--- The menu items that add an attachment.
---@param buffer integer The buffer that the user came from.
---@param add fun(attachment: countersign.Attachment)
---@return countersign.MenuItem[]
function M.menu_items(buffer, add)
  ---@async
  ---@param name? string
  local function attach(name)
    add(M.named(name or dialog.required('File or image:', nil, 'file'), buffer))
  end
  local items = {
    { 'Attach a file or an image…', attach },
    { 'Attach the diagnostics', async.bind(attach, 'diagnostics') },
    { 'Attach the names of the open files', async.bind(attach, 'open-files') },
  }
  local file = vim.api.nvim_buf_is_valid(buffer) and workspace.file_of(buffer)
  if file then
    local label = 'Attach ' .. vim.fn.fnamemodify(file, ':~:.')
    table.insert(items, 1, { label, async.bind(attach, 'buffer') })
  end
  return items
end

return M
