site_name: yuloh
site_description: PaddlePaddle 3.3, rebuilt in Python
site_dir: build/manual
strict: true
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - tools/manual.py
# The hook adds "Differences" and "API reference", and any page that is not listed here.
nav:
  - index.md
  - moving.md
  - platforms.md
  - ecosystem.md
  - tensors.md
  - training.md
  - distributed.md
  - static-graphs.md
  - capture.md
  - files.md
  - serving.md
  - language-models.md
  - devices.md
  - performance.md
  - command.md
  - coverage.md
  - reliability.md
  - adding-an-op.md
  - cpp-ops.md
  - testing.md
  - tour.md
  - architecture.md
