// What an operator can do about an issue or an incident.

import { change, download, path } from "./api.js";
import { ask, explain, field, input, select, signature, toast } from "./dialog.js";
import { h } from "./dom.js";
import { agentName, clock, issueName, words } from "./format.js";

const DURATIONS = [
  ["1h", "1 hour"],
  ["4h", "4 hours"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];

const subject = (incident) => `${words(incident.cause)}, ${issueName(incident) ?? incident.fleet}.`;
const about = (incident, part) => path`/incidents/${incident.incident_id}/${part}`;

export function acknowledge(incident) {
  ask({
    title: "Acknowledge",
    about: `${subject(incident)} It stays open until it is resolved, but sends no reminders.`,
    fields: signature(),
    verb: "Acknowledge",
    act: (values) =>
      change("POST", about(incident, "acknowledgement"), values).then(() => "Acknowledged."),
  });
}

export function markFalseAlarm(incident) {
  ask({
    title: "Mark as a false alarm",
    about: `${subject(incident)} Reminders stop, and you can export its events to tune the rules on.`,
    fields: signature({ why: "What was really going on" }),
    verb: "Mark as a false alarm",
    act: (values) =>
      change("POST", about(incident, "false-alarm"), values).then(() => "Marked as a false alarm."),
  });
}

/** `part` is "acknowledgement" or "false-alarm". */
export function withdraw(incident, part) {
  ask({
    title: "Take it back",
    about: `${subject(incident)} It will count as unacknowledged again.`,
    verb: "Take it back",
    act: () => change("DELETE", about(incident, part)).then(() => "Taken back."),
  });
}

export function exportScenario(incident) {
  toast("Reading its events from Kafka…");
  download(about(incident, "scenario")).then(
    () => toast("Exported."),
    (error) => toast(explain(error)),
  );
}

function askSilence(fields, matchers) {
  ask({
    title: "Silence",
    about: "Escalations that match are not delivered for a time. They still show on the board.",
    fields: [
      fields,
      field("For", select("duration", DURATIONS)),
      signature({ why: "Why", required: true }),
    ],
    verb: "Silence",
    async act({ by, reason, duration, ...rest }) {
      const made = await change("POST", "/silences", { by, reason, duration, ...matchers(rest) });
      return `Silenced until ${clock(made.until)}.`;
    },
  });
}

/** Silence an issue or an incident, or its agent or its cause. */
export function silence(it) {
  const targets = [
    [it.issue_id, `This issue, ${issueName(it)}`, { issue_id: it.issue_id }],
    [it.agent_id, `Its agent, ${agentName(it)}`, { agent_id: it.agent_id }],
    [it.cause, `Every “${words(it.cause)}” in ${it.fleet}`, { cause: it.cause }],
  ].filter(([known]) => known);
  const what = select(
    "target",
    targets.map(([, text], place) => [String(place), text]),
  );
  askSilence(field("What", what), ({ target }) => ({ fleet: it.fleet, ...targets[target][2] }));
}

export function newSilence() {
  const names = { issue_id: "Issue", agent_id: "Agent", cause: "Cause", fleet: "Fleet" };
  const fields = Object.entries(names).map(([name, label]) =>
    field(label, input(name, { placeholder: "any" })),
  );
  const given = (values) =>
    Object.fromEntries(Object.entries(values).filter(([, text]) => text.trim()));
  askSilence(h("div.pairs", fields), given);
}

export function liftSilence(it) {
  ask({
    title: "Lift the silence",
    about: `Set by ${it.by}: ${it.reason}`,
    verb: "Lift",
    act: () => change("DELETE", path`/silences/${it.silence_id}`).then(() => "Lifted."),
  });
}
