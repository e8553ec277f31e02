-- The server's page of what trusting a project, or importing rules, would change. It is shown in a float.

local async = require('countersign.async')
local float = require('countersign.ui.float')
local guard = require('countersign.review.guard')
local scratch = require('countersign.ui.scratch')
local server = require('countersign.server')

local M = {}

local TITLES = { trust = "The project's set-up", import = 'Your allow rules' }

---@async
---@param uri string
---@return lsp.Command?
local function action_on(uri)
  local lenses = server.request('textDocument/codeLens', { textDocument = { uri = uri } })
  for _, lens in ipairs(lenses or {}) do
    if lens.command.command ~= 'countersign.dismiss' then
      return lens.command
    end
  end
end

---@async
---@param uri string
---@param title string
local function show(uri, title)
  local action, bindings = action_on(uri), { float.CLOSE }
  local page = table.concat(vim.fn.readfile(vim.uri_to_fname(uri)), '\n')
  local _, body = page:match('^#[^\n]*\n\n(`+)text\n(.*)\n%1%s*$')
  body = body or page
  if action then
    -- The last paragraph says how to agree in an editor with no plugin.
    body = body:gsub('\n\n“' .. vim.pesc(action.title) .. '” is a code action[^\n]*$', '')
    ---@async
    local function agree()
      guard.check('request')
      float.leave()
      server.command(action.command, action.arguments[1] --[[@as table]])
    end
    table.insert(bindings, 1, { 'approve', action.title, agree, hint = action.title })
  end
  local buffer = scratch.buffer()
  scratch.set_rows(buffer, { { body } })
  float.open(buffer, title, bindings)
  guard.raise('request')
end

--- The server sends `window/showDocument` only in answer to the user's own command.
---@param params lsp.ShowDocumentParams
---@param context lsp.HandlerContext
---@return lsp.ShowDocumentResult
function M.show_document(params, context)
  local title = TITLES[params.uri:match('/pages/(%a+)%-%x+/notice%-%d+%.md$')]
  if not title then
    return vim.lsp.handlers['window/showDocument'](nil, params, context)
  end
  async.run(show, params.uri, title)
  return { success = true }
end

return M
