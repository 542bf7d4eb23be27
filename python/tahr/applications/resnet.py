"""ResNet, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

ResNet50 = _making.application("ResNet50")
ResNet101 = _making.application("ResNet101")
ResNet152 = _making.application("ResNet152")
preprocess_input = _making.preparation("caffe")
