// Showing one value of a row: a text, JSON, or the turns of a conversation.

const ONE_LINE = 60;
const JSON_TOKEN = /"(?:[^"\\]+|\\.)*"|\{\}|\[\]|[^\s"{}[\],:]+|\S/g;

/** Indents JSON. It is not rebuilt from the parsed value, which would round a long number. */
function indented(text) {
  if (text.length <= ONE_LINE) return text;
  try {
    if (typeof JSON.parse(text) !== "object") return text;
  } catch {
    return text;
  }
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat(depth += step)}`;
  return text.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") return token + newLine(1);
    if (token === "}" || token === "]") return newLine(-1) + token;
    if (token === ",") return token + newLine(0);
    return token === ":" ? ": " : token;
  }).join("");
}

/** A text is shown exactly as it is, even if it holds JSON: its spacing may be why it failed. */
const shownText = (field) => (field.is_json ? indented(field.text) : field.text);

/** Shows a field. With `contrast`, what differs from `contrast.field` is marked. */
function fieldView(field, contrast) {
  if (field.turns) {
    const source = field.text && folded("As JSON", textBox("code", shownText(field)));
    const others = contrast?.field.turns && counterparts(field.turns, contrast.field.turns);
    const turns = field.turns.map((turn, index) => turnView(turn, others?.[index], contrast?.tag));
    return [element("ol", "turns", turns), source];
  }
  if (!field.text) return element("p", "aside", "(empty)");
  const text = shownText(field);
  const content = contrast ? marked(text, shownText(contrast.field), contrast.tag) : text;
  return textBox(field.is_json ? "code" : "", content);
}

/** Shows a turn. With `other`, what differs from that turn is put in `tag` elements. */
function turnView(turn, other, tag) {
  const isTool = turn.role === "call" || turn.role === "result";
  const shown = (each) => (isTool ? indented(each.text) : each.text);
  const content = (part) => (other ? marked(part(turn), part(other), tag) : part(turn));
  return element(
    "li", "",
    element("span", `role ${isTool ? "tool" : ""}`, turn.role),
    element(
      "div", "",
      turn.name && given("code", "", content((each) => each.name)),
      turn.text && textBox(isTool ? "code" : "", content(shown)),
    ),
  );
}
