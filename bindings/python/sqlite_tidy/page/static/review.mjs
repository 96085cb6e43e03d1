// One pair at a time. Decisions gather in the browser, and are applied together as one batch.

import { ask } from "./api.mjs";
import { actionChoice, announceBatch, confirm, consequences, effect } from "./batch.mjs";
import { Decisions } from "./decisions.mjs";
import { el, empty, fill, load } from "./dom.mjs";
import { count, number } from "./format.mjs";
import { pairView } from "./pair.mjs";
import { onTable } from "./tables.mjs";

/** @type {{verdict: Verdict, key: string, label: string, outcome: (verb: string) => string}[]} */
const VERDICTS = [
  { verdict: "same", key: "s", label: "Same", outcome: (verb) => `${verb} the newer row` },
  { verdict: "distinct", key: "d", label: "Distinct", outcome: () => "Keeps both, and never asks again" },
  { verdict: "supersedes", key: "n", label: "Newer replaces older", outcome: (verb) => `${verb} the older row` },
];

/** @param {Visit} visit */
export const review = (visit) => onTable("review", visit, (profile, picker) => screen(visit, profile, picker));

/** @param {Visit} visit @param {Profile} profile @param {HTMLElement} picker */
function screen({ info, signal }, profile, picker) {
  const { table } = profile;
  const decisions = new Decisions(info.path, table);
  const verdictsOffered = info.read_only ? [] : VERDICTS;
  const place = el("div");
  const progress = el("div");
  const stage = el("div.stage", { "aria-live": "polite" });
  const controls = el("div.verdicts");
  const footer = el("div.heading");
  const position = el("h2", { "aria-live": "polite" });
  /** @type {Pair[]} */
  let pairs = [];
  /** The pair on show. One past the last is the closing step. */
  let at = 0;
  let purge = !profile.mark;

  const refresh = () =>
    load(place, `Looking for similar rows in ${table}…`, signal, async (inner) => {
      pairs = [];
      ({ pairs } = await ask("pairs", { table }, inner));
      if (!pairs.length && !decisions.all().length) {
        return el("div.card", {}, empty("No pairs to review", `No undecided rows of ${table} look alike.`));
      }
      go(decisions.verdicts(pairs).findLastIndex(Boolean) + 1);
      const deck = el("section.card.deck", { "aria-label": "Pair" }, el("div.heading", {}, position, steps), progress);
      deck.append(stage, controls);
      return el("div.stack", {}, deck, !info.read_only && el("div.card", {}, footer));
    });

  /** @param {number} to */
  function go(to) {
    at = Math.max(0, Math.min(to, pairs.length));
    const verdicts = decisions.verdicts(pairs);
    const pair = pairs.at(at);
    const decided = verdicts.filter(Boolean).length;
    fill(
      position,
      pair ? `Pair ${number(at + 1)} of ${number(pairs.length)}` : "End of the list",
      !info.read_only && el("span.note", {}, ` · ${number(decided)} decided`),
    );
    const value = info.read_only ? at : decided;
    fill(progress, el("progress", { value, max: pairs.length || 1, "aria-label": "Progress" }));
    fill(stage, pair ? pairView(pair) : ending(verdicts));
    controls.hidden = !pair || info.read_only;
    buttons.forEach((button, index) => {
      const { verdict, outcome } = VERDICTS[index];
      button.setAttribute("aria-pressed", String(verdicts[at] === verdict));
      fill(outcomes[index], outcome(purge ? "Purges" : "Retires"));
    });
    clear.hidden = !verdicts[at];
    const waiting = decisions.all().length;
    const note = waiting
      ? `${count(waiting, "decision")} kept in this browser, and not yet applied.`
      : "Nothing changes until you preview your decisions and apply them.";
    const actions = el(
      "div.buttons",
      {},
      waiting > 0 && el("button.quiet", { click: () => confirm(discarding) }, "Discard…"),
      el("button.primary", { disabled: !waiting, click: () => confirm(propose) }, "Preview and apply…"),
    );
    fill(footer, el("div", {}, effect(profile, purge), el("p.note", {}, note)), actions);
  }

  /** @param {(Verdict | undefined)[]} verdicts */
  function ending(verdicts) {
    if (info.read_only) return empty("That was the last pair", "This page is read-only, so it takes no decisions.");
    const skipped = verdicts.filter((verdict) => !verdict).length;
    const click = () => go(verdicts.indexOf(undefined));
    const back = skipped > 0 && el("button", { click }, `Return to ${count(skipped, "skipped pair")}`);
    return empty("That was the last pair", tally(decisions.all()), back);
  }

  /** @param {Verdict} verdict */
  function decide(verdict) {
    if (at === pairs.length) return;
    decisions.add(pairs[at], verdict);
    go(at + 1);
  }

  function undecide() {
    decisions.remove(pairs.slice(at, at + 1));
    go(at);
  }

  const discarding = async () => ({
    title: `Discard ${count(decisions.all().length, "decision")}`,
    content: el("p", {}, "They have not been applied, so the database stays as it is."),
    verb: "Discard",
    isDestructive: true,
    apply: async () => {
      decisions.remove(decisions.all());
      go(0);
    },
  });

  /** @param {AbortSignal} closed */
  async function propose(closed) {
    const [chosen, purges] = [decisions.all(), purge];
    /** @type {{report: Outcome | null, current: Decision[]}} */
    const { report, current } = await ask("decisions", { table, purge: purges, decisions: chosen }, closed);
    const stale = chosen.length - current.length;
    const leftOut = `Left out: ${count(stale, "decision")} about rows that have changed since you saw them.`;
    const removes = current.some(({ verdict }) => verdict !== "distinct");
    const action = purges ? "Apply and purge" : "Apply and retire";
    return {
      title: report ? `Apply ${count(current.length, "decision")} to ${table}` : "Nothing to apply",
      content: [
        report && [el("p", {}, tally(current)), removes && effect(profile, purges), consequences(report)],
        stale > 0 && el("p.effect.caution", {}, leftOut),
      ],
      verb: report ? (removes ? action : "Record the decisions") : "Discard them",
      isDestructive: removes && purges,
      takesReason: report !== null,
      apply: async (/** @type {string} */ reason) => {
        if (report) {
          const done = await ask("decide", { table, purge: purges, decisions: current, plan: report.plan, reason });
          announceBatch(`Applied ${count(current.length, "decision")} to ${table}.`, done);
        }
        decisions.remove(chosen);
        refresh();
      },
    };
  }

  /** @type {Map<string, () => void>} */
  const shortcuts = new Map();
  /** @param {string} spec @param {string} key @param {string} cap @param {() => void} act @param {Child[]} label */
  function keyed(spec, key, cap, act, ...label) {
    shortcuts.set(key.toLowerCase(), act);
    return el(spec, { click: act, "aria-keyshortcuts": key }, el("kbd", { "aria-hidden": "true" }, cap), label);
  }
  const outcomes = verdictsOffered.map(() => el("small"));
  const buttons = verdictsOffered.map(({ verdict, key, label }, index) =>
    keyed("button", key, key.toUpperCase(), () => decide(verdict), el("span", {}, label, outcomes[index])),
  );
  const clear = keyed("button.quiet", "u", "U", undecide, "Undecide");
  const back = keyed("button.quiet", "ArrowLeft", "←", () => go(at - 1), "Back");
  const skip = keyed("button.quiet", "ArrowRight", "→", () => go(at + 1), info.read_only ? "Next" : "Skip");
  const steps = el("div.steps", {}, clear, back, skip);
  fill(controls, buttons);

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    // Arrows work a list that has the focus, but letters still decide, since picking an action leaves the focus there.
    const isForList = event.target instanceof HTMLSelectElement && event.key.startsWith("Arrow");
    const isElsewhere = isForList || document.querySelector("dialog") || !stage.isConnected;
    const act = shortcuts.get(event.key.toLowerCase());
    // A key that is held down would decide pairs that nobody has seen.
    if (!act || isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }
  document.addEventListener("keydown", onKey, { signal });

  refresh();
  const action = actionChoice(purge, (chosen) => {
    purge = chosen;
    go(at);
  });
  return [el("div.toolbar", {}, picker, !info.read_only && action), place];
}

/** @param {Decision[]} decisions */
function tally(decisions) {
  /** @param {Verdict} wanted */
  const of = (wanted) => number(decisions.filter(({ verdict }) => verdict === wanted).length);
  return `${of("same")} the same, ${of("distinct")} distinct, ${of("supersedes")} replaced by the newer row.`;
}
