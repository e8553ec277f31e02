// How the pending approvals nest: a draft is one request, and its files belong to it.

import type { Approval, Status } from "./protocol";

export function requests({ approvals }: Status): Approval[] {
  return approvals.filter(({ edit }) => !edit?.draft);
}

export function filesOf({ approvals }: Status, draft: string): Approval[] {
  return approvals.filter(({ edit }) => edit?.draft === draft);
}

/** Whether approving it writes the user's unsaved changes too. A draft's file writes nothing until the draft lands. */
export function needsSaving({ edit }: Approval): boolean {
  return Boolean(edit?.unsaved && !edit.draft);
}

/** The title of its conversation, where that is not the current one: a delegated task's, for instance. */
export function elsewhere({ conversations, current }: Status, { conversation }: Approval): string | undefined {
  return conversations.find(({ id }) => id === conversation && id !== current)?.title;
}
