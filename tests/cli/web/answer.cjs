// Run by answers.rs, with the address of a feed whose item `x` has a protected file and too many lines.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { appendFileSync } = require("node:fs");
const { chromium } = require("playwright-core");

const [home] = process.argv.slice(2);
const edit = () => appendFileSync(".github/workflows/ci.yml", "more\n");

async function acknowledge(page) {
  const warning = page.getByText("This has changed since you first saw it.");
  await warning.waitFor();
  assert.ok(await page.locator("#approve-x").isDisabled());
  assert.ok(await page.locator("#hold-x").isEnabled());
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/changed-question.png` });
  await page.getByRole("button", { name: "I have looked again" }).click();
  assert.ok(await warning.isHidden());
}

async function answer(page) {
  await page.goto(home);
  assert.ok(await page.locator("#approve-x").isEnabled());
  edit();
  await acknowledge(page);

  await page.getByRole("link", { name: "See the change" }).click();
  await page.waitForURL(/diff/);
  edit();
  await page.goBack();
  await acknowledge(page);

  // A double click whose second half lands on the next page, where Approve is for another question.
  await Promise.all([page.waitForEvent("load"), page.locator("#approve-x").click()]);
  let posts = 0;
  page.on("request", (request) => (posts += request.method() === "POST"));
  await page.locator("#approve-x").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.waitForResponse(home);
  assert.equal(posts, 0);
  assert.ok(await page.locator("#approve-x").isEnabled());
}

(async () => {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    await answer(await browser.newPage());
  } finally {
    await browser.close();
  }
})();
