"""ResNet50. Its `weights` may also be a folder with Hugging Face's `model.safetensors`."""

from tahr.applications.resnet import ResNet50 as ResNet50
from tahr.applications.resnet import preprocess_input as preprocess_input
