from typing import Any, TypeAlias, final

__all__ = ["VERSION", "Device", "Inverse", "Iteration", "add_library_folder"]

_Capsule: TypeAlias = object
_Matrix: TypeAlias = tuple[int, _Capsule, _Capsule, _Capsule]
_Fields: TypeAlias = dict[str, Any]

VERSION: str

def add_library_folder(folder: str) -> None: ...

@final
class Device:
    def __new__(cls, gpu: int | None) -> Device: ...
    @staticmethod
    def auto() -> tuple[Device, str | None]: ...
    @property
    def gpu(self) -> int | None: ...

@final
class Inverse:
    def __new__(
        cls, device: Device, a: _Matrix, null_space: bool | _Capsule, recipe: str | _Fields, stream: int | None
    ) -> Inverse: ...
    def update(self, a: _Matrix, stream: int | None) -> None: ...
    def apply(self, x: _Capsule, b: _Capsule, trans: str, stream: int | None) -> None: ...
    def solve(self, x: _Capsule, b: _Capsule, trans: str, stream: int | None) -> list[_Fields]: ...
    def summary(self) -> _Fields: ...
    def log_determinant(self) -> tuple[complex, float]: ...

@final
class Iteration:
    def __new__(
        cls,
        device: Device,
        a: _Matrix,
        null_space: bool | _Capsule,
        settings: _Fields,
        preconditioner: Inverse | str | _Fields,
        stream: int | None,
    ) -> Iteration: ...
    def update(self, a: _Matrix, stream: int | None) -> None: ...
    def solve(self, x: _Capsule, b: _Capsule, stream: int | None) -> list[_Fields]: ...
