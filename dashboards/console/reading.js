// Brings the page up to date without moving what is being read.
import { keyOf, patch } from "./dom.js";

/** The first row in sight within each part that has been scrolled. @param {Element} root */
function anchors(root) {
  const scrolled = [...root.querySelectorAll(".scroll"), document.documentElement].filter((box) => box.scrollTop > 0);
  return scrolled.flatMap((box) => {
    const isPage = box === document.documentElement;
    const edge = () => (isPage ? 0 : box.getBoundingClientRect().top);
    const rows = [...(isPage ? root : box).querySelectorAll("tr[data-key], article, .tree > div, h2, .scroll")];
    const row = rows.find((each) => (!isPage || !each.parentElement?.closest(".scroll")) && each.getBoundingClientRect().bottom > edge());
    if (!row) return [];
    const offset = row.getBoundingClientRect().top - edge();
    return [{ row, restore: () => box.scrollBy(0, row.getBoundingClientRect().top - edge() - offset) }];
  });
}

/**
 * Returns false, and changes nothing, if that would take away a selection or a row that is being read.
 * @param {Element} root @param {Element} fresh
 */
export function patchGently(root, fresh) {
  const kept = anchors(root);
  const keys = new Set([...fresh.querySelectorAll("[data-key]")].map(keyOf));
  const selection = getSelection();
  const isSelected = selection && !selection.isCollapsed && root.contains(selection.anchorNode);
  if (isSelected || kept.some(({ row }) => keyOf(row) && !keys.has(keyOf(row)))) return false;
  patch(root, fresh);
  for (const { restore } of kept) restore();
  return true;
}
