// Calls one function of the user's for `import --trust`, with each list of arguments on stdin.

import { exported, functionOf, serve } from "./user_code.mjs";

await serve(
  async ({ code, usual, first, calls }) => {
    const found = await (first ? functionOf(code, usual, first) : exported(code, usual));
    const outcomes = [];
    for (const given of calls) {
      // A hook may change its arguments in place of returning them.
      outcomes.push([typeof found === "function" ? await found(...given) : found, given]);
    }
    return outcomes;
  },
  (_, value) => (typeof value === "function" ? "\0function" : value),
);
