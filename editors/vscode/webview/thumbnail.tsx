// A small picture of an attached image.

import { useEffect, useState } from "preact/hooks";
import { call } from "./host";

/** The pasted images of the prompts that this page has sent, by prompt. The journal does not keep them. */
export const pasted = new Map<string, string[]>();

/** Takes the image's bytes in base64, or the link of a file that may be one. */
export function Thumbnail({ data, link }: { data?: string | null; link?: string | null }) {
  const [read, setRead] = useState<string>();
  useEffect(() => {
    setRead(undefined);
    if (!data && link) void call("image", link).then((reply) => setRead(reply?.result));
  }, [data, link]);
  const bytes = data ?? read;
  // The browser tells the formats apart by their content.
  return bytes ? <img class="thumbnail" alt="" src={`data:image/png;base64,${bytes}`} /> : null;
}
