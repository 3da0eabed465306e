"""The compressed form in which a page holds its data. `unpack` in `page.js` reads it."""

import base64
import json
import zlib
from typing import Any


def pack(values: Any) -> str:
    """Return plain values as JSON, deflated and in base64. A dataclass becomes an object."""
    text = json.dumps(values, separators=(",", ":"), allow_nan=False, default=vars)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def unpack(packed: str) -> Any:
    """Return the plain values that `pack` was given."""
    return json.loads(zlib.decompress(base64.b64decode(packed)))
