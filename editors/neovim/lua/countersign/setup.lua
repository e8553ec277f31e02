-- Looking after the installation: the server, tokens, and its config and log.

local async = require('countersign.async')
local dialog = require('countersign.ui.dialog')
local files = require('countersign.files')
local float = require('countersign.ui.float')
local messages = require('countersign.ui.messages')
local program = require('countersign.program')
local server = require('countersign.server')
local status = require('countersign.status')
local views = require('countersign.review.views')
local visit = require('countersign.ui.visit')

local M = {}

---@async
---@param command string[]
---@param options vim.SystemOpts
local function run(command, options)
  local result = async.await(function(done)
    vim.system(command, options, done)
  end)
  if result.code ~= 0 then
    local last_lines =
      vim.iter(vim.split(vim.trim(result.stderr), '\n')):rev():take(8):rev():totable()
    async.fail(('`%s` failed.\n%s'):format(command[1], table.concat(last_lines, '\n')))
  end
end

--- Builds the server from the repository that holds this plugin.
---@async
function M.build()
  local checkout, cargo = program.checkout(), program.cargo()
  if not vim.uv.fs_stat(checkout .. '/server/countersign/Cargo.toml') then
    async.fail('The plugin was installed without the rest of its repository, so it cannot build.')
  elseif not cargo then
    async.fail('Building the server needs Rust, and `cargo` is not on PATH.')
  end
  messages.tell('info', 'Building the server, which takes a few minutes.')
  local arguments = 'build --release --locked --package countersign --target-dir target'
  run({ cargo, unpack(vim.split(arguments, ' ')) }, { cwd = checkout })
  messages.tell(
    'info',
    'The server is built.' .. (server.is_running() and ' Use it with :Countersign restart.' or '')
  )
end

--- Starts the server anew, and goes back to the conversation that was open.
---@async
function M.restart()
  local conversation = status.conversation()
  views.flush()
  server.stop()
  server.ensure_running()
  if conversation and conversation.turns > 0 then
    server.use_root(vim.fs.normalize(vim.uri_to_fname(conversation.root), { expand_env = false }))
    server.command('countersign.resume', { conversation = conversation.id })
  end
  messages.tell('info', 'The server is running.')
end

--- A token goes to the program's stdin, so it is in no argument list, history or protocol log.
---@async
---@param action 'set'|'clear'
---@param agent? string
function M.token(action, agent)
  if not agent then
    agent = dialog.select('Which agent?', server.request('countersign/agents'), function(each)
      return each.name .. (each.hasToken and ' (has a token)' or '')
    end).name
  end
  local token = action == 'set' and vim.fn.inputsecret(('Token for %s: '):format(agent))
  if token == '' then
    return
  end
  run({ program.find(), 'auth', action, '--agent', agent }, { stdin = token or '' })
  messages.tell('info', ('The token for %s is %s.'):format(agent, token and 'stored' or 'removed'))
end

---@async
---@param show countersign.Show
---@param afterwards? async fun() Runs when the user closes the page.
function M.open_document(show, afterwards)
  local document = server.command('countersign.show', show)
  local offer_way_back = visit.begin()
  M.open_written(document)
  -- The config is a file to edit, where the key that closes records a macro.
  if show.what ~= 'config' then
    offer_way_back(afterwards)
  end
end

--- Opens a document that the server has just written. It may hold the model's text.
---@param document countersign.DocumentRef
function M.open_written(document)
  local buffer = vim.uri_to_bufnr(document.uri)
  local was_loaded = vim.api.nvim_buf_is_loaded(buffer)
  local modelines = vim.o.modelines
  vim.o.modelines = 0
  local ok, problem = pcall(files.open, document.uri)
  vim.bo[buffer].modeline, vim.o.modelines = false, modelines
  if not ok then
    async.fail(tostring(problem))
  elseif was_loaded then
    files.reload(buffer)
  end
end

function M.show_messages()
  local history = messages.history
  float.show('Messages', #history > 0 and history or { { 'There are no messages.', 'Muted' } })
end

--- Removes the diagnostics of notices, which are those that wait for no decision.
---@async
function M.dismiss_notices()
  messages.offers = {}
  messages.clear()
  for _, diagnostic in ipairs(vim.diagnostic.get()) do
    local id = vim.tbl_get(diagnostic, 'user_data', 'lsp', 'data', 'id')
    if diagnostic.source == 'countersign' and id and not status.approval(id) then
      server.command('countersign.dismiss', { id = id })
    end
  end
end

--- The server opens a page of what trust would run, and offers to give it or take it back.
---@async
function M.trust()
  server.command('countersign.trustProject', vim.empty_dict())
end

return M
