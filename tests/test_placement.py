import pytest
import torch

from longdoc import LongdocError
from longdoc.training.placement import check_gpu, visible_gpus


@pytest.mark.parametrize(
    ("cuda", "hip", "expected"),
    [
        ("0,-1,1", None, ["0"]),
        ("-1", None, []),
        ("NoDevFiles", None, []),
        (" 2, MIG-a,2", None, ["2", "MIG-a"]),
        ("0,1", "3", ["3"]),
        ("0,1", "", []),
    ],
)
def test_gpus_are_listed_as_the_driver_lists_them(monkeypatch, cuda, hip, expected):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", cuda)
    monkeypatch.delenv("HIP_VISIBLE_DEVICES", raising=False)
    if hip is not None:
        monkeypatch.setenv("HIP_VISIBLE_DEVICES", hip)
    assert visible_gpus() == expected


def test_a_gpu_that_a_cpu_build_cannot_use_is_refused(arguments, refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    message = refusal("run", *arguments("trainer.accelerator=auto", f"output={tmp_path / 'run'}"))
    assert "built for CPUs alone" in message and "trainer.accelerator=cpu" in message
    assert not (tmp_path / "run").exists()


def test_an_old_driver_or_card_is_named(monkeypatch):
    def too_old(_):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12040). Please update it.")

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "get_device_capability", too_old)
    with pytest.raises(LongdocError, match=r"too old \(found version 12040\)\. Install"):
        check_gpu(0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "V100")
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "sm_100", "compute_120"])
    with pytest.raises(LongdocError, match=r"as old as the V100.*cu126"):
        check_gpu(0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 6))
    check_gpu(0)
