"""The route that reads one of the project's connections."""

from evalreg.emulator.protocol import Request, Response, Route, answer, not_found
from evalreg.emulator.service import Service


class Connections:
    """The emulator calls no endpoint, so every connection exists unless `faults` lists them."""

    def __init__(self, service: Service) -> None:
        self._faults = service.faults

    def routes(self) -> list[Route]:
        return [("GET", "/connections/{}", self._get)]

    def _get(self, _request: Request, name: str) -> Response:
        if self._faults.connections is not None and name not in self._faults.connections:
            raise not_found(f"The connection `{name}`")
        return answer({"name": name, "type": "ApiKey", "target": "https://endpoint.invalid"})
