"""EfficientNetV2, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

EfficientNetV2B0 = _making.application("EfficientNetV2B0")
EfficientNetV2B1 = _making.application("EfficientNetV2B1")
EfficientNetV2B2 = _making.application("EfficientNetV2B2")
EfficientNetV2B3 = _making.application("EfficientNetV2B3")
EfficientNetV2L = _making.application("EfficientNetV2L")
EfficientNetV2M = _making.application("EfficientNetV2M")
EfficientNetV2S = _making.application("EfficientNetV2S")
preprocess_input = _making.preparation(None)
