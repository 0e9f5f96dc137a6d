// Prints each scenario's request, as promptfoo would make it from the prompt that SETTINGS names.
// A suite's `build` runs it as: node requests.mjs SETTINGS

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { PYTHON, functionOf, readJson, require, serve } from "./user_code.mjs";

const settings = readJson(process.argv[2]);
const { provider, config = {} } = settings;

function installed(name) {
  try {
    return require(name);
  } catch (error) {
    if (error.code !== "MODULE_NOT_FOUND") throw error;
    throw new Error(`This prompt needs the ${name} package. Run: npm install --save-dev ${name}`);
  }
}

async function functionsOf(references = {}, usual) {
  const found = new Map();
  for (const [name, code] of Object.entries(references)) found.set(name, await functionOf(code, usual));
  return found;
}

function rendererWith(filters) {
  let engine;
  const render = (value, vars) => {
    if (Array.isArray(value)) return value.map((item) => render(item, vars));
    if (value && typeof value === "object") {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, render(item, vars)]));
    }
    if (typeof value !== "string" || !/\{[{%#]/.test(value)) return value;
    if (!engine) {
      engine = new (installed("nunjucks").Environment)(undefined, { autoescape: false });
      engine.addFilter("load", (text) => JSON.parse(text));
      for (const [name, filter] of filters) engine.addFilter(name, filter);
    }
    return engine.renderString(value, vars);
  };
  return render;
}

/** Undefined for text that is not written as a list of turns. Throws for a broken list. */
function turnsIn(text) {
  if (/^\s*\[\s*\{/.test(text)) return JSON.parse(text);
  if (/^(\s*(#.*|---)\n)*\s*- +(role|content):/.test(text)) return installed("js-yaml").load(text);
}

/** In a list that parses as it is written, a value cannot break out of its string. */
function messagesOf(template, vars, render) {
  let written;
  try {
    written = turnsIn(template);
  } catch {}
  // YAML may read an unquoted {{ name }} as a mapping.
  if (written && !/^\s*(- +)?\w+: +\{\{/m.test(template)) return render(written, vars);
  const text = render(template, vars);
  return turnsIn(text) ?? [{ role: "user", content: text }];
}

async function promptFunction() {
  if (!settings.function?.endsWith(".py")) return settings.function && functionOf(settings.function);
  // With no function's name, promptfoo runs a Python file as a script.
  const file = settings.function.slice("file://".length);
  return (context) =>
    execFileSync(PYTHON, ["-B", file, JSON.stringify(context)], { encoding: "utf8" }).trimEnd();
}

async function withMadeVariables(given, template, makers) {
  const vars = {};
  for (const [name, value] of Object.entries({ ...given, ...given._opening })) {
    vars[name] = typeof value === "string" ? value.replace(/\n$/, "") : value;
  }
  for (const [name, reference] of Object.entries(vars)) {
    if (!makers.has(reference)) continue;
    const { output, error } = (await makers.get(reference)(name, template, vars)) ?? {};
    if (error || !output) throw new Error(`${reference} gave no \`output\`. ${error ?? ""}`);
    vars[name] = reference.endsWith(".py") ? output.trim() : output;
  }
  for (const [name, value] of Object.entries(vars)) {
    if (typeof value !== "string") continue;
    vars[name] = value.replace(/\{\{\s*(\w+)\s*\}\}/g, (tag, used) => (Object.hasOwn(vars, used) ? vars[used] : tag));
  }
  return vars;
}

await serve(async (scenarios) => {
  const render = rendererWith(await functionsOf(settings.filters));
  const makers = await functionsOf(settings.variables, "get_var");
  const makePrompt = await promptFunction();
  const inFile = settings.template && readFileSync(settings.template, "utf8");
  const requests = [];
  for (const { name, vars: { _prompt, ...given } } of scenarios) {
    try {
      let template = (inFile ?? _prompt ?? "").replace(/\r\n/g, "\n").trim();
      let parameters;
      const vars = await withMadeVariables(given, template, makers);
      if (makePrompt) {
        let made = await makePrompt({ vars, provider, config });
        if (made?.prompt !== undefined) [made, parameters] = [made.prompt, made.config];
        if (!made) throw new Error(`${settings.function} gave no prompt`);
        template = typeof made === "string" ? made : JSON.stringify(made);
      }
      const messages = messagesOf(template, { _conversation: [], ...vars }, render);
      requests.push({ ...parameters, messages });
    } catch (error) {
      throw new Error(`scenario "${name}": ${error.message}`);
    }
  }
  return requests;
});
