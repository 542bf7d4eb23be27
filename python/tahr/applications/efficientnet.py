"""EfficientNet, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

EfficientNetB0 = _making.application("EfficientNetB0")
EfficientNetB1 = _making.application("EfficientNetB1")
EfficientNetB2 = _making.application("EfficientNetB2")
EfficientNetB3 = _making.application("EfficientNetB3")
EfficientNetB4 = _making.application("EfficientNetB4")
EfficientNetB5 = _making.application("EfficientNetB5")
EfficientNetB6 = _making.application("EfficientNetB6")
EfficientNetB7 = _making.application("EfficientNetB7")
preprocess_input = _making.preparation(None)
