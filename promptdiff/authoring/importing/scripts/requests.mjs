// Prints each scenario's request, as promptfoo would make it from the prompt that SETTINGS names.
// A suite's `build` runs it as: node requests.mjs SETTINGS

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { PYTHON, functionOf, readJson, require } from "./user_code.mjs";

const settings = readJson(process.argv[2]);
const { provider, config = {}, hiddenColumns = [] } = settings;
const NAME = /\{\{\s*(\w+)\s*\}\}/g;
const NOT_SENT = /^(api[A-Z]|headers$|organization$)/;
const filters = new Map();
const makers = new Map();
let engine;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

function installed(name) {
  try {
    return require(name);
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
    throw new Error(`This prompt needs the ${name} package. Run: npm install --save-dev ${name}`);
  }
}

/** A text with a tag that is never closed is no template. */
function isTemplate(text) {
  const opened = ["{{ }}", "{% %}", "{# #}"]
    .map((tag) => tag.split(" ").map((mark) => text.lastIndexOf(mark)))
    .filter(([start]) => start >= 0);
  return opened.length > 0 && opened.every(([start, end]) => start < end);
}

function render(value, vars) {
  if (Array.isArray(value)) return value.map((item) => render(item, vars));
  if (value && typeof value === "object") return mapValues(value, (item) => render(item, vars));
  if (typeof value !== "string" || !isTemplate(value)) return value;
  if (!engine) {
    engine = installed("nunjucks").configure(".", { autoescape: false });
    engine.addFilter("load", (text) => JSON.parse(text));
    for (const [name, filter] of filters) engine.addFilter(name, filter);
    const refuse = (_, name) => {
      throw new Error(`it reads env.${name}, and a suite does not read the environment`);
    };
    engine.addGlobal("env", new Proxy({}, { get: refuse }));
  }
  return engine.renderString(value, vars);
}

/** Undefined for text that is not written as a list of turns. Throws for a broken list. */
function turnsIn(text) {
  if (/^\s*\[\s*\{/.test(text) && text.trimEnd().endsWith("]")) return JSON.parse(text);
  if (/^(\s*(#.*|---)\n)*\s*- +(role|content):/.test(text)) return installed("js-yaml").load(text);
}

/** In a list that parses as it is written, a value cannot break out of its string. */
function messagesOf(template, vars) {
  let written;
  try {
    written = turnsIn(template);
  } catch {}
  // YAML may read an unquoted {{ name }} as a mapping.
  if (written && !/^[ -]*\w+: +\{\{/m.test(template)) return render(written, vars);
  const text = render(template, vars);
  return turnsIn(text) ?? [{ role: "user", content: text }];
}

async function promptFunction(code) {
  if (!code.endsWith(".py")) return functionOf(code);
  // With no function's name, promptfoo runs a Python file as a script.
  const file = code.slice("file://".length);
  return (context) =>
    execFileSync(PYTHON, ["-B", file, JSON.stringify(context)], { encoding: "utf8" }).trimEnd();
}

async function variablesOf(given, templates, prompt) {
  const vars = mapValues(given, (value) => value?.replace?.(/\n$/, "") ?? value);
  for (const [name, reference] of Object.entries(vars)) {
    if (!makers.has(reference)) continue;
    const isPython = reference.endsWith(".py");
    const more = isPython ? [] : [{ ...provider, id: () => provider.id }];
    const { output, error } = (await makers.get(reference)(name, prompt, vars, ...more)) ?? {};
    if (error || typeof output !== "string") {
      throw new Error(`${reference} gave no \`output\`. ${error ?? ""}`);
    }
    vars[name] = isPython ? output.trim() : output.replace(/\n$/, "");
  }
  // Only what a test wrote is rendered: what code fetched must not run as a template.
  for (const name of templates) vars[name] = render(vars[name], vars);
  const filled = (tag, name) => (Object.hasOwn(vars, name) ? vars[name] : tag);
  for (const [name, value] of Object.entries(vars)) {
    if (typeof value === "string") vars[name] = value.replace(NAME, filled);
  }
  return vars;
}

async function requestFor({ _prompt, _opening, _templates = [], ...given }, inFile, makePrompt) {
  for (const column of hiddenColumns) delete given[column];
  let template = (inFile ?? _prompt ?? "").replace(/\r\n/g, "\n").trim();
  let parameters = {};
  const vars = await variablesOf({ ...given, ..._opening }, _templates, template);
  if (makePrompt) {
    let made = await makePrompt({ vars, provider, config });
    if (made?.prompt !== undefined) [made, parameters] = [made.prompt, made.config ?? {}];
    if (!made) throw new Error(`${settings.function} gave no prompt`);
    template = typeof made === "string" ? made : JSON.stringify(made);
  }
  const { passthrough, ...own } = parameters;
  const sent = Object.fromEntries(Object.entries(own).filter(([key]) => !NOT_SENT.test(key)));
  const messages = messagesOf(template, { _conversation: [], ...vars });
  return { ...sent, ...passthrough, messages };
}

// What the user's code prints goes to stderr.
const print = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
let place = "";
try {
  for (const [name, code] of Object.entries(settings.filters ?? {})) {
    filters.set(name, await functionOf(code));
  }
  for (const [reference, code] of Object.entries(settings.variables ?? {})) {
    makers.set(reference, await functionOf(code, "get_var"));
  }
  const makePrompt = settings.function && (await promptFunction(settings.function));
  const inFile = settings.template && readFileSync(settings.template, "utf8");
  const requests = [];
  for (const { name, vars } of readJson(0)) {
    place = `scenario "${name}": `;
    requests.push(await requestFor(vars, inFile, makePrompt));
  }
  // The user's code may have left a timer or a connection that would keep Node.js running.
  print(JSON.stringify(requests), () => process.exit(0));
} catch (error) {
  console.error(place + (error?.message ?? error));
  process.exit(1);
}
