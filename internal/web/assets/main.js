import { agentForm } from "./agent.js";
import { api, enter } from "./api.js";
import { auditView } from "./audit.js";
import { changesView } from "./changes.js";
import { baseName, byId, el, fill, oneLine, say } from "./dom.js";
import { showQuestions } from "./questions.js";
import { timelineView } from "./timeline.js";

const views = { timeline: ["Timeline", timelineView], changes: ["Changes", changesView], audit: ["Audit", auditView] };

let boxes = [];
let questions = [];
let shown = {}; // the address that is shown, and its view's node, update and returned
let drawn = "";

function route() {
  const [project, name, view] = location.hash.slice(1).split("/");
  return { box: boxes.find(b => b.id === `${project}/${name}`), view: Object.hasOwn(views, view) ? view : "timeline" };
}

const linkTo = (box, view) => `#${box.id}/${view}`;

function boxLink(box, { box: current, view }) {
  const asks = questions.some(q => q.box === box.id) || box.agent?.state === "question";
  return el("a", { id: "box-" + box.id, href: linkTo(box, view), ariaCurrent: box === current ? "page" : null },
    el("span.dot." + box.state.replace(" ", "-"), { role: "img", ariaLabel: box.state }),
    el("span.name", {}, box.name),
    asks ? el("span.tag.warn", {}, "asks") : box.changes > 0 && el("span.tag", { title: "pending changes" }, box.changes));
}

// draw redraws the list and the heading if they have changed, and keeps the focus.
function draw(at) {
  const state = JSON.stringify([location.hash, questions.map(q => q.box), boxes.map(b => ({ ...b, last_used: null }))]);
  if (state === drawn) return;
  drawn = state;
  const focused = document.activeElement.id;
  fill(byId("boxes"), [...Map.groupBy(boxes, b => b.project)].flatMap(([project, own]) =>
    [el("h2", { title: project }, baseName(project) || "unknown project"), ...own.map(b => boxLink(b, at))]));
  const { box } = at;
  fill(byId("head"), !box ? el("h2", {}, "New agent") : [
    el("h2", {}, box.name, el("span.tag", {}, box.state), el("span.path", {}, oneLine(box.project))),
    el("div.tabs", {}, Object.entries(views).map(([view, [label]]) =>
      el("a", { id: "tab-" + view, href: linkTo(box, view), ariaCurrent: view === at.view ? "page" : null },
        label, view === "changes" && box.changes > 0 && el("span.tag", {}, box.changes)))),
  ]);
  byId(focused)?.focus();
}

async function show() {
  if (!location.hash && boxes.length) {
    const latest = boxes.reduce((a, b) => (new Date(b.last_used) > new Date(a.last_used) ? b : a));
    history.replaceState(null, "", linkTo(latest, "timeline"));
  }
  const at = route();
  const address = at.box ? linkTo(at.box, at.view) : "#new";
  draw(at);
  if (address !== shown.address) {
    say(at.box?.problem, true);
    shown = { address, ...(at.box ? views[at.view][1](at.box, refresh) : agentForm(boxes, refresh)) };
    fill(byId("view"), shown.node);
    byId("box-" + at.box?.id)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  await shown.update?.(at.box);
}

function trouble(text) {
  if (byId("trouble").textContent !== text) fill(byId("trouble"), text);
  byId("trouble").hidden = !text;
}

let looking = Promise.resolve();

// refresh takes its turn, so that no older answer is drawn over a newer one.
function refresh() {
  looking = looking.catch(() => {}).then(async () => {
    const [listed, waiting] = await Promise.all([api("GET", "boxes"), api("GET", "questions")]);
    [boxes, questions] = [listed.boxes, waiting.questions];
    document.title = questions.length ? `(${questions.length}) cordon` : "cordon";
    showQuestions(questions, boxes, refresh);
    await show();
    trouble(waiting.problems?.join("\n") ?? "");
  });
  return looking;
}

function onKey(event) {
  const typing = event.target.matches("input:not([type=checkbox]), textarea");
  if (event.key === "Escape" && typing) return byId("view").focus();
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const { box, view } = route();
  const go = (to, toView) => to && (location.hash = linkTo(to, toView));
  const focus = selector => document.querySelector(selector)?.focus();
  const act = {
    j: () => go(boxes[boxes.indexOf(box) + 1], view),
    k: () => go(boxes[boxes.indexOf(box) - 1], view),
    1: () => go(box, "timeline"),
    2: () => go(box, "changes"),
    3: () => go(box, "audit"),
    n: () => (location.hash = "#new"),
    "/": () => focus("input[type=search]"),
    p: () => focus("textarea"),
    q: () => focus(".question"),
  }[event.key];
  if (!act) return;
  event.preventDefault();
  act();
}

addEventListener("keydown", onKey);
addEventListener("focus", () => shown.returned?.());
addEventListener("hashchange", () => (location.hash.startsWith("#code=") ? location.reload() : show().catch(error => trouble(error.message))));

const refusal = await enter().catch(error => error);
for (;;) {
  const error = await refresh().catch(failure => failure);
  if (error) trouble((error.status === 401 && refusal ? refusal : error).message);
  if (error?.status === 401) break;
  await new Promise(wake => setTimeout(wake, 1000));
}
document.body.classList.add("locked");
