"""ConvNeXt, and the preparation that its ImageNet weights expect."""

from tahr.applications import _making

ConvNeXtBase = _making.application("ConvNeXtBase")
ConvNeXtLarge = _making.application("ConvNeXtLarge")
ConvNeXtSmall = _making.application("ConvNeXtSmall")
ConvNeXtTiny = _making.application("ConvNeXtTiny")
ConvNeXtXLarge = _making.application("ConvNeXtXLarge")
preprocess_input = _making.preparation(None)
