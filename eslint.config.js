import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { files: ["dashboards/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "examples/**"], languageOptions: { globals: globals.node } },
];
