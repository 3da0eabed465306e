"""A model part of the way from the starting model to one that has become too timid."""

import io
import zipfile
from pathlib import Path

import torch

from adv_algos.models.model_files import RunRecord, write_model
from adv_algos.models.runs import SavedModel

_WEIGHTS = "policy.pth"  # SB3's name


def _weights_of(path: Path) -> dict[str, torch.Tensor]:
    with zipfile.ZipFile(path) as archive:
        return dict(torch.load(io.BytesIO(archive.read(_WEIGHTS)), map_location="cpu", weights_only=True))


def write_blend(start: Path, end: Path, share: float, target: Path, record: RunRecord) -> None:
    """Write a copy of the model `end` that keeps only a share of each weight's change since `start`."""
    first, weights, blended = _weights_of(start), io.BytesIO(), io.BytesIO()
    mixed = {
        name: first[name].lerp(last, share) if last.is_floating_point() else last
        for name, last in _weights_of(end).items()
    }
    torch.save(mixed, weights)
    with zipfile.ZipFile(end) as source, zipfile.ZipFile(blended, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, weights.getvalue() if name == _WEIGHTS else source.read(name))
    write_model(blended, target, record, SavedModel.find(end).statistics())
