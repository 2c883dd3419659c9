# PaddleOCR's own server, on yuloh. docs/platforms.md has the commands.
FROM python:3.12-slim

# OpenCV needs these.
RUN apt-get update && apt-get install -y --no-install-recommends libgl1 libglib2.0-0 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md LICENSE /yuloh/
COPY src /yuloh/src
RUN pip install --no-cache-dir /yuloh "paddleocr==3.7.*" "paddlex[serving]"

RUN useradd --create-home ocr
USER ocr
WORKDIR /home/ocr
COPY examples/ocr/pipeline.yaml /etc/ocr.yaml

# The models and the compiled kernels are kept here.
VOLUME /home/ocr
EXPOSE 8080
CMD ["paddlex", "--serve", "--pipeline", "/etc/ocr.yaml", "--device", "cpu", "--host", "0.0.0.0", "--port", "8080"]
