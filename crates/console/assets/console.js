// This script keeps what was typed when a form is refused, previews a table before it is imported,
// and drives a batch to its end. The only markup that it inserts is the server's.
"use strict";

async function send(url, form, submitter, more = {}) {
  const fields = new FormData(form, submitter);
  for (const [name, value] of Object.entries(more)) fields.set(name, value);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  return fetch(url, { method: "POST", body, headers: { "x-inline": "1" } });
}

async function showRefusal(form, response) {
  const place = form.appendChild(document.createElement("div"));
  place.className = "refusal";
  if (response?.headers.get("content-type")?.startsWith("text/html")) {
    place.innerHTML = await response.text();
  } else {
    place.className += " alert bad";
    place.role = "alert";
    place.textContent = document.body.dataset.offline;
  }
  place.scrollIntoView({ block: "nearest" });
}

// The form stays busy until the next page shows, so that a second press sends nothing.
function leave(url) {
  location.assign(url);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

async function submit(form, submitter) {
  const response = await send(form.getAttribute("action"), form, submitter);
  if (!response.ok) return showRefusal(form, response);
  return leave(response.headers.get("location"));
}

async function investigate(form) {
  const [progress, output] = [form.querySelector("progress"), form.querySelector("output")];
  const failures = [];
  let [done, cursor] = [0, ""];
  progress.hidden = false;
  while (cursor !== null) {
    const response = await send(form.getAttribute("action"), form, null, { cursor });
    if (!response.ok) return showRefusal(form, response);
    const batch = await response.json();
    failures.push(...batch.failures);
    [done, cursor] = [done + batch.done, batch.cursor];
    if (progress.hasAttribute("max")) progress.value = done + failures.length;
    output.textContent = form.dataset.batch.replace("#done", done).replace("#failed", failures.length);
  }
  progress.hidden = true;
  if (failures.length === 0) return leave("/console?done=investigated");
  output.textContent += "\n" + failures.slice(0, 20).join("\n");
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  form.querySelector(".refusal")?.remove();
  try {
    await ("batch" in form.dataset ? investigate(form) : submit(form, event.submitter));
  } catch {
    await showRefusal(form);
  }
  form.ariaBusy = "false";
});

let latestPreview = 0;
async function preview({ target, type }) {
  const [form, place] = [target.form, document.getElementById("preview")];
  if (!form?.dataset.preview || !form.elements.file.files.length) return;
  // A mapping belongs to one file and one rulebook.
  if (type === "change" && ["file", "rulebook"].includes(target.name)) place.replaceChildren();
  const mine = ++latestPreview;
  form.querySelector(".refusal")?.remove();
  const response = await send(form.dataset.preview, form).catch(() => null);
  const markup = response?.ok && (await response.text());
  if (mine !== latestPreview) return;
  if (!response?.ok) return showRefusal(form, response);
  const focused = document.activeElement.id;
  place.innerHTML = markup;
  document.getElementById(focused)?.focus();
}
document.addEventListener("change", preview);
// Choosing the same file again, after correcting it, counts as cancelling.
document.addEventListener("cancel", preview);
