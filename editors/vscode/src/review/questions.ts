// Answers the agent's questions in a quick pick.

import * as vscode from "vscode";
import { keepingTyped, literal } from "../messages";
import type { Approval, Question } from "../protocol";
import type { Server } from "../server";

interface Option extends vscode.QuickPickItem {
  answer: string;
}

export async function answerQuestions(server: Server, { id, digest, questions }: Approval): Promise<void> {
  // Looking at a request restarts its clock.
  await server.request("countersign/review", { id });
  const answers: string[][] = [];
  for (const question of questions) {
    const answer = await ask(server, id, question, answers.length + 1, questions.length);
    if (!answer) return;
    answers.push(answer);
  }
  await keepingTyped(answers.flat().join("; "), server.send("countersign.answer", { id, digest, answers }));
}

function ask(
  server: Server,
  id: string,
  question: Question,
  step: number,
  steps: number,
): Promise<string[] | undefined> {
  const pick = vscode.window.createQuickPick<Option>();
  // Typing writes an answer of one's own, so it must not hide the options.
  const options = question.options.map(({ label, description }) => ({
    label: literal(label),
    detail: literal(description),
    answer: label,
    alwaysShow: true,
  }));
  pick.title = literal(question.text);
  if (steps > 1) [pick.step, pick.totalSteps] = [step, steps];
  const choose = `Choose ${question.multiple ? "any that apply" : "one"}, or type your own answer`;
  pick.placeholder = options.length > 0 ? choose : "Type your answer";
  pick.canSelectMany = question.multiple;
  pick.ignoreFocusOut = true;
  pick.items = options;
  if (!question.multiple) {
    pick.onDidChangeValue((value) => {
      const own = { label: literal(value), description: "your own answer", answer: value.trim(), alwaysShow: true };
      pick.items = own.answer ? [own, ...options] : options;
    });
  }

  // The pick outlasts the focus, so it has to go with its question. One that holds typing stays.
  const watch = server.onDidChange(() => !server.approval(id) && !pick.value && pick.hide());

  return new Promise((resolve) => {
    pick.onDidAccept(() => {
      const chosen = pick.selectedItems.map(({ answer }) => answer);
      const own = pick.value.trim();
      if (own && (question.multiple || chosen.length === 0)) chosen.push(own);
      if (chosen.length === 0) return;
      resolve(chosen);
      pick.hide();
    });
    pick.onDidHide(() => {
      resolve(undefined);
      watch.dispose();
      pick.dispose();
    });
    pick.show();
  });
}
