import io
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import paddle

EXAMPLES = Path(__file__).parents[1] / "examples"


def output_of(script, *arguments):
    return subprocess.run(
        [sys.executable, EXAMPLES / script, *arguments], capture_output=True, text=True, check=True
    ).stdout


def test_the_fluid_regression_finds_the_line():
    assert "predicts 3.5; the truth is 3.5" in output_of("fluid/regression.py")


def test_the_network_learns_the_oscillator():
    example = runpy.run_path(str(EXAMPLES / "physics" / "oscillator.py"))
    t, learned = example["solve"]()
    np.testing.assert_allclose(learned, example["exact"](t), atol=0.03)


def test_ocr_reads_its_page():
    pytest.importorskip("rapidocr_paddle")
    assert "Twelve crates of green tea" in output_of("ocr/read_page.py")


def test_gpt2_has_the_logits_of_transformers_with_and_without_its_cache():
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    model, tokenizer = runpy.run_path(str(EXAMPLES / "text" / "generate.py"))["load"]("distilbert/distilgpt2")
    tokens, cache = [tokenizer.encode("One oar moves a heavy boat upstream").ids], {}
    peer = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    expected = peer(torch.tensor(tokens)).logits.detach().numpy()
    np.testing.assert_allclose(model(paddle.to_tensor(tokens), {}), expected, atol=1e-3)
    stepped = [model(part, cache) for part in paddle.to_tensor(tokens).split([3, -1, 1], 1)]
    np.testing.assert_allclose(paddle.concat(stepped, 1), expected, atol=1e-3)


def test_the_chat_model_answers():
    pytest.importorskip("huggingface_hub"), pytest.importorskip("tokenizers")
    assert "Paris" in output_of("text/chat.py", "What is the capital of France?", "--dtype", "int8")


def test_the_server_answers_and_refuses(tmp_path, monkeypatch):
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    net, x = paddle.nn.Linear(3, 2), np.float32([[1, 2, 3]])
    paddle.jit.save(net, tmp_path / "net", [paddle.static.InputSpec([None, 3])])
    monkeypatch.setenv("MODEL", str(tmp_path / "net"))
    for name, array in (("right", x), ("wrong", x[0])):
        np.save(tmp_path / name, array)
    with TestClient(runpy.run_path(str(EXAMPLES / "serving" / "server.py"))["app"]) as client:
        bodies = [(tmp_path / f"{name}.npy").read_bytes() for name in ("right", "wrong")]
        right, *others = (client.post("/predict", content=body) for body in (*bodies, b"", b"text"))
    np.testing.assert_allclose(np.load(io.BytesIO(right.content)), x @ net.weight.numpy(), atol=1e-6)
    assert [response.status_code for response in others] == [422] * 3
