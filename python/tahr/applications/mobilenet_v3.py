"""MobileNetV3, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

MobileNetV3Large = _making.application("MobileNetV3Large")
MobileNetV3Small = _making.application("MobileNetV3Small")
preprocess_input = _making.preparation(None)
