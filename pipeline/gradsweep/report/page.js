"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const BLUE = "#1f6fb2",
  RED = "#d1352b",
  GREY = "#777";
const COLOURS = [
  BLUE,
  "#e8850c",
  "#2a9d55",
  "#8d5bb9",
  "#17a5b8",
  "#8c564b",
  "#d665b0",
  "#a5a522",
  "#34495e",
  "#f2c200",
];
const VALLEY = [
  [0, "#fff8d6"],
  [0.35, "#a9dbb8"],
  [0.7, "#5aa5cb"],
  [1, "#35609f"],
];

// Plotly reads tags and templates in labels, so a name from the table is escaped first.
const text = (name) =>
  name.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;").replace(/%\{/g, "%&#123;");
const show = (x, digits = 5) =>
  x === null
    ? "∞"
    : Number(x.toPrecision(digits)).toLocaleString("en", {
        maximumSignificantDigits: digits,
        notation: x && (Math.abs(x) < 1e-4 || Math.abs(x) >= 1e12) ? "scientific" : "standard",
      });
const colour = (i) => COLOURS[i % COLOURS.length];
const ends = (values) => [values[0], values.at(-1)];
const axis = (title, more = {}) => ({ title: { text: text(title) }, zeroline: false, automargin: true, ...more });
const line = (x, y, color, more = {}) => ({ x, y, mode: "lines", line: { color, width: 2 }, ...more });
const dots = (x, y, color, more = {}) => ({ x, y, mode: "markers", marker: { color, size: 6, opacity: 0.6 }, ...more });
const dashed = (x, y) => ({
  x,
  y,
  mode: "lines",
  line: { color: GREY, dash: "dash", width: 1 },
  showlegend: false,
  hoverinfo: "skip",
});
const logIfWide = (costs) =>
  Math.min(...costs) > 0 && Math.max(...costs) > 20 * Math.min(...costs) ? { type: "log" } : {};

function draw(id, title, traces, xaxis, yaxis, more = {}) {
  $(id).style.display = "block";
  const layout = {
    title: { text: text(title), font: { size: 15 } },
    xaxis,
    yaxis,
    showlegend: false,
    uirevision: id,
    hovermode: "closest",
    margin: { l: 60, r: 20, t: 44, b: 50 },
    font: { family: getComputedStyle(document.body).fontFamily },
    ...more,
  };
  return Plotly.react(id, traces, layout, {
    responsive: true,
    displaylogo: false,
    showSendToCloud: false,
    displayModeBar: false,
  });
}

function draw3d(id, title, traces, xaxis, yaxis, zaxis) {
  const scene = {
    xaxis,
    yaxis,
    zaxis,
    aspectmode: "manual",
    aspectratio: { x: 1, y: 1, z: 0.7 },
    camera: { eye: { x: 1.2, y: -1.35, z: 0.8 }, center: { x: 0, y: 0, z: -0.15 } },
  };
  return draw(id, title, traces, {}, {}, { scene, margin: { l: 0, r: 0, t: 44, b: 0 } });
}

const capped = ({ cost, ceiling }) =>
  ceiling === null ? cost : cost.map((row) => row.map((each) => Math.min(each ?? Infinity, ceiling)));

// Contours are spaced evenly in the root of the height above the lowest point, so a bowl gets evenly spaced rings.
function terrain(grid) {
  if (grid.y.length === 1) return [line(grid.x, grid.cost[0], BLUE), star(grid.lowest.x, grid.lowest.cost)];
  const z = capped(grid).map((row) => row.map((cost) => Math.sqrt(cost - grid.lowest.cost)));
  const rings = {
    type: "contour",
    x: grid.x,
    y: grid.y,
    z,
    customdata: grid.cost,
    colorscale: VALLEY,
    showscale: false,
    ncontours: 18,
    line: { width: 0.5, color: "rgba(0,0,0,0.25)" },
    hovertemplate: "cost %{customdata:.5g}<extra></extra>",
  };
  return [rings, star(grid.lowest.x, grid.lowest.y)];
}

function star(x, y) {
  return {
    x: [x],
    y: [y],
    mode: "markers",
    name: "lowest",
    marker: { symbol: "star", size: 15, color: "#ffd21f", line: { color: "#000", width: 1 } },
  };
}

// A path that leaves the grid is drawn up to its first point outside.
function inside(grid, [xs, ys = xs.map(() => 0)]) {
  const within = (i) =>
    xs[i] !== null && xs[i] >= grid.x[0] && xs[i] <= grid.x.at(-1) && ys[i] >= grid.y[0] && ys[i] <= grid.y.at(-1);
  const end = xs.findLastIndex((_, i) => within(i)) + 2;
  return [xs.slice(0, end), ys.slice(0, end)];
}

function trail([x, y], color, more = {}) {
  return {
    x,
    y,
    mode: "lines+markers",
    line: { color, width: 1.5 },
    marker: { size: x.map((_, i) => (i ? 4 : 9)), color, opacity: 1, line: { width: 0 } },
    ...more,
  };
}

function gridAxes(grid) {
  const [a, b] = data.landscape.axes;
  return [axis(a.name, { range: ends(grid.x) }), b ? axis(b.name, { range: ends(grid.y) }) : axis("cost")];
}

function drawFit(weights) {
  const { dimensions, mesh, y, logShift, threshold, isPartial, unit } = data.landscape;
  const [a, b] = dimensions,
    classes = data.classes;
  const logits = mesh.map((row) => weights.map((w) => row.reduce((sum, x, j) => sum + x * w[j], w.at(-1))));
  const along = (d) =>
    axis(d.name, d.ticks.length ? { tickvals: d.mesh, ticktext: d.ticks.map(text) } : { range: ends(d.mesh) });
  const rows = (values) => b.mesh.map((_, i) => values.slice(i * a.mesh.length, (i + 1) * a.mesh.length));
  const spread = (d, salt) => d.points.map((p, i) => (d.ticks.length ? p + 0.3 * (((i * salt) % 1) - 0.5) : p));
  const held = isPartial ? ", other columns held at their means" : "";
  const [xs, ys] = [spread(a, 0.618), b && spread(b, 0.755)];
  if (!classes.length) {
    const fitted = logits.map(([z]) => (logShift === null ? z : Math.exp(z) - logShift));
    // Dividing a row by the other columns' effects can throw a few very far.
    const sorted = [...y].sort((p, q) => p - q),
      high = sorted[Math.ceil((y.length - 1) * (logShift !== null && isPartial ? 0.98 : 1))],
      margin = 0.15 * (high - sorted[0]),
      range = [sorted[0] - margin, high + margin];
    if (!b)
      return draw(
        "fit",
        "The data and the model" + held,
        [dots(xs, y, BLUE), line(a.mesh, fitted, RED)],
        along(a),
        axis(data.target + unit, { range }),
      );
    const plane = {
      type: "surface",
      x: a.mesh,
      y: b.mesh,
      z: rows(fitted),
      opacity: 0.55,
      showscale: false,
      colorscale: [
        [0, RED],
        [1, RED],
      ],
    };
    const cloud = { type: "scatter3d", mode: "markers", x: xs, y: ys, z: y, marker: { size: 3, color: BLUE } };
    return draw3d(
      "fit",
      "The data and the fitted plane",
      [cloud, plane],
      along(a),
      along(b),
      axis(data.target + unit, { range }),
    );
  }
  const chances = logits.map((z) => {
    const all = z.length === 1 ? [0, z[0]] : z,
      top = Math.max(...all),
      odds = all.map((each) => Math.exp(each - top));
    const total = odds.reduce((sum, each) => sum + each);
    return odds.map((each) => each / total);
  });
  const byClass = (heights) =>
    classes.map((name, c) =>
      dots(
        xs.filter((_, i) => y[i] === c),
        heights.filter((_, i) => y[i] === c),
        colour(c),
        { name: text(name), legendgroup: c },
      ),
    );
  const legend = { showlegend: true };
  if (!b) {
    const isTwo = classes.length === 2;
    const curves = classes
      .map((_, c) =>
        line(
          a.mesh,
          chances.map((p) => p[c]),
          isTwo ? RED : colour(c),
          { showlegend: false },
        ),
      )
      .slice(isTwo ? 1 : 0);
    return draw(
      "fit",
      "The data and the probability",
      [...byClass(y.map((c) => (isTwo ? c : -0.04 * (c + 1)))), ...curves],
      along(a),
      axis("probability"),
      legend,
    );
  }
  const winners = chances.map((p) => (p.length === 2 ? Number(p[1] > threshold) : p.indexOf(Math.max(...p))));
  const colorscale = classes.map((_, c) => [c / (classes.length - 1), colour(c)]);
  const regions = {
    type: "heatmap",
    x: a.mesh,
    y: b.mesh,
    z: rows(winners),
    zmin: 0,
    zmax: classes.length - 1,
    colorscale,
    opacity: 0.18,
    showscale: false,
    hoverinfo: "skip",
  };
  const boundary = {
    type: "contour",
    x: a.mesh,
    y: b.mesh,
    z: rows(logits.map(([z]) => z - Math.log(threshold / (1 - threshold)))),
    showscale: false,
    showlegend: false,
    hoverinfo: "skip",
    contours: { start: 0, end: 0, coloring: "none" },
    line: { color: RED, width: 2 },
  };
  return draw(
    "fit",
    "The decision boundary" + held,
    [regions, ...(classes.length === 2 ? [boundary] : []), ...byClass(ys)],
    along(a),
    along(b),
    legend,
  );
}

function explore() {
  const { axes, grid, anchor, path, isHalfMse, holdsOthers, trainRows } = data.landscape;
  const spans = [grid.x, grid.y],
    ground = terrain(grid),
    [xaxis, yaxis] = gridAxes(grid),
    isFlat = axes.length === 1;
  const walked = axes.map((a) => path.map((weights) => weights[a.output][a.index]));
  const nearest = (values, x) =>
    values.reduce((best, v, i) => (Math.abs(v - x) < Math.abs(values[best] - x) ? i : best), 0);
  const height = (x, y) => grid.cost[nearest(grid.y, y)][nearest(grid.x, x)];
  const describe = (cost) => `cost ${show(cost, 7)}` + (isHalfMse && cost !== null ? `, MSE ${show(2 * cost, 7)}` : "");
  const marker = { color: RED, size: 13, line: { color: "#fff", width: 2 } };

  function update(weights, cost, steps) {
    const [x, y = 0] = axes.map((a) => weights[a.output][a.index]);
    [x, y].forEach((value, i) => {
      $(`value-${i}`).value = show(value);
    });
    $("readout").value = describe(cost);
    drawFit(weights);
    const slice = [
      line(grid.x, grid.cost[nearest(grid.y, y)], BLUE),
      { x: [x], y: [holdsOthers ? height(x, y) : cost], mode: "markers", marker },
    ];
    draw(
      "slice",
      "Cost against one weight" + (isFlat ? "" : `, at ${axes[1].name} = ${show(y, 3)}`),
      slice,
      { ...xaxis },
      axis("cost", Math.max(...slice[0].y) > (grid.ceiling ?? Infinity) ? { range: [0, grid.ceiling] } : {}),
    );
    if (isFlat) return;
    const sofar = trail(
      inside(
        grid,
        walked.map((each) => each.slice(0, steps + 1)),
      ),
      RED,
    );
    draw(
      "contours",
      "Contours of the cost, and the descent",
      [ground[0], sofar, { x: [x], y: [y], mode: "markers", marker }, ground[1]],
      { ...xaxis },
      { ...yaxis },
    );
  }

  function replay() {
    const at = Number($("replay").value);
    $("step").value = `step ${data.run.steps[at].toLocaleString("en")}`;
    axes.forEach((_, i) => {
      $(`slider-${i}`).value = nearest(spans[i], walked[i][at]);
    });
    update(path[at], data.run.costs[at], at);
  }

  function drag() {
    const weights = anchor.map((row) => [...row]),
      [i, j = 0] = axes.map((_, k) => Number($(`slider-${k}`).value));
    axes.forEach((a, k) => {
      weights[a.output][a.index] = spans[k][[i, j][k]];
    });
    $("step").value = "";
    update(weights, grid.cost[j][i], path.length);
  }

  $("explore").hidden = false;
  $("second").hidden = isFlat;
  axes.forEach((a, i) => {
    $(`name-${i}`).textContent = a.name;
    Object.assign($(`slider-${i}`), { max: spans[i].length - 1, oninput: drag });
  });
  Object.assign($("replay"), { max: path.length - 1, value: path.length - 1, oninput: replay });
  let timer = null;
  const pause = () => {
    clearInterval(timer);
    timer = null;
    $("play").textContent = "Play";
  };
  $("play").onclick = () => {
    if (timer) return pause();
    if (Number($("replay").value) === path.length - 1) $("replay").value = 0;
    replay();
    $("play").textContent = "Pause";
    timer = setInterval(
      () => {
        $("replay").stepUp();
        replay();
        if (Number($("replay").value) === path.length - 1) pause();
      },
      Math.max(60, 3000 / path.length),
    );
  };
  $("grid-text").textContent =
    `Exhaustive search over ${grid.x.length} × ${grid.y.length} points finds its lowest ${describe(grid.lowest.cost)} (★) at ` +
    axes.map((a, i) => `${a.name} = ${show([grid.lowest.x, grid.lowest.y][i], 6)}`).join(" and ") +
    "." +
    (holdsOthers
      ? " The other parameters are held at their fitted values; the descent moves them all, so its path here is a shadow of the whole."
      : "") +
    (grid.rows < trainRows
      ? ` The grid's costs are from a sample of ${grid.rows.toLocaleString("en")} of the ${trainRows.toLocaleString("en")} training rows.`
      : "");
  replay();
  if (isFlat) return;

  const [xs, ys] = inside(grid, walked),
    surface = capped(grid),
    top = surface.flat().reduce((a, b) => Math.max(a, b)),
    lift = 0.015 * (top - grid.lowest.cost);
  draw3d(
    "surface",
    "The cost surface (drag to turn)",
    [
      { type: "surface", x: grid.x, y: grid.y, z: surface, colorscale: VALLEY, showscale: false, opacity: 0.9 },
      {
        type: "scatter3d",
        mode: "lines+markers",
        x: xs,
        y: ys,
        z: xs.map((x, i) => Math.min(height(x, ys[i]), top) + lift),
        line: { color: RED, width: 5 },
        marker: { color: RED, size: 2.5 },
        name: "descent",
      },
      {
        type: "scatter3d",
        mode: "markers",
        x: [grid.lowest.x],
        y: [grid.lowest.y],
        z: [grid.lowest.cost + lift],
        marker: { color: "#ffb400", size: 6, symbol: "diamond" },
        name: "lowest",
      },
    ],
    { ...xaxis },
    { ...yaxis },
    axis("cost"),
  );
}

function scaling() {
  $("scaling").hidden = false;
  data.scaling.forEach(({ grid, path, steps, arrived, rate }, i) => {
    const title = `${["As in the table", "Standardised"][i]}: ${arrived ? "" : "more than "}${steps.toLocaleString("en")} step${steps === 1 ? "" : "s"} at rate ${show(rate, 2)}`;
    const [ground, lowest] = terrain(grid);
    const [xaxis, yaxis] = gridAxes(grid),
      isFlat = path.length === 1;
    const square = isFlat ? {} : { scaleanchor: "x", constrain: "domain" };
    draw(
      `scaling-${i}`,
      title,
      [ground, ...(isFlat ? [] : [trail(path, RED)]), lowest],
      { ...xaxis, constrain: "domain" },
      { ...yaxis, ...square },
    );
  });
}

// Steps are counted from 1 on a log axis, which has no room for 0.
const stepAxis = (last) =>
  last > 300 ? { shift: 1, axis: axis("step + 1", { type: "log" }) } : { shift: 0, axis: axis("step") };

function stepByStep() {
  const { steps, curve, weights } = data.run,
    { shift, axis: xaxis } = stepAxis(steps.at(-1)),
    x = steps.map((step) => step + shift),
    costs = curve[1],
    costSteps = curve[0].map((step) => step + shift);
  draw("cost-by-step", "Cost", [line(costSteps, costs, BLUE)], { ...xaxis }, axis("cost", logIfWide(costs)));
  const traces = weights.map((w, i) =>
    line(x, w.values, "", {
      name: text(w.name.slice(0, 30)),
      line: w.isIntercept ? { color: "#000", dash: "dash" } : { color: colour(i) },
    }),
  );
  draw("weights-by-step", "The largest weights, and the intercept", traces, { ...xaxis }, axis("in scaled units"), {
    showlegend: true,
  });
}

function sweep() {
  $("sweep").hidden = false;
  const runs = data.sweep,
    { shift, axis: xaxis } = stepAxis(Math.max(...runs.map((run) => run.steps.at(-1))));
  const style = (run, i) => ({
    name: text(run.name),
    hoverlabel: { namelength: -1 },
    line: run.outcome === "diverged" ? { color: RED, dash: "dot", width: 1.5 } : { color: colour(i), width: 1.5 },
  });
  const costs = runs.flatMap((run) => run.costs).filter((cost) => cost > 0),
    top = Math.max(...runs.map((run) => run.costs[0]));
  const range = [
    Math.log10(Math.max(Math.min(...costs), top * 1e-16) / 1.3),
    Math.log10(Math.min(Math.max(...costs) * 1.3, top * 30)),
  ];
  draw(
    "sweep-costs",
    "Cost by step",
    runs.map((run, i) =>
      line(
        run.steps.map((s) => s + shift),
        run.costs,
        "",
        style(run, i),
      ),
    ),
    xaxis,
    axis("cost", { type: "log", range }),
  );
  $("sweep-text").textContent =
    `Curves of ${runs.length} runs, with the diverging ones dotted in red. Point at a curve for its settings. The rest of the page is about the best run.`;
  if (data.landscape?.axes.length !== 2) return;
  const grid = data.landscape.grid,
    [ground, lowest] = terrain(grid);
  const paths = runs.flatMap((run, i) =>
    run.path ? [trail(inside(grid, run.path), style(run, i).line.color, style(run, i))] : [],
  );
  draw("sweep-paths", "Paths from each start and rate", [ground, ...paths.reverse(), lowest], ...gridAxes(grid));
}

function predictions() {
  $("predictions").hidden = false;
  const { rows, actual, predicted, check, confusion, curves, calibration, residuals } = data.predictions,
    on = `, ${rows} rows`;
  if (actual) {
    const span = (values) => [Math.min(...values), Math.max(...values)];
    draw(
      "actual",
      "Predicted against actual" + on,
      [dots(actual, predicted, BLUE), dashed(span(actual), span(actual))],
      axis(`actual ${data.target}`),
      axis("predicted"),
    );
    draw(
      "residuals",
      "Residuals" + on,
      [
        dots(
          predicted,
          actual.map((y, i) => y - predicted[i]),
          BLUE,
        ),
        dashed(span(predicted), [0, 0]),
      ],
      axis("predicted"),
      axis("actual − predicted"),
    );
    if (!check) return;
    const across = span(check.x),
      guides = check.levels.length ? check.levels.map((y) => dashed(across, [y, y])) : [dashed(across, across)];
    draw("check", check.title + on, [dots(check.x, check.y, BLUE), ...guides], axis(check.x_label), axis(check.y_label));
    return;
  }
  const labels = { tickvals: data.classes.map((_, c) => c), ticktext: data.classes.map(text) };
  const cells = {
    type: "heatmap",
    z: confusion,
    zmin: 0,
    colorscale: [
      [0, "#f4f8fc"],
      [1, BLUE],
    ],
    showscale: false,
    texttemplate: "%{z}",
  };
  draw(
    "confusion",
    "Confusion matrix" + on,
    [cells],
    axis("predicted", labels),
    axis("actual", { ...labels, autorange: "reversed" }),
  );
  draw(
    "residuals",
    "Residuals" + on,
    [{ type: "histogram", x: residuals, xbins: { start: 0, end: 1.0001, size: 0.050005 }, marker: { color: BLUE } }],
    axis("1 − the probability given to the true class", { range: [0, 1] }),
    axis("rows"),
  );
  const unit = (title) => axis(title, { range: [-0.02, 1.02] }),
    legend = { showlegend: true, legend: { x: 0.98, y: 0.04, xanchor: "right" } };
  const each = (x, y, label) =>
    curves.map((curve) =>
      line(curve[x], curve[y], colour(curve.label), { name: text(data.classes[curve.label]) + label(curve) }),
    );
  if (curves.length) {
    draw(
      "roc",
      "ROC curve" + on,
      [...each("false_rate", "recall", (curve) => ` (AUC ${curve.auc.toFixed(3)})`), dashed([0, 1], [0, 1])],
      unit("false positive rate"),
      unit("true positive rate"),
      legend,
    );
    draw(
      "precision-recall",
      "Precision and recall" + on,
      each("recall", "precision", () => ""),
      unit("recall"),
      unit("precision"),
      legend,
    );
  }
  draw(
    "calibration",
    "Calibration" + on,
    [{ ...line(...calibration, BLUE), mode: "lines+markers" }, dashed([0, 1], [0, 1])],
    unit("predicted probability"),
    unit("how often it came true"),
  );
}

$("model").hidden = data.run.outcome === "diverged";
if (data.sweep.length) sweep();
if (data.landscape) {
  explore();
  if (data.scaling.length) scaling();
}
stepByStep();
if (data.predictions) predictions();
// A plot that was drawn before its neighbour appeared took the whole row.
document.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.Plots.resize(plot));
