-- Only entry points are defined here. Everything else loads on first use.

if vim.g.loaded_countersign then
  return
end
vim.g.loaded_countersign = true

if vim.fn.has('nvim-0.10') == 0 then
  vim.notify('Countersign needs Neovim 0.10 or later.', vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command('Countersign', function(command)
  require('countersign.commands').execute(command)
end, {
  desc = 'Supervise a coding agent',
  nargs = '*',
  range = true,
  complete = function(_, line, column)
    return require('countersign.commands').complete(line:sub(1, column))
  end,
})

vim.api.nvim_create_autocmd('SessionLoadPost', {
  group = vim.api.nvim_create_augroup('countersign.session', {}),
  pattern = 'countersign://*',
  callback = vim.schedule_wrap(function(event)
    require('countersign.ui.scratch').wipe_if_restored(event.buf)
  end),
})

---@param mode string
---@param name string
---@param keys string
local function plug(mode, name, keys)
  vim.api.nvim_set_keymap(mode, '<Plug>(countersign-' .. name .. ')', keys, { noremap = true })
end

for _, name in ipairs({ 'ask', 'attach' }) do
  plug('n', name, '<Cmd>Countersign ' .. name .. '<CR>')
  plug('x', name, "<Esc><Cmd>'<,'>Countersign " .. name .. '<CR>')
end
for _, name in ipairs({ 'review', 'preview', 'transcript', 'changes', 'fix', 'interrupt' }) do
  plug('n', name, '<Cmd>Countersign ' .. name .. '<CR>')
end
for _, name in ipairs({ 'approve', 'reject', 'accept_hunk', 'reject_hunk' }) do
  plug('n', (name:gsub('_', '-')), "<Cmd>lua require('countersign')." .. name .. '()<CR>')
end
plug('n', 'palette', '<Cmd>Countersign<CR>')
