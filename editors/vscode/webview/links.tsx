// Names of the workspace's files, made into links.

import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { call } from "./host";

/** The lookbehind keeps a long word from being tried again at each of its letters. */
const PATH_AND_LINE = /((?<![\w./@~+-])[\w./@~+-]{1,300}\.\w+(?::\d+(?::\d+)?|", line \d+|::\w+))/;
const MOST_LINKS = 100;

/** A link only once the extension has found the file. */
export function FileLink({ link, children }: { link: string; children: ComponentChildren }) {
  const [found, setFound] = useState<string>();
  useEffect(() => void call("isFile", link).then((reply) => reply?.result && setFound(link)), [link]);
  if (found !== link) return <>{children}</>;
  const open = () => void call("openFile", link);
  return (
    <span
      class="link"
      role="link"
      tabIndex={0}
      title={`Open ${link}`}
      onClick={open}
      onKeyDown={({ key }) => key === "Enter" && open()}
    >
      {children}
    </span>
  );
}

/** Plain text in which each `path:line`, frame of a Python traceback and pytest id is a link. */
export function Linked({ text }: { text: string }) {
  return useMemo(() => {
    const parts = text.split(PATH_AND_LINE);
    const isLink = (index: number) => index % 2 === 1 && parts.length - index < 2 * MOST_LINKS;
    return <>{parts.map((part, index) => (isLink(index) ? <FileLink link={part}>{part}</FileLink> : part))}</>;
  }, [text]);
}
