// Words and icons shared by the workbench and the conversation view.

import type { Approval, ApprovalKind, ContextGauge, Conversation, Mode, Status, Usage } from "./protocol";

/** A key or click this soon after a request appears was aimed at whatever was there before. */
export const SETTLE_MS = 400;

export const KIND_ICONS: Record<ApprovalKind, string> = {
  edit: "edit",
  command: "terminal",
  question: "question",
  plan: "checklist",
  tool: "tools",
  draft: "git-pull-request-draft",
};

export const MODES: Record<Mode, { label: string; icon: string; about: string }> = {
  plan: { label: "Plan", icon: "checklist", about: "Reads only, and ends in a plan to approve" },
  confirm: { label: "Confirm", icon: "shield", about: "Each edit and command waits for your decision" },
  draft: {
    label: "Draft",
    icon: "git-pull-request-draft",
    about: "Works unprompted on a private copy; you review the result once",
  },
  dangerous: { label: "Dangerous", icon: "warning", about: "No prompts and no sandbox; undo still works" },
};

/** The title of its conversation, where that is not the current one: a delegated task's, for instance. */
export function elsewhere({ conversations, current }: Status, { conversation }: Approval): string | undefined {
  return conversations.find(({ id }) => id === conversation && id !== current)?.title;
}

/** A delegated task's requests count too, since the conversation may be waiting for that task. */
export function belongsTo({ conversations }: Status, { conversation }: Approval, owner: string): boolean {
  return conversation === owner || conversations.some(({ id, worksFor }) => id === conversation && worksFor === owner);
}

/** The other conversations that are at work or waiting, apart from delegated tasks. */
export function busyElsewhere({ conversations, current }: Status): Conversation[] {
  return conversations.filter(({ id, activity, delegated }) => id !== current && activity !== "idle" && !delegated);
}

export function percentFull({ used, size }: ContextGauge): number {
  return Math.min(100, Math.round((100 * used) / size));
}

export function duration(seconds: number): string {
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function cost({ costUsd }: Usage): string | undefined {
  if (!costUsd) return undefined;
  return costUsd < 0.005 ? "<$0.01" : `$${costUsd.toFixed(2)}`;
}

export function tokens({ inputTokens, outputTokens }: Usage): string {
  const compact = new Intl.NumberFormat("en", { notation: "compact" });
  return `${compact.format(inputTokens)} tokens in, ${compact.format(outputTokens)} out`;
}
