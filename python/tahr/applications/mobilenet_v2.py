"""MobileNetV2, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

MobileNetV2 = _making.application("MobileNetV2")
preprocess_input = _making.preparation("tf")
