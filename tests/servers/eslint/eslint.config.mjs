// install.sh copies this file beside the packages that it imports; .ci/run uses that copy.
import js from "@eslint/js";
import globals from "globals";

export default [js.configs.recommended, { languageOptions: { globals: globals.node } }];
