// The interactive network: its controls, its legend, and what each panel shows.
"use strict";

class Viewer {
  constructor(block) {
    Object.assign(this, dataOf(block), { canvases: [], selected: null });
    const find = (this.find = (selector) => block.querySelector(selector));
    const views = this.scenes.flatMap((scene) => {
      const each = scene.panels.map(({ name }, k) => ({ label: name, scene, panels: [k] }));
      const together = { label: "Side by side", scene, panels: [...scene.panels.keys()] };
      return each.length > 1 ? [together, ...each] : each;
    });
    for (const view of views) {
      view.button = element("button", { onclick: () => this.open(view) }, view.label);
    }
    find(".views").append(...views.map(({ button }) => button));
    find(".views").hidden = views.length === 1;
    for (const name of [".color", ".size", ".criterion", ".cut"]) find(name).oninput = () => this.draw();
    find(".alone").oninput = () => this.open(this.view);
    find(".search").oninput = () => this.select(null);
    find(".search").onkeydown = ({ key }) => key === "Enter" && this.select(this.matches()[0] ?? null);
    find(".closer").onclick = () => this.zoom(1 / 1.5);
    find(".further").onclick = () => this.zoom(1.5);
    find(".reset").onclick = () => {
      [find(".search").value, find(".cut").value, this.selected] = ["", 0, null];
      this.open(this.view);
    };
    addEventListener("resize", debounced(() => {
      if (find(".panels").clientWidth !== this.width) this.open(this.view);
    }));
    this.open(views[0]);
  }

  open(view) {
    const { find } = this;
    const { scene } = view;
    this.view?.button.setAttribute("aria-pressed", false);
    view.button.setAttribute("aria-pressed", true);
    if (scene !== this.view?.scene) this.offerChoices(scene);
    this.view = view;
    this.shown = [...scene.name.keys()].filter((node) => scene.linked[node] || find(".alone").checked);
    this.width = find(".panels").clientWidth;
    const count = view.panels.length;
    const columns = Math.min(count === 4 ? 2 : count, 3, Math.max(1, Math.floor(this.width / 340)));
    this.camera = this.cameraFor(Math.floor(this.width / columns) - 2);
    this.document?.clear();
    this.document = new Bokeh.Document();
    find(".panels").style.gridTemplateColumns = `repeat(${columns}, 1fr)`;
    find(".panels").replaceChildren();
    this.canvases = view.panels.map((k) => {
      const panel = scene.panels[k];
      const title = element("h4", {}, element("span", {}, panel.title), element("small"));
      find(".panels").append(element("div", { className: "panel" }, title, element("div")));
      const describe = (node) =>
        element("div", {}, element("b", {}, scene.name[node]), element("div", {}, facts(panel, node, 2)));
      const onTap = (node) => this.select(node);
      return new NetworkCanvas(scene, this.camera, { ...this, describe, onTap });
    });
    this.draw();
    for (const { plot } of this.canvases) this.document.add_root(plot);
    const holders = [...find(".panels").children].map((panel) => panel.lastChild);
    Bokeh.embed.add_document_standalone(this.document, find(".panels"), holders);
  }

  offerChoices(scene) {
    const offer = (selector, options) => {
      this.find(selector).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
    };
    offer(".color", scene.colors.map(({ title }, k) => [k, title]));
    offer(".size", scene.sizes.map(({ title }, k) => [k, title]));
    const criteria = {
      selection_frequency: "Selection frequency", support: "Support", q_value: "q-value",
      strength: scene.strength, stability: "Stability",
    };
    offer(".criterion", Object.entries(criteria).filter(([name]) => name in scene.panels[0].edges));
    [this.selected, this.find(".cut").value] = [null, 0];
  }

  cameraFor(width) {
    const [xs, ys] = ["x", "y"].map((axis) => extent(this.shown.map((node) => this.view.scene[axis][node])));
    const [across, up] = [xs, ys].map(([low, high]) => high - low + 2);
    const unit = Math.min((width - 50) / across, 620 / up, 48);
    const height = Math.max(300, Math.round(up * unit) + 40);
    const range = ([low, high], pixels) =>
      new Bokeh.Range1d({ start: (low + high - pixels / unit) / 2, end: (low + high + pixels / unit) / 2 });
    const camera = { width, height, x: range(xs, width), y: range(ys, height) };
    const redraw = debounced(() => this.canvases.forEach((one) => one.draw(one.nodes, one.edges)));
    for (const axis of [camera.x, camera.y]) axis.properties.start.change.connect(redraw);
    return camera;
  }

  zoom(factor) {
    for (const axis of ["x", "y"]) {
      const range = this.camera[axis];
      const centre = this.view.scene[axis][this.selected] ?? (range.start + range.end) / 2;
      const half = (factor * (range.end - range.start)) / 2;
      range.setv({ start: centre - half, end: centre + half });
    }
  }

  select(node) {
    this.selected = node;
    this.draw();
  }

  // Nodes whose name, lineage or id holds the text sought; an exact name or id comes first.
  matches() {
    const sought = this.find(".search").value.trim().toLowerCase();
    const { name, id, lineage } = this.view.scene;
    const texts = (node) => [name[node], id[node], lineage.levels[lineage.codes[node]]].map((t) => t.toLowerCase());
    const exact = (node) => texts(node).includes(sought);
    const found = sought ? [...name.keys()].filter((node) => texts(node).some((t) => t.includes(sought))) : [];
    return found.sort((a, b) => exact(b) - exact(a));
  }

  // The slider moves through the edges by rank, so that every step hides some.
  edgeFilter() {
    const name = this.find(".criterion").value;
    const sign = name === "q_value" ? -1 : 1;
    const values = Float64Array.from(this.view.scene.panels.flatMap(({ edges }) => edges[name]), (v) => sign * v).sort();
    const cut = values[Math.floor((this.find(".cut").value / 100) * (values.length - 1))] ?? 0;
    this.find("output").textContent = `${sign > 0 ? "≥" : "≤"} ${formatted(sign * cut)}`;
    return (edges, row) => sign * edges[name][row] >= cut;
  }

  draw() {
    const { find, selected } = this;
    const { scene, panels } = this.view;
    const [colors, sizes] = [scene.colors[find(".color").value], scene.sizes[find(".size").value]];
    const [passes, matches] = [this.edgeFilter(), this.matches()];
    const focus = new Set(selected === null ? matches : [selected]);
    const changed = new Set(scene.changed.flat());
    const lists = panels.map((k, position) => {
      const { edges, hub, total } = scene.panels[k];
      const rows = [...edges.i.keys()].filter((row) => passes(edges, row));
      const touching = rows.filter((row) => focus.has(edges.i[row]) || focus.has(edges.j[row]));
      const lit = new Set(focus.size ? touching : rows);
      const near = new Set([...lit].flatMap((row) => [edges.i[row], edges.j[row]]));
      const opacity = Math.min(0.8, Math.max(0.2, 16 / Math.sqrt(lit.size + 1)));
      const nodes = this.shown.map((node) => {
        const [size, sought] = [sizes.diameters[k][node], focus.has(node)];
        const bright = sought || near.has(node) || (!focus.size && (changed.has(node) || !scene.linked[node]));
        return {
          node, size, color: bright || focus.size ? colors.marks[colors.codes[k][node]] : this.absent,
          ringed: hub[node], bright, alpha: bright || !focus.size ? 1 : 0.15,
          rank: bright ? size + hub[node] + 2 * changed.has(node) + 4 * sought : 0,
        };
      });
      this.canvases[position].draw(nodes, rows.map((row) => ({
        i: edges.i[row], j: edges.j[row], stroke: edges.stroke[row], open: edges.oriented?.[row] === 0,
        share: edges.strength[row] / scene.strongest,
        alpha: lit.has(row) ? opacity : Math.min(0.1, 2 / Math.sqrt(rows.length)),
      })));
      const part = rows.length < total ? `${formatted(rows.length)} of ` : "";
      find(".panels").children[position].querySelector("small").textContent =
        `${part}${formatted(total)} ${total === 1 ? "edge" : "edges"}`;
      return touching;
    });
    find(".details").replaceChildren(...(selected === null ? this.searchResults(matches) : this.neighbours(lists)));
    this.showLegend(colors, sizes);
  }

  chip(node, ...more) {
    return element("button", { onclick: () => this.select(node) }, this.view.scene.name[node], ...more);
  }

  searchResults(matches) {
    if (!this.find(".search").value.trim()) return [];
    const count = `${formatted(matches.length)} ${this.nouns[matches.length === 1 ? 0 : 1]} found `;
    return [element("p", {}, count, ...matches.slice(0, 30).map((node) => this.chip(node)))];
  }

  neighbours(lists) {
    const { scene, panels } = this.view;
    const node = this.selected;
    const about = [scene.id[node], scene.lineage.levels[scene.lineage.codes[node]]];
    const known = about.filter((text) => text && text !== scene.name[node]).join(" · ");
    const lines = panels.flatMap((k, position) => {
      const { edges, title } = scene.panels[k];
      const chips = lists[position].slice(0, 100).map((row) => {
        const q = edges.q_value ? `, q ${formatted(edges.q_value[row])}` : "";
        const value = element("small", {}, ` ${formatted(edges.estimate[row])}${q}`);
        return this.chip(edges.i[row] === node ? edges.j[row] : edges.i[row], value);
      });
      const summary = element("small", {}, facts(scene.panels[k], node));
      return [
        element("p", {}, element("b", {}, title && `${title} `), summary),
        element("p", { className: "neighbours" }, ...(chips.length ? chips : ["No edge shown."])),
      ];
    });
    return [element("p", {}, element("strong", {}, scene.name[node]), " ", element("small", {}, known)), ...lines];
  }

  showLegend(colors, sizes) {
    const { scene, panels } = this.view;
    const entry = (style, text) => element("span", {}, element("i", { style }), text);
    const dot = (size, style) => `width:${size}px;height:${size}px;border-radius:50%;${style}`;
    const part = (title, entries) => element("div", {}, element("b", {}, title), ...entries);
    const used = new Set(panels.flatMap((k) => this.shown.map((node) => colors.codes[k][node])));
    const hubs = panels.some((k) => scene.panels[k].hub.includes(1));
    const { largest } = this.canvases[0];
    this.find(".legend").replaceChildren(
      part(colors.title, colors.labels.flatMap((label, code) =>
        used.has(code) ? [entry(dot(11, `background:${colors.marks[code]}`), label)] : [])),
      part("Edges", [
        ...scene.strokes.map(({ label, color, dashed }) =>
          entry(`width:24px;border-top:2px ${dashed ? "dashed" : "solid"} ${color}`, label)),
        ...(scene.changed.length ? [entry(`width:24px;height:9px;background:${this.highlight}`, "Differs by group")] : []),
      ]),
      part(sizes.title, sizes.key.map(([label, size]) => entry(dot(size * largest, "background:#bcc3cb"), label))),
      element("div", {},
        ...(hubs ? [entry(dot(13, `border:2px solid ${this.ink}`), "Hub")] : []),
        entry(dot(9, `background:${this.absent}`), "No edge shown")),
    );
  }
}

function facts(panel, node, most = Infinity) {
  const known = Object.entries(panel.facts).filter(([, values]) => values[node] !== null);
  const parts = known.slice(0, most).map(([name, values]) => `${name} ${formatted(values[node])}`);
  return [...(panel.hub[node] ? ["Hub"] : []), ...parts].join(" · ");
}

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

function debounced(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 80);
  };
}

Bokeh.logger.set_level("warn");
for (const block of document.querySelectorAll(".block.viewer")) block.viewer = new Viewer(block);
