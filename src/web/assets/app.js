// Every page works without this. It adds the theme switch, copying, the search key, live updates,
// and a warning when a question is no longer the one that was shown.
"use strict";

/** In milliseconds. A slow page is asked for less often. */
const SHORTEST_PAUSE = 2000;
const LONGEST_WAIT = 60000;
const LONGEST_HOLD = 15000;

const root = document.documentElement;
let usedAt = 0;

/** @type {(theme: string | null) => void} */
function showTheme(theme) {
  if (theme === "light" || theme === "dark") root.dataset.theme = theme;
}

/** @type {() => void} */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  showTheme(theme);
  localStorage.setItem("theme", theme);
}

/** @type {(button: Element) => Promise<void>} */
async function copy(button) {
  const code = button.previousElementSibling;
  if (!code) return;
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
  } catch {
    getSelection()?.selectAllChildren(code);
    outcome = "Selected";
  }
  button.textContent = outcome;
  document.getElementById("said")?.replaceChildren(outcome);
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

/**
 * The page as it is now. The browser parses it, so no text becomes markup here.
 * @type {() => Promise<Document | null>}
 */
function fetchPage() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.href);
    request.responseType = "document";
    request.timeout = LONGEST_WAIT;
    request.onloadend = () => resolve(request.responseXML);
    request.send();
  });
}

/**
 * Nothing may move under a pointer that is about to answer, or under someone typing or selecting.
 * @type {(main: Element) => boolean}
 */
function isInUse(main) {
  const idle = Date.now() - usedAt;
  const isEditing = getSelection()?.isCollapsed === false || main.querySelector("form.fields:focus-within") !== null;
  return (isEditing && idle < LONGEST_HOLD) || (main.querySelector(".item:hover") !== null && idle < SHORTEST_PAUSE);
}

/**
 * What tells an element from its neighbours, in this page and in the next. A button that answers
 * another question than before is another button.
 * @type {(element: Element) => string}
 */
function identity(element) {
  const form = element.closest("form[method=post]");
  return [element.closest("[id]")?.id, element.tagName, form?.innerHTML ?? element.getAttribute("href") ?? element.textContent].join(" ");
}

/**
 * An item's answers that accept something, each with the key under which this tab remembers the
 * question that it first showed.
 * @type {(actions: Element) => { button: HTMLButtonElement, key: string, shown: string }[]}
 */
function boundAnswers(actions) {
  return [...actions.querySelectorAll("form")].flatMap((form) => {
    const [button, shown] = [form.querySelector("button"), new FormData(form).get("shown")];
    return button && shown ? [{ button, key: `${actions.getAttribute("data-item")} ${button.value}`, shown: String(shown) }] : [];
  });
}

/**
 * Disables each answer whose question or content has been replaced, until the person acknowledges that.
 * @type {() => void}
 */
function guardAnswers() {
  for (const actions of document.querySelectorAll("[data-item]")) {
    const answers = boundAnswers(actions);
    for (const { button, key, shown } of answers) {
      if (sessionStorage.getItem(key) === null) sessionStorage.setItem(key, shown);
      button.disabled = sessionStorage.getItem(key) !== shown;
    }
    actions.previousElementSibling?.toggleAttribute("hidden", !answers.some(({ button }) => button.disabled));
  }
}

/** @type {(actions: Element | null | undefined) => void} */
function forgetQuestions(actions) {
  for (const { key } of actions ? boundAnswers(actions) : []) sessionStorage.removeItem(key);
}

/**
 * The row that the reader is at: the first whose top is on the screen, or else the one that fills
 * it. At the top of the page there is none, so that new rows come into view.
 * @type {(main: Element) => Element | undefined}
 */
function readersRow(main) {
  const rows = scrollY > 0 ? [...main.querySelectorAll("li[id]")] : [];
  const visible = rows.filter((row) => row.getBoundingClientRect().bottom > 0 && row.getBoundingClientRect().top < innerHeight);
  return visible.find((row) => row.getBoundingClientRect().top >= 0) ?? visible.at(-1);
}

/**
 * Shows `fresh`, and keeps the reader's place, what they have typed, and what they have opened.
 * Returns false, and changes nothing, if their row is no longer on the page.
 * @type {(main: Element, fresh: Element) => boolean}
 */
function replace(main, fresh) {
  const row = readersRow(main);
  const top = row?.getBoundingClientRect().top ?? 0;
  const sameRow = row && fresh.ownerDocument.getElementById(row.id);
  if (row && !sameRow) return false;
  const typed = [...main.querySelectorAll("input")].filter((input) => input.id && input.value !== input.defaultValue);
  const active = document.activeElement;
  const focused = active && main.contains(active) ? identity(active) : null;
  const opened = new Set([...main.querySelectorAll("details[open] > summary")].map(identity));
  main.replaceChildren(...fresh.childNodes);
  guardAnswers();
  for (const summary of main.querySelectorAll("summary")) {
    if (opened.has(identity(summary))) summary.parentElement?.setAttribute("open", "");
  }
  for (const input of typed) document.getElementById(input.id)?.replaceWith(input);
  const controls = [...main.querySelectorAll("a, button, summary, input")];
  const again = controls.find((control) => identity(control) === focused);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
  if (sameRow) scrollBy({ top: sameRow.getBoundingClientRect().top - top, behavior: "instant" });
  return true;
}

/** @type {(main: Element) => Promise<void>} */
async function keepLive(main) {
  let shown = main.innerHTML;
  for (let pause = SHORTEST_PAUSE; ; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    const start = performance.now();
    const page = await fetchPage();
    pause = Math.max(SHORTEST_PAUSE * (document.hidden ? 5 : 1), (performance.now() - start) * 5);
    const fresh = page?.querySelector("main");
    document.getElementById("outdated")?.toggleAttribute("hidden", Boolean(fresh));
    if (page && fresh && fresh.innerHTML !== shown && !isInUse(main)) {
      const markup = fresh.innerHTML;
      if (replace(main, fresh)) [shown, document.title] = [markup, page.title];
    }
  }
}

document.addEventListener("click", (event) => {
  const button = event.target instanceof Element ? event.target.closest("button") : null;
  // The second click of a double click can land on the next page, and on another question.
  if (button?.name === "choice" && event.detail > 1) return event.preventDefault();
  if (button?.name === "choice" && new FormData(button.form ?? undefined).get("shown")) forgetQuestions(button.closest("[data-item]"));
  if (button?.hasAttribute("data-acknowledge") && event.detail <= 1) {
    forgetQuestions(button.closest(".changed-question")?.nextElementSibling);
    guardAnswers();
  }
  if (button?.id === "theme") switchTheme();
  if (button?.hasAttribute("data-copy")) copy(button);
});

for (const use of ["pointermove", "keydown"]) document.addEventListener(use, () => (usedAt = Date.now()));

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  document.getElementById("find")?.focus();
});

document.addEventListener("DOMContentLoaded", () => {
  const main = document.querySelector("main[data-live]");
  if (main) keepLive(main);
  guardAnswers();
});

showTheme(localStorage.getItem("theme"));
