// Grades one entry of assertions.json, which holds assertions imported from promptfoo.
// A `command` grader runs it as: node assertions.mjs NAME

import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";

const CANNOT_GRADE = 125;
const read = (file) => JSON.parse(readFileSync(file, "utf8"));
const sample = read(process.env.PROMPTDIFF_SAMPLE_FILE);
const require = createRequire(resolve("assertions.mjs"));

/** The code could not be loaded, which says nothing about the answer. */
class Unusable extends Error {}

/** The answer in the shape that promptfoo's provider gives it. */
function outputOf(shape) {
  const { output: text, toolCalls: calls } = sample;
  if (shape === "json") return parsed(text) ?? text;
  if (!shape || !calls.length) return text;
  const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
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
  const parts = calls.map(({ name, arguments: given }) =>
    shape === "blocks"
      ? { type: "tool_use", name, input: given }
      : { type: "function_call", name, arguments: asText(given) },
  );
  return [text, ...parts.map(asText)].filter(Boolean).join(shape === "blocks" ? "\n\n" : "\n");
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

async function functionOf(code) {
  try {
    if (code.startsWith("file://")) {
      const [file, name] = code.slice("file://".length).split(":");
      const module = await import(pathToFileURL(resolve(file)));
      const found = name ? (module[name] ?? module.default?.[name]) : module.default;
      if (typeof found !== "function") throw new Error(`it exports no function ${name ?? ""}`);
      return found;
    }
    const shim = Object.create(process, { mainModule: { value: { require } } });
    const compiled = compile(code.trimEnd());
    return (output, context) => compiled(output, context, shim);
  } catch (error) {
    throw new Unusable(`${code} cannot be loaded: ${error.message}`);
  }
}

/** Several lines are a function's body. One line is an expression, after any declarations. */
function compile(code) {
  const build = (body) => new Function("output", "context", "process", body);
  if (code.includes("\n")) return build(code);
  const line = code.trim().replace(/;+$/, "");
  if (!/^(const|let|var)\s/.test(line)) return build(`return ${line}`);
  for (let cut = line.lastIndexOf(";"); cut > 0; cut = line.lastIndexOf(";", cut - 1)) {
    try {
      build(line.slice(0, cut)); // fails if this semicolon is inside a string
      return build(`${line.slice(0, cut)}; return ${line.slice(cut + 1)}`);
    } catch {}
  }
  return build(line);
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
      return typeof value === "object" ? isDeepStrictEqual(value, JSON.parse(text)) : value === text;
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
  const context = { vars, prompt, test: { vars }, config: entry.config };
  const asked = `expected ${entry.type} ${entry.value ? JSON.stringify(entry.value) : ""}`;
  try {
    let output = structuredClone(given);
    for (const code of entry.transforms ?? []) {
      output = await (await functionOf(code))(output, context);
      if (output === undefined || output === null) throw new Error(`${code} gave no value`);
    }
    const result =
      kind === "javascript"
        ? gradeOf(await (await functionOf(entry.value))(output, context), entry)
        : { pass: holds(kind, typeof output === "string" ? output : JSON.stringify(output), entry) };
    const pass = result.pass === (kind === entry.type);
    const reason = (pass === result.pass && result.reason) || asked;
    return { pass, score: result.score ?? Number(pass), reason };
  } catch (error) {
    if (error instanceof Unusable) throw error;
    return { pass: false, score: 0, reason: `${asked}, which threw: ${error.message}` };
  }
}

try {
  const entry = read(new URL("assertions.json", import.meta.url))[process.argv[2]];
  const { pass, score, reason } = await grade(entry, outputOf(entry.output));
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
