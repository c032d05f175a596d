"""Drives headless Chromium over the DevTools protocol's pipe, which needs no driver, library or port."""

import json
import os
import select
import shutil
import subprocess

EXECUTABLE_NAMES = ("chromium", "chromium-browser", "google-chrome")
TIMEOUT_SECONDS = 120
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39, "ArrowDown": 40}


def find_chromium():
    return next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)


class Browser:
    """One page, which receives trusted mouse and keyboard events."""

    def __init__(self, profile_directory):
        options = [
            "--headless",
            "--no-sandbox",  # Chromium's sandbox refuses root, which CI runs as
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--remote-debugging-pipe",
            f"--user-data-dir={profile_directory}",
        ]
        # Chromium reads commands from descriptor 3, and writes replies to descriptor 4.
        command = [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1',
            "sh",
            find_chromium(),
            *options,
        ]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._buffer = b""
        self._message_id = 0
        self._session = {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1000, 1800)

    def close(self):
        self._session = {}
        self.send("Browser.close")
        self._process.communicate(timeout=TIMEOUT_SECONDS)

    def send(self, method, **parameters):
        self._message_id += 1
        request = {"id": self._message_id, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._message_id:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def resize(self, width, height):
        self.send(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def open_file(self, path):
        self.events.clear()
        self.send("Page.navigate", url=path.as_uri())
        while not self.get_events("Page.loadEventFired"):
            self.events.append(self._receive())

    def get_events(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def evaluate(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for_frame(self):
        self.evaluate("new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))")

    def get_center(self, selector):
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()"
        )
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def send_mouse_event(self, event_type, position, **parameters):
        self.send("Input.dispatchMouseEvent", type=event_type, x=position[0], y=position[1], **parameters)
        self.wait_for_frame()

    def click(self, position, release_position=None):
        """Click, or drag to `release_position`."""
        self.send_mouse_event("mousePressed", position, button="left", clickCount=1)
        if release_position:
            self.send_mouse_event("mouseMoved", release_position, button="left", buttons=1)
        self.send_mouse_event("mouseReleased", release_position or position, button="left", clickCount=1)

    def press_key(self, key):
        for event_type in ("keyDown", "keyUp"):
            self.send(
                "Input.dispatchKeyEvent",
                type=event_type,
                key=key,
                windowsVirtualKeyCode=KEY_CODES.get(key, 0),
            )
        self.wait_for_frame()

    def _receive(self):
        while b"\0" not in self._buffer:
            if not select.select([self._process.stdout], [], [], TIMEOUT_SECONDS)[0]:
                self._process.kill()
                raise TimeoutError(f"Chromium sent no message within {TIMEOUT_SECONDS} s.")
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            if not chunk:
                raise EOFError("Chromium closed the DevTools pipe.")
            self._buffer += chunk
        message, self._buffer = self._buffer.split(b"\0", 1)
        return json.loads(message)
