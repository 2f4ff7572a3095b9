"""Printing a result that quotes a user's labels, which the terminal's encoding may lack."""

import json
import sys
from typing import Any


def print_result(result: Any, text: str, as_json: bool) -> None:
    encoding = (sys.stdout.encoding or "utf-8").lower()
    if as_json:
        text = json.dumps(result, ensure_ascii=encoding not in ("utf-8", "utf8"), indent=1)
    print(text.encode(encoding, "backslashreplace").decode(encoding))
