"""DenseNet, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

DenseNet121 = _making.application("DenseNet121")
DenseNet169 = _making.application("DenseNet169")
DenseNet201 = _making.application("DenseNet201")
preprocess_input = _making.preparation("torch")
