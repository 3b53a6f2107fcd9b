"""Opens each device once, with NVIDIA's libraries from their wheels."""

import importlib.util
import os
import re
import threading
import warnings
from pathlib import Path

from . import _native

_lock = threading.Lock()
_open: dict[str, _native.Device] = {}
_parent_used_gpu = False


def name_of(gpu: int | None) -> str:
    return "cpu" if gpu is None else f"cuda:{gpu}"


def choose(device: str | None, gpu: int | None) -> _native.Device:
    """The device that was asked for, or else the ``gpu`` that holds the data, or else the best there is."""
    if device is None or device == "auto":
        name = "auto" if gpu is None else name_of(gpu)
    elif re.fullmatch(r"cpu|cuda(:[0-9]{1,4})?", name := str(device)):
        name = name_of(gpu or 0) if name == "cuda" else name
    else:
        raise ValueError(f"unknown device {device!r}; the choices are 'auto', 'cpu', 'cuda' and such as 'cuda:1'")
    if name != "cpu":
        check_process()
    with _lock:
        if name not in _open:
            opened = _open_device(name)
            _open[name] = _open.setdefault(name_of(opened.gpu), opened)
        return _open[name]


def check_process() -> None:
    if _parent_used_gpu:
        raise RuntimeError("CUDA does not survive a fork; start processes by 'spawn', or pass device='cpu'")


def _open_device(name: str) -> _native.Device:
    if name != "auto":
        return _native.Device(None if name == "cpu" else int(name.removeprefix("cuda:")))
    device, warning = _native.Device.auto()
    if warning:
        warnings.warn(f"running on the CPU: {warning}", RuntimeWarning, stacklevel=2)
    return device


def _after_fork() -> None:
    global _lock, _parent_used_gpu
    _lock = threading.Lock()
    _parent_used_gpu = any(device.gpu is not None for device in _open.values())


def library_folders() -> list[Path]:
    """CUDA 13's wheels share ``nvidia/cu13/lib``, which comes first. Each of CUDA 12's has a folder of its own."""
    spec = importlib.util.find_spec("nvidia")
    roots = (spec and spec.submodule_search_locations) or []
    folders = [folder for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    return sorted(folders, key=lambda folder: folder.parent.name != "cu13")


for _folder in library_folders():
    _native.add_library_folder(str(_folder))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
