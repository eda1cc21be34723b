// The rotatable cortex. It is rasterised here into a 2D canvas, so it needs no GPU, and the region
// under the pointer can be read from the same buffer that draws the borders.
(() => {
  const viewer = document.getElementById("viewer");
  const canvas = viewer.querySelector("canvas");
  const context = canvas.getContext("2d");
  if (!context) return; // the still figures stand in
  const data = JSON.parse(document.getElementById("surface-data").textContent);
  const readout = viewer.querySelector("output");
  const hint = readout.textContent;
  const NONE = 65535, SIDES = { L: "Left", R: "Right", LR: "Both" };
  // The side shown, then the turn about the vertical axis and the tilt, in degrees. 0, 0 looks from behind.
  const VIEWS = {
    left: ["L", 90, 0], "left-medial": ["L", -90, 0], right: ["R", -90, 0], "right-medial": ["R", 90, 0],
    above: ["LR", 0, 90], below: ["LR", 180, -90], both: ["LR", 90, 0],
  };
  let [sides, turn, tilt] = VIEWS.both, picked = new Uint16Array(), waiting = false;
  const view = viewer.querySelector("#view");
  const menus = ["#layer", "#measure"].map((id) => viewer.querySelector(id));
  const layer = () => data.layers[menus.map((menu) => menu.value).join(" ")];

  const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);

  function load(packed) {
    const xyz = unpack(packed.vertices, Int16Array), faces = unpack(packed.faces, Uint16Array);
    const normals = new Float32Array(xyz.length);
    for (let f = 0; f < faces.length; f += 3) {
      const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
      for (let k = 0; k < 3; k++) {
        const i = (k + 1) % 3, j = (k + 2) % 3;
        const n = (xyz[b + i] - xyz[a + i]) * (xyz[c + j] - xyz[a + j]) - (xyz[b + j] - xyz[a + j]) * (xyz[c + i] - xyz[a + i]);
        normals[a + k] += n; normals[b + k] += n; normals[c + k] += n;
      }
    }
    const reach = (axis) => xyz.reduce((most, value, i) => (i % 3 === axis ? Math.max(most, value) : most), 0);
    const shade = unpack(packed.shade, Uint8Array), regions = unpack(packed.regions, Uint16Array);
    return { xyz, faces, normals, shade, regions, halfWidth: reach(0), halfLength: reach(1) };
  }
  const meshes = { L: load(data.meshes.L), R: load(data.meshes.R) };

  // Each vertex's pixel, nearness and brightness, from its right-anterior-superior coordinates.
  function project(side, width, height) {
    const { xyz, normals, shade, halfWidth, halfLength } = meshes[side];
    const [c, s, ct, st] = [turn, tilt].flatMap((d) => [Math.cos((d * Math.PI) / 180), Math.sin((d * Math.PI) / 180)]);
    const right = [c, -s, 0], up = [s * st, c * st, ct], near = [-s * ct, -c * ct, st];
    const dot = (axis, v, i) => axis[0] * v[i] + axis[1] * v[i + 1] + axis[2] * v[i + 2];
    const shift = sides.length === 1 ? 0 : (side === "L" ? -1.03 : 1.03) * halfWidth;
    const scale = (0.44 * Math.min(width, height * (1 + 0.3 * Math.abs(ct)))) / halfLength;
    const [x, y, z, light] = [0, 0, 0, 0].map(() => new Float32Array(shade.length));
    for (let v = 0, i = 0; v < shade.length; v++, i += 3) {
      x[v] = width / 2 + scale * (dot(right, xyz, i) + shift * right[0]);
      y[v] = height / 2 - scale * (dot(up, xyz, i) + shift * up[0]);
      z[v] = dot(near, xyz, i) + shift * near[0];
      const facing = dot(near, normals, i) / Math.hypot(normals[i], normals[i + 1], normals[i + 2]);
      light[v] = (shade[v] / 255) * (0.76 + 0.24 * Math.max(facing, 0));
    }
    return { x, y, z, light };
  }

  function rasterise(side, width, height, depth, brightness) {
    const { faces, regions } = meshes[side], { x, y, z, light } = project(side, width, height);
    for (let f = 0; f < faces.length; f += 3) {
      const a = faces[f], b = faces[f + 1], c = faces[f + 2];
      const area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a]);
      if (area >= 0) continue; // faces away
      const x0 = Math.max(0, Math.ceil(Math.min(x[a], x[b], x[c]))), x1 = Math.min(width - 1, Math.max(x[a], x[b], x[c]));
      const y0 = Math.max(0, Math.ceil(Math.min(y[a], y[b], y[c]))), y1 = Math.min(height - 1, Math.max(y[a], y[b], y[c]));
      const ra = regions[a], rb = regions[b], rc = regions[c];
      for (let row = y0; row <= y1; row++) {
        for (let column = x0; column <= x1; column++) {
          const wb = ((column - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (row - y[a])) / area;
          const wc = ((x[b] - x[a]) * (row - y[a]) - (column - x[a]) * (y[b] - y[a])) / area;
          const wa = 1 - wb - wc, pixel = row * width + column;
          const nearness = wa * z[a] + wb * z[b] + wc * z[c];
          if (wa < -1e-4 || wb < -1e-4 || wc < -1e-4 || nearness <= depth[pixel]) continue;
          depth[pixel] = nearness;
          brightness[pixel] = wa * light[a] + wb * light[b] + wc * light[c];
          // The region with most weight takes the pixel, so colours never blend across a border.
          if (ra === rb) picked[pixel] = wc > 0.5 ? rc : ra;
          else if (ra === rc) picked[pixel] = wb > 0.5 ? rb : ra;
          else if (rb === rc) picked[pixel] = wa > 0.5 ? ra : rb;
          else picked[pixel] = wa > wb && wa > wc ? ra : wb > wc ? rb : rc;
        }
      }
    }
  }

  function draw() {
    waiting = false;
    if (!canvas.clientWidth) return;
    const width = Math.min(1200, 2 * canvas.clientWidth), height = Math.round(0.75 * width);
    const depth = new Float32Array(width * height).fill(-Infinity), brightness = new Float32Array(width * height);
    picked = new Uint16Array(width * height).fill(NONE);
    for (const side of sides) rasterise(side, width, height, depth, brightness);
    const image = new ImageData(width, height), rgba = image.data, { colours, absent, outlined } = layer();
    const reach = Math.ceil(width / 300), around = [reach, -reach, reach * width, -reach * width];
    for (let pixel = 0; pixel < picked.length; pixel++) {
      const region = picked[pixel];
      if (region === NONE) continue;
      const border = picked[pixel + 1] !== picked[pixel - 1] || picked[pixel + width] !== picked[pixel - width];
      const dot = (pixel % width) % (4 * reach) < reach && Math.floor(pixel / width) % (4 * reach) < reach;
      const heavy = outlined[region] && (dot || around.some((step) => picked[pixel + step] !== region));
      const hatch = absent[region] && (Math.floor(pixel / width) + (pixel % width)) % 12 < 2;
      const gain = brightness[pixel] * (heavy ? 0.2 : border ? 0.55 : hatch ? 0.75 : 1);
      for (let k = 0; k < 3; k++) rgba[4 * pixel + k] = colours[region][k] * gain;
      rgba[4 * pixel + 3] = 255;
    }
    Object.assign(canvas, { width, height });
    context.putImageData(image, 0, 0);
  }

  function redraw() {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  function direction() {
    if (Math.abs(tilt) > 45) return tilt > 0 ? "above" : "below";
    return ["behind", "the left", "the front", "the right"][Math.round(turn / 90) & 3];
  }

  function rotate(across, down) {
    turn -= across;
    tilt = Math.max(-90, Math.min(90, tilt + down));
    // The menu names the nearest view of the same sides, if one is near.
    const near = ([own, at, lean]) => own === sides && Math.abs(lean - tilt) < 25 && Math.cos(((at - turn) * Math.PI) / 180) > 0.9;
    view.value = Object.keys(VIEWS).find((name) => near(VIEWS[name])) ?? "turned";
    view.lastElementChild.textContent = `${SIDES[sides]}, from ${direction()}`;
    redraw();
  }

  let held = null;
  function point(event) {
    const zoom = canvas.width / canvas.clientWidth;
    const region = picked[Math.floor(event.offsetY * zoom) * canvas.width + Math.floor(event.offsetX * zoom)];
    readout.textContent = layer().texts[region] ?? hint;
  }
  canvas.addEventListener("pointerdown", (event) => {
    held = event;
    canvas.setPointerCapture(event.pointerId);
    point(event);
  });
  canvas.addEventListener("lostpointercapture", () => (held = null));
  canvas.addEventListener("pointermove", (event) => {
    if (!held) return point(event);
    rotate(0.5 * (event.clientX - held.clientX), 0.5 * (event.clientY - held.clientY));
    held = event;
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-10, 0], ArrowRight: [10, 0], ArrowUp: [0, -10], ArrowDown: [0, 10] }[event.key];
    if (!step) return;
    event.preventDefault();
    rotate(...step);
  });
  view.addEventListener("change", () => {
    [sides, turn, tilt] = VIEWS[view.value] ?? [sides, turn, tilt];
    redraw();
  });
  for (const menu of menus) menu.addEventListener("change", () => {
    const [low, , high] = viewer.querySelectorAll(".colour-bar span");
    [low.textContent, high.textContent] = layer().ends;
    readout.textContent = hint;
    redraw();
  });
  viewer.hidden = false;
  new ResizeObserver(redraw).observe(viewer);
})();
