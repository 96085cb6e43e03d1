// Shows the screen that the address names, as in #review?table=notes.

import { info } from "./api.mjs";
import { clusters } from "./clusters.mjs";
import { byId, fill, load, loading } from "./dom.mjs";
import { findings } from "./findings.mjs";
import { history } from "./history.mjs";
import { space } from "./space.mjs";

/** @type {Record<string, [doing: string, build: (signal: AbortSignal) => Promise<Child>]>} */
const SCREENS = {
  "#findings": ["Examining every table…", findings],
  "#review": ["Looking for rows about one thing…", clusters],
  "#space": ["Measuring the tables…", space],
  "#history": ["Reading the history…", history],
};

/** How far each screen was scrolled when the user left it. @type {Record<string, number>} */
const scrolled = {};
let shown = "";

async function show() {
  const [wanted] = location.hash.split("?");
  const name = wanted in SCREENS ? wanted : "#findings";
  const isNew = name !== shown;
  for (const work of loading.values()) work.abort();
  loading.clear();
  if (isNew) {
    scrolled[shown] = scrollY;
    shown = name;
    document.querySelector("dialog")?.dispatchEvent(new Event("leave"));
    fill(byId("notice"));
    fill(byId("screen")).focus({ preventScroll: true });
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === name ? "page" : "false");
    if (link.ariaCurrent === "page") document.title = `${link.textContent} · ${info.name} · sqlite-tidy`;
  }
  await load(byId("screen"), ...SCREENS[name]);
  if (isNew && name === shown) scrollTo(0, scrolled[name] ?? 0);
}

fill(byId("database"), info.name).title = info.path;
byId("read-only").hidden = !info.read_only;
addEventListener("hashchange", show);
show();
