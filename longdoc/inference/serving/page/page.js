// Labels and documents reach the page only as text nodes, never as markup.
const $ = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
let latest = 0; // an answer to an earlier document is dropped

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

async function post(route, type, body) {
  const headers = { "Content-Type": type, ...($("key").value && { Authorization: `Bearer ${$("key").value}` }) };
  const response = await fetch(route, { method: "POST", headers, body });
  const answer = await response.json();
  if (!response.ok) throw new Error(response.status === 401 ? "Enter this server's key." : answer.detail);
  return answer;
}

function marked(text, evidence) {
  const characters = Array.from(text); // offsets count code points
  const between = (start, end) => characters.slice(start, end).join("");
  const word = ({ weight }, start, end) => {
    const made = element("b", {}, between(start, end));
    made.style.setProperty("--weight", weight);
    return made;
  };
  const passage = ({ label, telling_words }, start, end) =>
    element("mark", { title: label }, ...wrapped(telling_words, start, end, word));

  // The text from `position` to `last`, with each span made an element. One that overlaps another adds only its rest.
  function wrapped(spans, position, last, wrap) {
    const parts = [];
    for (const span of spans.toSorted((one, other) => one.start - other.start)) {
      if (span.end <= position) continue;
      parts.push(between(position, span.start), wrap(span, Math.max(span.start, position), span.end));
      position = span.end;
    }
    return [...parts, between(position, last)];
  }
  return wrapped(evidence, 0, characters.length, passage);
}

function show(row, text) {
  if (row.problem) throw new Error(row.problem);
  $("prediction").textContent = [row.prediction].flat().join(", ") || "No label";
  const warning = row.unfamiliar ? " It is unlike the training documents, so check the label." : "";
  $("remarks").textContent = `${row.words.toLocaleString()} words; the model read ${percent(row.read)}.${warning}`;
  const likeliest = Object.entries(row.probabilities).sort((one, other) => other[1] - one[1]).slice(0, 10);
  const line = ([label, value]) =>
    [label, element("progress", { value }), percent(value)].map((content) => element("td", { dir: "auto" }, content));
  $("probabilities").replaceChildren(...likeliest.map((pair) => element("tr", {}, ...line(pair))));
  $("marked").replaceChildren(...marked(text, row.evidence));
  $("result").hidden = false;
}

async function label(file) {
  const turn = ++latest;
  $("result").hidden = true;
  $("status").textContent = "Reading…";
  try {
    if (file) {
      const kind = encodeURIComponent(file.name.split(".").pop());
      const { text } = await post(`text?kind=${kind}`, "application/octet-stream", file);
      if (turn !== latest) return;
      $("text").value = text;
    }
    const text = $("text").value;
    const { rows } = await post("predict", "application/json", JSON.stringify({ texts: [text], evidence: 3 }));
    if (turn !== latest) return;
    show(rows[0], text);
    $("status").textContent = "";
  } catch (error) {
    if (turn === latest) $("status").textContent = error.message;
  }
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  label();
});
$("file").addEventListener("change", ({ target }) => target.files.length && label(target.files[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  label(event.dataTransfer.files[0]);
});
fetch("health").then(async (response) => ($("key-field").hidden = !(await response.json()).needs_key));
