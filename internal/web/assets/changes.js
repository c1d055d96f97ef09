import { api } from "./api.js";
import { action, button, byId, count, el, fill, inPieces, oneLine, say } from "./dom.js";

// patch shows a file's hunks. Of its header, only modes and the like are news.
function patch(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const first = lines.findIndex(line => line.startsWith("@@"));
  const shown = lines.filter((line, i) => (first >= 0 && i >= first) || !/^(diff --git|index|---|\+\+\+) /.test(line));
  const kinds = { "+": "added", "-": "removed", " ": "same" };
  return inPieces(el("div.patch"), shown, 1000, "line", line => el("div." + (kinds[line[0]] ?? "dim"), {}, line));
}

function file(c, open, settle) {
  const remarks = [c.merges && "merges with the host's edit",
    c.path_base64 && "its name is not UTF-8, so it cannot be chosen here", ...(c.warnings ?? [])].filter(Boolean);
  const body = el("div");
  const draw = () => body.firstChild || fill(body, patch(c.patch ?? ""));
  const choose = (label, verb) => Object.assign(button(label, () => settle(verb, [c.path])), { ariaLabel: `${label} ${c.path}` });
  if (open) draw();
  return el("article.card", {},
    el("details", { open, ontoggle: draw },
      el("summary", {}, el("code", {}, oneLine(c.path)), el("span.tag", {}, c.status),
        el("span.plus", {}, `+${c.added}`), el("span.minus", {}, `−${c.removed}`),
        remarks.map(remark => el("span.tag.warn", {}, oneLine(remark)))),
      body),
    settle && !c.path_base64 && el("div.buttons.corner", {}, !c.refused && choose("Apply", "apply"), choose("Discard", "discard")));
}

function gitWork(diff) {
  const lines = [
    ...diff.commits.map(c => `commit ${c.id.slice(0, 12)} ${c.subject}`), ...diff.refs.map(r => `${r.kind} ${r.name} at ${r.id.slice(0, 12)}`),
    diff.swept && `the commits include your own uncommitted edits to ${diff.swept.join(", ")}`, diff.unfinished, diff.git_problem, diff.host_moved,
  ].filter(Boolean);
  return lines.length > 0 && el("article.card.padded", {}, el("pre", {}, lines.map(oneLine).join("\n")),
    el("p.dim", {}, `A commit can hold more than the files do now. To read each one: cordon diff -b ${diff.box} --commits`));
}

// The diff is never replaced unasked: its buttons send the digest of what is on the screen.
export function changesView(box, refresh) {
  const bar = el("div.bar");
  const files = el("div.cards", { tabIndex: 0, role: "region", ariaLabel: "Changes" });
  const stale = el("span.tag.warn", { hidden: true }, "the box has been used since");
  let seen = null;

  async function load() {
    [seen, stale.hidden] = [box.last_used, true];
    const { result: diff, notes } = await api("GET", `boxes/${box.id}/diff`);
    const settle = diff.digest && (async (verb, paths) => {
      say(verb === "apply" ? "applying…" : "discarding…");
      const done = await api("POST", `boxes/${box.id}/${verb}`, { digest: diff.digest, paths });
      await refresh();
      await load();
      say(verb === "apply" ? done.notes : `discarded; to take that back: cordon undo -b ${box.name}\n${done.notes}`);
      byId("view").focus();
    });
    const work = gitWork(diff);
    const any = diff.changes.length > 0 || work;
    const held = diff.changes.filter(c => c.held).length;
    fill(bar, el("b", {}, count(diff.changes.length, "change")),
      any && diff.digest && el("code.dim", { title: diff.digest }, "digest " + diff.digest.slice(0, 12)), stale,
      el("span.total.dim", {}, held > 0 && `Apply all leaves ${count(held, "held path")} pending`), button("Reload", load),
      any && settle && [button("Discard all", () => settle("discard")), button("Apply all", () => settle("apply"), "primary")]);
    fill(files, notes && el("p.notice", {}, notes), work, !any && el("p.empty", {}, "Nothing is pending in this box."));
    let lines = 0;
    inPieces(files, diff.changes, 200, "file", c => file(c, (lines += Math.min(c.added + c.removed, 1000)) < 5000, settle));
  }

  fill(bar, button("Reload", load));
  return {
    node: [bar, files],
    update(now) {
      box = now;
      if (seen === null) action(load)();
      stale.hidden = seen === box.last_used;
    },
  };
}
