"""The `register.py` that teams copy: one `create_version` after another, with no read-back."""

import os
from pathlib import Path

from azure.ai.projects import AIProjectClient
from azure.core.pipeline.policies import HeadersPolicy

bearer = HeadersPolicy({"Authorization": f"Bearer {os.environ['EVALREG_TOKEN']}"})
client = AIProjectClient(
    os.environ["AZURE_AI_PROJECT_ENDPOINT"], object(), authentication_policy=bearer
)
metrics = {"result": {"type": "continuous", "min_value": 0, "max_value": 1}}
for file in sorted(Path("evaluators").glob("*/grade.py")):
    definition = {"type": "code", "code_text": file.read_text(), "metrics": metrics}
    client.evaluators.create_version(
        file.parent.name,
        {"categories": ["quality"], "definition": definition},
        headers={"Foundry-Features": "Evaluations=V1Preview"},
    )
