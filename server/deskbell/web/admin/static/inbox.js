// Keeps the inbox and an open handover up to date.
import { loadPage } from "./load.js";

const LIVE_PARTS = ["inbox", "transcript", "handover-state", "handover-actions", "note-list"];
const byId = (id) => document.getElementById(id);

/** What reads the same stays in place, with its focus, selection and unfolded details. */
function update(part, fresh) {
  const [before, after] = [[...part.children], [...fresh.children]];
  for (const [index, child] of after.entries()) {
    if (!before[index]) part.append(child);
    else if (before[index].textContent !== child.textContent) before[index].replaceWith(child);
  }
  for (const child of before.slice(after.length)) child.remove();
}

function show(page) {
  const last = page.getElementById("transcript")?.dataset.last;
  const field = document.activeElement === byId("reply") ? byId("reply") : null;
  const top = field?.getBoundingClientRect().top;
  for (const id of LIVE_PARTS) {
    if (byId(id) && page.getElementById(id)) update(byId(id), page.getElementById(id));
  }
  update(document.querySelector(".bar nav"), page.querySelector(".bar nav"));
  if (field) scrollBy(0, field.getBoundingClientRect().top - top);
  if (last && last !== byId("transcript").dataset.last) {
    byId("transcript").dataset.last = last;
    byId("news").replaceChildren(byId("news").dataset.text);
  }
}

async function keepFresh({ id, dataset }) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, dataset.live * 1000));
    if (document.hidden) continue;
    const page = await loadPage(dataset.page ?? location.href);
    const isGood = Boolean(page?.getElementById(id)); // the login form has no such part
    byId("stale").hidden = isGood;
    if (isGood) show(page);
  }
}

const live = document.querySelector("#inbox, #handover-state[data-live]");
if (live) keepFresh(live);
