// A view is what the row browser shows. It lives in the address, so that a reload, Back and a link
// all give the same rows. links.py writes the same keys.

const DEFAULT_VIEW = {
  show: "all",
  criterion: "",
  order: "worst",
  search: "",
  cause: "",
  gate: "",
  run: "",
  against: "",
  from: "",
  to: "",
  page: "1",
  row: "",
};

/** A key such as `is.category` filters on that column. */
const COLUMN = "is.";

function viewIn(hash) {
  return { ...DEFAULT_VIEW, ...Object.fromEntries(new URLSearchParams(hash.slice(1))) };
}

function addressOf(view) {
  const chosen = Object.entries(view).filter(
    ([key, value]) => value !== undefined && value !== DEFAULT_VIEW[key],
  );
  return `#${new URLSearchParams(chosen.length ? chosen : { show: "all" })}`;
}

/** Returns the view with other filters, from its first page. An undefined value drops a filter. */
function refined(view, changes) {
  return viewIn(addressOf({ ...view, page: "1", row: "", ...changes }));
}

function columnFilters(view) {
  return Object.entries(view)
    .filter(([key]) => key.startsWith(COLUMN))
    .map(([key, value]) => [key.slice(COLUMN.length), value]);
}
