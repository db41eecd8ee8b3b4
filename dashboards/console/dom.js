// Everything from a sandbox is hostile, so the page is built from nodes and text, and never from markup.
// Nodes have no listeners of their own, so that one tree can be patched into the likeness of another.

/** @typedef {Record<string, any>} Row */
/** @typedef {Node | string | number | null | undefined | false} Child */

/** @param {string} character */
function spell(character) {
  const code = character.codePointAt(0) ?? 0;
  return code > 0xffff ? `\\U${code.toString(16).padStart(8, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
}

/**
 * What would hide or reorder text is spelled out. The store follows U+FFFD with the byte that it stands for.
 * @param {string} text
 */
function visible(text) {
  return text.replaceAll("\n", "\\n").replace(/\ufffd(?=[0-9a-f]{2})/g, "\\x").replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spell);
}

/**
 * @param {string} name A tag, with any classes after dots.
 * @param {...(Child | Child[])} children
 */
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const child of children.flat()) {
    if (child instanceof Node) node.append(child);
    else if (child || child === 0) node.append(visible(String(child)));
  }
  return node;
}

/**
 * Leaves out those that are false or missing.
 * @template {Element} T
 * @param {T} node @param {Row} attributes
 */
export function having(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

const FOLD_AT = 400;

/**
 * Text from a sandbox. Letters of other scripts can look like ours, so it is spelled out too if it has any.
 * @param {unknown} value @param {string} name As for element.
 */
export function evidence(value, name = "code") {
  const text = visible(String(value ?? ""));
  const spelled = text.replace(/[^ -~]/gu, spell);
  const whole = element(name, element("bdi", text), spelled !== text && element("span.spelled", spelled));
  if (text.length <= FOLD_AT) return whole;
  return element("details.long", element("summary", element(name, `${text.slice(0, FOLD_AT / 2)}…`), ` all ${text.length} characters`), whole);
}

/** @param {Node} node */
export function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {Element} old @param {Element} fresh */
function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

/**
 * Keeps each node that it can, and with it the focus, what has been typed, and what has been opened.
 * @param {Node} old @param {Node} fresh
 */
export function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  patchAttributes(old, fresh);
  const wanted = [...fresh.childNodes];
  const keyed = new Map([...old.childNodes].filter(keyOf).map((node) => [keyOf(node), node]));
  const others = [...old.childNodes].filter((node) => !keyOf(node));
  const kept = wanted.map((child) => {
    const match = keyOf(child) ? keyed.get(keyOf(child)) : others.shift();
    keyed.delete(keyOf(child));
    if (match?.nodeName !== child.nodeName) return child;
    patch(match, child);
    return match;
  });
  const staying = new Set(kept);
  for (const child of [...old.childNodes]) if (!staying.has(child)) child.remove();
  let next = old.firstChild;
  for (const child of kept) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}
