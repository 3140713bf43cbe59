"""Writing JSON Lines that are safe to show and to split."""

import json
import re

_RAW_CONTROLS = re.compile("[\x7f-\x9f\u2028\u2029]")  # json leaves these, though terminals and editors act on them


def json_line(value: object) -> str:
    return _RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
