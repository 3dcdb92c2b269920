// The zoomable raster. raster.py describes the data. Users' text only ever goes into textContent.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const { count, widest } = data;
const FATES = ["", "lost", "late"];
const LONGEST_SIDE = 16000; // of a canvas, in every browser
const READABLE = 18; // pixels a bit, at which digits are easy to read
const NEIGHBOURS = 3;

async function inflate(name) {
  if (!(name in data.columns)) return new Uint8Array();
  const bytes = Uint8Array.from(atob(data.columns[name]), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function numberAt(planes, row) {
  let value = 0;
  for (let at = row, scale = 1; at < planes.length; at += count, scale *= 256) value += planes[at] * scale;
  return value;
}

// Read from the planes, since a message may be too wide for a JavaScript number.
function bitAt(planes, row, power) {
  const at = (power >> 3) * count + row;
  return at < planes.length ? (planes[at] >> (power & 7)) & 1 : 0;
}

async function summed(name) {
  const planes = await inflate(name);
  const values = new Float64Array(count);
  for (let row = 0, value = 0; row < count; row++) {
    const gap = numberAt(planes, row);
    values[row] = value += gap % 2 ? -(gap - 1) / 2 : gap / 2;
  }
  return values;
}

const [width, fate, sent, flips, meaning, phraseBytes] = await Promise.all(
  ["width", "fate", "sent", "flips", "meaning", "phrases"].map(inflate),
);
const [message, wave, player] = await Promise.all(["index", "wave", "player"].map(summed));
const phrases = new TextDecoder().decode(phraseBytes).split("\n");

function digits(row, flipped) {
  if (data.fromDevices && fate[row]) return "?".repeat(width[row]);
  let text = "";
  for (let power = width[row] - 1; power >= 0; power--) {
    text += bitAt(sent, row, power) ^ (flipped ? bitAt(flips, row, power) : 0);
  }
  return text;
}

function describe(row) {
  const line = numberAt(meaning, row);
  const fault = FATES[fate[row] ?? 0] || (numberAt(flips, row) ? `arrived as ${digits(row, true)}` : "");
  const elsewhere = "meaning" in data.columns ? `see asyncsim inspect --message ${message[row]}` : "";
  return [message[row], wave[row], player[row], digits(row), fault, line ? JSON.parse(phrases[line - 1]) : elsewhere];
}

// The picture has a pixel for each bit; the view places it on the canvas.

const canvas = element("raster");
const context = canvas.getContext("2d");
const picture = document.createElement("canvas");
const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`).trim();
const view = { x: 0, y: 0, scale: 1, least: 1 };
const tallness = Math.min(widest, 2); // a bit's height over its width
let columns = 1;
let chosen = 0;

function paint() {
  picture.width = columns * widest;
  picture.height = Math.max(1, Math.ceil(count / columns));
  const image = new ImageData(picture.width, picture.height);
  const pixels = new Uint32Array(image.data.buffer);
  const [zero, one, lost, late, flipped] = ["zero", "one", "lost", "late", "flipped"].map((name) => {
    const channels = [...colour(name).slice(1).match(/../g), "ff"].map((hex) => parseInt(hex, 16));
    return new Uint32Array(Uint8Array.from(channels).buffer)[0];
  });
  for (let row = 0; row < count; row++) {
    const missing = fate.length && fate[row] && (fate[row] === 1 ? lost : late);
    for (let power = width[row] - 1, at = row * widest; power >= 0; power--, at++) {
      pixels[at] = missing || (bitAt(flips, row, power) ? flipped : bitAt(sent, row, power) ? one : zero);
    }
  }
  picture.getContext("2d").putImageData(image, 0, 0);
}

function cell(row) {
  const [across, down] = [view.scale * widest, view.scale * tallness];
  return [view.x + (row % columns) * across, view.y + Math.floor(row / columns) * down, across, down];
}

function rowAt(x, y) {
  const column = Math.floor((x - view.x) / (view.scale * widest));
  const row = Math.floor((y - view.y) / (view.scale * tallness)) * columns + column;
  return column >= 0 && column < columns && row >= 0 && row < count ? row : null;
}

function keepInView(offset, length, room) {
  return length <= room ? (room - length) / 2 : Math.min(0, Math.max(room - length, offset));
}

function draw() {
  const [w, h] = [canvas.clientWidth, canvas.clientHeight];
  const size = [picture.width * view.scale, picture.height * view.scale * tallness];
  view.x = keepInView(view.x, size[0], w);
  view.y = keepInView(view.y, size[1], h);
  [canvas.width, canvas.height] = [w * devicePixelRatio, h * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  context.imageSmoothingEnabled = view.scale < 2;
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, view.x, view.y, ...size);
  if (view.scale >= 6) drawCells(w, h);
  if (count) {
    const [x, y, across, down] = cell(chosen);
    const margin = Math.max(0, 5 - down / 2);
    context.strokeStyle = "#00a3ff";
    context.lineWidth = 3;
    context.strokeRect(x - margin, y - margin, across + 2 * margin, down + 2 * margin);
  }
  canvas.dataset.scale = view.scale;
}

function drawCells(w, h) {
  const [, , across, down] = cell(0);
  const [first, top] = [Math.max(0, Math.floor(-view.x / across)), Math.max(0, Math.floor(-view.y / down))];
  const inks = [colour("one"), colour("zero")];
  context.strokeStyle = "white";
  context.lineWidth = view.scale >= 12 ? 3 : 1;
  context.font = `${Math.min(view.scale * tallness * 0.6, view.scale * 0.8)}px monospace`;
  [context.textAlign, context.textBaseline] = ["center", "middle"];
  for (let line = top; line <= top + h / down + 1; line++) {
    for (let column = first; column < Math.min(columns, first + w / across + 1); column++) {
      const row = line * columns + column;
      if (row >= count) return;
      const [x, y] = cell(row);
      context.strokeRect(x, y, across, down);
      if (view.scale < 12) continue;
      [...digits(row)].forEach((digit, place) => {
        const dark = !fate[row] && (digit === "1" || bitAt(flips, row, width[row] - 1 - place));
        context.fillStyle = inks[dark ? 1 : 0];
        context.fillText(digit, x + (place + 0.5) * view.scale, y + down / 2);
      });
    }
  }
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const ratio = Math.min(4 * READABLE, Math.max(view.least, view.scale * factor)) / view.scale;
  Object.assign(view, { x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio, scale: view.scale * ratio });
  draw();
}

function fit() {
  const fitting = [canvas.clientWidth / picture.width, canvas.clientHeight / picture.height / tallness];
  view.scale = view.least = Math.min(2 * READABLE, ...fitting);
  draw();
}

function wrap(wanted) {
  const fewest = Math.max(1, Math.ceil(count / LONGEST_SIDE));
  columns = Math.min(Math.floor(LONGEST_SIDE / widest), Math.max(fewest, Math.round(wanted) || 1));
  element("columns").value = columns;
  paint();
  fit();
}

function choose(row, reveal) {
  chosen = Math.min(count - 1, Math.max(0, row));
  const first = Math.max(0, Math.min(chosen - NEIGHBOURS, count - 2 * NEIGHBOURS - 1));
  const body = element("messages");
  body.replaceChildren();
  for (let near = first; near < Math.min(count, first + 2 * NEIGHBOURS + 1); near++) {
    const line = body.insertRow();
    for (const text of describe(near)) line.insertCell().textContent = text;
    line.className = near === chosen ? "chosen" : "";
    line.onclick = () => choose(near, true);
  }
  if (reveal) {
    view.scale = Math.max(view.scale, READABLE);
    const [x, y, across, down] = cell(chosen);
    view.x += (canvas.clientWidth - across) / 2 - x;
    view.y += (canvas.clientHeight - down) / 2 - y;
  }
  draw();
}

function go(kind, number) {
  const row = { player, wave, message }[kind].indexOf(number);
  element("status").textContent = row < 0 ? `This page has no ${kind} ${number}.` : "";
  if (row >= 0) choose(row, true);
}

function followLink() {
  const link = location.hash.match(/^#(player|wave|message)=(\d+)$/);
  if (link) go(link[1], Number(link[2]));
}

let drag = null;
canvas.onpointerdown = (event) => {
  drag = { x: event.offsetX - view.x, y: event.offsetY - view.y, from: [event.offsetX, event.offsetY] };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = ({ offsetX, offsetY }) => {
  if (drag) {
    Object.assign(view, { x: offsetX - drag.x, y: offsetY - drag.y });
    return draw();
  }
  const row = rowAt(offsetX, offsetY);
  const [, itsWave, itsPlayer, ...words] = row === null ? [] : describe(row);
  const line = [`wave ${itsWave}, player ${itsPlayer}`, ...words.filter(Boolean)].join(" · ");
  element("status").textContent = row === null ? "" : line;
};
canvas.onpointerup = ({ offsetX, offsetY }) => {
  const still = drag && Math.hypot(offsetX - drag.from[0], offsetY - drag.from[1]) < 4;
  const row = rowAt(offsetX, offsetY);
  drag = null;
  if (still && row !== null) choose(row, false);
};
canvas.onpointercancel = () => (drag = null);
canvas.ondblclick = (event) => zoom(3, event.offsetX, event.offsetY);
canvas.onwheel = (event) => {
  if (event.deltaY > 0 && view.scale <= view.least * 1.001) return; // fully out: the page scrolls
  event.preventDefault();
  zoom(2 ** (-event.deltaY / (event.deltaMode ? 6 : 200)), event.offsetX, event.offsetY);
};
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
  event.preventDefault();
  if (step) choose(chosen + step, true);
  else zoom(factor);
};
element("in").onclick = () => zoom(2);
element("out").onclick = () => zoom(0.5);
element("fit").onclick = fit;
element("columns").onchange = (event) => wrap(event.target.valueAsNumber);
element("controls").onsubmit = (event) => {
  event.preventDefault();
  if (element("number").value) go(element("kind").value, element("number").valueAsNumber);
};
addEventListener("resize", () => (view.scale === view.least ? fit() : draw()));
addEventListener("hashchange", followLink);

wrap(data.perRow);
choose(0, false);
followLink();
document.body.dataset.ready = "yes";
