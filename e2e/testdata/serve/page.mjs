// Uses the page of `cordon serve` with the keyboard alone. serve_page_test.go has
// made its boxes, and judges afterwards what became of them.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const given = JSON.parse(process.argv[2]);
const origin = new URL(given.link).origin;
const browser = await chromium.launch({ executablePath: given.chromium, args: ["--disable-gpu", "--disable-software-rasterizer", "--disable-smooth-scrolling"] });
const context = await browser.newContext({ viewport: { width: 1200, height: 780 } });
context.setDefaultTimeout(120_000);
const page = await context.newPage();
const faults = [];
page.on("pageerror", error => faults.push(error.message));
page.on("console", message => message.type() === "error" && faults.push(message.text()));
page.on("dialog", dialog => faults.push("a dialog: " + dialog.message()));
page.on("request", request => request.url().startsWith(origin + "/") || faults.push("fetched " + request.url()));

const sees = (text, selector = "main") => page.locator(selector, { hasText: text }).first().waitFor();
const { keyboard } = page;

// press tabs to a control, which shows that it can be reached, and works it.
async function press(name, role = "button") {
  const target = page.getByRole(role, { name, exact: true, disabled: false }).and(page.locator(":not([aria-busy])")).first();
  const control = await target.elementHandle(); // a search by role is costly
  for (let tabs = 0; !(await control.evaluate(node => node === document.activeElement)); tabs++) {
    assert(tabs < 100, `Tab does not reach ${name}`);
    await keyboard.press("Tab");
  }
  if (role === "button") await keyboard.press("Enter");
  if (role === "checkbox") await keyboard.press("Space");
}

async function staysText() {
  await sees("<img src=x onerror=alert(1)>\\x1b[31m\\u202egnp.exe");
  assert.equal(await page.locator("main img").count(), 0);
  assert.doesNotMatch(await page.textContent("body"), /[\x1b\u202e]/);
}

// look has a view fit a phone, and takes its pictures if they are wanted.
async function look(name) {
  for (const width of [360, 1200]) {
    await page.setViewportSize({ width, height: 780 });
    const wider = await page.$$eval("html, main, .cards, .log", all => all.filter(n => n.scrollWidth > n.clientWidth).map(n => n.tagName));
    assert.deepEqual(wider, [], `${name} at ${width}`);
    for (const colorScheme of given.shots ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${given.shots}/${name}-${width}-${colorScheme}.png` });
    }
  }
}

try {
  // The box that was used last opens first, and has 100,000 records.
  await page.goto(given.link);
  await sees("host-100000.", ".log");
  assert.doesNotMatch(page.url(), /code=/);
  await sees("100,000 records");
  assert.equal(await page.locator(".log li").count(), 300);
  await look("long");
  await press("Earlier");
  await sees("host-99700.", ".log li:last-child");
  await press("Later");
  await sees("host-100000.", ".log");
  await keyboard.press("/");
  await keyboard.insertText("HOST-4321.");
  await sees("host-4321.", ".log li:only-child");
  await page.getByRole("searchbox").fill("");
  await keyboard.press("Escape");
  await press("Refused");
  await sees("refused host-7.", ".log li:only-child");

  const backgrounds = [];
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    backgrounds.push(await page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor))));
  }
  assert(backgrounds[0] < 64 && backgrounds[1] > 192, `backgrounds ${backgrounds}`);

  await keyboard.press("k");
  await sees("odd-names", "#head");
  await sees("<img src=x", ".log");
  await keyboard.press("2");
  await staysText();
  await press("Run checks");
  await sees(/^fail.*the total is wrong/, ".check");
  await look("failed");
  await press("Discard all");
  await sees("Nothing is pending");
  await keyboard.press("3");
  await sees("<b>bold</b>");
  await staysText();
  await look("audit");
  await press("Note on F-0001", "textbox");
  await keyboard.type("real");
  await press("Accept");
  await sees("2 findings, 1 waiting");

  await keyboard.press("n");
  await press("Project", "combobox");
  await page.getByLabel("Project").fill(given.project);
  await press("Prompt", "textbox");
  await keyboard.insertText("The test of the basket's total fails. Find out why, and fix it.");
  await look("new");
  await keyboard.press("Control+Enter");
  await sees("git push origin main", ".question");
  await sees("metrics.example.test", ".log .denied");
  await sees("git push", ".log");
  await page.getByRole("button", { name: "Deny", disabled: false }).waitFor();
  await look("timeline");
  await keyboard.press("q");
  await press("Deny");
  await sees("The agent asks: Shall I add a test?");
  await keyboard.press("p");
  await keyboard.type("No, just 1.");
  await keyboard.press("Escape"); // the draft outlasts another view
  await keyboard.press("3");
  await sees("1 waiting");
  await keyboard.press("1");
  await sees("The agent asks");
  await keyboard.press("p");
  await keyboard.press("Control+Enter");
  await sees("No, just 1.", ".message.you");
  await staysText();
  await sees("sleep 86400", ".log");
  await press("Stop");
  await sees("interrupted", ".agent");

  await page.reload(); // the session is the tab's, and lasts
  await sees("default", "#head");
  await keyboard.press("2");
  await sees("total + price", ".added");
  await sees("held: ", ".card .warn");
  await press("Run checks");
  await sees(/^Verified/, ".checks b");
  writeFileSync(given.project + "/edited-on-the-host", "");
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await sees("the project has changed on the host", ".check");
  await sees("Not verified", ".checks b");
  await look("stale");
  await press("Run checks");
  await sees(/^Verified/, ".checks b");
  await press("Apply .envrc with the rest", "checkbox");
  await look("changes");
  await press("Apply verified");
  await sees("Nothing is pending");
  assert.deepEqual(faults, []);

  // Another port of the same host, as a box may publish, learns nothing and gets nowhere.
  const next = page.waitForRequest(given.neighbour + "/");
  await page.goto(given.neighbour);
  const headers = JSON.stringify(await (await next).allHeaders());
  assert.doesNotMatch(headers, /cookie|authorization|referer/);
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length + document.cookie.length), 0);
  assert.equal(await page.evaluate(url => fetch(url).then(() => "read", () => "refused"), origin + "/v1/boxes"), "refused");

  const second = await context.newPage();
  await second.goto(given.link);
  await second.getByText("this link has been used").waitFor();
  assert.equal(await second.locator("#boxes a").count(), 0);
  console.log("all done");
} catch (error) {
  console.log(faults, (await page.innerText("main")).slice(-2000));
  throw error;
} finally {
  await browser.close();
}
