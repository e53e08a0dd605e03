// Every form that changes something goes through here, so that typed text stays until the server has taken it.

const TYPED = "textarea, input:not([type]), input[type=text], input[type=file]";
const draftKey = (field) => `draft ${field.dataset.draft}`;
let isBusy = false;
let isHandingOver = false;

/** Sends the form from the page, and leaves the page only when there is an answer. */
async function send(form, submitter) {
  const { token, is_logged_in: isLoggedIn } = await (await ask(document.body.dataset.token)).json();
  if (!isLoggedIn && !("open" in form.dataset)) return warn(form, "logged-out");
  form.elements.csrf_token.value = token;
  const address = submitter?.hasAttribute("formaction") ? submitter.formAction : form.getAttribute("action") ?? "";
  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await ask(address, { method: "POST", body, headers: { "X-Form-Script": "1" } });
  if (response.status === 401) return warn(form, "logged-out");
  form.removeAttribute("data-unsaved");
  if (!response.ok || response.headers.get("Content-Type") !== "application/json") return handOver(form, submitter);
  const target = new URL((await response.json()).location, location.href);
  if (!submitter?.hasAttribute("data-keeps-drafts")) {
    for (const field of form.querySelectorAll("[data-draft]")) sessionStorage.removeItem(draftKey(field));
  }
  if (target.pathname + target.search !== location.pathname + location.search || !target.hash) return location.assign(target);
  history.replaceState(null, "", target);
  location.reload();
}

/** The answer is a page, such as the form with its faults. Only the browser can show that, and asking again changes nothing. */
function handOver(form, submitter) {
  isHandingOver = true;
  form.requestSubmit(submitter?.isConnected ? submitter : null);
  isHandingOver = false;
}

async function ask(address, options) {
  const response = await fetch(address, { signal: AbortSignal.timeout(options ? 600_000 : 15_000), ...options });
  if (response.status >= 500) throw new Error(response.statusText);
  return response;
}

/** An earlier warning stays until now: taking it away on the first click would move the page under the second. */
function warn(form, id) {
  for (const earlier of document.querySelectorAll("#logged-out, #unreachable")) earlier.hidden = true;
  const note = document.getElementById(id);
  (form.querySelector("[data-notes]") ?? form).append(note);
  note.hidden = false;
  note.scrollIntoView({ block: "nearest" });
  isBusy = false;
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post" || isHandingOver) return;
  if (isBusy) return event.preventDefault();
  isBusy = true;
  if ("plain" in form.dataset) return; // logging in or out has no text to lose
  event.preventDefault();
  send(form, submitter).catch(() => warn(form, "unreachable"));
});

// A field with data-draft outlives a reload and the page's other forms, but neither the tab nor a logout.
for (const field of document.querySelectorAll("[data-draft]")) field.value ||= sessionStorage.getItem(draftKey(field)) ?? "";
document.querySelector("#logout")?.addEventListener("click", () => sessionStorage.clear());

document.addEventListener("input", ({ target: field }) => {
  if (field.dataset.draft) sessionStorage.setItem(draftKey(field), field.value);
  else if (field.form?.method === "post" && !("plain" in field.form.dataset) && (field.matches(TYPED) || field.form.id === "draft")) {
    field.form.toggleAttribute("data-unsaved", true);
  }
});

addEventListener("beforeunload", (event) => {
  if (!document.querySelector("form[data-unsaved]")) return;
  event.preventDefault();
  isBusy = false; // the editor may stay
});

// A page that the browser brings back from its cache takes forms again.
addEventListener("pageshow", () => (isBusy = false));
