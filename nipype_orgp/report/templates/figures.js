// Each figure's downloads, made from the page's own image, and the names of its dots.
(() => {
  const add = (parent, tag, properties) => parent.appendChild(Object.assign(document.createElement(tag), properties));
  const CSS_DPI = 96, PRINT_DPI = 300, REACH = 14;

  function png(image, zoom) {
    const canvas = document.createElement("canvas");
    [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight].map((size) => Math.round(zoom * size));
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.toDataURL();
  }

  for (const figure of document.querySelectorAll("figure[data-file]")) {
    const image = figure.querySelector("img"), vector = image.src.startsWith("data:image/svg");
    const row = add(figure.querySelector("figcaption"), "span", { className: "downloads screen", textContent: "Download" });
    for (const format of vector ? ["SVG", "PNG"] : ["PNG"]) {
      const onclick = () => Object.assign(document.createElement("a"), {
        download: `${figure.dataset.file}.${format.toLowerCase()}`,
        href: format === "SVG" ? image.src : png(image, vector ? PRINT_DPI / CSS_DPI : 1),
      }).click();
      add(row, "button", { className: "link", textContent: format, ariaLabel: `Download ${image.alt} as ${format}`, onclick });
    }
  }

  for (const plot of document.querySelectorAll("[data-dots]")) {
    const dots = JSON.parse(plot.dataset.dots);
    const ring = add(plot, "i", { className: "ring screen", hidden: true });
    const tip = add(plot, "span", { className: "tip screen", role: "status" });
    Object.assign(plot, { tabIndex: 0, role: "application", ariaLabel: "A dot for each person. The arrow keys step through them, and Enter finds one in the table." });
    let chosen = -1;

    function choose(index) {
      const [x, y, id, group, score] = dots[(chosen = index)] ?? [];
      ring.hidden = index < 0;
      plot.style.cursor = index < 0 ? "" : "pointer";
      tip.textContent = index < 0 ? "" : `${id}, ${group}: ${score.toFixed(2).replace("-", "\u2212")}`;
      for (const one of [ring, tip]) Object.assign(one.style, { left: `${100 * x}%`, top: `${100 * y}%` });
      tip.style.translate = `${-100 * x}% calc(-100% - 9px)`; // which keeps it inside the figure
    }
    function nearest(event) {
      const box = plot.getBoundingClientRect();
      const gaps = dots.map(([x, y]) => Math.hypot(box.left + x * box.width - event.clientX, box.top + y * box.height - event.clientY));
      return gaps.indexOf(Math.min(REACH, ...gaps));
    }
    const find = () => chosen >= 0 && dispatchEvent(new CustomEvent("find-person", { detail: dots[chosen][2] }));

    plot.addEventListener("pointermove", (event) => event.pointerType === "mouse" && choose(nearest(event)));
    plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && choose(-1));
    plot.addEventListener("blur", () => choose(-1));
    // On a touch screen the first tap names the dot, and the second follows it.
    plot.addEventListener("click", (event) => (nearest(event) === chosen ? find() : choose(nearest(event))));
    plot.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -10, ArrowDown: 10, Home: -Infinity, End: Infinity }[event.key];
      if (step) choose(Math.max(0, Math.min(dots.length - 1, chosen + step)));
      else if (event.key === "Enter") find();
      else return event.key === "Escape" && choose(-1);
      event.preventDefault();
    });
  }
})();
