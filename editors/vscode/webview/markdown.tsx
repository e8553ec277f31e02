// Turns the model's Markdown into elements. No string is ever parsed as HTML, and no image is loaded.

import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";
import MarkdownIt from "markdown-it";
import type { Token } from "markdown-it";
import { h } from "preact";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button } from "./controls";
import { call } from "./host";

const parser = MarkdownIt({ html: false, linkify: true });
// Otherwise a file name such as `main.rs` is taken for a host.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
const highlighter = createLowlight(common);
const HIGHLIGHT_CHARS = 20_000;
const PATH_LIKE = /^[^\n]{1,300}\.\w+((:|#L)[\d:L-]+)?$/;

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => tree(parser.parse(text, {})), [text]);
  return <div class="markdown">{content}</div>;
}

function tree(tokens: Token[]): ComponentChildren[] {
  const parents: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      parents.push({ token, siblings: children });
      children = [];
    } else if (token.nesting === 0) {
      children.push(leaf(token));
    } else {
      const parent = parents.pop();
      if (parent) {
        parent.siblings.push(branch(parent.token, children));
        children = parent.siblings;
      }
    }
  }
  return children;
}

function branch(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.tag === "a") return <Link target={String(token.attrGet("href"))}>{children}</Link>;
  if (token.tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  return h(token.tag, null, children);
}

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case "inline":
      return tree(token.children ?? []);
    case "fence":
    case "code_block":
      return <CodeBlock code={token.content.replace(/\n$/, "")} language={token.info.trim().split(/\s/)[0] ?? ""} />;
    case "code_inline": {
      const code = <code>{token.content}</code>;
      return PATH_LIKE.test(token.content) ? <FileLink link={token.content}>{code}</FileLink> : code;
    }
    case "image":
      return <Link target={String(token.attrGet("src"))}>{`Image: ${token.content}`}</Link>;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.content;
  }
}

function Link({ target, children }: { target: string; children: ComponentChildren }) {
  // The workbench opens these, and asks first unless the user trusts the site.
  if (/^https?:\/\//i.test(target))
    return (
      <a href={target} title={target}>
        {children}
      </a>
    );
  return <FileLink link={parser.utils.lib.mdurl.decode(target, "")}>{children}</FileLink>;
}

/** A link only once the extension has found the file. */
function FileLink({ link, children }: { link: string; children: ComponentChildren }) {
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

function CodeBlock({ code, language }: { code: string; language: string }) {
  const content = useMemo(() => {
    const plain = code.length > HIGHLIGHT_CHARS || !highlighter.registered(language);
    return plain ? code : highlighter.highlight(language, code).children.map(highlighted);
  }, [code, language]);
  return (
    <div class="code-block">
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
      <Button icon="copy" label="Copy code" onClick={() => call("copy", code)} />
    </div>
  );
}

function highlighted(node: RootContent): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  const names = node.properties.className;
  return <span class={Array.isArray(names) ? names.join(" ") : undefined}>{node.children.map(highlighted)}</span>;
}
