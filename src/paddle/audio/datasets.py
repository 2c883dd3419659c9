"""Public datasets of labelled sounds."""

from __future__ import annotations

import csv
import shutil
import tempfile
from pathlib import Path
from typing import Any

from paddle.audio import features
from paddle.audio.backends import load
from paddle.base.arguments import one_of
from paddle.dataset import common
from paddle.io import Dataset
from paddle.utils.download import lock_on
from yuloh.core.errors import ArgumentError
from yuloh.core.tensor import Tensor

__all__ = ["ESC50", "TESS"]

_FEATURES: dict[str, Any] = {
    "raw": None,
    "spectrogram": features.Spectrogram,
    "melspectrogram": features.MelSpectrogram,
    "logmelspectrogram": features.LogMelSpectrogram,
    "mfcc": features.MFCC,
}


class AudioClassificationDataset(Dataset[Any]):
    """Each file's first channel, or the features that `feat_type` names, made with `kwargs`; and its label."""

    def __init__(self, files: list[str], labels: list[int], feat_type: str = "raw", **kwargs: Any) -> None:
        self.feat_type = one_of(type(self).__name__, "feat_type", feat_type, list(_FEATURES))
        self.files, self.labels, self.feat_config = files, labels, kwargs
        self._extractors: dict[int, Any] = {}

    def __getitem__(self, idx: int) -> tuple[Tensor, int]:
        waveform, self.sample_rate = load(self.files[idx])
        if self.feat_type == "raw":
            return waveform[0], self.labels[idx]
        if self.sample_rate not in self._extractors:
            rate = {} if self.feat_type == "spectrogram" else {"sr": self.sample_rate}
            self._extractors[self.sample_rate] = _FEATURES[self.feat_type](**rate, **self.feat_config)
        return self._extractors[self.sample_rate](waveform[:1])[0], self.labels[idx]

    def __len__(self) -> int:
        return len(self.files)


def _unpacked(archive: dict[str, str], name: str) -> Path:
    """The folder `name` of the archive, which appears in the cache whole or not at all."""
    folder = Path(common.DATA_HOME, name)
    if not folder.is_dir():
        path = common.download(archive["url"], "", archive["md5"])
        with lock_on(folder), tempfile.TemporaryDirectory(dir=common.DATA_HOME) as staging:
            if not folder.is_dir():  # another rank may have unpacked it meanwhile
                shutil.unpack_archive(path, staging, "zip")
                Path(staging, name).rename(folder)
    return folder


def _in_part(owner: str, mode: str, split: int, folds: int, rows: list[tuple[Path, int, int]]) -> tuple[Any, Any]:
    """The files and labels of the fold `split`, or for training those of the others."""
    training = one_of(owner, "mode", mode, ["train", "dev"]) == "train"
    if split not in range(1, folds + 1):
        raise ArgumentError(f"{owner}: split must be from 1 to {folds}, not {split}")
    rows = [row for row in rows if (row[2] != split) == training]
    return [str(row[0]) for row in rows], [row[1] for row in rows]


class ESC50(AudioClassificationDataset):
    """2,000 everyday sounds in 50 classes and 5 folds (Piczak, 2015)."""

    archive = {
        "url": "https://paddleaudio.bj.bcebos.com/datasets/ESC-50-master.zip",
        "md5": "7771e4b9d86d0945acce719c7a59305a",
    }
    label_list = (
        "Dog|Rooster|Pig|Cow|Frog|Cat|Hen|Insects (flying)|Sheep|Crow|Rain|Sea waves|Crackling fire|Crickets|"
        "Chirping birds|Water drops|Wind|Pouring water|Toilet flush|Thunderstorm|Crying baby|Sneezing|Clapping|"
        "Breathing|Coughing|Footsteps|Laughing|Brushing teeth|Snoring|Drinking, sipping|Door knock|Mouse click|"
        "Keyboard typing|Door, wood creaks|Can opening|Washing machine|Vacuum cleaner|Clock alarm|Clock tick|"
        "Glass breaking|Helicopter|Chainsaw|Siren|Car horn|Engine|Train|Church bells|Airplane|Fireworks|Hand saw"
    ).split("|")

    def __init__(
        self, mode: str = "train", split: int = 1, feat_type: str = "raw", archive: Any = None, **kwargs: Any
    ) -> None:
        folder = _unpacked(archive or self.archive, "ESC-50-master")
        with open(folder / "meta/esc50.csv", encoding="utf-8-sig", newline="") as file:
            rows = [(folder / "audio" / x["filename"], int(x["target"]), int(x["fold"])) for x in csv.DictReader(file)]
        super().__init__(*_in_part("ESC50", mode, split, 5, rows), feat_type, **kwargs)


class TESS(AudioClassificationDataset):
    """The Toronto emotional speech set (Dupuis and Pichora-Fuller, 2010). Folds take the sorted files in turn."""

    archive = {
        "url": "https://bj.bcebos.com/paddleaudio/datasets/TESS_Toronto_emotional_speech_set.zip",
        "md5": "1465311b24d1de704c4c63e4ccc470c7",
    }
    label_list = ["angry", "disgust", "fear", "happy", "neutral", "ps", "sad"]

    def __init__(
        self,
        mode: str = "train",
        n_folds: int = 5,
        split: int = 1,
        feat_type: str = "raw",
        archive: Any = None,
        **kwargs: Any,
    ) -> None:
        files = sorted(_unpacked(archive or self.archive, "TESS_Toronto_emotional_speech_set").rglob("*.wav"))
        rows = [(path, self.label_list.index(path.stem.split("_")[2]), i % n_folds + 1) for i, path in enumerate(files)]
        super().__init__(*_in_part("TESS", mode, split, n_folds, rows), feat_type, **kwargs)
