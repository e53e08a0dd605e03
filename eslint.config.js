import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", "dist/", "var/", "output/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Build elements instead, so that text stays text.",
        })),
      ],
    },
  },
  {
    files: ["server/deskbell/web/widget/static/launcher.js"],
    languageOptions: { sourceType: "script", globals: { SETTINGS: "readonly" } },
  },
];
