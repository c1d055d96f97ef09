// Everything that the page shows passes through here, and becomes a text node.

const unseen = /(?![\n\t])[\p{C}\p{Zl}\p{Zp}\u034f\u115f\u1160\u3164\uffa0]/gu;

// inert spells out control characters, bidirectional marks and the like.
export function inert(text) {
  return String(text).replace(unseen, c => {
    const hex = c.codePointAt(0).toString(16);
    if (c === "\r") return "\\r";
    return c < "\x80" ? "\\x" + hex.padStart(2, "0") : hex.length > 4 ? "\\U" + hex.padStart(8, "0") : "\\u" + hex.padStart(4, "0");
  });
}

// oneLine is for a name, in which a line break could pass for a second name.
export const oneLine = text => text.replaceAll("\n", "\\n").replaceAll("\t", "\\t");

const nodes = children => children.flat().filter(c => c || c === 0).map(c => (c instanceof Node ? c : inert(c)));

// el("p.a.b", {properties}, ...children) makes an element. Falsy children are left out.
export function el(spec, properties, ...children) {
  const [tag, ...classes] = spec.split(".").filter(Boolean);
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...nodes(children));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...nodes(children));
export const byId = id => document.getElementById(id);
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const baseName = path => oneLine(path.slice(path.lastIndexOf("/") + 1));

// clock names the day too, unless that is today.
export function clock(time) {
  const at = new Date(time);
  const day = at.toDateString() === new Date().toDateString() ? "" : at.toLocaleDateString("en-GB", { day: "numeric", month: "short" }) + " ";
  return day + at.toLocaleTimeString("en-GB");
}

export function say(text, bad) {
  const notice = byId("notice");
  fill(notice, text);
  notice.hidden = !text;
  notice.classList.toggle("bad", Boolean(bad));
}

// action runs one call at a time, and shows its failure.
export function action(run) {
  let busy = false;
  return async event => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    const control = event?.currentTarget;
    control?.setAttribute("aria-busy", "true");
    try {
      await run();
    } catch (error) {
      say(error.message, true);
    }
    busy = false;
    control?.removeAttribute("aria-busy");
  };
}

export const button = (label, run, kind = "") => el("button." + kind, { type: "button", onclick: action(run) }, label);

// inPieces shows a long list a piece at a time.
export function inPieces(parent, items, size, noun, render, from = 0) {
  parent.append(...items.slice(from, from + size).map(render));
  const left = items.length - from - size;
  if (left <= 0) return parent;
  const more = button(`Show more (${count(left, noun)} left)`, () => {
    const last = more.previousElementSibling;
    more.remove();
    inPieces(parent, items, size, noun, render, from + size);
    Object.assign(last.nextElementSibling, { tabIndex: -1 }).focus();
  }, "more");
  parent.append(more);
  return parent;
}
