// scripts/lint puts ESLint's own packages on NODE_PATH, which only require() reads.
module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: require("globals").nodeBuiltin },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
];
