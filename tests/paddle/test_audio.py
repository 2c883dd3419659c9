import shutil

import numpy as np
import pytest
from loopback import serving
from scipy import fft
from scipy.io import wavfile

import paddle
from paddle import audio
from paddle.dataset import common

TONE = np.sin(np.arange(2000) * 2 * np.pi * 1000 / 8000).astype("float32") / 2


def test_a_tone_lands_in_its_mel_band():
    options = {"sr": 8000, "n_fft": 256, "n_mels": 20}
    levels = audio.features.LogMelSpectrogram(**options)(paddle.to_tensor(TONE[None])).numpy()
    centres = audio.functional.mel_frequencies(22, 50, 4000).numpy()[1:-1]
    assert levels[0, :, 10].argmax() == np.abs(centres - 1000).argmin()
    coefficients = audio.features.MFCC(n_mfcc=5, **options)(paddle.to_tensor(TONE[None]))
    np.testing.assert_allclose(coefficients.numpy(), fft.dct(levels, axis=1, norm="ortho")[:, :5], atol=1e-3)


@pytest.mark.parametrize(
    "samples",
    [TONE, (TONE * 2**15).astype("int16"), (TONE * 2**31).astype("int32"), (TONE * 128 + 128).astype("uint8")],
)
def test_loads_every_plain_format(samples, tmp_path):
    wavfile.write(tmp_path / "a.wav", 8000, samples)
    loaded, rate = audio.load(tmp_path / "a.wav", 3, 10)
    assert (rate, audio.info(tmp_path / "a.wav").bits_per_sample) == (8000, samples.itemsize * 8)
    np.testing.assert_allclose(loaded.numpy(), TONE[None, 3:13], atol=1 / 128)


def test_saving_clips_and_other_files_are_refused(tmp_path):
    audio.save(tmp_path / "a.wav", paddle.to_tensor([[1.0, -2.0], [0.5, 0.0]]), 8000)
    assert audio.load(tmp_path / "a.wav", normalize=False)[0].tolist() == [[32767, -32768], [16384, 0]]
    (tmp_path / "b.mp3").write_bytes(b"ID3 and so on")
    with pytest.raises(NotImplementedError, match="not a WAV file"):
        audio.load(tmp_path / "b.mp3")


@pytest.mark.parametrize(("kind", "name"), [("ESC50", "ESC-50-master"), ("TESS", "TESS_Toronto_emotional_speech_set")])
def test_a_dataset_is_fetched_and_split(kind, name, tmp_path, monkeypatch):
    for part in ("audio", "meta"):
        (tmp_path / name / part).mkdir(parents=True)
    for file in ("OAF_a_fear.wav", "OAF_b_sad.wav"):
        wavfile.write(tmp_path / name / "audio" / file, 8000, TONE)
    (tmp_path / name / "meta/esc50.csv").write_text("filename,fold,target\nOAF_a_fear.wav,1,2\nOAF_b_sad.wav,2,6\n")
    md5 = common.md5file(shutil.make_archive(tmp_path / "all", "zip", tmp_path, name))
    monkeypatch.setattr(common, "DATA_HOME", str(tmp_path / "cache"))
    with serving(tmp_path, monkeypatch) as address:
        archive = {"url": f"{address}/all.zip", "md5": md5}
        ((waveform, label),) = getattr(audio.datasets, kind)("train", archive=archive)
    ((features, other),) = getattr(audio.datasets, kind)("dev", feat_type="mfcc", n_mfcc=3, archive=archive)
    assert (waveform.shape, label, features.shape, other) == ([2000], 6, [3, 16], 2)
