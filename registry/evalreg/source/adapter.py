"""The fixed text and names of bundle format 1. They are in every digest: never change them."""

HEADER = "# evalreg bundle format 1. Generated from an evaluator's folder: edit that, not this.\n"

PREFIX = "_evalreg_"
#: What the author's `grade` is called, since the adapter takes its name.
AUTHORS_GRADE = f"{PREFIX}grade"
#: Assigned to where a `__future__` import stood, since those must come first.
FUTURE = f"{PREFIX}future"
#: Starts each line of an `if __name__ == "__main__":` block, which the service must not run.
NOT_RUN = "#evalreg:main "

ADAPTER_BUILTINS = ("dict", "getattr", "isinstance")
ADAPTER = """\
# evalreg: adapter. The service delivers a reply in one of four places; this fills the others.
def grade(sample, item):
    sample, item = {**sample} if sample else {}, {**item}
    given = item.get("sample")
    reply = {**given} if isinstance(given, dict) else {}
    for field, dotted, column in (
        ("output_text", "sample.output_text", "response"),
        ("output_items", "sample.output_items", "output_items"),
        ("tool_calls", "sample.tool_calls", "tool_calls"),
        ("tool_definitions", "sample.tool_definitions", "tool_definitions"),
    ):
        if field in reply or dotted in item or field in sample or column in item:
            places = reply.get(field), item.get(dotted), sample.get(field), item.get(column)
            for value in places:
                if value is not None:
                    if places[0] is None:
                        reply[field] = value
                    if places[1] is None:
                        item[dotted] = value
                    if places[2] is None:
                        sample[field] = value
                    if places[3] is None:
                        item[column] = value
                    break
    if reply and (given is None or isinstance(given, dict)):
        item["sample"] = reply
    score = _evalreg_grade(sample, item)
    if score is True or score is False or getattr(score, "dtype", None) == "bool":
        return 1.0 if score else 0.0
    return score
"""


def stand_in(module: str) -> str:
    """Return the name of the object that other files import a helper's names from."""
    return f"{PREFIX}file_{module.replace('.', '__')}"


def renamed_grade(module: str) -> str:
    """Return what a file's own `grade` is called in the bundle."""
    return AUTHORS_GRADE if module == "grade" else f"{AUTHORS_GRADE}_{module.replace('.', '__')}"
