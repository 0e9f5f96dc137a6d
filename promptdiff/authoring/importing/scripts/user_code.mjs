// Loads the functions that a promptfoo config names: inline, or in a JavaScript or Python file.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath, pathToFileURL } from "node:url";

export const PYTHON = process.env.PROMPTFOO_PYTHON || "python3";
export const require = createRequire(resolve("user_code.mjs"));
export const readJson = (file) => JSON.parse(readFileSync(file, "utf8"));

/** The code could not be run, which says nothing about a model's answer. */
export class Unusable extends Error {}

/** What `file://FILE` or `file://FILE:NAME` names. `usual` is a Python function's default name. */
export async function exported(reference, usual) {
  const [file, name] = reference.slice("file://".length).split(":");
  if (file.endsWith(".py")) return inPython(file, name ?? usual);
  if (/\.[cm]?ts$/.test(file)) await useTsx();
  const module = await import(pathToFileURL(resolve(file)));
  // TypeScript's CommonJS output has a default inside the default.
  const found = name
    ? (module[name] ?? module.default?.[name])
    : (module.default?.default ?? module.default);
  if (found === undefined) throw new Error(`it exports no ${name ?? "default"}`);
  return found;
}

/** Node.js itself runs only some TypeScript, and none before 22.18. promptfoo uses tsx. */
async function useTsx() {
  try {
    await import(pathToFileURL(require.resolve("tsx")));
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
  }
}

/** `first` names the first parameter of inline code. */
export async function functionOf(code, usual, first = "output") {
  try {
    if (code.startsWith("file://")) {
      const found = await exported(code, usual);
      if (typeof found !== "function") throw new Error("it is not a function");
      return found;
    }
    const shim = Object.create(process, { mainModule: { value: { require } } });
    const compiled = compile(code.trimEnd(), first);
    return (value, context) => compiled(value, context, shim);
  } catch (error) {
    throw new Unusable(`${code} cannot be loaded: ${error.message}`);
  }
}

/** Several lines are a function's body. One line is an expression, after any declarations. */
function compile(code, first) {
  const build = (body) => new Function(first, "context", "process", body);
  if (code.includes("\n")) return build(code);
  const line = code.trim().replace(/;+$/, "");
  if (/^return\b/.test(line)) return build(line);
  if (!/^(const|let|var)\s/.test(line)) return build(`return ${line}`);
  for (let cut = line.lastIndexOf(";"); cut > 0; cut = line.lastIndexOf(";", cut - 1)) {
    try {
      build(line.slice(0, cut)); // fails if this semicolon is inside a string
      return build(`${line.slice(0, cut)}; return ${line.slice(cut + 1)}`);
    } catch {}
  }
  return build(line);
}

/** One process serves every call, so that the file's imports are paid for once. */
async function inPython(file, name) {
  const worker = fileURLToPath(new URL("user_code.py", import.meta.url));
  const child = spawn(PYTHON, ["-B", worker, file, name], { stdio: ["ignore", 2, 2, "pipe"] });
  await new Promise((started, failed) => child.on("spawn", started).on("error", failed));
  const lines = createInterface({ input: child.stdio[3] })[Symbol.asyncIterator]();
  const next = async () => {
    const { value, done } = await lines.next();
    if (done) throw new Unusable(`${file} ended its Python process`);
    const { result, error } = JSON.parse(value);
    if (error) throw new Error(error);
    return result;
  };
  await next();
  return (...given) => {
    child.stdio[3].write(`${JSON.stringify(given)}\n`);
    return next();
  };
}
