// The server holds each request for a while, so this is no busy loop.
const timer = setTimeout(() => location.reload(), 2000);

// A reload would cut off a form that is being sent, so none may start or go on.
function stopReloading() {
  clearTimeout(timer);
  stop();
}
addEventListener("submit", stopReloading, { capture: true, once: true });
