// A plugin that passes for a TPU. It hands its work to XLA's CPU plugin, and adds what that one never shows: failures
// on demand, permuted layouts, and the larger structs of a newer version.
//
// MOCK_PLUGIN_REAL is the CPU plugin's path. MOCK_PLUGIN_FAULT is "old", or the stage that fails: "start", "upload",
// "compile", "launch" or "await". It fails with the code in MOCK_PLUGIN_CODE and the message in MOCK_PLUGIN_MESSAGE.
// With MOCK_PLUGIN_PLATFORM it passes for another kind. It notes what it is asked in the file MOCK_PLUGIN_LOG.

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace {

const PJRT_Api* real = nullptr;

/// At most one of the mock's own errors is alive at a time.
struct {
  PJRT_Error_Code code;
  std::string message;
} thread_local own_error;

std::string setting(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

void note(std::string_view line) { std::ofstream(setting("MOCK_PLUGIN_LOG"), std::ios::app) << line << '\n'; }

PJRT_Error* error(int code, const std::string& message) {
  own_error = {static_cast<PJRT_Error_Code>(code), message};
  return reinterpret_cast<PJRT_Error*>(&own_error);
}

bool is_own(const void* failure) { return failure == &own_error; }

PJRT_Error* fault(std::string_view stage) {
  if (setting("MOCK_PLUGIN_FAULT") != stage) return nullptr;
  return error(std::stoi(setting("MOCK_PLUGIN_CODE")), setting("MOCK_PLUGIN_MESSAGE"));
}

/// Reads the fields that a later version has added to a struct, as such a plugin would.
template <class Struct>
PJRT_Error* outdated(const Struct* fields) {
  constexpr size_t kAddedBytes = 64;
  const auto* added = reinterpret_cast<const char*>(fields + 1);
  if (fields->struct_size >= sizeof(Struct) + kAddedBytes && std::count(added, added + kAddedBytes, 0) == kAddedBytes) {
    return nullptr;
  }
  return error(PJRT_Error_Code_INVALID_ARGUMENT, "A struct is too small, or its later fields aren't zero.");
}

template <class Args>
PJRT_Error* forward(std::string_view stage, PJRT_Error* (*entry)(Args*), Args* args) {
  if (PJRT_Error* failure = outdated(args)) return failure;
  if (PJRT_Error* failure = fault(stage)) return failure;
  return entry(args);
}

/// Takes a GPU's options, of which only the number of visible devices has an effect.
PJRT_Error* create(PJRT_Client_Create_Args* args) {
  const std::string_view name = "cpu_device_count";
  PJRT_NamedValue count{.struct_size = sizeof count,
                        .name = name.data(),
                        .name_size = name.size(),
                        .type = PJRT_NamedValue_kInt64,
                        .int64_value = 4,
                        .value_size = 1};
  for (const PJRT_NamedValue& option : std::span(args->create_options, args->num_options)) {
    std::string line = std::string(option.name, option.name_size) + " =";
    if (option.type == PJRT_NamedValue_kBool) line += option.bool_value ? " true" : " false";
    if (option.type == PJRT_NamedValue_kFloat) line += " " + std::to_string(option.float_value);
    if (option.type == PJRT_NamedValue_kInt64List) {
      count.int64_value = static_cast<int64_t>(option.value_size);
      for (const int64_t device : std::span(option.int64_array_value, option.value_size))
        line += " " + std::to_string(device);
    }
    note(line);
  }
  args->create_options = &count;
  args->num_options = 1;
  PJRT_Error* failure = forward("start", real->PJRT_Client_Create, args);
  args->create_options = nullptr;
  return failure;
}

/// Gives the device's own layout, column-major here, unless another is asked for.
PJRT_Error* to_host(PJRT_Buffer_ToHostBuffer_Args* args) {
  if (args->host_layout) return real->PJRT_Buffer_ToHostBuffer(args);
  PJRT_Buffer_Dimensions_Args shape{.struct_size = sizeof shape, .buffer = args->src};
  if (PJRT_Error* failure = real->PJRT_Buffer_Dimensions(&shape)) return failure;
  std::vector<int64_t> order(shape.num_dims);
  std::iota(order.begin(), order.end(), 0);
  PJRT_Buffer_MemoryLayout layout{.struct_size = sizeof layout,
                                  .tiled = {.minor_to_major = order.data(), .minor_to_major_size = order.size()}};
  args->host_layout = &layout;
  PJRT_Error* failure = real->PJRT_Buffer_ToHostBuffer(args);
  args->host_layout = nullptr;
  return failure;
}

void replace_errors(PJRT_Api& api) {
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* args) {
    if (!is_own(args->error)) real->PJRT_Error_Destroy(args);
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* args) {
    if (!is_own(args->error)) return real->PJRT_Error_Message(args);
    args->message = own_error.message.data();
    args->message_size = own_error.message.size();
  };
  api.PJRT_Error_GetCode = [](PJRT_Error_GetCode_Args* args) {
    args->code = own_error.code;
    return is_own(args->error) ? nullptr : real->PJRT_Error_GetCode(args);
  };
}

}  // namespace

extern "C" const PJRT_Api* GetPjrtApi() {
  void* library = dlopen(setting("MOCK_PLUGIN_REAL").c_str(), RTLD_LAZY);
  real = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"))();
  static PJRT_Api api;
  api = *real;
  api.pjrt_api_version.minor_version = setting("MOCK_PLUGIN_FAULT") == "old" ? 40 : 120;
  replace_errors(api);
  note("log level " + setting("TF_CPP_MIN_LOG_LEVEL"));
  api.PJRT_Client_Create = create;
  api.PJRT_Client_Compile = [](PJRT_Client_Compile_Args* args) {
    note("options " + std::string(args->compile_options, args->compile_options_size));
    note({args->program->code, args->program->code_size});
    return forward("compile", real->PJRT_Client_Compile, args);
  };
  api.PJRT_Event_Await = [](auto* args) {
    note("await");
    return forward("await", real->PJRT_Event_Await, args);
  };
  api.PJRT_Client_BufferFromHostBuffer = [](PJRT_Client_BufferFromHostBuffer_Args* args) {
    note(args->host_buffer_semantics == PJRT_HostBufferSemantics_kImmutableOnlyDuringCall ? "upload and wait"
                                                                                          : "upload");
    return forward("upload", real->PJRT_Client_BufferFromHostBuffer, args);
  };
  api.PJRT_LoadedExecutable_Execute = [](PJRT_LoadedExecutable_Execute_Args* args) {
    PJRT_Error* failure = outdated(args->options);
    return failure ? failure : forward("launch", real->PJRT_LoadedExecutable_Execute, args);
  };
  api.PJRT_Buffer_ToHostBuffer = to_host;
  api.PJRT_Client_PlatformName = [](PJRT_Client_PlatformName_Args* args) -> PJRT_Error* {
    args->platform_name = setting("MOCK_PLUGIN_PLATFORM") == "cuda" ? "cuda" : "tpu";
    args->platform_name_size = std::string_view(args->platform_name).size();
    return nullptr;
  };
  return &api;
}
