import numpy as np
import pytest
import scipy.fft
import scipy.signal
from op_cases import Case, each, normal

import paddle


def case(name, dtype, **options):
    want = getattr(scipy.fft, name)
    inputs = [normal(3, 4, dtype=dtype)]
    return Case(f"{name}-{options}", getattr(paddle.fft, name), inputs, options, lambda x: want(x, **options))


@each(
    [
        case("fft", "float64", n=6),
        case("ifft2", "complex128", norm="ortho"),
        case("fftn", "complex128", s=[2, 5], axes=[1, 0]),
        case("rfft", "float64", axis=0, norm="forward"),
        case("rfft2", "float64"),
        case("irfft", "complex128", n=5),
        case("irfftn", "complex128"),
        case("hfft", "complex128"),
        case("ihfft2", "float64"),
        case("fftshift", "float64"),
        case("ifftshift", "float64", axes=0),
    ]
)
def test_transform(case):
    case.check()


def test_frequencies():
    np.testing.assert_allclose(paddle.fft.fftfreq(6, 0.5), np.fft.fftfreq(6, 0.5))


def test_stft_is_the_spectrum_of_each_frame_and_istft_undoes_it():
    signal, window = normal(32), np.hanning(10)[1:-1]
    spectra = paddle.signal.stft(paddle.to_tensor(signal), 8, window=paddle.to_tensor(window))
    np.testing.assert_allclose(spectra[:, 1], np.fft.rfft(np.pad(signal, 4, "reflect")[2:10] * window))
    np.testing.assert_allclose(paddle.signal.istft(spectra, 8, window=paddle.to_tensor(window)), signal)


def test_a_size_must_be_positive():
    with pytest.raises(ValueError, match="positive"):
        paddle.fft.fft(paddle.ones([4]), n=0)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("name", ["bartlett", "blackman", "hamming", "hann", "kaiser"])
def test_windows(name, periodic):
    expected = scipy.signal.get_window((name, 12.0) if name == "kaiser" else name, 7, periodic)
    np.testing.assert_allclose(getattr(paddle, f"{name}_window")(7, periodic), expected, atol=1e-6)
