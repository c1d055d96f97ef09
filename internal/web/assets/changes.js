import { api } from "./api.js";
import { checkRows, verified } from "./checks.js";
import { action, button, byId, count, el, fill, inPieces, oneLine, say } from "./dom.js";

// patch shows a file's hunks. Of its header, only modes and the like are news.
function patch(text) {
  const lines = text.replace(/\n$/, "").split("\n");
  const first = lines.findIndex(line => line.startsWith("@@"));
  const shown = lines.filter((line, i) => (first >= 0 && i >= first) || !/^(diff --git|index|---|\+\+\+) /.test(line));
  const kinds = { "+": "added", "-": "removed", " ": "same" };
  return inPieces(el("div.patch"), shown, 1000, "line", line => el("div." + (kinds[line[0]] ?? "dim"), {}, line));
}

function file(c, open, settle, named) {
  const remarks = [c.merges && "merges with the host's edit",
    c.path_base64 && "its name is not UTF-8, so it cannot be chosen here", ...(c.warnings ?? [])].filter(Boolean);
  const body = el("div");
  const draw = () => body.firstChild || fill(body, patch(c.patch ?? ""));
  const choose = (label, verb) => Object.assign(button(label, () => settle(verb, [c.path])), { ariaLabel: `${label} ${c.path}` });
  const tick = () => el("input", {
    type: "checkbox", ariaLabel: `Apply ${c.path} with the rest`, onchange: event => named[event.target.checked ? "add" : "delete"](c.path),
  });
  if (open) draw();
  return el("article.card", {},
    el("details", { open, ontoggle: draw },
      el("summary", {}, el("code", {}, oneLine(c.path)), el("span.tag", {}, c.status),
        el("span.plus", {}, `+${c.added}`), el("span.minus", {}, `−${c.removed}`),
        remarks.map(remark => el("span.tag.warn", {}, oneLine(remark)))),
      body),
    settle && !c.path_base64 && el("div.buttons.corner", {}, !c.refused && choose("Apply", "apply"), choose("Discard", "discard")),
    settle && !c.path_base64 && c.held && !c.refused && el("label.held", {}, tick(), "Apply this held path with the rest"));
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
// Its checks are read again whenever they may have gone stale.
export function changesView(box, refresh) {
  const bar = el("div.bar");
  const files = el("div.cards", { tabIndex: 0, role: "region", ariaLabel: "Changes" });
  const used = el("span.tag.warn", { hidden: true }, "the box has been used since");
  const named = new Set(); // the held paths that go with all the others
  const [verdict, rows] = [el("b.total", { role: "status" }), el("div.rows")];
  const run = button("Run checks", runChecks);
  const take = button("Apply verified", () => settle("apply", everything(), true), "primary");
  const checks = el("article.card.padded.checks", { ariaLabel: "Checks" }, el("div.buttons", {}, verdict, run, take), rows);
  let diff = null;
  let loaded = null; // the box's last use as of the diff
  let judged = null; // and as of the checks
  let ran = [];
  let settling = false; // the checks are not read while the changes are being moved
  let judging = Promise.resolve();

  const everything = () => (named.size ? [".", ...named] : undefined);

  // loadChecks takes its turn, so that no older answer is drawn over a newer one.
  function loadChecks() {
    const asOf = (judged = box.last_used);
    return (judging = judging.then(async () => {
      const { result: status, notes } = await api("GET", `boxes/${box.id}/status`).catch(error => ({ result: { checks: [] }, notes: error.message }));
      take.hidden = !verified(status, diff.digest);
      fill(verdict, take.hidden ? "Not verified" : "Verified");
      fill(rows, checkRows(status, diff.digest, ran), !status.checks.length && el("p.dim", {}, notes || "No check has a result."));
      // A fresh result of this very diff shows that it is still the box's.
      if (status.checks.some(c => c.state === "fresh" && c.changes === diff.digest)) loaded = asOf;
      used.hidden = loaded === box.last_used;
    }));
  }

  async function runChecks() {
    say("checking…");
    ran = (await api("POST", `boxes/${box.id}/check`)).result.checks;
    await refresh();
    if (!files.isConnected) return;
    await loadChecks();
    const manual = ran.filter(r => r.waiting).map(r => r.name);
    say(manual.length > 0 && `a person must attest, on a terminal: cordon check -b ${box.name} --attest ${manual.join(" ")}`);
  }

  async function settle(verb, paths, strictly) {
    say(verb === "apply" ? "applying…" : "discarding…");
    const choice = { digest: diff.digest, paths, verified: strictly };
    settling = true;
    try {
      await judging;
      const done = await api("POST", `boxes/${box.id}/${verb}`, choice);
      await refresh();
      await load();
      say(verb === "apply" ? done.notes : `discarded; to take that back: cordon undo -b ${box.name}\n${done.notes}`);
      if (files.isConnected) byId("view").focus();
    } catch (error) {
      loadChecks(); // a stale one may be the reason
      throw error;
    } finally {
      settling = false;
    }
  }

  async function load() {
    [loaded, judged, used.hidden] = [box.last_used, box.last_used, true];
    const { result, notes } = await api("GET", `boxes/${box.id}/diff`);
    diff = result;
    named.clear();
    const work = gitWork(diff);
    const any = diff.changes.length > 0 || work;
    const refocus = document.activeElement === reload;
    fill(bar, el("b", {}, count(diff.changes.length, "change")),
      any && diff.digest && el("code.dim", { title: diff.digest }, "digest " + diff.digest.slice(0, 12)), used,
      el("div.buttons.end", {}, reload,
        any && diff.digest && [button("Discard all", () => settle("discard")), button("Apply all", () => settle("apply", everything()), "primary")]));
    if (refocus) reload.focus();
    fill(verdict, "Checks");
    fill(rows);
    take.hidden = true;
    fill(files, notes && el("p.notice", {}, notes), any && checks, work, !any && el("p.empty", {}, "Nothing is pending in this box."));
    let lines = 0;
    inPieces(files, diff.changes, 200, "file", c => file(c, (lines += Math.min(c.added + c.removed, 1000)) < 5000, diff.digest && settle, named));
    if (any) await loadChecks();
  }

  const reload = button("Reload", load);
  fill(bar, reload);
  return {
    node: [bar, files],
    update(now) {
      box = now;
      if (loaded === null) action(load)();
      used.hidden = loaded === box.last_used;
      if (checks.isConnected && !settling && judged !== box.last_used && box.state !== "busy") loadChecks();
    },
    // An edit on the host, made in another window, leaves no trace in the box.
    returned: () => checks.isConnected && !settling && loadChecks(),
  };
}
