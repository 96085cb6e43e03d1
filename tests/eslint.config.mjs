import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv", "build", "dist", "**/target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
