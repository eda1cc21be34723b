// Folded parts belong on paper too.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open], .screen)");
  folded.forEach((part) => (part.open = true));
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});

document.querySelectorAll(".scripted").forEach((one) => (one.hidden = false));

// What scrolls sideways takes the keyboard's focus, for the arrow keys.
const scrolling = new ResizeObserver((changes) => changes.forEach(({ target }) => {
  if (target.scrollWidth > target.clientWidth + 1) target.tabIndex = 0;
  else target.removeAttribute("tabindex");
}));
document.querySelectorAll(".scroll").forEach((one) => scrolling.observe(one));

document.getElementById("copy-methods").addEventListener("click", ({ target }) => {
  getSelection().selectAllChildren(document.getElementById("methods-text"));
  // Unlike navigator.clipboard, this also works on a page served without HTTPS.
  target.nextElementSibling.textContent = document.execCommand("copy") ? "Copied." : "Selected.";
});
