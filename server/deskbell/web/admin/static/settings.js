// Keeps an editor's typing from being lost: by leaving the page, to an ended login, or to a server that is away.
import { loadPage } from "./load.js";

const form = document.getElementById("draft");
const notes = { loggedOut: document.getElementById("logged-out"), unreachable: document.getElementById("unreachable") };
let isChecked = false;

form.addEventListener("input", () => form.toggleAttribute("data-unsaved", true));
addEventListener("beforeunload", (event) => form.hasAttribute("data-unsaved") && event.preventDefault());

form.addEventListener("submit", async (event) => {
  if (isChecked) return;
  event.preventDefault();
  const page = await loadPage(form.action);
  const fresh = page?.getElementById("draft");
  notes.unreachable.hidden = Boolean(page);
  notes.loggedOut.hidden = !page || Boolean(fresh);
  if (!fresh) return;
  form.elements.csrf_token.value = fresh.elements.csrf_token.value; // a new login has a new one
  form.removeAttribute("data-unsaved");
  isChecked = true;
  form.requestSubmit(event.submitter);
  isChecked = false;
});
