-- Answers the agent's questions through `vim.ui.select`.

local decide = require('countersign.review.decide')
local dialog = require('countersign.ui.dialog')

local M = {}

local OWN = { label = 'Type an answer…', description = '' }
local DONE = { label = 'Send these', description = '' }
local DECLINE = { label = 'Decline to answer', description = '' }

---@async
---@param question countersign.Question
---@param prompt string
---@return string[]? answers None if the user declines.
local function ask(question, prompt)
  local ticked = {} ---@type table<countersign.Choice, boolean>

  ---@param choice countersign.Choice
  ---@return string
  local function label(choice)
    local has_box = question.multiple and vim.list_contains(question.options, choice)
    local box = has_box and (ticked[choice] and '[x] ' or '[ ] ') or ''
    return box .. choice.label .. (choice.description ~= '' and ': ' .. choice.description or '')
  end

  -- With nothing to choose from, the menu comes only after an empty answer, as the way to decline.
  local typed = #question.options == 0 and dialog.input(prompt) or ''
  if typed ~= '' then
    return { typed }
  end

  while true do
    local answers = {}
    for _, option in ipairs(question.options) do
      answers[#answers + 1] = ticked[option] and option.label or nil
    end
    local choices = { unpack(question.options) }
    choices[#choices + 1] = #answers > 0 and DONE or nil
    local chosen = dialog.select(prompt, vim.list_extend(choices, { OWN, DECLINE }), label)
    if chosen == DECLINE then
      return nil
    elseif chosen == DONE then
      return answers
    elseif chosen == OWN then
      return vim.list_extend(answers, { dialog.required('Your answer:') })
    elseif not question.multiple then
      return { chosen.label }
    end
    ticked[chosen] = not ticked[chosen]
  end
end

--- Cancelling at any step leaves the questions pending.
---@async
---@param approval countersign.Approval
function M.answer(approval)
  local decision, answers = { id = approval.id, digest = approval.digest }, {}
  for index, question in ipairs(approval.questions) do
    local step = #approval.questions > 1 and (' (%d of %d)'):format(index, #approval.questions)
      or ''
    answers[index] = ask(question, question.text .. step)
    if not answers[index] then
      decide.send('countersign.reject', decision)
      return
    end
  end
  decision.answers = answers
  decide.send('countersign.answer', decision)
end

return M
