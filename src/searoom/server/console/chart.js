// A line chart. The lines stretch with the page, and the labels are HTML, so they keep their size.
import { h, svg } from "./dom.js";
import { number } from "./format.js";

/** Each of `series` has a `name` and `points`, [x, y] pairs in order of x. `across` puts an x in words. */
export function chart(title, series, { target = null, across = number } = {}) {
  const points = series.flatMap((each) => each.points);
  if (!points.length) return h("p.muted", "Nothing has been measured yet.");
  const [left, right] = range(points.map(([x]) => x));
  const marks = ticks(...range([...points.map(([, y]) => y), target ?? points[0][1]]));
  const [low, high] = range(marks);
  const x = (value) => `${right > left ? (100 * (value - left)) / (right - left) : 50}%`;
  const y = (value) => `${(100 * (high - value)) / (high - low)}%`;
  const level = (kind, value) => svg(`line.${kind}`, { x1: 0, x2: "100%", y1: y(value), y2: y(value) });
  const drawn = series.map(({ name, points: own }, place) =>
    svg(
      `g.series.s${place % 5}`,
      own
        .slice(1)
        .map(([a, b], before) =>
          svg("line", { x1: x(own[before][0]), y1: y(own[before][1]), x2: x(a), y2: y(b) }),
        ),
      own.map(([a, b]) =>
        svg(
          "circle",
          { cx: x(a), cy: y(b), r: own.length > 60 ? 1 : 2.5 },
          svg("title", `${name}: ${number(b)} at ${across(a)}`),
        ),
      ),
    ),
  );
  const plot = svg(
    "svg",
    { role: "img", "aria-label": `${title}: from ${number(points[0][1])} to ${number(points.at(-1)[1])}` },
    marks.map((value) => [
      level("grid", value),
      svg("text", { x: -8, y: y(value), dy: 4, "text-anchor": "end" }, number(value)),
    ]),
    target != null && level("target", target),
    drawn,
    svg("text", { y: "100%", dy: 20 }, across(left)),
    right > left && svg("text", { x: "100%", y: "100%", dy: 20, "text-anchor": "end" }, across(right)),
  );
  const keys = series.map(({ name }, place) => h(`span.s${place % 5}`, name));
  return h(
    "figure.chart",
    plot,
    h("figcaption", keys, target != null && h("span.target", `Target ${number(target)}`)),
  );
}

const range = (values) => [Math.min(...values), Math.max(...values)];

function ticks(least, most) {
  const rough = (most - least || Math.abs(most) || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((each) => each * power >= rough);
  const last = Math.ceil(most / step);
  const first = Math.min(Math.floor(least / step), last - 1);
  return Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
}
