import { api } from "./api.js";
import { baseName, button, byId, clock, el, oneLine, say } from "./dom.js";

// After the list has moved, its buttons wait this many milliseconds, so that a
// click that was meant for one question cannot fall on another.
const settling = 700;

const cards = new Map(); // by digest
let timer;

function card(q, box, refresh) {
  const answer = (label, allowed, scope, kind) => button(label, async () => {
    if (byId("questions").classList.contains("settling")) return;
    await api("POST", `boxes/${q.box}/answer`, { digest: q.digest, allowed, scope });
    say(`${allowed ? "allowed" : "refused"}: ${q.action} ${oneLine(q.subject)}`);
    await refresh();
  }, kind);
  return el("article.question", { tabIndex: -1 },
    el("div.asked", {},
      el("p", {}, el("span.tag.warn", {}, q.action), el("code", {}, oneLine(q.subject))),
      el("p.dim", {}, box ? `${baseName(box.project)} / ${box.name}` : q.box, ` · ${oneLine(q.reason)} · waits until ${clock(q.expires)}`)),
    el("div.buttons", {},
      answer("Deny", false, "once"),
      answer("Allow once", true, "once", "primary"),
      q.action !== "effect" && [answer("For this run", true, "run"), answer("Always", true, "always")]));
}

export function showQuestions(questions, boxes, refresh) {
  const list = byId("questions");
  const gone = [...cards.keys()].filter(digest => !questions.some(q => q.digest === digest));
  const fresh = questions.filter(q => !cards.has(q.digest));
  if (!gone.length && !fresh.length) return;
  for (const digest of gone) {
    cards.get(digest).remove();
    cards.delete(digest);
  }
  for (const q of fresh) cards.set(q.digest, list.appendChild(card(q, boxes.find(b => b.id === q.box), refresh)));
  const settle = on => {
    list.classList.toggle("settling", on);
    for (const b of list.querySelectorAll("button")) b.ariaDisabled = String(on);
  };
  settle(true);
  clearTimeout(timer);
  timer = setTimeout(settle, settling, false);
}
