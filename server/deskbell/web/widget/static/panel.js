// Puts the chat together, as a dialog beside the launcher or in place on the page.
import { Api } from "./api.js";
import { Chat } from "./chat.js";
import { el } from "./dom.js";
import { header } from "./header.js";
import { View } from "./view.js";

const SMALL_SCREEN = "(max-width: 520px), (max-height: 520px)";

export async function mount(context) {
  const { frame, inline, button, emit } = context;
  const api = new Api(context.base, context.preview);
  const [description, css] = await Promise.all([describe(api, context), staticFile(context, "panel.css")]);
  // The launcher's colour may be a cached one, and is never a draft's.
  const { color, ink } = description.look ?? context.look;
  context.panelSheet.replaceSync(`.deskbell{--accent:${color};--on-accent:${ink}}${await css.text()}`);

  const view = new View(description, {
    send: (text, file) => chat.send(text, file),
    stop: () => chat.stop(),
    prepare: () => chat.prepare(),
  });
  const chat = new Chat(api, context, view);
  const bar = header(description, context.base, {
    restart() {
      chat.restart();
      view.focus();
    },
    erase: () => chat.erase(),
    transcript: () => chat.transcript(),
    close: !inline && close,
  });
  const attributes = { class: "panel", "aria-label": description.title, dir: description.direction ?? "ltr" };
  const panel = el(inline ? "section" : "dialog", attributes, bar, view.elements);
  frame.append(panel);

  const small = matchMedia(SMALL_SCREEN);
  function present() {
    // Filling the screen, it must be modal, or focus would wander off to a page nobody can see.
    panel.classList.toggle("full", small.matches);
    if (small.matches) panel.showModal();
    else panel.show();
    fitAboveKeyboard();
  }

  function fitAboveKeyboard() {
    const { height, offsetTop, scale } = visualViewport;
    if (scale > 1.01) return; // pinching to zoom must not reflow
    panel.style.setProperty("--height", `${height}px`);
    panel.style.setProperty("--top", `${offsetTop}px`);
  }

  function open() {
    if (!inline && !panel.open) {
      present();
      button.ariaExpanded = "true";
      emit("open");
    }
    view.focus();
  }

  function close() {
    if (inline || button.ariaExpanded !== "true") return;
    panel.close();
    button.ariaExpanded = "false";
    button.focus();
    emit("close");
  }

  // Typing here must not set off the page's keyboard shortcuts.
  for (const type of ["keydown", "keyup", "keypress"]) panel.addEventListener(type, (event) => event.stopPropagation());
  if (!inline) {
    for (const element of [panel, button]) {
      element.addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && close());
    }
    panel.addEventListener("close", () => panel.open || close()); // Android's back gesture
    visualViewport.addEventListener("resize", fitAboveKeyboard);
    visualViewport.addEventListener("scroll", fitAboveKeyboard);
    small.addEventListener("change", () => {
      if (!panel.open) return;
      panel.close();
      present();
      view.focus();
    });
  }

  const { problem } = description;
  if (problem) {
    for (const control of panel.querySelectorAll(".composer, .notice, .restart, .more")) control.remove();
    view.showProblem(problem);
    emit("error", { code: problem.code });
    return { open, close, identify() {}, send: () => open() ?? false };
  }
  chat.identify().then(() => description.offline && view.showProblem({ code: "offline" }));
  return {
    open,
    close,
    identify: () => chat.identify(),
    send(text) {
      open();
      return chat.send(String(text));
    },
  };
}

/** A page that may not use the theme still learns enough to say so in the theme's language. */
async function describe(api, context) {
  try {
    return await api.call("GET", `themes/${encodeURIComponent(context.theme)}`);
  } catch (problem) {
    if (problem.code !== "origin_not_allowed") throw problem; // the launcher says so, and can try again
    const strings = await (await staticFile(context, `${context.look.strings}.json`)).json();
    return { title: strings.title, strings, problem };
  }
}

async function staticFile({ files }, name) {
  const response = await fetch(files + name, { credentials: "omit" });
  if (!response.ok) throw new Error(`${name} answered ${response.status}`);
  return response;
}
