// Served as /widget.js. It draws the button and loads the chat on first intent; until the chat is
// opened it uses no storage and calls no API. The server fills in SETTINGS.
(() => {
  const { version, defaultTheme, looks } = SETTINGS;
  const script = document.currentScript;
  const { theme = defaultTheme, inline, identity = null, preview } = script.dataset;
  const look = looks[theme] ?? looks[""];
  const base = new URL(".", script.src).href;
  const files = `${base}widget/${version}/`;
  const host = document.createElement("deskbell-chat");
  const root = host.attachShadow({ mode: "open" });
  const emit = (name, detail) => host.dispatchEvent(new CustomEvent(`deskbell:${name}`, { bubbles: true, detail }));

  // Constructed sheets need no style-src; !important on :host beats any rule of the page.
  const [sheet, panelSheet, themeSheet] = [0, 1, 2].map(() => new CSSStyleSheet());
  root.adoptedStyleSheets = [sheet, panelSheet, themeSheet];
  sheet.replaceSync(`
:host{all:initial!important;display:${inline ? "block!important;height:100%" : "contents"}!important}
:host::before,:host::after{display:none!important}
.deskbell{--accent:${look.color};--on-accent:${look.ink};font:.9375em/1.5 system-ui,sans-serif}
.floating{position:fixed;z-index:2147483647;inset:auto;bottom:20px;${look.position}:20px;margin:0;padding:0;border:0;background:none;overflow:visible}
.launcher{display:grid;place-items:center;width:58px;height:58px;padding:0;border:1px solid #fff4;border-radius:50%;background:var(--accent);color:var(--on-accent);box-shadow:0 6px 20px #0004;cursor:pointer}
.launcher:focus-visible{outline:3px solid #000;outline-offset:2px;box-shadow:0 0 0 7px #fff}
.launcher svg{width:28px;fill:none;stroke:currentColor;stroke-width:1.8;stroke-linecap:round;stroke-linejoin:round}
.failure{margin:0;padding:12px;border-radius:12px;background:#222;color:#fff}
.floating .failure{position:absolute;bottom:70px;${look.position}:0;width:220px}
@media print{.floating{display:none}}`);

  const create = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const frame = create("div", { className: `deskbell ${inline ? "inline" : "floating"} ${look.position}`, lang: look.language });
  const failure = create("p", { className: "failure", role: "alert", textContent: look.failed });
  const button = create("button", { className: "launcher", title: look.label, ariaLabel: look.label, ariaExpanded: "false", ariaHasPopup: "dialog" });
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-6l-5 4v-4H6a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3zM8 9h8M8 12.5h5");
  svg.append(path);
  button.append(svg);
  root.append(frame);

  const context = { base, files, theme, look, frame, button, panelSheet, emit, inline, identity, preview };
  let failures = 0;
  let panel;
  // Browsers remember a failed import, so another try needs another address.
  const load = () => import(`${files}panel.js${failures ? `?${failures}` : ""}`);
  const preload = () => load().catch(() => failures++);

  async function withPanel(action) {
    try {
      panel ??= load().then((module) => module.mount(context));
      await panel;
    } catch (error) {
      failures++;
      panel = null;
      frame.append(failure);
      return console.error("deskbell:", error);
    }
    failure.remove();
    return action(await panel);
  }

  const api = {
    open: () => withPanel((chat) => chat.open()),
    close: async () => panel && withPanel((chat) => chat.close()),
    send: (text) => withPanel((chat) => chat.send(text)),
    async identify(token) {
      context.identity = token;
      if (panel) await withPanel((chat) => chat.identify());
    },
  };
  Object.assign(host, api);
  if (!window.deskbell?.identify) window.deskbell = api;

  function start() {
    if (inline) {
      const place = document.querySelector(inline);
      if (!place) return console.error(`deskbell: data-inline="${inline}" matches no element.`);
      place.append(host);
      withPanel(() => {});
    } else {
      frame.append(button);
      document.body.append(host);
      // The top layer is out of reach of the page's transforms and clipping.
      frame.popover = "manual";
      frame.showPopover?.();
      button.onpointerenter = button.onfocus = preload;
      button.onclick = () => (button.ariaExpanded === "true" ? api.close() : api.open());
    }
    if (look.stylesheet) {
      fetch(base + look.stylesheet, { credentials: "omit" })
        .then(async (response) => themeSheet.replace(await response.text()))
        .catch(console.error);
    }
    emit("ready", api);
  }
  if (document.readyState === "loading") document.addEventListener("DOMContentLoaded", start);
  else start();
})();
