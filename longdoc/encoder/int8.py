"""Mark a graph's linear layers for OpenVINO's 8-bit kernels.

Each token has a scale of its own. So no text is needed to calibrate, and scores do not depend on a batch.
"""

from typing import Any

import numpy as np


def quantize(model: Any, ops: Any, wide_sums: bool) -> None:
    """In place. `ops` is OpenVINO's set of operations."""
    # Without VNNI, pairs of products are added in 16 bits, which weights of 8 bits would overflow.
    largest = 127 if wide_sums else 63

    def constant(value: Any) -> Any:
        return ops.constant(np.float32(value))

    rounded: dict[Any, tuple[Any, Any]] = {}  # queries, keys and values share an input
    for product in model.get_ordered_ops():
        if product.get_type_name() != "MatMul" or not product.get_transpose_b():
            continue
        inputs, weight = product.input_value(0), product.input_value(1).get_node()
        if weight.get_type_name() != "Constant":
            continue
        if inputs not in rounded:
            peaks = ops.maximum(ops.reduce_max(ops.abs(inputs), [-1], True), constant(1e-9))
            scaled = ops.multiply(inputs, ops.divide(constant(127), peaks))
            rounded[inputs] = ops.fake_quantize(scaled, *map(constant, (-128, 127, -128, 127)), 256), peaks
        tokens, peaks = rounded[inputs]
        steps = np.abs(weight.data).max(1, keepdims=True).clip(1e-12) / largest
        whole = ops.convert(ops.constant(np.rint(weight.data / steps).astype(np.int8)), "f32")
        outputs = ops.matmul(tokens, ops.multiply(whole, constant(steps / 127)), False, True)
        product.output(0).replace(ops.multiply(outputs, peaks).output(0))
