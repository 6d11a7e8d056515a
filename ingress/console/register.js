import { call, get, request } from "./api.js";
import { action, area, card, empty, fill, h, heading, icon, pill, stacked, whenSeen } from "./dom.js";
import { percent, plural } from "./format.js";

const SUBJECTS = "/v1/vision/subjects";
const KINDS = ["person", "animal", "vehicle", "building", "object"];

export function register() {
  const subjects = area();
  const refresh = () => subjects.load(() => listing(refresh));
  refresh();
  return [
    heading("Register", "The people, pets and things that the assistant knows"),
    h(".halves", card("Enrol", enrolment(refresh)), card("Try a check", trial())),
    card("Known", subjects),
  ];
}

function dropZone(label, multiple, take) {
  const input = h("input", { type: "file", accept: "image/*,.heic", multiple, ariaLabel: label });
  const zone = h("label.drop", input, icon("photo"), h("strong", label), h("small", "or click to choose"));
  const give = (files) => files.length && take([...files]);
  input.onchange = () => {
    give(input.files);
    input.value = "";
  };
  zone.ondragover = () => zone.classList.add("over");
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    zone.classList.remove("over");
    give(event.dataTransfer.files);
  };
  return zone;
}

function picture(blob, alt) {
  const src = URL.createObjectURL(blob);
  const release = () => URL.revokeObjectURL(src);
  return h("img", { src, alt, onload: release, onerror: release });
}

function enrolment(refresh) {
  let photos = [];
  const [previews, outcome] = [h(".row.crops"), area()];
  const choose = (files) =>
    fill(
      previews,
      (photos = files).map((file) => picture(file, file.name)),
    );
  const select = (name, label, values) =>
    h(
      "select",
      { name, ariaLabel: label },
      h("option", { value: "" }, label),
      values.map((value) => h("option", value)),
    );
  const form = h(
    "form.fields",
    dropZone("Drop photos to enrol", true, choose),
    previews,
    h(
      ".row",
      h("input.grow", {
        name: "name",
        placeholder: "Name",
        ariaLabel: "Name",
        required: true,
        autocomplete: "off",
      }),
      select("kind", "Kind", KINDS),
      select("scope", "Scope", ["private", "public"]),
    ),
    h(
      ".row",
      h("input.grow", {
        name: "face",
        type: "number",
        min: 1,
        placeholder: "Which face, from the left",
        ariaLabel: "Which face",
      }),
      h("button.primary", "Enrol"),
    ),
    h("small", "A new name is a private person unless you choose otherwise."),
  );
  const enrol = async () => {
    if (!photos.length) throw new Error("Drop at least one photo first.");
    const [sent, body] = [photos, new FormData()];
    for (const [name, value] of new FormData(form)) if (value) body.append(name, value);
    for (const photo of sent) body.append("files", photo);
    const { subject, added, refused, warnings } = await call("POST", SUBJECTS, body);
    form.reset();
    choose([]);
    refresh();
    const remarks = [...refused, ...warnings].map(({ image, message }) =>
      h("p.caution", `${sent[image].name}: ${message}`),
    );
    return [h("p.success", `${subject.name} has ${plural(added, "new reference")}.`), remarks];
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    fill(outcome).load(enrol);
  };
  return [form, outcome];
}

function trial() {
  const outcome = area();
  const check = async (photo) => {
    const { hits, regions } = await call("POST", "/v1/vision/check?boxes=true", photo);
    const verdicts = hits.map((hit) =>
      pill(
        hit.confidence === "certain" ? "good" : "warn",
        `${hit.name} · ${hit.confidence} · ${hit.score.toFixed(2)}`,
      ),
    );
    return [
      h("figure", picture(photo, "This browser cannot show the photo."), regions.map(box)),
      h(".row", verdicts.length ? verdicts : pill("", "nobody and nothing known")),
    ];
  };
  return [
    dropZone("Drop a photo to check", false, ([photo]) => fill(outcome).load(() => check(photo))),
    outcome,
  ];
}

function box({ box: [left, top, right, bottom], hit }) {
  const style = {
    left: percent(left),
    top: percent(top),
    width: percent(right - left),
    height: percent(bottom - top),
  };
  return h(`.box.${hit?.confidence ?? ""}`, { style }, h("span", hit?.name ?? "unknown"));
}

async function listing(refresh) {
  const { subjects } = await get(SUBJECTS);
  if (!subjects.length)
    return empty(
      "register",
      "Nobody is enrolled",
      "Drop a few photos above. They stay on your own machines.",
    );
  return h(
    "ul.list",
    subjects.map((subject) => entry(subject, refresh)),
  );
}

function entry({ name, kind, scope, references }, refresh) {
  const path = `${SUBJECTS}/${encodeURIComponent(name)}`;
  const crops = area(".row.crops");
  const crop = async ({ id }) => picture(await (await request("GET", `${path}/references/${id}`)).blob(), "");
  const forget = async () => {
    if (confirm(`Forget ${name} and delete all references?`)) await call("DELETE", path).then(refresh);
  };
  const row = h(
    "li",
    h(".grow", stacked(name, `${kind} · ${scope} · ${plural(references.length, "reference")}`)),
    h(".row", crops, action(".quiet", "Forget", forget)),
  );
  // Each picture is a job for the vision worker, so a long list asks only for those in view.
  return whenSeen(row, () => crops.load(() => Promise.all(references.slice(0, 3).map(crop))));
}
