"""Each kind of payload that Python's nvtx package can attach."""

import numpy as np
import nvtx

PAYLOADS = {
    "int": -3,
    "float": 0.5,
    "list": [1, 2, 3],
    "floats": np.array([1.5, 2.5], dtype=np.float16),
    "matrix": np.arange(4, dtype=np.uint8).reshape(2, 2),
    "records": np.array(
        [(1, 2.5, "é"), (3, 4.5, "b")], dtype=[("a", "i2"), ("b", "f8"), ("c", "U2")]
    ),
}
for name, payload in PAYLOADS.items():
    with nvtx.annotate(name, domain="py", payload=payload):
        pass
