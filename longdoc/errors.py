"""The errors that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class LongdocError(Exception):
    """A problem that the user can fix. Commands print its message with no traceback."""


class MissingData(LongdocError):
    """A built-in data set that the user does not have, and that cannot be downloaded."""


class TooLarge(LongdocError):
    """Input past a stated limit."""


def invalid_settings(error: ValidationError, section: str = "") -> LongdocError:
    """One message that names each bad key as it is typed on the command line."""
    problems = []
    for problem in error.errors():
        key = ".".join(str(part) for part in (section, *problem["loc"]) if part != "")
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems.append(f"Unknown option {key}.")
        elif problem["type"].startswith("missing"):
            problems.append(f"{key} is required.")
        elif not problem["loc"]:
            problems.append(f"{reason}.")
        else:
            problems.append(f"{key}={problem['input']} cannot work: {reason[0].lower()}{reason[1:]}.")
    return LongdocError(" ".join(problems))
