// One panel of the network, drawn by BokehJS. viewer.js decides what it shows.
"use strict";

const LABEL_FONT = "Helvetica, Arial, sans-serif";
const ruler = document.createElement("canvas").getContext("2d");

class NetworkCanvas {
  // `camera` holds the ranges that all panels share, and their size in pixels.
  constructor(scene, camera, { ink, highlight, describe, onTap }) {
    Object.assign(this, { scene, camera, ink });
    const field = (name) => ({ field: name });
    const source = (...names) =>
      new Bokeh.ColumnDataSource({ data: Object.fromEntries(names.map((name) => [name, []])) });
    const wheel = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true } });
    const plot = Bokeh.Plotting.figure({
      width: camera.width, height: camera.height, x_range: camera.x, y_range: camera.y,
      x_axis_type: null, y_axis_type: null, toolbar_location: null, outline_line_color: null,
      min_border: 0, lod_threshold: null, tools: [new Bokeh.PanTool(), wheel],
    });
    plot.toolbar.active_scroll = wheel;
    const add = (glyph, data_source) => {
      const renderer = new Bokeh.GlyphRenderer({ glyph, data_source, nonselection_glyph: null });
      plot.add_renderers(renderer);
      return renderer;
    };
    const [x, y, alpha] = ["x", "y", "alpha"].map(field);
    this.bands = source("x", "y", "x1", "y1", "width");
    add(new Bokeh.Segment({
      x0: x, y0: y, x1: field("x1"), y1: field("y1"), line_color: highlight,
      line_width: field("width"), line_cap: "round",
    }), this.bands);
    this.strokes = scene.strokes.map(({ color, dashed }) => {
      const lines = source("x", "y", "x1", "y1", "width", "alpha");
      add(new Bokeh.Segment({
        x0: x, y0: y, x1: field("x1"), y1: field("y1"), line_color: color, line_alpha: alpha,
        line_width: field("width"), line_dash: dashed ? [5, 3] : [],
      }), lines);
      return lines;
    });
    this.arrows = source("x", "y", "angle", "color", "alpha");
    add(new Bokeh.Scatter({
      x, y, marker: "triangle", size: 7, angle: field("angle"), fill_color: field("color"),
      fill_alpha: alpha, line_color: null,
    }), this.arrows);
    this.dots = source("node", "x", "y", "size", "color", "alpha", "ring", "ringWidth");
    const dots = add(new Bokeh.Scatter({
      x, y, size: field("size"), fill_color: field("color"), fill_alpha: alpha,
      line_color: field("ring"), line_width: field("ringWidth"), line_alpha: alpha,
    }), this.dots);
    this.labels = source("x", "y", "text", "style");
    add(new Bokeh.Text({
      x, y, text: field("text"), text_font: LABEL_FONT, text_font_size: "11px",
      text_font_style: field("style"), text_color: ink, text_align: "center",
      text_baseline: "middle", background_fill_color: "white", background_fill_alpha: 0.75,
      border_radius: 2,
    }), this.labels);
    const tooltips = (_, { index }) => describe(this.nodes[index].node);
    plot.add_tools(new Bokeh.HoverTool({ renderers: [dots], tooltips }));
    plot.on_event("tap", (event) => onTap(this.nodeAt(event.x, event.y)));
    this.plot = plot;
  }

  // Pixels for one unit of the layout, which is the least distance between two nodes.
  get unit() {
    return this.camera.width / (this.camera.x.end - this.camera.x.start);
  }

  get largest() {
    return Math.min(24, Math.max(6, this.unit));
  }

  nodeAt(x, y) {
    const gap = ({ node }) => Math.hypot(this.scene.x[node] - x, this.scene.y[node] - y) * this.unit;
    const near = this.nodes.filter((dot) => gap(dot) <= (dot.size * this.largest) / 2 + 4);
    return near.sort((a, b) => gap(a) - gap(b))[0]?.node ?? null;
  }

  // nodes: {node, size, color, alpha, ringed, bright, rank}; edges: {i, j, stroke, share, alpha}.
  draw(nodes, edges) {
    Object.assign(this, { nodes, edges });
    const { x, y } = this.scene;
    const widest = Math.min(3.2, Math.max(0.9, this.unit / 5));
    fill(this.bands, this.scene.changed, ([i, j]) => ({
      x: x[i], y: y[i], x1: x[j], y1: y[j], width: 0.7 * this.largest,
    }));
    this.strokes.forEach((lines, stroke) => {
      fill(lines, edges.filter((edge) => edge.stroke === stroke), ({ i, j, share, alpha }) => ({
        x: x[i], y: y[i], x1: x[j], y1: y[j], width: widest * (0.2 + 0.8 * share), alpha,
      }));
    });
    fill(this.arrows, edges.filter(({ open }) => this.scene.directed && !open), ({ i, j, stroke, alpha }) => ({
      x: 0.35 * x[i] + 0.65 * x[j], y: 0.35 * y[i] + 0.65 * y[j], alpha,
      angle: Math.atan2(y[j] - y[i], x[j] - x[i]) - Math.PI / 2, color: this.scene.strokes[stroke].color,
    }));
    const ring = Math.min(1, this.largest / 12);
    fill(this.dots, nodes, ({ node, size, color, alpha, ringed }) => ({
      node, x: x[node], y: y[node], size: size * this.largest, color, alpha,
      ring: ringed ? this.ink : "white", ringWidth: ring * (ringed ? 1.8 : 0.8),
    }));
    fill(this.labels, this.placeLabels(), (label) => label);
  }

  // Name the nodes of highest rank first, each on a side where it covers no node or name.
  placeLabels() {
    const { scene, camera, unit } = this;
    const boxes = this.nodes
      .map((dot) => {
        const half = (dot.size * this.largest) / 2;
        const [x, y] = [scene.x[dot.node] - camera.x.start, scene.y[dot.node] - camera.y.start];
        return { ...dot, x: x * unit, y: y * unit, across: half, up: half };
      })
      .filter(({ x, y }) => x > 0 && y > 0 && x < camera.width && y < camera.height);
    const wanted = boxes.filter(({ rank }) => rank > 0).sort((a, b) => b.rank - a.rank);
    const taken = boxes.filter(({ bright }) => bright);
    const most = (camera.width * camera.height) / (wanted.length > 60 ? 16000 : wanted.length > 24 ? 10000 : 4000);
    const labels = [];
    for (const dot of wanted.slice(0, 200)) {
      const [text, style] = [scene.name[dot.node], scene.italic[dot.node] ? "italic" : "normal"];
      ruler.font = `${style} 11px ${LABEL_FONT}`;
      const [across, up] = [ruler.measureText(text).width / 2 + 1, 6.5];
      const sides = [[1, 0], [-1, 0], [0, 1], [0, -1], [1, 1], [-1, 1], [1, -1], [-1, -1]];
      const spot = sides
        .map(([right, above]) => {
          const reach = right && above ? 0.6 * dot.across : dot.across + 2;
          return { x: dot.x + right * (reach + across), y: dot.y + above * (reach + up), across, up };
        })
        .find((box) =>
          box.x > across && box.x < camera.width - across && box.y > up && box.y < camera.height - up &&
          taken.every((other) => other === dot || !overlap(box, other)));
      if (!spot) continue;
      taken.push(spot);
      labels.push({ x: camera.x.start + spot.x / unit, y: camera.y.start + spot.y / unit, text, style });
      if (labels.length >= most) break;
    }
    return labels;
  }
}

function overlap(a, b) {
  return Math.abs(a.x - b.x) < a.across + b.across && Math.abs(a.y - b.y) < a.up + b.up;
}

function fill(source, items, rowOf) {
  const rows = items.map(rowOf);
  const names = Object.keys(source.data);
  source.data = Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));
}
