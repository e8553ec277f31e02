-- What the server sends unasked. Nothing here may move the focus or wait for a key.

local agreement = require('countersign.agreement')
local files = require('countersign.files')
local messages = require('countersign.ui.messages')
local status = require('countersign.status')
local text = require('countersign.text')
local transcript = require('countersign.conversation.transcript')
local workspace = require('countersign.workspace')

require('countersign.attention')

local M = {}

local LEVELS = { 'error', 'warning', 'info' }
local WINBAR_DETAIL_BYTES = 30

---@param query countersign.DiagnosticsQuery
---@return countersign.EditorDiagnostic[]
local function editor_diagnostics(query)
  local only = query.uri and workspace.path_of(query.uri)
  local found = {}
  for _, diagnostic in ipairs(vim.diagnostic.get()) do
    local buffer, level = diagnostic.bufnr, LEVELS[diagnostic.severity]
    local file = buffer and vim.api.nvim_buf_is_valid(buffer) and workspace.file_of(buffer)
    if file and level and (not only or workspace.real(file) == only) then
      found[#found + 1] = {
        uri = vim.uri_from_fname(file),
        line = diagnostic.lnum,
        level = level,
        source = diagnostic.source,
        message = text.as_utf8(diagnostic.message),
      }
    end
  end
  return found
end

--- Neovim makes a buffer for each file with diagnostics. That of a request's page goes with them.
---@param params lsp.PublishDiagnosticsParams
---@param context lsp.HandlerContext
local function publish_diagnostics(params, context)
  vim.lsp.handlers['textDocument/publishDiagnostics'](nil, params, context)
  local path = vim.uri_to_fname(params.uri)
  if #params.diagnostics == 0 and vim.fn.bufexists(path) == 1 and not workspace.root_of(path) then
    local buffer = vim.fn.bufadd(path)
    if not vim.api.nvim_buf_is_loaded(buffer) and not vim.bo[buffer].buflisted then
      vim.api.nvim_buf_delete(buffer, {})
    end
  end
end

---@type table<string, fun(params: any, context: lsp.HandlerContext): any>
M.methods = {
  ['countersign/didChangeStatus'] = status.update,
  ['countersign/item'] = transcript.on_item,
  ['countersign/text'] = transcript.on_text,
  ['countersign/notice'] = messages.notice,
  ['countersign/filesChanged'] = files.changed,
  ['countersign/diagnostics'] = editor_diagnostics,
  ['textDocument/publishDiagnostics'] = publish_diagnostics,
  ['window/showDocument'] = agreement.show_document,
}

-- A diagnostic can lead to the server's pages, which quote the model or the project.
vim.api.nvim_create_autocmd('BufReadPre', {
  group = vim.api.nvim_create_augroup('countersign.handlers', {}),
  pattern = '*/projects/*/pages/*.md',
  callback = function(event)
    vim.bo[event.buf].modeline = false
  end,
})

---@param approval countersign.Approval
status.on('Approval', function(approval)
  if status.draft_of(approval) then
    return
  end
  local others = #status.requests() - 1
  local more = others > 0 and (', and %d more'):format(others) or ''
  local request = text.one_line(approval.title) .. more
  local other = status.other_title(approval)
  request = other and ('%s, for "%s"'):format(request, other) or request
  messages.tell('info', ('%s asks: %s  (:Countersign review)'):format(approval.asker, request))
end)

local was_detail_long = false

-- Between turns, a detail is the progress of a large undo or landing.
-- In a turn, one that is too long for the winbar is told, such as why the agent retries. Its updates are not.
status.on('Status', function()
  local conversation = status.conversation()
  local detail = conversation and conversation.detail
  local is_long = detail ~= nil and #detail > WINBAR_DETAIL_BYTES
  if detail and not status.is_in_turn(conversation) then
    messages.progress('Countersign: ' .. text.one_line(detail))
  elseif detail and is_long and not was_detail_long then
    messages.tell('info', text.one_line(detail))
  end
  was_detail_long = is_long
end)

---@param conversation countersign.Conversation
status.on('TurnEnd', function(conversation)
  local is_news = conversation.outcome == 'completed' and #status.requests() == 0
  if is_news and conversation.id ~= status.current.current and not conversation.delegated then
    local message = '%s has finished "%s".  (:Countersign history)'
    messages.tell('info', message:format(conversation.agent, text.one_line(conversation.title)))
  elseif is_news and not transcript.window() then
    messages.tell('info', conversation.agent .. ' has finished.  (:Countersign transcript)')
  end
  messages.repeat_offer(conversation.id)
end)

return M
