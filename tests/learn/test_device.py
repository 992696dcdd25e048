import torch

from eprsteer.learn.device import select_training_device


def test_a_gpu_without_kernels_is_skipped(monkeypatch, capsys):
    def raise_cuda_error(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nAdvice.")

    for name, answer in {"is_available": True, "device_count": 1, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch, "ones", raise_cuda_error)
    assert select_training_device.__wrapped__().type == "cpu"
    cause, choice = capsys.readouterr().err.splitlines()
    assert "no kernel image" in cause and choice == "Training on the CPU."
