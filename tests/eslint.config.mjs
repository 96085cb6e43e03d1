import js from "@eslint/js";
import globals from "globals";

const PAGE = "bindings/python/sqlite_tidy/page/static/*.mjs";

export default [
  { ignores: [".venv", "build", "dist", "**/target"] },
  js.configs.recommended,
  { ignores: [PAGE], languageOptions: { globals: globals.node } },
  { files: [PAGE], languageOptions: { globals: globals.browser } },
];
