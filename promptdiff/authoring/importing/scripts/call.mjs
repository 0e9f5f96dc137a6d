// Calls the user's functions for `import --trust`: node call.mjs DESCRIPTOR
// Each line that it reads there names one function, with the arguments of each call.

import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { exported, functionOf } from "./user_code.mjs";

const channel = new Socket({ fd: Number(process.argv[2]) });
const marked = (_, value) => (typeof value === "function" ? "\0function" : value);

for await (const line of createInterface({ input: channel })) {
  const { code, usual, first, calls } = JSON.parse(line);
  try {
    const found = await (first ? functionOf(code, usual, first) : exported(code, usual));
    const outcomes = [];
    for (const given of calls) {
      // A hook may change its arguments in place of returning them.
      outcomes.push([typeof found === "function" ? await found(...given) : found, given]);
    }
    channel.write(`${JSON.stringify({ outcomes }, marked)}\n`);
  } catch (error) {
    channel.write(`${JSON.stringify({ error: String(error?.message ?? error) })}\n`);
  }
}
