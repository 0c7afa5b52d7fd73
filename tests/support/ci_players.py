"""Just enough of GitHub Actions and Azure Pipelines to play what `init --ci` writes."""

import re
from collections import defaultdict
from pathlib import Path

from support.ci import Runner, copy_into, read_yaml


def listed(names):
    return [names] if isinstance(names, str) else list(names or ())


class Run:
    """One run of a pipeline: how each job ended, what it printed, and what it left."""

    def __init__(self, hub, commit, approve, variables):
        self.hub, self.commit, self.approve, self.variables = hub, commit, approve, variables
        self.results, self.artifacts, self.approvals = {}, {}, 0
        self.log = self.summary = ""
        #: The summary as the approver finds it.
        self.summary_at_approval = None

    @property
    def passed(self):
        return "failure" not in self.results.values()

    def kept(self):
        """Return the text of each file in the artifacts, by its name."""
        files = (file for folder in self.artifacts.values() for file in folder.rglob("*"))
        return {file.name: file.read_text(errors="replace") for file in files if file.is_file()}

    def _may_enter(self, environment):
        if not str(environment).endswith("prod"):
            return True
        self.approvals += 1
        self.summary_at_approval = self.summary
        if callable(self.approve):
            self.approve()
        return bool(self.approve)

    def _upload(self, name, path):
        if path.exists():
            self.artifacts[name] = self.hub.new_folder()
            copy_into(path, self.artifacts[name])
        return path.exists()


class GitHubRun(Run):
    def play(self, file, inputs=None):
        workflow = read_yaml(self.hub.author.root / ".github/workflows" / file)
        context = {"github.ref": "refs/heads/main", "github.base_ref": "main"} | (inputs or {})
        context["inputs.approve"] = self.variables.get("BY_HAND") == "true"
        results = {}
        for name, job in workflow["jobs"].items():
            fine = all(results[need] == "success" for need in listed(job.get("needs")))
            if not self._holds(job.get("if"), fine, context):
                result = "skipped"
            elif "uses" in job:
                given = {f"inputs.{key}": value for key, value in job["with"].items()}
                (result,) = self.play(Path(job["uses"]).name, given).values()
            elif not self._may_enter(job.get("environment")):
                break
            else:
                projects = job.get("strategy", {}).get("matrix", {}).get("project", [""])
                ends = [self._job(name, job, workflow, context, each) for each in projects]
                result = "success" if all(ends) else "failure"
            results[name] = context[f"needs.{name}.result"] = result
        self.results |= results
        return results

    def _job(self, name, job, workflow, shared, project):
        runner, fine = Runner(self.hub, self.commit), True
        context = shared | {"matrix.project": project}
        for step in job["steps"]:
            if self._holds(step.get("if"), fine, context):
                ended_well = self._step(step, runner, [workflow, job, step], context)
                context[f"steps.{step.get('id')}.outcome"] = "success" if ended_well else "failure"
                fine &= ended_well
        for key, value in job.get("outputs", {}).items():
            shared[f"needs.{name}.outputs.{key}"] = self._fill(value, context)
        return fine

    def _step(self, step, runner, scopes, context):
        given = {key: self._fill(value, context) for key, value in step.get("with", {}).items()}
        if "upload-artifact" in step.get("uses", ""):
            found = self._upload(given["name"], runner.root / given["path"])
            return found or given["if-no-files-found"] == "ignore"
        if "download-artifact" in step.get("uses", ""):
            copy_into(self.artifacts[given["name"]], runner.root / given["path"])
        if "run" not in step:
            return True
        outputs, summary = runner.home / "outputs", runner.home / "summary"
        outputs.write_text("")
        summary.write_text("")
        env = {
            k: self._fill(v, context) for scope in scopes for k, v in scope.get("env", {}).items()
        }
        env = {name: value for name, value in env.items() if value} | self.variables
        env |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_OUTPUT": str(outputs),
            "GITHUB_STEP_SUMMARY": str(summary),
        }
        fine, log = runner.bash(step["run"], scopes[0]["defaults"]["run"]["working-directory"], env)
        self.log += log
        self.summary += summary.read_text()
        for key, value in (line.split("=") for line in outputs.read_text().splitlines()):
            context[f"steps.{step.get('id')}.outputs.{key}"] = value
        return fine

    def _holds(self, condition, fine, context):
        condition = (condition or "success()").removeprefix("${{").removesuffix("}}")
        return (fine or "!cancelled()" in condition) and self._value(condition, context)

    def _fill(self, text, context):
        def spelled(found):
            value = self._value(found[1], context)
            return str(value).lower() if isinstance(value, bool) else value

        return re.sub(r"\$\{\{ (.*?) \}\}", spelled, str(text))

    def _value(self, expression, context):
        words = {"&&": "and", "||": "or", "!cancelled()": "True", "success()": "True"}

        def python(found):
            if found[0].startswith("'"):
                return found[0]
            return words.get(found[0]) or repr(context.get(found[0], ""))

        return eval(re.sub(r"'.*?'|&&|\|\||!?\w+\(\)|\w+\.[\w.-]+", python, expression))


class AzureRun(Run):
    def play(self, file):
        pipeline = read_yaml(self.hub.author.root / ".azure-pipelines" / file)
        #: The output variables of each job, by its stage and its name.
        self._outputs = defaultdict(dict)
        for stage in pipeline.get("stages") or [{"stage": None, "jobs": pipeline["jobs"]}]:
            needs = listed(stage.get("dependsOn"))
            known = {}
            for (name, job), outputs in self._outputs.items():
                for key, value in outputs.items() if name in needs else ():
                    known[f"dependencies.{name}.outputs['{job}.{key}']"] = value
                    known[f"stageDependencies.{name}.{job}.outputs['{key}']"] = value
            fine = all(self.results[need] == "success" for need in needs)
            if not self._value(stage.get("condition"), fine, known):
                self.results[stage["stage"]] = "skipped"
            elif not self._may_enter(stage["jobs"][0].get("environment")):
                return
            else:
                ends = [self._jobs(stage["stage"], job, pipeline, known) for job in stage["jobs"]]
                self.results[stage["stage"]] = "success" if all(ends) else "failure"

    def _jobs(self, stage, job, pipeline, known):
        name, needs = job.get("job") or job["deployment"], listed(job.get("dependsOn"))
        for need in needs:
            for key, value in self._outputs[stage, need].items():
                known[f"dependencies.{need}.outputs['{key}']"] = value
        fine = all(self.results[need] == "success" for need in needs)
        if not self._value(job.get("condition"), fine, known):
            self.results[name] = "skipped"
            return True
        variables = pipeline.get("variables", {}) | job.get("variables", {}) | self.variables
        for key, value in variables.items():
            if value.startswith("$["):
                variables[key] = self._value(value[2:-1], True, known)
        matrix = job.get("strategy", {}).get("matrix", {"": {}})
        ends = [
            self._job(job, variables | each, self._outputs[stage, name]) for each in matrix.values()
        ]
        self.results[name] = "success" if all(ends) else "failure"
        return all(ends)

    def _job(self, job, variables, outputs):
        runner, fine = Runner(self.hub, self.commit), True
        variables["Build.SourcesDirectory"] = str(runner.root)
        for step in job.get("steps") or job["strategy"]["runOnce"]["deploy"]["steps"]:
            known = {f"variables['{name}']": value for name, value in variables.items()}
            if self._value(step.get("condition"), fine, known):
                fine &= self._step(step, runner, variables)
        # A deployment job's outputs have its name in front.
        prefix = f"{job['deployment']}." if "deployment" in job else ""
        outputs |= {prefix + name: value for name, value in variables.items() if "." in name}
        return fine

    def _step(self, step, runner, variables):
        def fill(text):
            return re.sub(r"\$\(([\w.]+)\)", lambda found: variables.get(found[1], found[0]), text)

        inputs = step.get("inputs", {})
        if "publish" in step:
            return self._upload(fill(step["artifact"]), runner.root / step["publish"])
        if "artifactName" in inputs:
            copy_into(
                self.artifacts[fill(inputs["artifactName"])], Path(fill(inputs["targetPath"]))
            )
        if not (script := step.get("bash") or inputs.get("inlineScript")):
            return True
        env = {name: value for name, value in variables.items() if name.isupper()}
        env |= {"TF_BUILD": "True", "SYSTEM_JOBID": runner.home.name, "SYSTEM_JOBATTEMPT": "1"}
        fine, log = runner.bash(script, (step | inputs)["workingDirectory"], env)
        self.log += log
        for key, value in re.findall(
            r"(?m)^##vso\[task.setvariable variable=(\w+);isOutput=true](.*)", log
        ):
            variables[f"{step.get('name')}.{key}"] = value
        for file in re.findall(r"(?m)^##vso\[task.uploadsummary](.*)", log):
            self.summary += Path(file).read_text()
        return fine

    def _value(self, expression, fine, known):
        known = known | {"variables['Build.SourceBranch']": "refs/heads/main"}
        functions = {
            "AND": lambda *values: all(values),
            "OR": lambda *values: any(values),
            "NOT": lambda value: not value,
            "EQ": lambda a, b: a == b,
            "NE": lambda a, b: a != b,
            "COALESCE": lambda *values: next(filter(None, values), ""),
            "SUCCEEDED": lambda: fine,
            "SUCCEEDEDORFAILED": lambda: True,
            "CANCELED": lambda: False,
        }
        python = re.sub(r"\w+\(", lambda found: found[0].upper(), expression or "succeeded()")
        python = re.sub(r"[\w.]+\['.*?'\]", lambda found: repr(known.get(found[0], "")), python)
        return eval(python, functions)
