"""VGG16, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

VGG16 = _making.application("VGG16")
preprocess_input = _making.preparation("caffe")
