// scripts/lint runs this, with the packages that scripts/setup installs.
const js = require('@eslint/js');
const globals = require('globals');

const explorer = ['cmd/internal/web/**/*.js'];

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: ['error', 'smart'], 'no-var': 'error', 'prefer-const': 'error' } },
  { files: explorer, languageOptions: { sourceType: 'module', globals: globals.browser } },
  { ignores: explorer, languageOptions: { sourceType: 'commonjs', globals: globals.node } },
];
