// Data sources: the health of all, and for the chosen one its proposals, overrides and audit.

import { change, get, path, search } from "../api.js";
import { ask, field, input, select, signature } from "../dialog.js";
import { h } from "../dom.js";
import { age, clock, counted, number, percent, seconds, sentence, words } from "../format.js";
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
const OVERDUE_SECONDS = 120;

const tone = (state) => TONES[state] ?? "quiet";
const rank = (source) => Object.keys(TONES).indexOf(source.status ?? "degraded");
const isOverdue = (source) => Date.now() / 1000 - seconds(source.next_check) > OVERDUE_SECONDS;
const unlessGone = (otherwise) => (error) => {
  if (error.status !== 404) throw error;
  return otherwise;
};

export const tab = "sources";

export async function load({ id }) {
  const [sources, { mistakes }] = await Promise.all([
    get("/datasources/health").catch(unlessGone([])),
    get("/datasources/file").catch(unlessGone({ mistakes: [] })),
  ]);
  sources.sort((a, b) => rank(a) - rank(b));
  const chosen = id ?? sources[0]?.source_id;
  if (!sources.some((it) => it.source_id === chosen)) return { sources, mistakes };
  const parts = ["health", "repair-proposals", "overrides"].map((part) =>
    get(path`/datasources/${chosen}/${part}`),
  );
  const [source, proposals, overrides] = await Promise.all(parts).catch(unlessGone([]));
  return { sources, mistakes, source, proposals, overrides };
}

export function draw({ sources, mistakes, source, proposals, overrides }, route) {
  const title = heading(
    "Data sources",
    "What the agents depend on. A repair is proposed first, and can always be rolled back.",
  );
  if (!sources.length) {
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
  if (source && !route.query.id) route.narrow({ id: source.source_id });
  const name = (it) => [
    h(
      "a.name",
      {
        href: href("sources", { id: it.source_id }),
        "aria-current": it.source_id === source?.source_id && "true",
      },
      it.name,
    ),
    h("p.why", it.last_result?.error ?? it.endpoint),
    doubts(it).map((text) => h("p.muted", status("warn", text))),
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
    mistakes.length > 0 &&
      h(
        "section.card",
        { key: "mistakes" },
        h("h2", status("bad", "The sources file has a mistake")),
        h("pre", mistakes.join("\n")),
        h("p.muted", "Until it is mended, only the sources below are checked, as they are now."),
      ),
    h(
      "div.list",
      table("Data sources", columns, sources, (it) => it.source_id),
    ),
    source
      ? chosenSource(source, proposals, overrides)
      : card("Not watched", h("p", h("code", route.query.id), " is not in the sources file.")),
  ];
}

/** What the state's badge does not say. */
function doubts(source) {
  const last = source.last_result?.status;
  return [
    isOverdue(source) && "Its check is overdue, so the state may be out of date.",
    last && last !== source.status && `Last check: ${words(last).toLowerCase()}.`,
    source.warning,
  ].filter(Boolean);
}

function chosenSource(source, proposals, overrides) {
  const searched = source.last_search;
  const isLatestNews = searched && source.since && seconds(searched.time) >= seconds(source.since);
  return [
    h(
      "section.card",
      { key: "source" },
      h("h2", { tabindex: "-1", "data-landing": true }, source.name),
      health(source),
    ),
    isLatestNews &&
      !searched.found &&
      card(
        "The last search found no new repair",
        h("p.muted", when(searched.time)),
        searched.notes.map((note) => h("p", note.startsWith("http") ? note : sentence(note))),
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

/**
 * A button that confirms, then asks one of the source's routes. `sends` holds what the dialog
 * shows and promises, and the board refuses the change if that is no longer true.
 */
function move(source, verb, { about, where, method = "POST", sends, fields, confirm, kind }) {
  const route = path`/datasources/${source.source_id}` + where;
  const act = (values) => {
    const body = { ...values, ...sends };
    const sent =
      method === "DELETE" ? change(method, route + search(body)) : change(method, route, body);
    return sent.then(confirm);
  };
  const open = () => {
    const form = fields ? fields() : signature({ why: "Why" });
    ask({ title: `${verb}: ${source.name}`, about, fields: form, verb, act });
  };
  return button(verb, open, kind);
}

const waiting = (until) => `The provider has told us to wait until ${clock(until)}.`;

function checkNow(source) {
  const found = (it) => sentence([words(it.status), it.error].filter(Boolean).join(": "));
  return move(source, "Check now", {
    about: "Fetches the endpoint in force once, unless its provider has told us to wait.",
    where: "/health-check",
    fields: () => [],
    confirm: (it) => (it.checked ? found(it) : `Not checked. ${waiting(it.wait_until)}`),
  });
}

function lookForRepair(source) {
  const choices = [
    ["false", "Leave out"],
    ["true", "Propose again, marked"],
  ];
  return move(source, "Look for a repair", {
    about: "This can take a minute.",
    where: "/repair-proposals/generate",
    fields: () => [
      field("What was rejected or rolled back", select("include_turned_down", choices)),
      signature({ why: "Why" }),
    ],
    confirm: (all) =>
      all.length ? `${counted(all.length, "proposal")}.` : "Nothing was found. The page says why.",
  });
}

function setOverride(source) {
  const url = { required: true, maxlength: 2000, value: source.endpoint, spellcheck: "false" };
  return move(source, "Set an override", {
    about: "Collectors will use it at once. It is not tried first, and only a person undoes it.",
    where: "/overrides",
    sends: { if_endpoint: source.endpoint },
    fields: () => [
      field("Endpoint", input("endpoint", url), "Write ${NAME} in place of a secret."),
      signature({ why: "Why", required: true }),
    ],
    confirm: (it) => `Now using ${it.endpoint}.`,
  });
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
    source.wait_until && h("p", status("warn", waiting(source.wait_until))),
    h(
      "div.actions",
      !source.wait_until && checkNow(source),
      ["failed", "schema_changed"].includes(source.status) && lookForRepair(source),
      setOverride(source),
    ),
  ];
}

function proposal(source, it) {
  const step = (verb, about, confirm, kind) =>
    move(source, verb, {
      about,
      where: path`/repair-proposals/${it.id}/${verb.toLowerCase()}`,
      sends: { if_updated_at: it.updated_at },
      confirm,
      kind,
    });
  const applied = (result) =>
    result.rolled_back_at ? "It failed at once, and was rolled back." : "Applied.";
  const url = it.candidate_endpoint;
  return h(
    "article",
    { key: it.id },
    h(
      "p.verdict",
      it.rolled_back_at
        ? badge("quiet", "Rolled back")
        : badge(PROPOSALS[it.status] ?? "quiet", words(it.status)),
      h("code", url),
    ),
    it.turned_down_before && h("p", status("warn", `Proposed before: ${it.turned_down_before}.`)),
    h("p", it.reason),
    h("p.muted", it.evidence_summary),
    h(
      "ul.evidence",
      it.evidence_urls.map((page) => h("li", outside(page, page) ?? page)),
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
        step("Approve", `Nothing changes until ${url} is applied.`, () => "Approved.", "primary"),
      it.status === "approved" &&
        step("Apply", `If it passes once more, collectors will use ${url}.`, applied, "primary"),
      ["proposed", "approved"].includes(it.status) &&
        step("Reject", `${url} is not proposed again unless a person asks.`, () => "Rejected."),
    ),
  );
}

/** `overrides` are the newest first, and the first that is on decides. */
function overrideColumns(source, overrides) {
  const inForce = overrides.find((it) => it.enabled);
  const below = source.layers.find((it) => it.name !== "override" && it.endpoint);
  const standing = (it) =>
    it === inForce ? badge("good", "In force") : badge("quiet", it.enabled ? "Covered" : "Off");

  function action(it, verb, does, { sends, ...request }) {
    const on = verb === "Switch on";
    const { endpoint } = overrides.find((other) => (other === it ? on : other.enabled)) ?? below;
    const uses = endpoint === (inForce ?? below).endpoint ? "go on using" : "use";
    return move(source, verb, {
      about: `This ${does} ${it.endpoint}. Collectors will ${uses} ${endpoint}.`,
      where: path`/overrides/${it.id}`,
      sends: { if_updated_at: it.updated_at, then_endpoint: endpoint, ...sends },
      confirm: () => `Collectors use ${endpoint}.`,
      kind: "small",
      ...request,
    });
  }

  function actions(it) {
    if (it === inForce) {
      const sends = { override_id: it.id };
      return action(it, "Roll back", "switches off", { where: "/rollback", sends });
    }
    const to = it.enabled ? "off" : "on";
    const sends = { enabled: !it.enabled };
    return [
      action(it, `Switch ${to}`, `switches ${to}`, { method: "PUT", sends }),
      action(it, "Delete", "deletes", { method: "DELETE" }),
    ];
  }

  return [
    ["State", "state", standing],
    ["Endpoint", "main", (it) => [h("code", it.endpoint), h("p.why", it.reason)]],
    ["By", "short", (it) => [it.created_by, h("p.muted", it.source)]],
    ["Made", "figure", (it) => when(it.created_at)],
    ["Change", "response", (it) => h("div.actions.inline", actions(it))],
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
