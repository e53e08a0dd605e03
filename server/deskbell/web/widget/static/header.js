// The title bar and its menu: new conversation, download, delete.
import { button, el, icon, iconButton } from "./dom.js";

export function header({ title, strings, look = {} }, base, { restart, erase, transcript, close }) {
  const avatar = el("div", { class: "avatar" }, icon("bell"));
  if (look.logo) {
    const logo = el("img", { alt: "", src: base + look.logo, onload: () => avatar.replaceChildren(logo) });
  }

  const menu = el("div", { class: "menu", hidden: "" });
  const more = iconButton("more", strings.menu, () => toggle(menu.hidden));
  const item = (label, action, className) =>
    button(label, () => {
      toggle(false);
      more.focus();
      action();
    }, className);

  function toggle(open) {
    menu.hidden = !open;
    more.ariaExpanded = open;
    if (open) menu.replaceChildren(item(strings.download, download), button(strings.delete, askToDelete));
  }

  function askToDelete() {
    const sure = item(strings.delete_confirm, erase, "danger");
    menu.append(sure);
    sure.focus();
    sure.previousSibling.remove();
  }

  async function download() {
    const messages = await transcript();
    if (!messages) return;
    const lines = messages.map(({ role, text, file_name: file }) => `${strings[role]}\n${text}${file ? `\n[${file}]` : ""}`);
    const href = URL.createObjectURL(new Blob([[title, ...lines].join("\n\n"), "\n"], { type: "text/plain;charset=utf-8" }));
    el("a", { href, download: `chat-${new Date().toISOString().slice(0, 10)}.txt` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  const options = el("div", {
    onkeydown(event) {
      if (event.key !== "Escape" || menu.hidden) return;
      event.preventDefault();
      event.stopPropagation();
      toggle(false);
      more.focus();
    },
    onfocusout: ({ relatedTarget }) => relatedTarget && !options.contains(relatedTarget) && toggle(false),
  }, more, menu);
  document.addEventListener("pointerdown", (event) => event.composedPath().includes(options) || toggle(false));
  toggle(false);

  return el(
    "div",
    { class: "header" },
    avatar,
    el("div", { class: "names" }, el("h2", { dir: "auto" }, title), el("p", {}, strings.bot)),
    iconButton("restart", strings.restart, restart),
    options,
    close && iconButton("close", strings.close, close),
  );
}
