// Icons and buttons in the workbench's style.

import type { ComponentChildren } from "preact";

export function Icon({ name, spin }: { name: string; spin?: boolean }) {
  return <span class={`codicon codicon-${name}${spin ? " codicon-modifier-spin" : ""}`} aria-hidden="true" />;
}

interface ButtonProps {
  kind?: "primary" | "secondary" | "quiet";
  icon?: string;
  /** The tooltip, and the name of a button that has only an icon. */
  label?: string;
  disabled?: boolean;
  onClick: (event: MouseEvent) => unknown;
  children?: ComponentChildren;
}

export function Button({ kind = "quiet", icon, label, disabled, onClick, children }: ButtonProps) {
  return (
    <button
      type="button"
      class={kind}
      title={label}
      aria-label={children ? undefined : label}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children && <span class="label">{children}</span>}
    </button>
  );
}

/** A line that ends in a path. Where it is too long, the folders are cut and the file's name stays. */
export function EndsInPath({ text }: { text: string }) {
  const name = text.lastIndexOf("/", text.length - 2);
  if (name < 0) return <>{text}</>;
  return (
    <span class="path">
      <span>{text.slice(0, name)}</span>
      <span>{text.slice(name)}</span>
    </span>
  );
}
