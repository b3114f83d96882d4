// Filters the rows. The choices are kept in the address, as in #policy=a&namespace=b&outcome=deny.
document.documentElement.classList.add("scripted");
addEventListener("DOMContentLoaded", () => {
  const ROWS_AT_A_TIME = 200;
  const NO_NAMESPACE = "(none)";
  const byId = (id) => document.getElementById(id);
  const filters = ["policy", "namespace", "outcome"].map(byId);
  const [policy, namespace, outcome] = filters;
  const bars = document.querySelectorAll("#chart button");
  const rows = [...byId("results").tBodies[0].rows];
  const namespaceOf = (row) => row.cells[2].textContent || NO_NAMESPACE;
  let limit = ROWS_AT_A_TIME;

  function matches(row) {
    const isFinding = row.className !== "pass" && row.className !== "skip";
    return (outcome.value ? ["all", row.className].includes(outcome.value) : isFinding)
      && (!namespace.value || namespaceOf(row) === namespace.value)
      && (!policy.value || ` ${row.dataset.policies} `.includes(` ${policy.value} `));
  }

  function show() {
    let count = 0;
    for (const row of rows) {
      row.toggleAttribute("data-shown", matches(row) && ++count <= limit);
    }
    const part = count > limit ? `${limit} of ` : "";
    byId("count").textContent = `${part}${count} ${count === 1 ? "row" : "rows"}`;
    byId("more").hidden = count <= limit;
    bars.forEach((bar) => bar.setAttribute("aria-pressed", bar.value === policy.value));
  }

  function readAddress() {
    const chosen = new URLSearchParams(location.hash.slice(1));
    for (const filter of filters) {
      filter.value = chosen.get(filter.id) ?? "";
      filter.selectedIndex = Math.max(filter.selectedIndex, 0);
    }
    limit = ROWS_AT_A_TIME;
    show();
  }

  function writeAddress() {
    const chosen = filters.filter((filter) => filter.value);
    const pairs = chosen.map((filter) => [filter.id, filter.value]);
    // An empty fragment would scroll to the top.
    location.hash = new URLSearchParams(pairs).toString() || "outcome=";
  }

  [...new Set(rows.map(namespaceOf))].sort().forEach((name) => namespace.add(new Option(name, name)));
  filters.forEach((filter) => filter.addEventListener("change", writeAddress));
  bars.forEach((bar) => bar.addEventListener("click", () => {
    policy.value = policy.value === bar.value ? "" : bar.value;
    writeAddress();
    byId("filters").scrollIntoView();
  }));
  byId("more").addEventListener("click", () => {
    limit += 5 * ROWS_AT_A_TIME;
    show();
  });
  addEventListener("hashchange", readAddress);
  readAddress();
});
