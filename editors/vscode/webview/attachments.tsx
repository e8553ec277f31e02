// What would go with the prompt, as the server sees it.

import { useEffect, useState } from "preact/hooks";
import type { Unsent } from "../src/conversation/bridge";
import type { Attachment, AttachmentKind, AttachmentPreview } from "../src/protocol";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { Thumbnail } from "./thumbnail";

const ICONS: Record<AttachmentKind, string> = {
  file: "file",
  selection: "selection",
  openFiles: "files",
  diagnostics: "warning",
  image: "file-media",
};
const PREVIEW_DELAY_MS = 80;

export function Attachments({ unsent, onChange }: { unsent: Unsent; onChange: (attachments: Attachment[]) => void }) {
  const { attachments } = unsent;
  const [shown, setShown] = useState<{ attachments: Attachment[]; previews: AttachmentPreview[] }>();
  const mentions = unsent.prompt.includes("@") ? unsent.prompt : "";

  useEffect(() => {
    if (!mentions && attachments.length === 0) return setShown(undefined);
    let wanted = true;
    const timer = setTimeout(() => {
      void call("preview", { prompt: mentions, attachments }).then((reply) => {
        // Even when the server cannot describe an attachment, it has to be seen to be removed.
        const previews =
          reply?.result ?? attachments.map((attachment) => ({ attachment, label: attachment.kind, secret: false }));
        if (wanted) setShown({ attachments, previews });
      });
    }, PREVIEW_DELAY_MS);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [mentions, attachments]);

  if (!shown?.previews.length) return null;
  return (
    <ul class="chips" aria-label="Attachments">
      {shown.previews.map(({ label, attachment, withheld, secret }, index) => {
        // Previews past the attachments are mentions, which are removed by editing the text.
        const own = shown.attachments[index];
        const others = attachments.filter((other) => other !== own);
        return (
          <li class={withheld ? "chip withheld" : "chip"} title={label}>
            <Icon name={withheld ? "eye-closed" : ICONS[attachment.kind]} />
            {attachment.kind === "image" && !withheld && <Thumbnail data={attachment.data} link={attachment.uri} />}
            <span class="label">{withheld ? `${label} is withheld: ${withheld}` : label}</span>
            {secret && (
              <Button onClick={() => onChange([...others, { ...attachment, insist: true }])}>Send anyway</Button>
            )}
            {own && <Button icon="close" label={`Remove ${label}`} onClick={() => onChange(others)} />}
          </li>
        );
      })}
    </ul>
  );
}

export function imageAttachment(file: File): Promise<Attachment> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ kind: "image", data: (reader.result as string).replace(/^[^,]*,/, "") });
    reader.readAsDataURL(file);
  });
}
