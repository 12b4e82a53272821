// Sortable tables and the copy button. Text from the data is only ever added as text.
"use strict";

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function dataOf(block) {
  return JSON.parse(block.querySelector("script").textContent);
}

function formatted(value) {
  if (value === null || value === undefined) return "";
  const size = Math.abs(value);
  let text = value.toPrecision(3);
  if (size >= 1e9 || (size < 0.001 && size > 0)) text = value.toExponential(1);
  else if (Number.isInteger(value) || size >= 100) text = Math.round(value).toLocaleString("en");
  return text.replaceAll("-", "−");
}

function showTable(block) {
  const PAGE = 10;
  const { columns } = dataOf(block);
  const find = (selector) => block.querySelector(selector);
  const collator = new Intl.Collator("en", { numeric: true });
  const value = (column, row) =>
    column.numbers ? column.numbers[row] : (column.levels[column.codes[row]] ?? null);
  const all = [...(columns[0].numbers ?? columns[0].codes).keys()];
  const align = (column) => (column.numbers ? "number" : "");
  let rows = all;
  let start = 0;

  function draw() {
    const cell = (column, row) => {
      const text = column.numbers ? formatted(value(column, row)) : (value(column, row) ?? "");
      return element("td", { className: align(column), title: text.length > 30 ? text : "" }, text);
    };
    const page = rows.slice(start, start + PAGE);
    find("tbody").replaceChildren(
      ...page.map((row) => element("tr", {}, ...columns.map((column) => cell(column, row)))),
    );
    find(".pager span").textContent = rows.length
      ? `${formatted(start + 1)}–${formatted(start + page.length)} of ${formatted(rows.length)}`
      : "No row matches.";
    find(".previous").disabled = start === 0;
    find(".next").disabled = start + PAGE >= rows.length;
  }

  function filter() {
    const words = find("input").value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = columns.filter((column) => column.levels);
    rows = words.reduce((left, word) => {
      const hits = texts.map(({ levels }) => levels.map((text) => text.toLowerCase().includes(word)));
      return left.filter((row) => texts.some(({ codes }, k) => hits[k][codes[row]]));
    }, all);
    start = 0;
    draw();
  }

  function sort(column, header) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of block.querySelectorAll("th")) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    all.sort((first, second) => {
      const [a, b] = [value(column, first), value(column, second)];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (column.numbers ? a - b : collator.compare(a, b));
    });
    filter();
  }

  const headers = columns.map((column) => {
    const button = element("button", { onclick: () => sort(column, header) }, column.title);
    const header = element("th", { className: align(column), scope: "col" }, button);
    return header;
  });
  find("thead").append(element("tr", {}, ...headers));
  find("input").oninput = filter;
  find("input").hidden = find(".pager").hidden = all.length <= PAGE;
  for (const [selector, step] of [[".previous", -PAGE], [".next", PAGE]]) {
    find(selector).onclick = () => {
      start += step;
      draw();
    };
  }
  draw();
}

document.querySelectorAll(".block.table").forEach(showTable);

document.querySelector(".copy").onclick = ({ target }) => {
  const paragraph = document.querySelector(".paragraph");
  getSelection().selectAllChildren(paragraph);
  const say = (text) => () => (target.textContent = text);
  navigator.clipboard?.writeText(paragraph.textContent).then(say("Copied"), say("Press Ctrl+C"));
};
