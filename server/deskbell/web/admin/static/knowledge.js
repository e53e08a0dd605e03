// Follows indexing while it is under way, and then shows the new list. Nothing typed is disturbed.
import { loadPage } from "./load.js";

const PAUSE_MS = 1000;
const progress = document.getElementById("progress");

async function load(address, use) {
  const page = await loadPage(address);
  if (page) use(page);
  else setTimeout(poll, 5 * PAUSE_MS);
}

function update(id, page) {
  const [part, fresh] = [document.getElementById(id), page.getElementById(id)];
  if (!fresh) location.reload(); // the login has ended, or the last page is gone
  else if (part.textContent !== fresh.textContent) part.replaceChildren(...fresh.childNodes);
  return fresh;
}

function poll() {
  load(progress.dataset.poll, (page) => {
    if (update("progress", page)?.dataset.poll) setTimeout(poll, PAUSE_MS);
    else load(location.href, (whole) => ["uploads", "entries"].forEach((id) => update(id, whole)));
  });
}

if (progress?.dataset.poll) setTimeout(poll, PAUSE_MS);
