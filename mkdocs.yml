site_name: yuloh
site_description: PaddlePaddle 3.3, rebuilt in Python
site_dir: build/manual
strict: true
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - tools/manual.py
validation:
  omitted_files: warn
  anchors: warn
# The hook writes differences.md, and adds the API reference.
nav:
  - index.md
  - Move from Paddle: [moving.md, ecosystem.md, differences.md, tensors.md, static-graphs.md, platforms.md]
  - Read documents: [ocr.md]
  - Serve: [serving.md, files.md, command.md]
  - Run a language model: [language-models.md]
  - Train: [training.md, capture.md, devices.md, distributed.md, libraries.md, sparse.md, distributions.md]
  - Extend: [adding-an-op.md, cpp-ops.md, testing.md, tour.md, architecture.md]
  - Measurements: [performance.md, coverage.md, reliability.md]
