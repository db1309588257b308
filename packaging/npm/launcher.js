#!/usr/bin/env node
// Starts the `belay` of the optional package for this platform. Hooks call that file, and not this one.
"use strict";

const { spawn } = require("node:child_process");

/** @type {string[]} */
const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64"];

/**
 * @param {string} cause
 * @param {string} hint
 * @returns {never}
 */
function fail(cause, hint) {
  console.error(`error: ${cause}\n hint: ${hint}`);
  process.exit(2);
}

/** @returns {string} */
function findBelay() {
  const platform = `${process.platform}-${process.arch}`;
  if (!PLATFORMS.includes(platform)) {
    fail(`Belay has no build for ${platform}`, `It has one for ${PLATFORMS.join(", ")}. On Windows, use WSL.`);
  }
  try {
    return require.resolve(`belay-cli-${platform}/bin/belay`);
  } catch {
    fail(
      `the package belay-cli-${platform} is not installed`,
      "Install belay-cli again, with its optional dependencies. On Linux it needs glibc, so on Alpine use `cargo install`.",
    );
  }
}

// So that Belay does not take this process for the agent that runs a hook.
const env = { ...process.env, BELAY_LAUNCHER_PID: String(process.pid) };
const belay = spawn(findBelay(), process.argv.slice(2), { stdio: "inherit", env });
// The terminal sends the first two to Belay as well.
for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
for (const signal of /** @type {const} */ (["SIGHUP", "SIGTERM"])) process.on(signal, () => belay.kill(signal));
belay.on("error", (error) => fail(`Belay cannot be started: ${error.message}`, "Install belay-cli again."));
belay.on("exit", (code, signal) => {
  process.exitCode = code ?? 1;
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
});
