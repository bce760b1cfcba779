// Records that could not be used, with the reason and what they held.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, words } from "../format.js";
import { heading, pagedTable, when } from "../parts.js";

export const tab = "dead-letters";
export const load = ({ cursor }) => get("/dead-letters", { cursor, limit: 50 });

export function draw(page, route) {
  const record = (it) => [
    h("p", it.detail),
    h(
      "details",
      h("summary", `The record, ${counted(it.size_bytes, "byte")}`),
      h("pre", it.preview),
    ),
  ];
  const columns = [
    ["Cause", "state", (it) => h("b", words(it.cause))],
    ["What is wrong", "main", record],
    ["Key", "short", (it) => it.key],
    [
      "Read from",
      "short",
      (it) => [it.topic, h("p.muted", `partition ${it.partition}, offset ${it.offset}`)],
    ],
    ["When", "figure", (it) => when(it.time)],
  ];
  const keyOf = (it) => `${it.topic} ${it.partition} ${it.offset}`;
  return [
    heading(
      "Dead letters",
      "Records that were rejected, and so not judged. Mend their producer, then send them again.",
    ),
    pagedTable("Dead letters", columns, page, keyOf, route, "No record has been rejected."),
  ];
}
