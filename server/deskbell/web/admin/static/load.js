const TIMEOUT_MS = 15_000;

/** A parsed page, or null if it cannot be had. Unlike fetch with DOMParser, this needs no Trusted Types policy. */
export function loadPage(address) {
  return new Promise((resolve) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: TIMEOUT_MS });
    request.onloadend = () => resolve(request.status === 200 ? request.response : null);
    request.open("GET", address);
    request.send();
  });
}
