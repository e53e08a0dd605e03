// A way to reach a person that needs no model, for when the assistant cannot answer.
import { el } from "./dom.js";

export function askStaff(view, send) {
  const { strings } = view;
  const contact = el("input", { "aria-label": strings.contact, placeholder: strings.contact, maxlength: 200, dir: "auto" });
  const problem = el("p", { class: "note", role: "status" });
  const onsubmit = (event) => {
    event.preventDefault();
    send({ contact: contact.value }).then(
      () => view.remove(form),
      ({ code }) => (problem.textContent = view.explain(code)),
    );
  };
  const form = el("form", { class: "comment ask-staff", onsubmit }, contact, el("button", { class: "pill" }, strings.ask_staff), problem);
  return form;
}
