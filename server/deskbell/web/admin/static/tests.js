// Keeps the saved tests' results fresh while they run.
import { loadPage } from "./load.js";

const PAUSE_MS = 700;
const panel = document.getElementById("tests");

async function refresh() {
  const page = await loadPage(panel.dataset.results);
  if (!page) return setTimeout(refresh, 5 * PAUSE_MS);
  const fresh = page.getElementById("tests");
  if (!fresh) return location.reload(); // the login has ended
  for (const part of panel.querySelectorAll("[data-live]")) update(part, page.getElementById(part.id));
  if (fresh.dataset.results) setTimeout(refresh, PAUSE_MS);
}

function update(part, fresh) {
  if (!fresh) return part.remove();
  if (fresh.dataset.live === part.dataset.live) return;
  const hadFocus = part.contains(document.activeElement);
  part.replaceWith(fresh);
  if (hadFocus) (fresh.querySelector("a") ?? fresh).focus();
}

setTimeout(refresh, PAUSE_MS);
