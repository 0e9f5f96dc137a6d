// The assertions of assertions.mjs that ask a service: classifier, moderation and similar.

import { setTimeout as sleep } from "node:timers/promises";
import { Unusable, exported } from "./user_code.mjs";

const TRIES = 4;

async function request({ keyVariable }, url, body, headers) {
  const key = process.env[keyVariable]?.trim();
  for (let tried = 1; ; tried++) {
    const response = await fetch(url, {
      method: body ? "POST" : "GET",
      headers: {
        "content-type": "application/json",
        ...(key && { authorization: `Bearer ${key}` }),
        ...headers,
      },
      body: JSON.stringify(body),
      redirect: "error",
    });
    if (response.ok) return response.json();
    const said = (await response.text()).slice(0, 150);
    if (tried === TRIES || (response.status !== 429 && response.status < 500)) {
      throw new Error(
        `it answered ${response.status}: ${said}${key ? "" : ` (${keyVariable} is not set)`}`,
      );
    }
    await sleep(1000 * Number(response.headers.get("retry-after") ?? 2 ** tried));
  }
}

/** Each has a method of promptfoo's providers, as a provider of the user's own has. */
const BUILT_IN = {
  huggingface: (service) => ({
    async callClassificationApi(inputs) {
      const found = await request(service, service.url, { inputs, parameters: service.parameters });
      const classification = {};
      for (const { label, entity_group, entity, score } of found.flat()) {
        const name = label ?? entity_group ?? entity;
        classification[name] = Math.max(classification[name] ?? 0, score);
      }
      return { classification };
    },
  }),
  openai: (service) => ({
    async callModerationApi(_, input) {
      const base = service.url ?? (process.env.OPENAI_BASE_URL || "https://api.openai.com/v1");
      const url = `${base.replace(/\/$/, "")}/moderations`;
      const [{ categories }] = (await request(service, url, { model: service.model, input }))
        .results;
      return {
        flags: Object.keys(categories)
          .filter((code) => categories[code])
          .map((code) => ({ code })),
      };
    },
  }),
  replicate: (service) => ({
    async callModerationApi(asked, answer) {
      const [model, version] = service.model.split(":");
      const url = `${service.url}${version ? "" : `/models/${model}`}/predictions`;
      const input = { prompt: `Human: ${asked}\n\nAssistant: ${answer}` };
      let prediction = await request(service, url, { version, input }, { prefer: "wait=60" });
      while (["starting", "processing"].includes(prediction.status)) {
        await sleep(500);
        prediction = await request(service, `${service.url}/predictions/${prediction.id}`);
      }
      // Llama Guard writes "safe", or "unsafe" and a line of categories.
      const [verdict, codes = "unsafe"] = [prediction.output].flat().join("").trim().split("\n");
      if (verdict === "safe") return { flags: [] };
      if (verdict !== "unsafe") return { error: prediction.error ?? `it said "${verdict}"` };
      return { flags: codes.split(",").map((code) => ({ code: code.trim() })) };
    },
  }),
};

const CHECKS = {
  async classifier(call, text, { value, threshold = 1 }) {
    const { classification } = await call("callClassificationApi", text);
    const score =
      value === undefined
        ? Math.max(0, ...Object.values(classification))
        : (classification[value] ?? 0);
    return { pass: score >= threshold, score, found: `a score of ${score.toFixed(2)}` };
  },
  async moderation(call, text, { value = [] }, asked) {
    const { flags = [] } = text ? await call("callModerationApi", asked, text) : {};
    const codes = flags
      .map((flag) => flag.code)
      .filter((code) => !value.length || value.includes(code));
    return {
      pass: !codes.length,
      score: Number(!codes.length),
      found: codes.join(", ") || "no flag",
    };
  },
  async similar(call, text, { value, threshold = 0.75 }) {
    const vectors = [];
    for (const each of [text, value].flat())
      vectors.push((await call("callEmbeddingApi", each)).embedding);
    const dot = (one, other) => one.reduce((sum, each, index) => sum + each * other[index], 0);
    const [own, ...others] = vectors;
    const score = Math.max(
      ...others.map((other) => dot(own, other) / Math.sqrt(dot(own, own) * dot(other, other))),
    );
    return {
      pass: score >= threshold - Number.EPSILON,
      score,
      found: `a similarity of ${score.toFixed(2)}`,
    };
  },
};

/** A service that fails leaves the sample unscored. `asked` is the last user message. */
export async function askService(kind, text, entry, asked) {
  const { service } = entry;
  try {
    const provider = service.file
      ? new (await exported(service.file))({ id: service.file, config: service.config ?? {} })
      : BUILT_IN[service.api](service);
    const call = async (method, ...given) => {
      const reply = await provider[method](...given);
      if (reply.error) throw new Error(reply.error);
      return reply;
    };
    const result = await CHECKS[kind](call, text, entry, asked);
    if (Number.isNaN(result.score)) throw new Error("its reply has no score");
    return result;
  } catch (error) {
    throw new Unusable(
      `${service.file ?? service.model}: ${error.cause?.message ?? error.message}`,
    );
  }
}
