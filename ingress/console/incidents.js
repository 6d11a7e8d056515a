import { get } from "./api.js";
import { action, card, empty, h, heading, live, pill, stacked, table } from "./dom.js";
import { clock, day, span, words } from "./format.js";

export function incidents() {
  const content = live(async () => {
    const { incidents: listed } = await get("/v1/incidents");
    const list = (chosen) => chosen.length > 0 && h("ul.list", chosen.map(entry));
    const ended = list(listed.filter((incident) => incident.closed_at));
    const none = empty(
      "check",
      "No open incident",
      "Alerts go to the channels under `notify.alerts` in `config.yaml`.",
    );
    return [
      card("Open", list(listed.filter((incident) => !incident.closed_at)) || none),
      ended && card("Ended", ended),
    ];
  });
  return [heading("Incidents", "What the watchdog has found"), content];
}

function entry(incident) {
  const seconds = ((Date.parse(incident.closed_at) || Date.now()) - Date.parse(incident.opened_at)) / 1000;
  const alert = incident.alerted_at ? "alert raised" : "no alert";
  const state = incident.closed_at
    ? pill("", `lasted ${span(seconds)}`)
    : pill(incident.critical ? "bad" : "warn", `open for ${span(seconds)}`);
  return h(
    "li",
    h(
      ".grow",
      stacked(incident.summary, `${day(incident.opened_at)}, ${clock(incident.opened_at)} · ${alert}`),
    ),
    h(
      ".row",
      state,
      action("", "Snapshot", () => showSnapshot(incident.id)),
    ),
  );
}

async function showSnapshot(id) {
  const { summary, snapshot } = await get(`/v1/incidents/${id}`);
  const jobs = snapshot.jobs.map((job) => [
    stacked(job.kind, job.failed_providers || job.provider),
    pill(job.error ? "bad" : "good", words(job.error ?? "ok")),
    clock(job.ended_at * 1000),
    span(job.duration_ms / 1000),
    h("code", job.request_id),
  ]);
  const dialog = h(
    "dialog.card",
    { onclose: () => dialog.remove() },
    h("header", h("h2", summary), h("button", { onclick: () => dialog.close() }, "Close")),
    jobs.length > 0 && table(["Job", "Outcome", "Ended", "#Took", "#Request"], jobs),
    h("details", h("summary", "The whole snapshot"), h("pre", JSON.stringify(snapshot, null, 2))),
  );
  document.body.append(dialog);
  dialog.showModal();
}
