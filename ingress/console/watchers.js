import { call, get } from "./api.js";
import { action, card, empty, h, heading, live, pill, prose, stacked, toast } from "./dom.js";
import { relative, span, words } from "./format.js";

const isFailing = (job) => job.enabled && job.outcome === "failed";

export function watchers() {
  const content = live(async () => {
    const { jobs, warnings } = await get("/v1/jobs");
    jobs.sort((one, other) => isFailing(other) - isFailing(one));
    const list = (chosen) =>
      chosen.length > 0 &&
      h(
        "ul.list",
        chosen.map((job) => entry(job, () => content.refresh())),
      );
    const none = empty(
      "watchers",
      "Nothing is watched yet",
      "Run `clawyard watch add hn`, or give it a feed's or a site's address.",
    );
    return [
      warnings.map((warning) => h("p.caution", prose(warning))),
      card("Sources", list(jobs.filter((job) => job.source)) || none),
      card("Scheduled jobs", list(jobs.filter((job) => !job.source))),
    ];
  }, 5);
  return [heading("Watchers", "What is followed, and what runs on a schedule"), content];
}

function entry(job, refresh) {
  const path = `/v1/jobs/${encodeURIComponent(job.name)}`;
  const run = async () => {
    setTimeout(refresh, 400);
    const { result } = await call("POST", `${path}/run`).finally(refresh);
    toast(
      job.source && result ? `${job.name}: ${result.new} new of ${result.fetched}.` : `${job.name} has run.`,
    );
  };
  const toggle = () => call("PATCH", path, { enabled: !job.enabled }).then(refresh);
  const next = job.late_s > 60 ? `${span(job.late_s)} late` : `next ${relative(job.next_run_at)}`;
  const timing = [job.source && words(job.source), job.schedule, job.enabled ? next : "off"];
  return h(
    "li",
    h(
      ".grow",
      stacked(job.name, timing.filter(Boolean).join(" · ")),
      job.error && h("small.failure", job.error),
    ),
    h(
      ".row",
      outcome(job),
      job.origin !== "config" && action(".quiet", job.enabled ? "Pause" : "Turn on", toggle),
      action("", "Run now", run),
    ),
  );
}

function outcome(job) {
  if (job.activity) return pill("warn", job.activity);
  if (!job.outcome) return pill("", "never run");
  return pill(job.outcome === "ok" ? "good" : "bad", `${job.outcome} · ${relative(job.last_run_at)}`);
}
