// Data sources: the health of all, and for the chosen one its proposals, overrides and audit.

import { change, get, path } from "../api.js";
import { ask, signature } from "../dialog.js";
import { h } from "../dom.js";
import { age, counted, number, percent, words } from "../format.js";
import {
  badge,
  button,
  card,
  facts,
  heading,
  href,
  icon,
  outside,
  status,
  table,
  when,
} from "../parts.js";

/** Worst first. */
const TONES = {
  failed: "bad",
  schema_changed: "bad",
  auth_required: "bad",
  rate_limited: "warn",
  degraded: "warn",
  healthy: "good",
};
const PROPOSALS = { proposed: "warn", approved: "working", applied: "good" };
const LAYERS = {
  override: "Override",
  configured: "Settings",
  default: "Sources file",
  fallback: "Collector’s fallback",
};

const tone = (state) => TONES[state] ?? "quiet";
const rank = (source) => Object.keys(TONES).indexOf(source.status ?? "degraded");

export const tab = "sources";

export async function load({ id }) {
  const sources = await get("/datasources/health").catch((error) => {
    if (error.status !== 404) throw error;
    return [];
  });
  sources.sort((a, b) => rank(a) - rank(b));
  const chosen = id ?? sources[0]?.source_id;
  if (!chosen) return { sources };
  const parts = ["health", "repair-proposals", "overrides"].map((part) =>
    get(path`/datasources/${chosen}/${part}`),
  );
  const [source, proposals, overrides] = await Promise.all(parts);
  return { sources, source, proposals, overrides };
}

export function draw({ sources, source, proposals, overrides }, route) {
  const title = heading(
    "Data sources",
    "What the agents depend on. A repair is proposed first, and can always be rolled back.",
  );
  if (!source) {
    return [
      title,
      h(
        "div.list",
        h(
          "p.empty",
          "No data source is watched. Set ",
          h("code", "datasources.file"),
          " to a file of sources.",
        ),
      ),
    ];
  }
  // Stay with this source when a repair moves it down the list.
  if (!route.query.id) route.narrow({ id: source.source_id });
  const name = (it) => [
    h(
      "a.name",
      {
        href: href("sources", { id: it.source_id }),
        "aria-current": it.source_id === source.source_id && "true",
      },
      it.name,
    ),
    h("p.why", it.last_result?.error ?? it.endpoint),
  ];
  const columns = [
    ["State", "state", (it) => badge(tone(it.status), words(it.status ?? "not known yet"))],
    ["Source", "main", name],
    ["Endpoint from", "short", (it) => LAYERS[it.layer]],
    ["Proposals", "figure", (it) => it.open_proposals > 0 && `${it.open_proposals} open`],
    [
      "Latency",
      "figure",
      (it) =>
        it.last_result?.latency_ms != null && `${number(Math.round(it.last_result.latency_ms))} ms`,
    ],
    [
      "Checked",
      "figure",
      (it) => it.last_result && `${age(it.last_result.time, Date.now() / 1000)} ago`,
    ],
  ];
  return [
    title,
    h(
      "div.list",
      table("Data sources", columns, sources, (it) => it.source_id),
    ),
    h(
      "section.card",
      { key: "source" },
      h("h2", { tabindex: "-1", "data-landing": true }, source.name),
      health(source),
    ),
    proposals.length > 0 &&
      card(
        "Repair proposals",
        proposals.map((it) => proposal(source, it)),
      ),
    overrides.length > 0 &&
      card(
        "Overrides",
        table("Overrides", overrideColumns(source, overrides), overrides, (it) => it.id),
      ),
    source.audit.length > 0 && card("Audit", h("ol.steps", source.audit.map(audited))),
  ];
}

/** A button that confirms, then posts to one of the source's routes. */
function move(source, verb, about, where, confirm, kind) {
  const act = (values) =>
    change("POST", path`/datasources/${source.source_id}` + where, values).then(confirm);
  const fields = where === "/health-check" ? [] : signature({ why: "Why" });
  return button(
    verb,
    () => ask({ title: `${verb}: ${source.name}`, about, fields, verb, act }),
    kind,
  );
}

function health(source) {
  const check = (it) =>
    h(
      `li.status.${tone(it.status)}`,
      { title: `${words(it.status)}, ${it.time}`, "aria-label": words(it.status) },
      icon(tone(it.status)),
    );
  const layer = (it) =>
    h(
      "li",
      h("span.muted", LAYERS[it.name]),
      h(
        "div.verdict",
        h("code", it.endpoint),
        " ",
        it.name === source.layer && badge("good", "In force"),
      ),
    );
  const result = source.last_result;
  return [
    result?.error && h("p.reason", result.error),
    h("ol.steps.layers", source.layers.filter((it) => it.endpoint).map(layer)),
    facts([
      ["Checks, oldest first", h("ol.checks", source.history.slice(0, 20).reverse().map(check))],
      ["HTTP status", result?.http_status],
      ["Items", result?.sample_count],
      ["Missing fields", result?.details.missing_fields.join(", ")],
      ["Collector", source.collector],
      ["Risk", words(source.risk)],
    ]),
    h(
      "div.actions",
      move(
        source,
        "Check now",
        "Fetches the endpoint in force once.",
        "/health-check",
        (it) => `${words(it.status)}.`,
      ),
      ["failed", "schema_changed"].includes(source.status) &&
        move(
          source,
          "Look for a repair",
          "This can take a minute.",
          "/repair-proposals/generate",
          (all) => `${counted(all.length, "proposal")}.`,
        ),
    ),
  ];
}

function proposal(source, it) {
  const step = (verb, about, confirm, kind) =>
    move(
      source,
      verb,
      about,
      path`/repair-proposals/${it.id}/${verb.toLowerCase()}`,
      confirm,
      kind,
    );
  const applied = (result) =>
    result.rolled_back_at ? "It failed at once, and was rolled back." : "Applied.";
  return h(
    "article",
    { key: it.id },
    h(
      "p.verdict",
      it.rolled_back_at
        ? badge("quiet", "Rolled back")
        : badge(PROPOSALS[it.status] ?? "quiet", words(it.status)),
      h("code", it.candidate_endpoint),
    ),
    h("p", it.reason),
    h("p.muted", it.evidence_summary),
    h(
      "ul.evidence",
      it.evidence_urls.map((url) => h("li", outside(url, url) ?? url)),
    ),
    facts([
      ["Confidence", percent(it.confidence)],
      ["Same shape", percent(it.similarity)],
      ["Checks passed", it.verifications],
      ["Found by", it.author],
      ["Decided by", it.decided_by],
    ]),
    h(
      "div.actions",
      it.status === "proposed" &&
        step("Approve", "Nothing changes until it is applied.", () => "Approved.", "primary"),
      it.status === "approved" &&
        step("Apply", `Collectors will use ${it.candidate_endpoint}.`, applied, "primary"),
      ["proposed", "approved"].includes(it.status) &&
        step("Reject", "It will not be proposed again.", () => "Rejected."),
    ),
  );
}

function overrideColumns(source, overrides) {
  const inForce = overrides.find((it) => it.enabled);
  const standing = (it) =>
    it === inForce ? badge("good", "In force") : badge("quiet", it.enabled ? "Covered" : "Off");
  const rollBack = move(
    source,
    "Roll back",
    "The next layer’s endpoint takes over.",
    "/rollback",
    (it) => `Now using ${it.endpoint}.`,
    "small",
  );
  return [
    ["State", "state", standing],
    ["Endpoint", "main", (it) => [h("code", it.endpoint), h("p.why", it.reason)]],
    ["By", "short", (it) => [it.created_by, h("p.muted", it.source)]],
    ["Made", "figure", (it) => when(it.created_at)],
    ["Undo", "response", (it) => it === inForce && rollBack],
  ];
}

const audited = (it) =>
  h(
    "li",
    { key: it.id },
    when(it.time),
    h(
      "div",
      h("b", words(it.action.replace(".", " "))),
      " ",
      it.what,
      h("p.muted", [it.by, it.reason].filter(Boolean).join(": ")),
    ),
  );
