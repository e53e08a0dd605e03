// Follows indexing while it is under way, and then shows the new list. Nothing typed is disturbed.

const PAUSE_MS = 1000;
const progress = document.getElementById("progress");

function load(address, use) {
  // Unlike fetch, this parses the page with no string passing through a sink that Trusted Types guard.
  const request = new XMLHttpRequest();
  request.open("GET", address);
  request.responseType = "document";
  request.onloadend = () => (request.status === 200 ? use(request.response) : setTimeout(poll, 5 * PAUSE_MS));
  request.send();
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
    else load(location.href, (whole) => update("entries", whole));
  });
}

if (progress?.dataset.poll) setTimeout(poll, PAUSE_MS);
