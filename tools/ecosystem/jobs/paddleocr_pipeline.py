"""PaddleOCR 3 and PaddleX read a page from local model folders: detection, line orientation and recognition.

The settings are PaddleOCR's defaults, on which Paddle 3.3.1 fails unless PADDLE_PDX_ENABLE_MKLDNN_BYDEFAULT=0.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from _page import ALPHABET, CLASSIFIER, DETECTOR, RECOGNIZER, render_page
from _report import close, report
from paddleocr import PaddleOCR


def model_folder(role: str, name: str, source: Path, steps: dict[str, Any], ending: dict[str, Any]) -> dict[str, str]:
    """Add the settings file that PaddleX wants to a copy of a trained model; return PaddleOCR's arguments for it."""
    shutil.copytree(source, role)
    transforms = [{step: options} for step, options in steps.items()]
    settings = {"Global": {"model_name": name}, "PreProcess": {"transform_ops": transforms}, "PostProcess": ending}
    Path(role, "inference.yml").write_text(yaml.safe_dump(settings))
    return {f"{role}_model_name": name, f"{role}_model_dir": role}


decode = {"DecodeImage": {"channel_first": False, "img_mode": "BGR"}}
normalize = {"NormalizeImage": {"mean": [0.5] * 3, "std": [0.5] * 3}, "ToCHWImage": None}
detector = model_folder(
    "text_detection",
    "PP-OCRv4_mobile_det",
    DETECTOR,
    decode | {"DetResizeForTest": None} | normalize,
    {"name": "DBPostProcess"},
)
# PaddleX accepts only its own model names, so the older orientation model borrows its successor's.
classifier = model_folder(
    "textline_orientation",
    "PP-LCNet_x0_25_textline_ori",
    CLASSIFIER,
    {"ResizeImage": {"size": [192, 48]}} | normalize,
    {"Topk": {"topk": 1, "label_list": ["0_degree", "180_degree"]}},
)
recognizer = model_folder(
    "text_recognition",
    "PP-OCRv4_mobile_rec",
    RECOGNIZER,
    decode | {"RecResizeImg": {"image_shape": [3, 48, 320]}},
    {"name": "CTCLabelDecode", "character_dict": ALPHABET.read_text("utf-8").splitlines()},
)
ocr = PaddleOCR(
    **detector,
    **classifier,
    **recognizer,
    use_doc_orientation_classify=False,
    use_doc_unwarping=False,
    textline_orientation_batch_size=1,  # PaddleX gives every line in a batch the first one's angle.
)

page = render_page()
blank = page[:32, :96]
result, nothing = ocr.predict([page, blank])
with ThreadPoolExecutor(1) as server:  # A web server builds the pipeline in one thread and calls it in another.
    (strip,) = server.submit(ocr.predict, page[260:370]).result()
report(
    texts=result["rec_texts"],
    upside_down=result["textline_orientation_angles"],
    boxes=close(result["rec_boxes"], rtol=0, atol=2),
    scores=close(result["rec_scores"], rtol=0, atol=0.01),
    blank=nothing["rec_texts"],
    strip=strip["rec_texts"],
)
