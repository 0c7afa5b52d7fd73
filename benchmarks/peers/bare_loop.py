"""The floor: one process that only sums the scores."""

import json

from folders import GRADERS

totals, count = [0.0] * len(GRADERS), 0
with open("rows.jsonl", encoding="utf-8") as file:
    for line in file:
        item = json.loads(line)
        for index, grade in enumerate(GRADERS.values()):
            totals[index] += grade({}, item)
        count += 1
print(json.dumps([total / count for total in totals]))
