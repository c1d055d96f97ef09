import { clock, count, el, oneLine } from "./dom.js";

// words returns a word for where a check stands with the diff of that digest, and the rest.
function words(c, digest) {
  if (c.state === "not_run") return ["not run", "it has no result"];
  const because = c.stale_because ?? (c.changes !== digest && "its result is of other changes than those below");
  if (because) return ["stale", `${because}; its verdict was ${c.verdict}`];
  const { passed, failed, skipped } = c.tests;
  return [c.verdict, [
    c.reason, passed + failed + skipped > 0 && `${c.at_least ? "at least " : ""}${count(passed, "test")} passed, ${failed} failed, ${skipped} skipped`,
    c.manual && "by a person", c.red_first && "red first", !c.counts && "not one of the project's checks", `at ${clock(c.time)}`,
  ].filter(Boolean).join("; ")];
}

// verified says whether a status vouches for the diff of that digest, which may be older.
export const verified = (status, digest) => status.verified && status.checks.every(c => !c.counts || c.changes === digest);

// checkRows lists the checks of a status. ran has the results of the page's own last run, with their output.
export function checkRows(status, digest, ran) {
  return status.checks.map(c => {
    const [word, detail] = words(c, digest);
    const fresh = word === c.verdict;
    const tail = fresh && word !== "pass" && ran.find(r => r.run === c.run)?.tail;
    return el("div.check", {},
      el("span.tag." + (word === "pass" ? "good" : fresh ? "bad" : "warn"), {}, word), el("code", {}, oneLine(c.name)), el("span.dim", {}, oneLine(detail)),
      fresh && c.warnings?.map(warning => el("p.warning", {}, "warning: " + oneLine(warning))),
      tail && el("pre.quote", { tabIndex: 0 }, tail.trimEnd().split("\n").slice(-40).join("\n")));
  });
}
