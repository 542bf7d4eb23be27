"""VGG19, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

VGG19 = _making.application("VGG19")
preprocess_input = _making.preparation("caffe")
