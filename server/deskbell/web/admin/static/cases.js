// Keeps the saved tests' results fresh while they run.

const PAUSE_MS = 700;
const panel = document.getElementById("tests");

function refresh() {
  // Unlike fetch, this parses the page with no string passing through a sink that Trusted Types guard.
  const request = new XMLHttpRequest();
  request.open("GET", panel.dataset.results);
  request.responseType = "document";
  request.onloadend = () => {
    if (request.status !== 200) return setTimeout(refresh, 5 * PAUSE_MS);
    const fresh = request.response.getElementById("tests");
    if (!fresh) return location.reload(); // the login has ended
    for (const part of panel.querySelectorAll("[data-live]")) update(part, request.response.getElementById(part.id));
    if (fresh.dataset.results) setTimeout(refresh, PAUSE_MS);
  };
  request.send();
}

function update(part, fresh) {
  if (!fresh) return part.remove();
  if (fresh.dataset.live === part.dataset.live) return;
  const hadFocus = part.contains(document.activeElement);
  part.replaceWith(fresh);
  if (hadFocus) (fresh.querySelector("a") ?? fresh).focus();
}

setTimeout(refresh, PAUSE_MS);
