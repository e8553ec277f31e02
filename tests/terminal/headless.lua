-- The far end of `headless.rs`: runs each line of stdin as Lua, and answers in JSON. It also stands
-- in for a picker and a notifier, as plugins do.

T = { messages = {} }

function vim.notify(message)
  table.insert(T.messages, message)
end

function vim.ui.select(items, options, done)
  local labels = vim.tbl_map(options.format_item or tostring, items)
  T.dialog = { prompt = options.prompt, items = items, labels = labels, done = done }
end

function vim.ui.input(options, done)
  T.dialog = { prompt = options.prompt, done = done }
end

function T.choose(wanted)
  for index, label in ipairs(T.dialog and T.dialog.labels or {}) do
    if label:find(wanted, 1, true) then
      local dialog = T.dialog
      T.dialog = nil
      dialog.done(dialog.items[index], index)
      return true
    end
  end
end

function T.answer(text)
  local dialog = T.dialog
  if dialog and not dialog.items then
    T.dialog = nil
    dialog.done(text)
    return true
  end
end

function T.text(buffer)
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), '\n') .. '\n'
end

local function join(chunks)
  return type(chunks) == 'table'
      and vim.iter(chunks):fold('', function(text, chunk)
        return text .. chunk[1]
      end)
    or ''
end

--- All that the windows of this tab page hold: titles, winbars, text and virtual text.
function T.page()
  local parts = {}
  for _, window in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    local buffer, config = vim.api.nvim_win_get_buf(window), vim.api.nvim_win_get_config(window)
    local winbar = vim.wo[window].winbar
    winbar = vim.api.nvim_eval_statusline(winbar, { winid = window, use_winbar = true }).str
    vim.list_extend(parts, { '--- ' .. vim.fn.bufname(buffer), join(config.title), winbar })
    vim.list_extend(parts, { T.text(buffer), join(config.footer) })
    for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(buffer, -1, 0, -1, { details = true })) do
      for _, chunks in ipairs(mark[4].virt_lines or { mark[4].virt_text }) do
        table.insert(parts, ('@%d %s'):format(mark[2], vim.trim(join(chunks))))
      end
    end
  end
  return table.concat(parts, '\n')
end

function T.report()
  local dialog = T.dialog and { T.dialog.prompt, T.dialog.labels }
  local state = { mode = vim.fn.mode(1), buffer = vim.fn.bufname(), line = vim.fn.line('.') }
  return vim.inspect({
    T.messages,
    dialog,
    state,
    vim.v.errmsg,
    require('countersign').statusline(),
  }) .. T.page():sub(1, 4000)
end

--- Where the user is, and the shape of every tab page.
function T.layout()
  local tabs = {}
  for tab = 1, vim.fn.tabpagenr('$') do
    tabs[tab] = vim.fn.winlayout(tab)
  end
  return { tabs, vim.fn.winrestcmd(), vim.fn.win_getid(), vim.fn.bufnr(), vim.fn.getpos('.') }
end

--- A person takes a moment to look at what has just come up, and the plugin counts on that.
function T.has_looked()
  local guard = package.loaded['countersign.review.guard']
  return not (guard and guard.is_up())
end

function T.pending()
  return #require('countersign').status().approvals
end

function T.buffer_names()
  return vim.tbl_map(vim.api.nvim_buf_get_name, vim.api.nvim_list_bufs())
end

local partial = ''
vim.fn.stdioopen({
  on_stdin = function(channel, lines)
    if #lines == 1 and lines[1] == '' then
      vim.cmd('qall!')
    end
    lines[1] = partial .. lines[1]
    partial = table.remove(lines)
    for _, line in ipairs(lines) do
      vim.schedule(function()
        local code = vim.json.decode(line)
        local ok, value = pcall(function()
          return assert(loadstring('return ' .. code) or loadstring(code))()
        end)
        -- `async.run` returns a thread, which JSON cannot hold.
        if type(value) == 'thread' then
          value = nil
        end
        vim.fn.chansend(channel, vim.json.encode({ ok = ok, value = value }) .. '\n')
      end)
    end
  end,
})
