from support.service import http, project

__all__ = ["http", "project"]
