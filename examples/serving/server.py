"""Serve a saved model over HTTP, with FastAPI. See docs/serving.md.

MODEL=export/net uvicorn server:app --app-dir examples/serving
"""

import contextlib
import io
import os

import anyio
import numpy as np
from fastapi import FastAPI, HTTPException, Request, Response

import paddle.inference

LARGEST_REQUEST = 64 << 20
RUNS_AT_ONCE = int(os.environ.get("RUNS_AT_ONCE", "2"))
THREADS_PER_RUN = int(os.environ.get("THREADS_PER_RUN", "1"))


@contextlib.asynccontextmanager
async def lifespan(app: FastAPI):
    config = paddle.inference.Config(os.environ["MODEL"] + ".json", os.environ["MODEL"] + ".pdiparams")
    config.set_cpu_math_library_num_threads(THREADS_PER_RUN)
    app.state.predictor = paddle.inference.create_predictor(config)
    app.state.limiter = anyio.CapacityLimiter(RUNS_AT_ONCE)
    if sample := os.environ.get("WARM_UP"):  # the port opens only after this
        predict(app.state.predictor, np.load(sample))
    yield


app = FastAPI(lifespan=lifespan)


def predict(predictor: paddle.inference.Predictor, x: np.ndarray) -> np.ndarray:
    """Threads share the predictor. What each puts in a handle, and reads from one, is its own."""
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(x)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()


def answer(body: bytes) -> bytes:
    stream = io.BytesIO()
    np.save(stream, predict(app.state.predictor, np.lib.format.read_array(io.BytesIO(body), allow_pickle=False)))
    return stream.getvalue()


@app.post("/predict")
async def handle(request: Request) -> Response:
    """The model's first output for its one input, both as .npy files."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_REQUEST:
            raise HTTPException(413, f"a request may have {LARGEST_REQUEST} bytes")
    try:
        content = await anyio.to_thread.run_sync(answer, bytes(body), limiter=app.state.limiter)
    except (ValueError, TypeError, IndexError, MemoryError) as error:
        raise HTTPException(422, str(error)) from None
    return Response(content, media_type="application/octet-stream")
