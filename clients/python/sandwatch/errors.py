"""Whatever is raised, no output has been returned. Each message is fit to show a model."""
from typing import Any, Mapping, Optional


class Error(Exception):
    """sandwatch could not be asked, or could not answer."""

    def __init__(self, reason: str, answer: Optional[Mapping[str, Any]] = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.answer = answer or {}
        self.replace_sandbox = bool(self.answer.get("replace_sandbox"))


class Denied(Error):
    """The call must not be run."""


class Withheld(Error):
    """None of the call's output may go back."""
