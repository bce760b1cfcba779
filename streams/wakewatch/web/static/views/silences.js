// The silences in force.

import { liftSilence, newSilence } from "../actions.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { button, heading, pagedTable, when } from "../parts.js";

const MATCHERS = { issue_id: "Issue", agent_id: "Agent", cause: "Cause", fleet: "Fleet" };

export const tab = "silences";
export const load = ({ cursor }) => get("/silences", { cursor, limit: 50 });

export function draw(page, route) {
  const matchers = (it) =>
    Object.entries(MATCHERS)
      .filter(([name]) => it[name])
      .map(([name, label]) =>
        h("span.matcher", h("span.muted", label), " ", h("b", it[name]), " "),
      );
  const columns = [
    ["Silences", "main", (it) => [matchers(it), h("p.why", it.reason)]],
    ["By", "short", (it) => it.by],
    ["Holding", "figure", (it) => counted(it.holding, "incident")],
    ["Until", "figure", (it) => when(it.until)],
    ["Lift", "response", (it) => button("Lift", () => liftSilence(it), "small")],
  ];
  return [
    heading(
      "Silences",
      "A silence holds back delivery for a time. Judging goes on, and the board still shows it all.",
      button("New silence…", newSilence, "primary"),
    ),
    pagedTable("Silences", columns, page, (it) => it.silence_id, route, "No silence is in force."),
  ];
}
