for (const button of document.querySelectorAll(".actions button")) {
  button.addEventListener("click", async () => {
    const issue = button.closest("details").querySelector("textarea");
    try {
      await navigator.clipboard.writeText(issue.value);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages that are served over plain HTTP.
      issue.hidden = false;
      issue.select();
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
  });
}

function setUpIndex(table, form) {
  const body = table.tBodies[0];
  const entries = [...body.rows].map((row, i) => ({
    row,
    card: document.getElementById(`finding-${i + 1}`),
    cells: [i, ...[...row.cells].slice(1).map((cell) => cell.textContent)],
    text: row.textContent.toLowerCase(),
  }));
  const selects = [...form.querySelectorAll("select")];
  const wordsOf = (entry, select) => entry.cells[select.dataset.column].split(" ");

  for (const select of selects) {
    const words = new Set(entries.flatMap((entry) => wordsOf(entry, select)));
    select.append(new Option("all", ""), ...[...words].sort().map((word) => new Option(word)));
  }

  function filter() {
    const wanted = form.elements.search.value.trim().toLowerCase();
    for (const entry of entries) {
      const matches = (select) => !select.value || wordsOf(entry, select).includes(select.value);
      entry.row.hidden = entry.card.hidden = !(selects.every(matches) && entry.text.includes(wanted));
    }
    const shown = entries.filter((entry) => !entry.row.hidden).length;
    form.querySelector("output").value = `${shown} of ${entries.length}`;
  }

  function sort(header) {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const key = (entry) => entry.cells[header.cellIndex];
    const sorted = [...entries].sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
    body.append(...sorted.map((entry) => entry.row));
  }

  form.addEventListener("input", filter);
  form.addEventListener("change", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const header of table.tHead.rows[0].cells) header.addEventListener("click", () => sort(header));
  for (const { row, card } of entries) row.querySelector("a").addEventListener("click", () => (card.open = true));
  filter();
}

if (document.getElementById("index")) setUpIndex(document.getElementById("index"), document.forms.filters);
