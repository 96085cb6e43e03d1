// The choice of a table, for the screens that work on one.

import { ask, workableTables } from "./api.mjs";
import { address, choice, el, empty } from "./dom.mjs";

/**
 * Builds a screen on the table that the address names, or else on the likeliest one.
 * @param {string} screen @param {Visit} visit @param {(profile: Profile, picker: HTMLElement) => Child} build
 */
export async function onTable(screen, { table: wanted, signal }, build) {
  const tables = await workableTables(signal);
  if (!tables.length) return empty("This database has no rows", "There is nothing to tidy yet.");
  /** @type {Profile} */
  const profile = await ask("profile", { table: wanted ?? tables[0] }, signal);
  const names = tables.includes(profile.table) ? tables : [...tables, profile.table];
  const picker = choice("Table", names.map((name) => [name, name]), profile.table, (table) => {
    location.hash = address(screen, { table });
  });
  if (profile.has_text) return build(profile, picker);
  const advice = "None of its columns looks like a row's wording. If one is, name it as text with tidy_setup.";
  return [el("div.toolbar", {}, picker), el("div.card", {}, empty(`${profile.table} has no text to compare`, advice))];
}

/** @param {Record<string, string>} scope */
export function scopeTags(scope) {
  return Object.entries(scope).map(([name, value]) => el("span.tag", {}, `${name}: `, el("bdi", {}, value)));
}
