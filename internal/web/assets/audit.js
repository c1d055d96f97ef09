import { api } from "./api.js";
import { action, button, count, el, fill, inPieces, oneLine, say } from "./dom.js";

const severities = ["critical", "major", "minor", "info"];
const drifts = { edited: "the file has changed since", shifted: "the code has moved since", gone: "the code has gone since", unknown: "the file cannot be read" };

function finding(f, decide) {
  const note = el("input", { placeholder: "Note (optional)", ariaLabel: `Note on ${f.id}` });
  const verbButton = verb => button(verb[0].toUpperCase() + verb.slice(1), () => decide(f, verb, note.value), verb === "accept" ? "primary" : "");
  return el("details.card.finding", { open: f.waits },
    el("summary", {}, el("code.dim", {}, f.id), el("span.tag" + (severities.indexOf(f.severity) < 2 ? ".bad" : ""), {}, f.severity),
      el("b", {}, oneLine(f.title)), el("span.tag" + (f.waits ? ".warn" : ""), {}, f.status)),
    el("div.padded", {},
      el("p", {}, el("code", {}, oneLine(f.locator)), drifts[f.drift] && el("span.tag.warn", {}, drifts[f.drift])),
      el("pre.quote", {}, f.quote), f.body && el("p.prose", {}, f.body),
      f.reproduce && el("p", {}, el("span.dim", {}, "Reproduce: "), el("code", {}, f.reproduce)),
      f.escalated && el("p.notice", {}, f.escalated),
      f.verbs.length > 0 && el("div.buttons", {}, note, f.verbs.map(verbButton))));
}

export function auditView(box) {
  const project = "projects/" + box.id.split("/")[0];
  const summary = el("span.total");
  const cards = el("div.cards", { tabIndex: 0, role: "region", ariaLabel: "Findings" });

  async function load() {
    const { audit, commit, findings } = await api("GET", project + "/audit");
    const rank = f => (f.waits ? 0 : severities.length) + severities.indexOf(f.severity);
    const sum = () => fill(summary, audit > 0 && [el("b", {}, `Audit ${audit}`), ` of ${commit.slice(0, 12)}: `,
      `${count(findings.length, "finding")}, ${findings.filter(f => f.waits).length} waiting`]);
    const drawn = new Map();
    const draw = f => drawn.set(f, finding(f, decide)).get(f);
    // A decided finding stays in its place, and so does a note that is half written elsewhere.
    async function decide(f, verb, note) {
      await api("POST", project + "/triage", { audit, id: f.id, verb, note });
      Object.assign(f, (await api("GET", project + "/audit")).findings.find(now => now.id === f.id));
      drawn.get(f).replaceWith(Object.assign(draw(f), { open: true }));
      drawn.get(f).firstChild.focus();
      say(`${f.status} ${f.id}`);
      sum();
    }
    sum();
    fill(cards, !findings.length && el("p.empty", {}, audit ? "No findings so far." : "This project has had no audit. cordon audit starts one."));
    inPieces(cards, findings.sort((a, b) => rank(a) - rank(b)), 100, "finding", draw);
  }

  action(load)();
  return { node: [el("div.bar", {}, summary, button("Reload", load)), cards] };
}
