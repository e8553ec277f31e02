// The workbench hears of a key in the page only after the page has acted on it, so a chord's letter would be typed too.

/** The workbench gives up on a chord after this long. */
const CHORD_MS = 5000;
const MODIFIERS = ["Shift", "Control", "Alt", "Meta"];

/** Keeps the key after Ctrl+Alt+A from doing anything in the page. The workbench still gets it. */
export function keepChordsOut(): void {
  let started = -Infinity;
  const onKeyDown = (event: KeyboardEvent) => {
    if (MODIFIERS.includes(event.key)) return;
    const isSecond = event.timeStamp - started < CHORD_MS;
    // With AltGr, the same keys type a letter.
    const hasModifiers = event.ctrlKey && event.altKey && !event.getModifierState("AltGraph");
    const isFirst = !isSecond && hasModifiers && (event.key === "a" || event.code === "KeyA");
    started = isFirst ? event.timeStamp : -Infinity;
    if (isSecond) event.preventDefault();
  };
  window.addEventListener("keydown", onKeyDown, { capture: true });
  window.addEventListener("blur", () => (started = -Infinity));
}
