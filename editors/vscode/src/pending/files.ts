// The files of drafts, which a status notification may list only in part.

import type { Approval, Status } from "../protocol";

export interface FilesChange {
  /** The earlier and the present version of each file that changed. */
  files: Approval[];
  /** Whether a file came or went. */
  regrouped: boolean;
}

export class DraftFiles {
  readonly byId = new Map<string, Approval>();

  merge({ approvals, decided, removed }: Status): FilesChange {
    const sent = [...approvals, ...decided].filter(({ edit }) => edit?.draft);
    const ids = new Set(sent.map(({ id }) => id));
    const gone = removed ?? [...this.byId.keys()].filter((id) => !ids.has(id));
    const earlier = [...ids, ...gone].flatMap((id) => this.byId.get(id) ?? []);
    const regrouped = gone.length > 0 || sent.some(({ id, edit }) => this.byId.get(id)?.edit?.draft !== edit?.draft);
    for (const id of gone) this.byId.delete(id);
    for (const file of sent) this.byId.set(file.id, file);
    return { files: [...earlier, ...sent], regrouped };
  }

  /** Decided or not, in the order of their paths, folder by folder. */
  of(draft: string): Approval[] {
    const place = ({ edit }: Approval) => edit?.path.replaceAll("/", "\0") ?? "";
    const files = [...this.byId.values()].filter(({ edit }) => edit?.draft === draft);
    return files.sort((a, b) => (place(a) < place(b) ? -1 : 1));
  }

  /** The first file to decide that comes after another, going round the end. */
  nextUndecided(draft: string, after: string): Approval | undefined {
    const files = this.of(draft);
    const place = files.findIndex(({ id }) => id === after);
    const others = [...files.slice(place + 1), ...files.slice(0, Math.max(place, 0))];
    return others.find(({ edit }) => edit?.state === "undecided");
  }
}
