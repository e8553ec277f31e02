-- Highlight groups, each linked to a standard one unless the user has set it.

local M = {}

local LINKS = {
  Title = 'Title',
  Key = 'Special',
  Muted = 'Comment',
  Thinking = 'Comment',
  Info = 'DiagnosticInfo',
  Warning = 'DiagnosticWarn',
  Error = 'DiagnosticError',
  Pending = 'DiagnosticWarn',
  Accepted = 'DiagnosticOk',
  Rejected = 'DiagnosticError',
  Comment = 'DiagnosticInfo',
  Added = 'DiffAdd',
  Removed = 'DiffDelete',
}

-- A default link outlasts `:highlight clear`, and so a change of colour scheme.
function M.define()
  for name, target in pairs(LINKS) do
    vim.cmd.highlight({ 'default', 'link', 'Countersign' .. name, target })
  end
end

return M
