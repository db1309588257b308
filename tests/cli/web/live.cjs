// Run by turns.rs, with the address of a server whose run `work` has over 30 steps.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

async function read(page) {
  await page.goto(`${process.argv[2]}run?run=work`);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/turns.png`, fullPage: true });
  await page.locator("#from").fill("7");
  await page.locator("#from").blur();
  const row = page.locator("#step-10");
  await row.evaluate((element) => element.scrollIntoView());
  const before = (await row.boundingBox()).y;

  execSync("for n in 1 2 3 4 5; do echo $n > a; belay checkpoint --goal More$n --next On; done");
  await page.getByText("Goal: More5").waitFor({ state: "attached" });
  assert.ok(Math.abs((await row.boundingBox()).y - before) < 2);
  assert.equal(await page.locator("#from").inputValue(), "7");
}

(async () => {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    await read(await browser.newPage());
  } finally {
    await browser.close();
  }
})();
