#pragma once

#include <pjrt_c_api.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "tahr/core/error.h"

namespace tahr::pjrt {

/// A failure in the plugin's own words.
class PluginError : public Error {
 public:
  PluginError(PJRT_Error_Code code, std::string message) : Error(std::move(message)), code(code) {}

  PJRT_Error_Code code;
};

/// One of the C API's structs, followed by zeros. The structs only ever grow, a plugin accepts any size from its own
/// up, and zero is each field's default. So plugins that are newer than the header accept these.
template <class Struct>
struct Padded {
  explicit Padded(const Struct& initial = {}) : fields(initial) { fields.struct_size = sizeof(Padded); }

  Struct fields;
  std::byte zeros[256]{};
};

/// It points into the text.
Padded<PJRT_Program> as_program(std::string_view stablehlo);

class Plugin;

struct Destroy {
  const Plugin* plugin = nullptr;

  void operator()(PJRT_Client* client) const;
  void operator()(PJRT_Buffer* buffer) const;
  void operator()(PJRT_Event* event) const;
  void operator()(PJRT_Executable* executable) const;
  void operator()(PJRT_LoadedExecutable* executable) const;
  void operator()(PJRT_TopologyDescription* topology) const;
};

template <class Object>
using Handle = std::unique_ptr<Object, Destroy>;

/// A shared library that exports the PJRT C API. Any thread may call it.
class Plugin {
 public:
  /// Loads and initializes a library once, for the life of the process.
  static const Plugin& load(const std::string& path);

  /// Calls an entry of the API, and returns the arguments with their results filled in.
  template <class Args>
  Args call(PJRT_Error* (*PJRT_Api::*entry)(Args*), const std::type_identity_t<Args>& args) const {
    require_same_process();
    Padded<Args> padded(args);
    check(api_->*entry ? (api_->*entry)(&padded.fields) : missing_entry());
    return padded.fields;
  }

  template <class Object>
  Handle<Object> own(Object* object) const {
    return {object, Destroy{this}};
  }

  /// Waits for the event, and throws its error if it has one.
  void await(const Handle<PJRT_Event>& event) const;

  /// What one device needs to run the program, by the compiler's plan.
  double planned_bytes(const Handle<PJRT_Executable>& executable) const;

  const std::string& path() const { return path_; }

  /// "0.81".
  std::string api_version() const;

 private:
  explicit Plugin(const std::string& path);
  void require_same_process() const;
  void check(PJRT_Error* error) const;
  [[noreturn]] static PJRT_Error* missing_entry();

  std::string path_;
  int process_;
  const PJRT_Api* api_ = nullptr;
};

}  // namespace tahr::pjrt
