// Grades one entry of assertions.json, which holds assertions imported from promptfoo.
// A `command` grader runs it as: node assertions.mjs NAME

import { writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { Unusable, functionOf, readJson } from "./user_code.mjs";

const CANNOT_GRADE = 125;
const MISSING = /^ENOENT$|MODULE_NOT_FOUND$/; // a file that is not among the grader's `inputs`
const sample = readJson(process.env.PROMPTDIFF_SAMPLE_FILE);
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** The answer in the shape that promptfoo's provider gives it. */
function outputOf(shape) {
  const { output: text, toolCalls: calls } = sample;
  if (shape === "json") return parsed(text) ?? text;
  if (!shape || !calls.length) return text;
  if (shape === "calls") {
    const listed = calls.map((call) => ({
      type: "function",
      function: { name: call.name, arguments: asText(call.arguments) },
    }));
    return text ? { role: "assistant", content: text, tool_calls: listed } : listed;
  }
  if (shape === "parts") {
    const called = calls.map(({ name, arguments: args }) => ({ functionCall: { name, args } }));
    return text ? [{ text }, ...called] : called;
  }
  const own = calls.filter((call) => !("result" in call));
  if (shape === "blocks") {
    const blocks = own.map(({ name, arguments: input }) => ({ type: "tool_use", name, input }));
    return [text, ...blocks.map(asText)].filter(Boolean).join("\n\n");
  }
  const served = calls
    .filter((call) => "result" in call)
    .map((call) => `MCP Tool ${call.failed ? "Error" : "Result"} (${call.name}): ${call.result}`);
  const items = own.map((call) => ({
    type: "function_call",
    name: call.name,
    arguments: asText(call.arguments),
  }));
  return [...served, text, ...items.map(asText)].filter(Boolean).join("\n");
}

/** In promptfoo, what the callbacks return takes the place of the calls, unless one throws. */
async function calledBack({ callbacks = {}, output: shape }) {
  const results = [];
  for (const call of sample.toolCalls.filter(({ name }) => Object.hasOwn(callbacks, name))) {
    const callback = await functionOf(callbacks[call.name]);
    try {
      results.push(asText((await callback(asText(call.arguments))) ?? ""));
    } catch (error) {
      if (error instanceof Unusable || MISSING.test(error.code)) throw error;
      return undefined;
    }
  }
  const text = shape === "items" && sample.output ? [sample.output] : [];
  return results.length ? [...text, ...results].join("\n") : undefined;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function editDistance(one, other) {
  let row = Array.from({ length: other.length + 1 }, (_, index) => index);
  for (let i = 0; i < one.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < other.length; j++) {
      next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + (one[i] === other[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[other.length];
}

function holds(kind, text, { value, threshold }) {
  if (kind.includes("contains")) {
    const fold = (each) => (kind.startsWith("i") ? each.toLowerCase() : each);
    const isThere = (phrase) => fold(text).includes(fold(phrase));
    return kind.endsWith("-any") ? value.some(isThere) : value.every(isThere);
  }
  switch (kind) {
    case "equals":
      return typeof value === "object"
        ? isDeepStrictEqual(value, JSON.parse(text))
        : value === text;
    case "regex":
      return new RegExp(value).test(text);
    case "starts-with":
      return text.startsWith(value);
    case "is-json":
      return parsed(text) !== undefined;
    case "levenshtein":
      return editDistance(text, String(value)) <= (threshold ?? 5);
    case "word-count": {
      const count = text.split(/\s+/).filter(Boolean).length;
      if (typeof value !== "object") return count === Number(value);
      return count >= (value.min ?? 0) && count <= (value.max ?? Infinity);
    }
  }
  throw new Unusable(`${kind} is no type of assertion`);
}

function gradeOf(result, { threshold }) {
  if (typeof result === "boolean") return { pass: result };
  if (typeof result === "number") {
    return { pass: threshold === undefined ? result > 0 : result >= threshold, score: result };
  }
  if (typeof result?.pass === "boolean") return result;
  throw new Error(`it returned ${JSON.stringify(result)}, and not a boolean, number or result`);
}

async function resultOf(kind, output, entry, context) {
  if (kind === "javascript")
    return gradeOf(await (await functionOf(entry.value))(output, context), entry);
  if (!entry.service) return { pass: holds(kind, asText(output), entry) };
  const { askService } = await import("./services.mjs");
  const result = await askService(kind, asText(output), entry, context.prompt);
  return kind === entry.type ? result : { ...result, score: 1 - result.score };
}

async function gradeSet(entry, output) {
  const grades = [];
  for (const member of entry.assert) {
    grades.push({ weight: member.weight ?? 1, ...(await grade(member, output)) });
  }
  const sum = (part) => grades.reduce((total, each) => total + part(each), 0);
  const score = sum((each) => each.score * each.weight) / (sum((each) => each.weight) || 1);
  const failed = grades.filter((each) => !each.pass).map((each) => each.reason);
  const reason = `the mean score is ${score.toFixed(2)}, of ${entry.threshold} needed`;
  return { pass: score >= entry.threshold, score, reason: [reason, ...failed].join("; ") };
}

async function grade(entry, given) {
  if (entry.assert) return gradeSet(entry, given);
  const kind = entry.type.replace(/^not-/, "");
  const { vars, input: prompt } = sample;
  const provider = entry.provider && { id: () => entry.provider.id, label: entry.provider.label };
  const context = { vars, prompt, test: { vars }, config: entry.config, provider };
  const asked = `expected ${entry.type}${entry.value ? ` ${JSON.stringify(entry.value)}` : ""}`;
  try {
    let output = structuredClone(given);
    for (const code of entry.transforms ?? []) {
      output = await (await functionOf(code, "get_transform"))(output, context);
      if (output === undefined || output === null) throw new Error(`${code} gave no value`);
    }
    const result = await resultOf(kind, output, entry, context);
    const pass = result.pass === (kind === entry.type);
    const reason =
      (pass === result.pass && result.reason) ||
      asked + (result.found ? `, found ${result.found}` : "");
    return { pass, score: result.score ?? Number(pass), reason };
  } catch (error) {
    if (error instanceof Unusable || MISSING.test(error.code)) throw error;
    return { pass: false, score: 0, reason: `${asked}, which threw: ${error.message}` };
  }
}

try {
  const entry = readJson(new URL("assertions.json", import.meta.url))[process.argv[2]];
  const { pass, score, reason } = await grade(
    entry,
    (await calledBack(entry)) ?? outputOf(entry.output),
  );
  const result = {
    pass: pass || entry.weight === 0,
    score: Math.min(Math.max(Number(score) || 0, 0), 1),
    reason: String(reason),
  };
  writeFileSync(process.env.PROMPTDIFF_RESULT_FILE, JSON.stringify(result));
  process.exit(0);
} catch (error) {
  console.error(error.message);
  process.exit(CANNOT_GRADE);
}
