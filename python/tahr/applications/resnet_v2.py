"""ResNetV2, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

ResNet50V2 = _making.application("ResNet50V2")
ResNet101V2 = _making.application("ResNet101V2")
ResNet152V2 = _making.application("ResNet152V2")
preprocess_input = _making.preparation("tf")
