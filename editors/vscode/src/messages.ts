// Tells the user about notices and failures, with a button for the way out.

import * as vscode from "vscode";
import { ResponseError } from "vscode-languageclient/node";
import type { Level, Notice, Problem } from "./protocol";

export interface Button {
  title: string;
  command: string;
  argument?: unknown;
}

type Cause = Problem | "server" | "noFolder" | "otherDraft";

const SHOW = { info: "showInformationMessage", warning: "showWarningMessage", error: "showErrorMessage" } as const;
/** The workbench cuts a notification at about this length, unless it has a button. */
const ONE_LINE_CHARS = 55;
const DOCTOR = { title: "Run Doctor", command: "countersign.ui.doctor" };
const CONFIG = { title: "Open Config", command: "countersign.ui.openConfig" };
const REMEDIES: Record<Cause, Button[]> = {
  agentMissing: [CONFIG, { title: "Choose Agent", command: "countersign.ui.chooseAgent" }],
  notLoggedIn: [{ title: "Set Token", command: "countersign.ui.setToken" }, DOCTOR],
  config: [CONFIG],
  sandbox: [DOCTOR, CONFIG],
  undoConcerns: [],
  unsaved: [],
  noFolder: [{ title: "Open Folder", command: "workbench.action.files.openFolder" }],
  otherDraft: [{ title: "Review That Draft", command: "countersign.ui.reviewDraft" }],
  server: [
    { title: "Open Settings", command: "workbench.action.openSettings", argument: "countersign.server.path" },
    { title: "Restart", command: "countersign.ui.restart" },
    { title: "Show Output", command: "countersign.ui.showOutput" },
  ],
};

/** An error whose message is written for the user. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly problem?: Cause,
  ) {
    super(message);
  }
}

/** An input box has closed by the time its text is refused, so the error gives that text back. */
export async function keepingTyped<T>(typed: string | null | undefined, sending: Promise<T>): Promise<T> {
  try {
    return await sending;
  } catch (error) {
    if (typed && error instanceof Error) error.message += ` This was not sent: ${typed}`;
    throw error;
  }
}

export function detailsOf(error: unknown): { problem?: Cause; unsaved?: string[]; onlyLosses?: boolean } {
  if (error instanceof Failure) return error;
  return (error instanceof ResponseError && (error.data as object | undefined)) || {};
}

/** Keeps text literal where the workbench would read `[label](command:…)` as a link or `$(name)` as an icon. */
export function literal(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** Shows a notification, which never takes the focus. */
export function tell(level: Level, message: string, buttons: Button[] = []): void {
  const show = vscode.window[SHOW[level]];
  const isCut = buttons.length === 0 && message.length > ONE_LINE_CHARS;
  void show<Button>(literal(message), ...(isCut ? [{ title: "OK", command: "" }] : buttons)).then((button) => {
    if (!button?.command) return;
    return vscode.commands.executeCommand(button.command, ...(button.argument === undefined ? [] : [button.argument]));
  });
}

export function report(error: unknown): void {
  const { problem } = detailsOf(error);
  tell("error", error instanceof Error ? error.message : String(error), problem ? REMEDIES[problem] : []);
}

export function showNotice({ level, message, problem, actions }: Notice): void {
  tell(level, message, [...actions, ...(problem ? REMEDIES[problem] : [])]);
}
