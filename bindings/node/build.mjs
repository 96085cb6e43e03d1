// Builds the extension with cargo and puts it in lib/<platform>-<arch>. npm runs this to pack or to install from git.

import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";

const here = fileURLToPath(new URL(".", import.meta.url));
const release = ["--release", "--locked", "--config", ".cargo/release.toml"];
const cargo = spawnSync("cargo", ["build", ...release, "--message-format=json-render-diagnostics"], {
  cwd: join(here, "..", ".."),
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"],
});
if (cargo.error) {
  throw new Error("Building sqlite-tidy needs Rust: install it from https://rustup.rs", { cause: cargo.error });
}

/** @type {string[]} */
const files = cargo.stdout.split("\n").flatMap((line) => (line ? (JSON.parse(line).filenames ?? []) : []));
const built = files.find((file) => /tidy0\.(so|dylib|dll)$/.test(file));
if (cargo.status !== 0 || !built) {
  throw new Error("cargo did not build sqlite-tidy; its messages are above");
}

const folder = join(here, "lib", `${process.platform}-${process.arch}`);
// Writing over a library would crash a process that has it loaded.
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
copyFileSync(built, join(folder, `tidy0${extname(built)}`));
