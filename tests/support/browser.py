"""A headless browser with one tab and no network: Chromium, or Firefox."""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

PROGRAMS = ("chromium", "firefox", "firefox-esr")

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]  # fmt: skip

FIREFOX_SETTINGS = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
}


def wait_for(found, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, "the browser did not get there"
        time.sleep(0.01)
    return value


class Tab:
    """What the tests do in either browser. Clicks and keys are real input events."""

    def __init__(self, folder):
        self._downloads = folder / "downloads"
        self._downloads.mkdir(exist_ok=True)

    def open(self, path, address=""):
        """Load a page afresh, even if only the address differs."""
        self._navigate("about:blank")
        self._navigate(path.as_uri() + address)

    def each(self, selector, expression):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map((each) => {expression})")

    def texts(self, selector):
        return self.each(selector, "each.textContent")

    def on(self, selector, expression):
        """Evaluate `expression` with `each` as the first element that matches."""
        found = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"((each) => {expression})({found})")

    def click(self, selector):
        self.on(selector, "each.scrollIntoView({block: 'center'})")
        box = self.on(selector, "each.getClientRects()[0].toJSON()")
        self._click(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2))

    def choose(self, name, value):
        """Choose in a menu, whose list a headless browser does not draw."""
        event = "each.dispatchEvent(new Event('input', {bubbles: true}))"
        self.on(f"select[name={name}]", f"(each.value = {json.dumps(value)}, {event})")

    def back(self):
        went = "addEventListener('popstate', () => done(), {once: true})"
        self.evaluate(f"new Promise((done) => {{ {went}; history.back(); }})")

    def download(self, selector, name):
        """Click, and return the bytes of the file that the browser saves."""
        self.click(selector)
        file = self._downloads / name
        wait_for(lambda: list(self._downloads.iterdir()) == [file] and file.stat().st_size)
        content = file.read_bytes()
        file.unlink()
        return content


class Chromium(Tab):
    """Chromium, driven over its DevTools pipe."""

    def __init__(self, process, folder):
        super().__init__(folder)
        self._process, self._unread, self._session = process, b"", {}
        self._events = []
        self.call(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self._downloads)
        )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while "id" not in (reply := self._receive()):
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            received = self._process.stdout.read(2**16)
            assert received, "Chromium has exited"
            self._unread += received
        message, self._unread = self._unread.split(b"\0", 1)
        self._events.append(json.loads(message))
        return self._events[-1]

    def _seen(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def _load(self, method, **params):
        self._events.clear()
        self.call(method, **params)
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def _navigate(self, url):
        self._load("Page.navigate", url=url)

    def reload(self):
        self._load("Page.reload")

    def complaints(self):
        """Return the page's uncaught errors, refusals by its policy, and requests."""
        urls = (each["request"]["url"] for each in self._seen("Network.requestWillBeSent")[1:])
        logged = self._seen("Runtime.exceptionThrown") + self._seen("Log.entryAdded")
        return logged + [url for url in urls if not url.startswith("data:")]

    def evaluate(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        reply = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def _click(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, keys):
        for key in keys:
            sent = {"key": "Tab", "windowsVirtualKeyCode": 9} if key == "\t" else {"key": key}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=key.strip("\t"), **sent)
            self.call("Input.dispatchKeyEvent", type="keyUp", **sent)

    def resize(self, width, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Tab):
    """Firefox, driven over Marionette, its own protocol, on loopback."""

    def __init__(self, connection, folder):
        super().__init__(folder)
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("WebDriver:NewSession")

    def call(self, method, **params):
        message = json.dumps([0, 1, method, params]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            assert byte, "Firefox has exited"
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _navigate(self, url):
        self.call("WebDriver:Navigate", url=url)
        self._listen()

    def reload(self):
        self.call("WebDriver:Refresh")
        self._listen()

    def _listen(self):
        self.evaluate(
            "void (window.complaints = [], ['error', 'securitypolicyviolation'].forEach((name) =>"
            " addEventListener(name, (event) => complaints.push(event.message ?? name))))"
        )

    def complaints(self):
        """Return the page's uncaught errors and refusals since it loaded, and its requests."""
        requests = "performance.getEntriesByType('resource').map((each) => each.name)"
        return self.evaluate(f"[...complaints, ...{requests}]")

    def evaluate(self, expression):
        return self.call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def _act(self, kind, actions):
        self.call(
            "WebDriver:PerformActions", actions=[{"type": kind, "id": kind, "actions": actions}]
        )

    def _click(self, x, y):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": x, "y": y, "duration": 0}, *presses])

    def type(self, keys):
        keys = keys.replace("\t", "\ue004").replace("\r", "\ue007")
        self._act("key", [{"type": t, "value": key} for key in keys for t in ("keyDown", "keyUp")])

    def resize(self, width, height=900):
        """Size the tab and not its window, which cannot be as narrow as a phone."""
        self.call("WebDriver:SetWindowRect", width=max(width, 600), height=height + 90)
        self.call("Marionette:SetContext", value="chrome")
        self.evaluate(f"void (gBrowser.selectedBrowser.style.maxWidth = '{width}px')")
        self.call("Marionette:SetContext", value="content")
        wait_for(lambda: self.evaluate("innerWidth") == width)

    def screenshot(self):
        return base64.b64decode(self.call("WebDriver:TakeScreenshot", full=False)["value"])


def find_browser():
    """Return the program that TEST_BROWSER names, or else the first browser on PATH."""
    names = [os.environ["TEST_BROWSER"]] if "TEST_BROWSER" in os.environ else PROGRAMS
    return next(filter(None, map(shutil.which, names)), None) if os.name == "posix" else None


def open_tab(program, folder):
    """Start a browser that keeps its profile and downloads in the empty `folder`."""
    (folder / "profile").mkdir()
    return (_firefox if "firefox" in os.path.basename(program) else _chromium)(program, folder)


@contextmanager
def _running(command, **streams):
    with subprocess.Popen(command, 0, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def _chromium(program, folder):
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium reads commands from descriptor 3, and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program]
    command += [*CHROMIUM_FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}"]
    with _running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Chromium(process, folder)


@contextmanager
def _firefox(program, folder):
    profile = folder / "profile"
    settings = FIREFOX_SETTINGS | {"browser.download.dir": str(folder / "downloads")}
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    # `resize` styles the browser's own window, which takes this flag.
    command.append("--remote-allow-system-access")
    with _running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        port_file = profile / "MarionetteActivePort"
        port = int(wait_for(lambda: port_file.exists() and port_file.read_text()))
        with socket.create_connection(("127.0.0.1", port)) as connection:
            yield Firefox(connection, folder)
