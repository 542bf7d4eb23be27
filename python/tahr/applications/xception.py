"""Xception, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

Xception = _making.application("Xception")
preprocess_input = _making.preparation("tf")
