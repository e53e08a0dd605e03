// Keeps an editor's typing from being lost: by leaving the page, to an ended login, or to a server that is away.
const form = document.getElementById("draft");
const notes = { loggedOut: document.getElementById("logged-out"), unreachable: document.getElementById("unreachable") };
let isChecked = false;

form.addEventListener("input", () => form.toggleAttribute("data-unsaved", true));
addEventListener("beforeunload", (event) => form.hasAttribute("data-unsaved") && event.preventDefault());

// Unlike fetch, this can parse a page under Trusted Types.
function loadAgain() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", form.action);
    Object.assign(request, { responseType: "document", timeout: 15_000 });
    request.onloadend = () => resolve(request.status === 200 ? request.response : null);
    request.send();
  });
}

form.addEventListener("submit", async (event) => {
  if (isChecked) return;
  event.preventDefault();
  const page = await loadAgain();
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
