"use strict";
// The page shows the chosen clusters, or else the groups that are fused at the slider's λ.
// Text from the data goes in through textContent, or escaped for Plotly; never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { levels, palette, names, labels, grid } = data;
const INK = "#404040", PALE = "#b8b8b8", FAINT = "#e2e2e2";
const CONFIG = { responsive: true, displaylogo: false, modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "toImage"]] };
const slider = byId("slider");

const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const count = (n) => n.toLocaleString("en");
const digits = (x) => String(Number(x.toPrecision(4)));
const shade = (label) => (label < 0 ? PALE : palette[label % palette.length]);
const clusterName = (label) => (label < 0 ? "no cluster" : `cluster ${label}`);
const placed = (steps, axis) => steps.map((t) => (t === null ? t : grid.origin[axis] + t * grid.step[axis]));
const trace = ([x, y], style) => ({ x: placed(x, 0), y: placed(y, 1), hoverinfo: "skip", ...style });
const hovering = (rows) => ({
  hovertext: rows.map((i) => `${plain(names[i])}<br>${clusterName(labels[i])}`),
  hoverinfo: "text",
});

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

/** Fill a section with a table, and return the first cell of each row. */
function fill(id, { title, columns, rows }, colors = []) {
  const section = byId(id);
  section.replaceChildren();
  add(section, "h2", title);
  if (!rows.length) return [];
  const table = add(section, "table");
  const lines = [columns.map((name) => name.replaceAll("_", " ").replace("lam", "λ")), ...rows];
  return lines.map((cells, i) => {
    const line = add(table, "tr");
    cells.forEach((cell, k) => {
      add(line, i ? "td" : "th", cell).className = ["feature", "such as"].includes(columns[k]) ? "words" : "";
    });
    if (colors[i - 1]) {
      const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
      swatch.style.background = colors[i - 1];
      line.firstChild.prepend(swatch);
    }
    return line.firstChild;
  }).slice(1);
}

/** The centroids' tracks, without steps too short to see; ends[k] counts the points up to level k. */
function tracks() {
  const [x, y] = data.points.map((each) => [...each]), lines = [[], []], ends = [];
  for (const { parts, centers } of levels) {
    const seen = new Set();
    parts.forEach((part, i) => {
      const [toX, toY] = [centers[0][part], centers[1][part]], step = `${x[i]} ${y[i]} ${part}`;
      if (Math.hypot(toX - x[i], toY - y[i]) < grid.size / 150) return;
      if (!seen.has(step)) {
        lines[0].push(x[i], toX, null);
        lines[1].push(y[i], toY, null);
      }
      seen.add(step);
      [x[i], y[i]] = [toX, toY];
    });
    ends.push(lines[0].length);
  }
  return { lines, ends };
}

/** The largest group of each chosen cluster keeps its colour, and other groups take spare ones. */
function groupColors({ groups }) {
  const spare = palette.slice(data.summary.rows.length), taken = new Set([-1]);
  return groups.map(([, , label]) => {
    const isFirst = !taken.has(label);
    taken.add(label);
    return isFirst ? shade(label) : (spare.shift() ?? PALE);
  });
}

function layout(xaxis, yaxis, rest) {
  const axis = { zeroline: false, showgrid: false, showline: true, ticks: "outside" };
  return {
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    margin: { l: 60, r: 10, t: 10, b: 45 },
    showlegend: false,
    hovermode: "closest",
    uirevision: "keep the zoom",
    ...rest,
  };
}

function drawPath(k, colors, isChosen) {
  const { centers, sizes, parts } = levels[k], { lines, ends } = track;
  const part = (from, to, color) =>
    trace(lines.map((each) => each.slice(from, to)), { mode: "lines", line: { color, width: 1 } });
  const total = sizes.reduce((a, b) => a + b), ofPart = [];
  parts.forEach((each, i) => (ofPart[each] = colors[i]));
  const fused = sizes.flatMap((size, each) => (size > Math.max(1, total / (isChosen ? 50 : 1000)) ? [each] : []));
  const traces = [
    part(ends[k], undefined, FAINT),
    part(0, ends[k], "rgba(64, 64, 64, 0.3)"),
    trace(data.points, {
      mode: "markers",
      marker: { color: colors, size: names.length > 400 ? 5 : 7, opacity: 0.8 },
      ...hovering([...names.keys()]),
    }),
    trace(centers.map((each) => fused.map((g) => each[g])), {
      mode: "markers",
      marker: {
        color: fused.map((g) => ofPart[g]),
        size: fused.map((g) => 4 + 26 * Math.sqrt(sizes[g] / total)),
        line: { color: INK, width: 1.5 },
        opacity: 1,
      },
    }),
  ];
  const [xaxis, yaxis] = data.axes.map((name) => ({ title: { text: plain(name) } }));
  Plotly.react("path", traces, layout(xaxis, { ...yaxis, scaleanchor: data.sameScale && "x" }), CONFIG);
}

function drawTree(k, colors, isChosen) {
  const heights = [...data.merges.map((merge) => merge[2]), data.cut].filter((h) => h > 0);
  const foot = Math.min(...heights, levels.at(-1).height) / 1.5, lam = Math.max(levels[k].height, foot);
  const nodes = [], branches = new Map();
  data.order.forEach((leaf, x) => (nodes[leaf] = { x, y: foot, color: colors[data.leaves[leaf]] }));
  for (const [a, b, height] of data.merges) {
    const [left, right, y] = [nodes[a], nodes[b], Math.max(height, foot)];
    const isOne = left.color === right.color && (isChosen || height <= levels[k].lam);
    nodes.push({ x: (left.x + right.x) / 2, y, color: isOne ? left.color : INK });
    for (const child of [left, right]) {
      if (!branches.has(child.color)) branches.set(child.color, { x: [], y: [] });
      branches.get(child.color).x.push(child.x, child.x, nodes.at(-1).x, null);
      branches.get(child.color).y.push(child.y, y, y, null);
    }
  }
  const rows = data.order.map((leaf) => data.leaves[leaf]);
  const traces = [...branches].map(([color, line]) => ({ ...line, mode: "lines", line: { color, width: 1.2 }, hoverinfo: "skip" }));
  traces.push({
    x: [...rows.keys()],
    y: rows.map(() => foot),
    mode: "markers",
    marker: { color: rows.map((i) => colors[i]), symbol: "square", size: 6 },
    ...hovering(rows),
  });
  const line = { type: "line", xref: "paper", x0: 0, x1: 1, y0: lam, y1: lam, line: { color: "#c2185b", width: 1.5, dash: "dash" } };
  const dtick = Math.ceil(Math.log10(Math.max(...heights, 10 * foot) / foot) / 6);
  const yaxis = { type: "log", title: { text: "λ" }, exponentformat: "power", dtick };
  Plotly.react("tree", traces, layout({ visible: false }, yaxis, { shapes: [line] }), CONFIG);
}

function show(k, isChosen) {
  const level = levels[k], { groups, parts } = level, shades = groupColors(level);
  const ofPart = new Map(groups.map(([part], g) => [part, shades[g]]));
  const colors = isChosen ? labels.map(shade) : parts.map((part) => ofPart.get(part) ?? PALE);
  const gap = level.gap ? `relative duality gap ${level.gap}` : "no gap was computed here";
  slider.value = k;
  byId("reset").disabled = isChosen;
  byId("state").textContent = isChosen
    ? `The chosen clusters, cut up to λ = ${digits(level.lam)}; ${gap}. Move the slider to follow the path.`
    : `λ = ${digits(level.lam)}: ${count(level.count)} group${level.count > 1 ? "s" : ""}; ${gap}.`;
  drawPath(k, colors, isChosen);
  drawTree(k, colors, isChosen);
  if (isChosen) return fill("clusters", { ...data.summary, title: "The chosen clusters" }, clusterColors(data.summary));
  const rows = groups.map(([part, size, label, held], g) => [
    String.fromCharCode(65 + g), // letters, as numbers are the clusters'
    count(size),
    `${Math.floor((100 * held) / size)}% in ${clusterName(label)}`,
    names.filter((_, i) => parts[i] === part).slice(0, 2).join(", "),
  ]);
  const which = level.count === groups.length ? "The groups" : groups.length ? "The largest groups" : "Nothing is fused";
  const title = `${which} at λ = ${digits(level.lam)}`;
  fill("clusters", { title, columns: ["group", "rows", "of which", "such as"], rows }, shades);
}

const track = tracks();
const clusterColors = ({ rows }) => rows.map(([label]) => shade(Number(label)));
const nearest = (lam) => levels.reduce((best, each, k) => (Math.abs(each.lam - lam) < Math.abs(levels[best].lam - lam) ? k : best), 0);

byId("heading").textContent = data.heading;
byId("sampled").textContent = data.sampled;
data.remarks.forEach((remark) => add(byId("remarks"), "p", remark));
if (data.notes.length) add(byId("notes"), "h2", "How the data were read");
data.notes.forEach((note) => add(byId("notes"), "p", note));
fill("explanation", data.explanation, clusterColors(data.explanation));
fill("candidates", data.candidates).forEach((cell, i) => {
  const [k, , lam] = data.candidates.rows[i];
  cell.textContent = "";
  Object.assign(add(cell, "button", k), { title: "Go to the highest λ of this cut", onclick: () => show(nearest(Number(lam)), false) });
});
slider.max = levels.length - 1;
let frame;
slider.oninput = () => {
  cancelAnimationFrame(frame); // a drag makes more events than can be drawn
  frame = requestAnimationFrame(() => show(Number(slider.value), false));
};
byId("reset").onclick = () => show(nearest(data.cut), true);
byId("reset").onclick();
