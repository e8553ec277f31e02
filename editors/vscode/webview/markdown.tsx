// Turns the model's Markdown into elements. No string is ever parsed as HTML, and no image is loaded.

import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";
import MarkdownIt from "markdown-it";
import type { Token } from "markdown-it";
import { h } from "preact";
import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button, Icon } from "./controls";
import { call } from "./host";
import { FileLink, Linked } from "./links";

const parser = MarkdownIt({ html: false, linkify: true });
// Otherwise a file name such as `main.rs` is taken for a host.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
const highlighter = createLowlight(common);
const HIGHLIGHT_CHARS = 20_000;
const COPIED_MS = 1500;
const PATH_LIKE = /^[^\n]{1,300}\.\w+((:|#L)[\d:L-]+)?$/;

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => tree(withCheckboxes(parser.parse(text, {}))), [text]);
  return <div class="markdown">{content}</div>;
}

/** Notes the box at the start of a list's item on its text, which loses the brackets. */
function withCheckboxes(tokens: Token[]): Token[] {
  tokens.forEach(({ children }, index) => {
    const first = tokens[index - 2]?.type === "list_item_open" ? children?.[0] : undefined;
    const box = first?.type === "text" && /^\[([ xX])\] /.exec(first.content);
    if (box) Object.assign(first, { type: "task", info: box[1]?.trim(), content: first.content.slice(4) });
  });
  return tokens;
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
  const alignment = /center|right/.exec(String(token.attrGet("style")))?.[0];
  return h(token.tag, { class: alignment }, children);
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
    case "task":
      return (
        <>
          <span class="box" role="checkbox" aria-checked={token.info !== ""} aria-readonly="true">
            <Icon name={token.info ? "pass-filled" : "circle-large"} />
          </span>
          <Linked text={token.content} />
        </>
      );
    default:
      return <Linked text={token.content} />;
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

function CodeBlock({ code, language }: { code: string; language: string }) {
  const content = useMemo(() => {
    const plain = code.length > HIGHLIGHT_CHARS || !highlighter.registered(language);
    return plain ? code : highlighter.highlight(language, code).children.map(highlighted);
  }, [code, language]);
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), COPIED_MS) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  return (
    <div class="code-block">
      <pre tabIndex={0}>
        <code>{content}</code>
      </pre>
      <Button
        icon={copied ? "check" : "copy"}
        label="Copy code"
        onClick={async () => setCopied(Boolean(await call("copy", code)))}
      >
        {copied && "Copied"}
      </Button>
    </div>
  );
}

function highlighted(node: RootContent): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  const names = node.properties.className;
  return <span class={Array.isArray(names) ? names.join(" ") : undefined}>{node.children.map(highlighted)}</span>;
}
