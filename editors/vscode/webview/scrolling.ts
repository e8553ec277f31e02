// Keeps the newest item of the log in sight, or the card that is due, until the user scrolls away.

import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Item } from "../src/protocol";

const FOLLOW_MARGIN_PX = 24;
const CARD_MARGIN_PX = 12;

/** The log's end, or as near to it as leaves the due card in sight. A card too tall for that shows its buttons. */
function restingTop(scroller: HTMLElement): number {
  const end = scroller.scrollHeight - scroller.clientHeight;
  const card = scroller.querySelector<HTMLElement>(".card[aria-current]") ?? firstCard(scroller);
  if (!card) return end;
  const showsBottom = card.offsetTop + card.offsetHeight + CARD_MARGIN_PX - scroller.clientHeight;
  return Math.min(end, Math.max(card.offsetTop - CARD_MARGIN_PX, showsBottom, 0));
}

const firstCard = (scroller: HTMLElement) => scroller.querySelector<HTMLElement>(".card");
const cardsAt = (scroller: HTMLElement) => Math.round(firstCard(scroller)?.getBoundingClientRect().bottom ?? 0);

export function useScrolling(following: { current: boolean }, items: Item[]) {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const last = useRef({ top: 0, cards: 0, width: 0 });
  /** The user has scrolled down to a later card, which is not leaving the turn. */
  const isBelowCard = useRef(false);
  const keptFromBottom = useRef<number | undefined>(undefined);
  /** When the cards last moved by themselves, which can put another button under the pointer. */
  const shifted = useRef(-Infinity);

  function place(): void {
    const element = scroller.current;
    if (!element) return;
    if (isBelowCard.current && !element.querySelector(".card ~ .card")) following.current = true;
    if (following.current) element.scrollTop = restingTop(element);
    const cards = cardsAt(element);
    if (cards !== last.current.cards) shifted.current = performance.now();
    last.current = { top: element.scrollTop, cards, width: element.clientWidth };
  }

  function onScroll(element: HTMLElement): void {
    // The browser scrolls too, when a new width wraps the text again.
    if (element.clientWidth !== last.current.width) return;
    const distance = element.scrollTop - last.current.top;
    const past = element.scrollTop - restingTop(element);
    isBelowCard.current = past >= FOLLOW_MARGIN_PX;
    if (Math.abs(past) < FOLLOW_MARGIN_PX) following.current = true;
    else if (distance < 0 || isBelowCard.current) following.current = false;
    last.current = { ...last.current, top: element.scrollTop, cards: cardsAt(element) };
  }

  /** Holds what is on screen in place while earlier items are put above it. */
  function hold(): void {
    following.current = false;
    if (scroller.current) keptFromBottom.current = scroller.current.scrollHeight - scroller.current.scrollTop;
  }

  /** Following the log's end would push a row that the user opens out at the top. */
  function onClick({ target }: MouseEvent): void {
    const row = target instanceof Element && !target.closest(".card") && target.closest("summary")?.parentElement;
    if (!row) return;
    const keepInSight = () => {
      const element = scroller.current;
      if (!element || !following.current) return;
      const top = element.scrollTop + row.getBoundingClientRect().top - element.getBoundingClientRect().top;
      if (top >= restingTop(element)) return;
      following.current = false;
      element.scrollTop = top;
    };
    // The row has its new height by the frame after it toggles.
    row.addEventListener("toggle", () => requestAnimationFrame(keepInSight), { once: true });
  }

  useEffect(() => {
    const observer = new ResizeObserver(place);
    for (const element of [scroller.current, content.current]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (element && keptFromBottom.current) element.scrollTop = element.scrollHeight - keptFromBottom.current;
    keptFromBottom.current = undefined;
  }, [items[0]?.id]);

  return { scroller, content, shifted, place, onScroll, onClick, hold };
}
