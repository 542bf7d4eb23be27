"""tahr as the backend of Keras 3. Keras imports `src` if KERAS_BACKEND=tahr and KERAS_ALLOW_UNOFFICIAL_BACKEND=1."""
