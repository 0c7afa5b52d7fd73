"""Where a pipeline can install this very evalreg from."""

import json
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from evalreg.catalog.git import Git
from evalreg.foundation.endpoints import is_loopback

#: What can stand in a shell script as it is.
_PLAIN_URL = re.compile(r"[\w.:/@+%#=~-]+")


def install_source(direct_url: str | None) -> str:
    """Return what pip takes on another machine, or nothing if that is not known.

    `direct_url` is pip's record of the install.
    """
    record = json.loads(direct_url or "{}")
    url = record.get("url", "")
    if "dir_info" in record:
        return _of_clone(Git(Path(url2pathname(urlsplit(url).path))))
    vcs = record.get("vcs_info", {})
    return _requirement(url, vcs.get("vcs"), vcs.get("commit_id"), record.get("subdirectory"))


def _of_clone(git: Git) -> str:
    """Return the clone's remote and commit, if the remote has that commit."""
    remote = git.remote()
    is_pushed = git.ask("branch", "--remotes", "--contains", "HEAD", f"{remote}/*")
    if not (is_pushed and git.ask("ls-files", "pyproject.toml")):
        return ""
    url = re.sub(r"^git@([^/:]+):", r"ssh://git@\1/", git.ask("remote", "get-url", remote) or "")
    subdirectory = (git.ask("rev-parse", "--show-prefix") or "").rstrip("/")
    return _requirement(url, "git", git.commit("HEAD"), subdirectory)


def _requirement(address: str, vcs: str | None, commit: str | None, folder: str | None) -> str:
    """Return pip's form of the address. No login in it may reach a committed file."""
    url = urlsplit(address)
    if url.scheme not in ("https", "ssh") or url.query or is_loopback(url.geturl()):
        return ""
    user = "git@" if url.scheme == "ssh" and url.username == "git" else ""
    source = f"{url.scheme}://{user}{url.netloc.rpartition('@')[2]}{url.path}"
    if vcs:
        source = f"{vcs}+{source}@{commit}"
    if folder:
        source += f"#subdirectory={folder}"
    return source if _PLAIN_URL.fullmatch(source) else ""
