// A request searches only so far back. This follows its link until the page is full or the end is reached.
import { loadPage } from "./load.js";

const found = document.getElementById("found");
const progress = document.getElementById("progress");
let more = document.getElementById("more");

while (Number(more.dataset.missing)) {
  more.hidden = true;
  progress.textContent ||= more.dataset.busy;
  const address = new URL(more.querySelector("a").href);
  address.searchParams.set("most", more.dataset.missing);
  const older = await loadPage(address);
  const next = older?.getElementById("more");
  if (!next) break; // offline or logged out: the link is left to click
  found.append(...older.getElementById("found").children);
  more.replaceWith(next);
  more = next;
}
if (found.children.length) more.querySelector(".empty")?.remove();
more.hidden = false;
progress.textContent = "";
