# PaddleOCR's pipeline with the PP-OCRv4 models. It fetches each one that has no `model_dir`.
pipeline_name: OCR
text_type: general
use_doc_preprocessor: false
use_textline_orientation: false

SubModules:
  TextDetection:
    module_name: text_detection
    model_name: PP-OCRv4_mobile_det
    model_dir: null
    limit_side_len: 960
    limit_type: max
  TextRecognition:
    module_name: text_recognition
    model_name: PP-OCRv4_mobile_rec
    model_dir: null
    batch_size: 6
