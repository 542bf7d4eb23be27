tahr_room(onnx USES tahr_portable)
target_compile_definitions(tahr_onnx PRIVATE TAHR_VERSION="${PROJECT_VERSION}")
