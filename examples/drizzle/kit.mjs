// Use it in place of drizzle-kit, as in: node kit.mjs push
import { spawnSync } from "node:child_process";
import Database from "better-sqlite3";
import { Tidy } from "sqlite-tidy";

const tidy = new Tidy(new Database("memory.db"));
const kit = await tidy.suspended(() => spawnSync("npx", ["drizzle-kit", ...process.argv.slice(2)], { stdio: "inherit" }));
process.exitCode = kit.status ?? 1;
