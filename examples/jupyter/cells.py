"""Runs cells in a sandboxed Jupyter kernel, as a code-execution server would, and prints what the model may see of each.

Usage: cells.py SANDBOX CONNECTION_FILE < CELLS. Cells are separated by `# %%`, and the cell `%restart` restarts the kernel.
"""
import json
import sys
from typing import Any

import sandwatch
from jupyter_client.blocking.client import BlockingKernelClient

CELL_SECONDS = 120
RESTART_HINT = " To restart the kernel, run the cell %restart."


class Notebook:
    def __init__(self, sandbox: str, connection_file: str) -> None:
        self.sandbox, self.connection_file = sandbox, connection_file
        self.connect()

    def connect(self) -> None:
        self.kernel = BlockingKernelClient(connection_file=self.connection_file)
        self.kernel.load_connection_file()
        self.kernel.start_channels(hb=False)
        self.kernel.wait_for_ready(timeout=CELL_SECONDS)

    def restart(self) -> None:
        """The sandbox starts another kernel when this one ends."""
        self.kernel.shutdown(restart=True, reply=True, timeout=CELL_SECONDS)
        self.kernel.stop_channels()
        self.connect()

    def execute(self, code: str) -> dict[str, Any]:
        """All of the text is gathered first, so that no secret is screened in two halves."""
        texts: list[str] = []
        images: list[str] = []

        def gather(message: dict[str, Any]) -> None:
            content = message["content"]
            data = content.get("data", {})
            texts.append(content.get("text") or data.get("text/plain") or "\n".join(content.get("traceback", [])))
            if "image/png" in data:
                images.append(data["image/png"])

        try:
            self.kernel.execute_interactive(code, output_hook=gather, allow_stdin=False, timeout=CELL_SECONDS)
        except TimeoutError:
            texts.append("The cell did not finish." + RESTART_HINT)
        return {"text": "".join(texts), "images": images}

    def run(self, code: str) -> dict[str, Any]:
        if code == "%restart":
            self.restart()
            return {"text": "The kernel has been restarted."}
        try:
            with sandwatch.call(self.sandbox, input=code, timeout=2 * CELL_SECONDS) as call:
                result = self.execute(code)
            return {**result, "text": call.screen(result["text"])}
        except sandwatch.Error as error:
            return {"error": error.reason + (RESTART_HINT if error.answer.get("tainted") else "")}


if __name__ == "__main__":
    notebook = Notebook(*sys.argv[1:])
    for cell in sys.stdin.read().split("# %%"):
        print(json.dumps(notebook.run(cell.strip())), flush=True)
