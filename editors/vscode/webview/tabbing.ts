// Whether Shift+Tab in the prompt box is left to move the focus, so that the box is no trap for the keyboard.

import { useLayoutEffect, useRef } from "preact/hooks";

/** The function that it returns is true while the user tabs through the page, and always under a screen reader. */
export function useTabbing(): () => boolean {
  const isTabbing = useRef(false);
  useLayoutEffect(() => {
    const stop = () => (isTabbing.current = false);
    // The prompt box has seen the key by now, and has prevented a Tab that it used.
    const onKeyDown = ({ key, defaultPrevented }: KeyboardEvent) => {
      if (key !== "Shift") isTabbing.current = key === "Tab" && !defaultPrevented;
    };
    const listening = new AbortController();
    const { signal } = listening;
    document.addEventListener("keydown", onKeyDown, { signal });
    document.addEventListener("pointerdown", stop, { signal });
    window.addEventListener("blur", stop, { signal });
    return () => listening.abort();
  }, []);
  return () => isTabbing.current || document.body.classList.contains("vscode-using-screen-reader");
}
