"""Run a module or a script on a pretend GPU, with no network.

    python tests/pretend_gpu.py [--card t4] -m longdoc.run method=fusion dataset=ecthr scale=smoke

Tensors stay in main memory and are really computed, but those that were sent to the GPU say that they are on cuda:0.
As on a real one, they cannot meet CPU tensors or become NumPy arrays. This finds mistakes of placement, precision and
network use. It says nothing about CUDA's kernels, speed or memory. It alters torch for good, so it needs a process of
its own.
"""

import argparse
import os
import runpy
import sys
from collections import Counter

import torch
from torch.nn.attention import varlen
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("cuda", 0)
CARDS = {"a100": (8, 0), "t4": (7, 5)}  # a T4 has neither bf16 nor flash attention
CALLS = Counter()  # of each function on GPU tensors, by name

INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}  # their indices may be on the CPU
CROSSING = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "__deepcopy__", "_parse_to"}
LENGTHS_ON_CPU = {"_pack_padded_sequence", "_pad_packed_sequence", "lstm", "gru"}  # as the second argument
# Where CUDA's autocast differs from the CPU's.
AUTOCAST_TO_FP32 = {"layer_norm", "softmax", "log_softmax", "sum", "cumsum", "exp", "log", "pow", "norm"}
AUTOCAST_TO_HALF = {"einsum"}


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def placed(tensor, gpu):
    tensor.untyped_storage().on_gpu = gpu
    return tensor


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def send(tensor, device, dtype=None, copy=False):
    if device is not None and device.type == "meta":
        return tensor.to(device, dtype)
    gpu = on_gpu(tensor) if device is None else device.type == "cuda"
    return placed(tensor.to(dtype or tensor.dtype, copy=copy or gpu != on_gpu(tensor)), gpu)


class PretendDevice(TorchFunctionMode):
    """It sees every call of torch. Within its methods, tensors behave as the CPU tensors that they are."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            return self.attribute(args[0], function.__self__.__name__, function(*args))
        if name in ("cpu", "cuda"):
            return send(args[0], torch.device(name))
        if name in ("to", "type_as"):
            return self.to(*args, **kwargs)
        if name in ("numpy", "__array__") and on_gpu(args[0]) and not kwargs.get("force"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "pin_memory":
            return args[0]
        if kwargs.get("device") is not None and name not in CROSSING:
            device = GPU if isinstance(kwargs["device"], int) else torch.device(kwargs["device"])
            if device.type != "meta":
                return send(function(*args, **kwargs | {"device": "cpu"}), device)
        given = tensors_in(args, kwargs)
        if not any(map(on_gpu, given)):
            return function(*args, **kwargs)
        return self.compute(function, name, args, kwargs, given)

    def attribute(self, tensor, name, value):
        if not on_gpu(tensor):
            return value
        if isinstance(value, torch.Tensor):  # such as its gradient
            return placed(value, True)
        return {"device": GPU, "is_cuda": True, "is_cpu": False}.get(name, value)

    def to(self, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], torch.Tensor):
            return send(tensor, GPU if on_gpu(args[0]) else args[0].device, args[0].dtype, copy)
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        return send(tensor, device, dtype, copy)

    def compute(self, function, name, args, kwargs, given):
        CALLS[name] += 1
        self.check_devices(name, args, given)
        if torch.is_autocast_enabled("cpu") and name in AUTOCAST_TO_FP32 | AUTOCAST_TO_HALF:
            dtype = torch.float32 if name in AUTOCAST_TO_FP32 else torch.get_autocast_dtype("cpu")
            args = tree_map_only(torch.Tensor, lambda one: one.to(dtype) if one.is_floating_point() else one, args)
        torch.backends.mkldnn.enabled = name != "lstm"  # its LSTM has no fp16, but its products are far quicker
        result = function(*args, **kwargs)
        existing = {id(one.untyped_storage()) for one in given}
        for tensor in tensors_in(result):
            if id(tensor.untyped_storage()) not in existing and not tensor.is_meta:
                placed(tensor, True)
        if name in ("_pack_padded_sequence", "_pad_packed_sequence"):
            placed(result[1], False)
        return result

    def check_devices(self, name, args, given):
        if name in INDEXING:
            if not on_gpu(args[0]) and any(on_gpu(index) and index.dim() for index in tensors_in(args[1])):
                raise RuntimeError(f"{name}: indices on cuda:0 into a tensor on the CPU")
            is_copy = name == "__setitem__" and not tensors_in(args[1])
            given = [] if is_copy else tensors_in(args[0], args[2:])
        elif name in LENGTHS_ON_CPU and isinstance(args[1], torch.Tensor):
            if on_gpu(args[1]):
                raise RuntimeError(f"{name}: the lengths must be on the CPU")
            given = tensors_in(args[0], args[2:])
        if name not in CROSSING and any(one.dim() and not on_gpu(one) for one in given) and any(map(on_gpu, given)):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device, but found cuda:0 and cpu")


def flash_attention(query, key, value, query_bounds, key_bounds, longest_query, longest_key, window_size=(-1, -1)):
    """What torch documents for `varlen_attn`, one segment at a time, with the kernel's demands on its arguments."""
    CALLS["varlen_attn"] += 1
    assert all(one.is_cuda for one in (query, key, value, query_bounds, key_bounds))
    assert query.dtype == key.dtype == value.dtype != torch.float32
    assert query_bounds.dtype == key_bounds.dtype == torch.int32
    query_lengths, key_lengths = query_bounds.diff().tolist(), key_bounds.diff().tolist()
    assert (longest_query, longest_key) == (max(query_lengths), max(key_lengths))
    outputs = []
    with torch.autocast("cuda", enabled=False):
        for q, k, v in zip(query.split(query_lengths), key.split(key_lengths), value.split(key_lengths), strict=True):
            scores = torch.einsum("qhd,khd->hqk", q.float(), k.float()) / q.shape[-1] ** 0.5
            if window_size != (-1, -1):
                seen = torch.ones(len(q), len(k), dtype=torch.bool, device=GPU).triu(-window_size[0])
                scores = scores.masked_fill(~seen.tril(window_size[1]), -torch.inf)
            outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), v.float()))
    return torch.cat(outputs).to(query.dtype)


def use_card(card):
    capability = CARDS[card]
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_name": f"pretend {card}",
        "get_device_capability": capability,
        "get_arch_list": ["sm_75", "sm_80"],
        "is_bf16_supported": capability >= (8, 0),
        "is_current_stream_capturing": False,
        "get_rng_state_all": [],
        "max_memory_allocated": 0,
        **dict.fromkeys(["set_device", "set_rng_state_all", "empty_cache", "synchronize", "reset_peak_memory_stats"]),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.backends.cuda.can_use_flash_attention = lambda *_: capability >= (8, 0)


def refuse_network(event, arguments):
    is_remote = event == "socket.getaddrinfo" or (event == "socket.connect" and isinstance(arguments[1], tuple))
    if is_remote:
        CALLS["network"] += 1
        raise OSError("The pretend GPU's machine has no network.")


def install(card="a100"):
    """Call it before importing longdoc, transformers or Lightning."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    sys.addaudithook(refuse_network)
    use_card(card)
    varlen.varlen_attn = flash_attention
    torch.accelerator.current_accelerator = lambda *_, **__: None  # a CUDA build's optimizers would ask the driver
    torch.backends.cudnn.enabled = False

    start_autocast, run_backward = torch.autocast.__init__, torch.autograd._engine_run_backward
    torch.autocast.__init__ = lambda self, device_type, *args, **kwargs: start_autocast(self, "cpu", *args, **kwargs)

    def backward(*args, **kwargs):
        with PretendDevice():  # for the forward passes that activation checkpointing repeats
            return run_backward(*args, **kwargs)

    torch.autograd._engine_run_backward = backward
    PretendDevice().__enter__()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--card", choices=CARDS, default="a100")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    sys.modules["pretend_gpu"] = sys.modules[__name__]  # so that the program can ask for CALLS
    install(options.card)
    sys.argv = options.program
    (runpy.run_module if options.is_module else runpy.run_path)(sys.argv[0], run_name="__main__")
