// Refuses a file that is too large before it is sent.
const input = document.getElementById("file");

input?.addEventListener("change", () => {
  input.setCustomValidity(input.files[0]?.size > Number(input.dataset.maxBytes) ? input.dataset.tooLarge : "");
  if (input.files.length) input.reportValidity();
});
