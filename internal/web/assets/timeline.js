import { composer } from "./agent.js";
import { api } from "./api.js";
import { action, button, clock, count, el, fill } from "./dom.js";

// The page holds one window of a log, however long that is.
const windowSize = 300;

const filters = {
  Brief: { brief: true },
  Commands: { type: "start,exec,exit,tool,hook,check" },
  Hosts: { type: "network,secret,allow" },
  Agent: { type: "agent,prompt,reply,result,plan,retry,compact,stop" },
  Refused: { denied: true },
  All: {},
};

function row(r) {
  const speaker = r.text && { prompt: "you", reply: "model" }[r.type];
  const what = speaker ? el("div.message." + speaker, {}, r.text)
    : r.text ? el("details", {}, el("summary", {}, r.summary), el("pre", {}, r.text))
    : el("span", {}, r.summary);
  return el("li" + (r.denied ? ".denied" : r.type === "start" ? ".start" : ""), { value: r.seq },
    el("time", { dateTime: r.time, title: `record ${r.seq}, ${new Date(r.time).toLocaleString()}` }, clock(r.time)),
    el("span.type", {}, speaker || r.type), what);
}

export function timelineView(box, refresh) {
  let filter = "Brief";
  let pages = []; // where each earlier window ends; empty while following
  let last = 0; // the log's last record, as of the rows shown
  let generation = 0; // an answer to an older choice is dropped
  let more = false;
  let loading = 0;

  const list = el("ol.log", { tabIndex: 0, ariaLabel: "Timeline" });
  // The end stays in sight, also when a question takes some of the room, until the reader scrolls up.
  let pinned = true;
  let top = 0;
  list.onscroll = () => {
    pinned = list.scrollHeight - list.scrollTop - list.clientHeight < 8 || (pinned && list.scrollTop >= top);
    top = list.scrollTop;
  };
  function pin() {
    list.scrollTop = list.scrollHeight;
    [pinned, top] = [true, list.scrollTop];
  }
  new ResizeObserver(() => pinned && pin()).observe(list);
  const total = el("span.dim.total");
  const search = el("input", { type: "search", placeholder: "Search", ariaLabel: "Search the log", oninput: () => action(() => turnTo([]))() });
  const earlier = button("Earlier", () => more && turnTo([...pages, list.firstChild.value]));
  const later = button("Later", () => turnTo(pages.slice(0, -1)));
  const latest = button("Latest", () => turnTo([]));
  const choices = Object.keys(filters).map(name => button(name, () => {
    filter = name;
    return turnTo([]);
  }));
  const agent = composer(box, refresh);

  function turnTo(to) {
    [pages, last] = [to, 0];
    return load();
  }

  async function load() {
    const mine = ++generation;
    const query = new URLSearchParams({ ...filters[filter], text: search.value, limit: windowSize, after: last });
    if (pages.length) query.set("before", pages.at(-1));
    loading++;
    const log = await api("GET", `boxes/${box.id}/log?${query}`).finally(() => loading--);
    if (mine !== generation) return;
    if (log.last < last) return turnTo([]); // it is another log now
    const atEnd = !last || pinned;
    if (last && !atEnd && list.children.length + log.records.length > 2 * windowSize) {
      pages = [last + 1]; // the reader stays where they are
    } else {
      if (!last || log.more) {
        list.replaceChildren();
        more = log.more;
      }
      list.append(...log.records.map(row));
      for (; atEnd && list.children.length > windowSize; more = true) list.firstChild.remove();
      if (atEnd) pin();
      last = log.last;
    }
    fill(total, log.problem ?? count(log.last, "record") + (log.first > 1 ? `; those before ${log.first} are only in cordon log` : ""));
    earlier.ariaDisabled = String(!more);
    later.ariaDisabled = latest.ariaDisabled = String(!pages.length);
    for (const choice of choices) choice.ariaPressed = String(choice.textContent === filter);
  }

  return {
    node: [
      el("div.bar", {}, el("div.choices", { role: "group", ariaLabel: "Show" }, choices), search, total,
        el("div.choices", { role: "group", ariaLabel: "Pages" }, earlier, later, latest)),
      list, agent.node,
    ],
    update(now) {
      agent.update(now);
      return pages.length || loading ? null : load();
    },
  };
}
