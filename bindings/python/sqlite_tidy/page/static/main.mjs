// Shows the screen that the address names, as in #copies?table=events.

import { ask } from "./api.mjs";
import { copies } from "./copies.mjs";
import { byId, el, fill, load } from "./dom.mjs";
import { history } from "./history.mjs";
import { overview } from "./overview.mjs";
import { review } from "./review.mjs";

/** @type {Map<string, [title: string, doing: string, build: (visit: Visit) => Promise<Child>]>} */
const SCREENS = new Map([
  ["overview", ["Overview", "Scanning every table…", overview]],
  ["copies", ["Copies", "Reading the tables…", copies]],
  ["review", ["Review", "Reading the tables…", review]],
  ["history", ["History", "Reading the history…", history]],
]);

let visit = new AbortController();

function show() {
  visit.abort();
  visit = new AbortController();
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = SCREENS.has(wanted) ? wanted : "overview";
  const [title, doing, build] = /** @type {NonNullable<ReturnType<typeof SCREENS.get>>} */ (SCREENS.get(name));
  const settings = new URLSearchParams(query);
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${name}` ? "page" : "false");
  }
  document.querySelector("dialog")?.close();
  fill(byId("notice"));
  const place = el("div.stack");
  fill(byId("screen"), el("h1.unseen", {}, title), place);
  load(place, doing, visit.signal, async (signal) => {
    /** @type {Info} */
    const info = await ask("info", {}, signal);
    document.title = `${title} · ${info.name} · sqlite-tidy`;
    fill(byId("database"), info.name).title = info.path;
    byId("read-only").hidden = !info.read_only;
    return build({ info, signal, table: settings.get("table"), mode: settings.get("mode") });
  });
}

window.addEventListener("hashchange", () => {
  show();
  byId("screen").focus({ preventScroll: true });
  window.scrollTo(0, 0);
});
show();
