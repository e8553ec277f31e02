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
