// Run by browser.rs, in its scene, with the addresses of that and of an empty repository.
const assert = require("node:assert/strict");
const { execSync, spawnSync } = require("node:child_process");
const { resolve } = require("node:path");
const { chromium } = require("playwright-core");
const axe = require("axe-core");

const [home, emptyHome] = process.argv.slice(2);
const PAGES = ["", "archive", "bundle", "diff", "receipt", "report", "review", "rewind", "run", "runs", "search", "step", "why"];
const LOOKS = [["light", 1200], ["dark", 1200], ["light", 360]];
const problems = [];

function watch(page) {
  page.on("console", (message) => message.type() === "error" && problems.push(`${page.url()}: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(`${page.url()}: ${error}`));
  page.on("dialog", (dialog) => (problems.push(`${page.url()}: a script ran: ${dialog.message()}`), dialog.dismiss()));
  page.on("request", (request) => {
    const isOwn = [home, emptyHome, "file:", "data:"].some((start) => request.url().startsWith(start));
    if (!isOwn) problems.push(`${page.url()} fetched ${request.url()}`);
  });
  return page;
}

async function open(page, address) {
  await page.goto(address);
  const strangers = await page.locator("main :is(script, img, iframe, style, [onerror], [style])").count();
  if (strangers) problems.push(`${address}: outside text became markup`);
}

async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const [colorScheme, width] of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 700 });
    const where = `${name}, ${colorScheme}, ${width}`;
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) problems.push(`${where}: it scrolls sideways`);
    const { violations } = await page.evaluate(() => axe.run({ preload: false }));
    for (const { id, nodes } of violations) problems.push(`${where}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}-${width}.png`, fullPage: true });
  }
  await page.setViewportSize({ width: 1200, height: 700 });
}

/** Follows every link, and looks closely at the fullest page of each kind. */
async function walk(page) {
  const [addresses, fullest] = [new Set([home, `${home}search?q=alert`]), new Map()];
  for (const address of addresses) {
    await open(page, address);
    for (const link of await page.$$eval("a[href]", (links) => links.map((link) => link.href.split("#")[0]))) addresses.add(link);
    const [kind, size] = [address.slice(home.length).split("?")[0], (await page.content()).length];
    if (size > (fullest.get(kind)?.size ?? 0)) fullest.set(kind, { address, size });
  }
  assert.deepEqual([...fullest.keys()].sort(), PAGES);
  for (const [kind, { address }] of fullest) {
    await open(page, address);
    await inspect(page, kind || "feed");
  }
  for (const kind of ["", "runs", "archive", "search"]) {
    await open(page, emptyHome + kind);
    await inspect(page, `empty-${kind || "feed"}`);
  }
  await open(page, `file://${resolve("../report.html")}`);
  await inspect(page, "report-file");
}

async function useByKeyboard(page) {
  await open(page, home);
  assert.match(await page.locator("#item-tune .title").innerText(), /<script>alert\(2\)/);
  await page.keyboard.press("/");
  await page.keyboard.type('"><img');
  await page.keyboard.press("Enter");
  assert.equal(await page.locator(".hits mark").first().innerText(), '"><img');

  await open(page, home);
  for (let presses = 0; !(await page.locator("#approve-tune:focus").count()); presses++) {
    assert.ok(presses < 20, "Tab does not reach the answer");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await page.getByText("test must run on the present files").waitFor();
}

async function followLive(page) {
  await page.locator("#set-aside summary").press("Enter");
  await page.locator("#item-tune h3 a").focus();
  execSync("echo 'items[items.len()]' > lib.rs");
  assert.equal(spawnSync("belay", ["check"]).status, 1);
  await page.getByText("test failed").waitFor();
  assert.ok(await page.locator("#item-aside").isVisible());
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "tune");
}

async function useControls(page) {
  await page.locator("#item-tune [data-copy]").click();
  await page.getByRole("status").getByText("Copied").waitFor({ state: "attached" });
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "belay drive --run tune");
  await page.locator("#close-tune").click();
  await page.getByText("Give up tune?").waitFor();
  await inspect(page, "confirm");

  await page.locator("#theme").click();
  await open(page, `${home}run?run=tune`);
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), "rgb(14, 17, 22)");
  await page.fill("#from", "1");
  await page.getByRole("button", { name: "Compare" }).click();
  await page.getByRole("heading", { name: /From step 1 to step/ }).waitFor();
}

/** Not watched, since the browser reports the failed request. */
async function loseTheServer(page) {
  await page.goto(home);
  await page.route("**", (route) => route.abort());
  await page.getByText("Not updating").waitFor();
}

(async () => {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
    const page = watch(await context.newPage());
    for (const part of [walk, useByKeyboard, followLive, useControls]) await part(page);
    await loseTheServer(await context.newPage());
  } finally {
    await browser.close();
    console.log(problems.join("\n"));
  }
  assert.equal(problems.length, 0);
})();
