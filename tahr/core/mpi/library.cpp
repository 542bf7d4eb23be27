#include "tahr/core/mpi/library.h"

#define MPICH_SKIP_MPICXX
#include <dlfcn.h>
#include <mpi.h>

#include "tahr/core/log.h"
#include "tahr/core/mpi/library_search.h"
#include "tahr/core/text.h"

#ifndef MPICH
#error "tahr is built with MPICH's mpi.h, whose constants need no library at link time."
#endif

namespace tahr::mpi {
namespace {

constexpr const char* kOpenMpiWorld = "ompi_mpi_comm_world";

void* find_symbol(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (!address)
    fail<DeviceError>("The MPI library has no {}. Set TAHR_MPI_LIBRARY to that of Open MPI or MPICH.", name);
  return address;
}

/// Its handles are numbers.
struct MpichInterface {
  using Handle = int;
  using Status = MPI_Status;
  static constexpr int kAnySource = MPI_ANY_SOURCE;

  bool understands(Launch::Protocol protocol) const {
    if (protocol != Launch::Protocol::Pmix) return protocol != Launch::Protocol::OpenMpi;
    // Intel MPI loads the client that this variable names, and the others are linked to theirs.
    return dlsym(library, "PMIx_Init") || !environment("I_MPI_PMI_LIBRARY").empty();
  }

  void* library;
  Handle world = MPI_COMM_WORLD;
  Handle bytes = MPI_BYTE;
  Handle floats = MPI_FLOAT;
  Handle words = MPI_UINT32_T;
  Handle sum = MPI_SUM;
  void* in_place = MPI_IN_PLACE;  // NOLINT(performance-no-int-to-ptr): the macro is such a cast.
};

/// Its handles are the addresses of objects in the library. This has held since version 3.
struct OpenMpiInterface {
  using Handle = void*;
  struct Status {
    int MPI_SOURCE;  // NOLINT(readability-identifier-naming): the standard's name.
    int tag, error, cancelled;
    size_t count;
  };
  static constexpr int kAnySource = -1;

  static bool understands(Launch::Protocol protocol) { return protocol != Launch::Protocol::Pmi; }

  void* library;
  Handle world = find_symbol(library, kOpenMpiWorld);
  Handle bytes = find_symbol(library, "ompi_mpi_byte");
  Handle floats = find_symbol(library, "ompi_mpi_float");
  Handle words = find_symbol(library, "ompi_mpi_uint32_t");
  Handle sum = find_symbol(library, "ompi_mpi_op_sum");
  void* in_place = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr)
};

template <class Interface>
class BoundLibrary : public Library {
 public:
  explicit BoundLibrary(void* library) : mpi_{library} {}

  bool understands(Launch::Protocol protocol) const override { return mpi_.understands(protocol); }
  bool has_initialized() const override { return answer("MPI_Initialized") != 0; }
  bool has_finalized() const override { return answer("MPI_Finalized") != 0; }
  void initialize() override { answer("MPI_Init_thread", nullptr, nullptr, int{MPI_THREAD_SERIALIZED}); }
  void finalize() override { call("MPI_Finalize"); }
  void abort(int status) override { call("MPI_Abort", mpi_.world, status); }
  int rank() const override { return answer("MPI_Comm_rank", mpi_.world); }
  int size() const override { return answer("MPI_Comm_size", mpi_.world); }
  void open_channel() override { call("MPI_Comm_dup", mpi_.world, &channel_); }

  Request start_gather(std::string_view own, char* all) override {
    const auto count = static_cast<int>(own.size());
    return start("MPI_Iallgather", own.data(), count, mpi_.bytes, all, count, mpi_.bytes);
  }

  Request start_sum(std::span<uint32_t> words, bool as_floats) override {
    return start("MPI_Iallreduce", mpi_.in_place, words.data(), static_cast<int>(words.size()),
                 as_floats ? mpi_.floats : mpi_.words, mpi_.sum);
  }

  Request start_send(std::string_view message, int rank) override {
    return start("MPI_Isend", message.data(), static_cast<int>(message.size()), mpi_.bytes, rank, kTag);
  }

  bool test(Request request) override {
    int done = 0;
    Status status{};
    call("MPI_Test", &request, &done, &status);
    return done != 0;
  }

  std::optional<std::string> receive() override {
    int arrived = 0;
    Status status{};
    call("MPI_Iprobe", Interface::kAnySource, kTag, channel_, &arrived, &status);
    if (arrived == 0) return std::nullopt;
    const int count = answer("MPI_Get_count", &status, mpi_.bytes);
    std::string message(count, '\0');
    call("MPI_Recv", message.data(), count, mpi_.bytes, status.MPI_SOURCE, kTag, channel_, &status);
    return message;
  }

 private:
  using Handle = Interface::Handle;
  using Status = Interface::Status;
  static constexpr int kTag = 0;

  /// The arguments must have the types of the function's parameters. MPI ends the job itself if a call fails.
  template <class... Args>
  void call(const char* name, Args... args) const {
    reinterpret_cast<int (*)(Args...)>(find_symbol(mpi_.library, name))(args...);
  }

  /// For a function whose last parameter takes its result.
  template <class... Args>
  int answer(const char* name, Args... args) const {
    int result = 0;
    call(name, args..., &result);
    return result;
  }

  /// A Request has room for either kind of handle, and only MPI reads it.
  template <class... Args>
  Request start(const char* name, Args... args) const {
    Request request = 0;
    call(name, args..., channel_, &request);
    return request;
  }

  const Interface mpi_;
  Handle channel_{};
};

void* open_library() {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (const std::string named = environment("TAHR_MPI_LIBRARY"); !named.empty()) return dlopen(named.c_str(), kMode);
  // A process can join its job only once, so it shares the MPI of a library such as mpi4py.
  for (const std::string& name : library_names()) {
    if (void* handle = dlopen(name.c_str(), kMode | RTLD_NOLOAD)) return handle;
  }
  return dlopen(find_library().c_str(), kMode);
}

}  // namespace

std::unique_ptr<Library> Library::load() {
  void* library = open_library();
  if (!library) {
    fail<DeviceError>(
        "A launcher started this process, and its MPI can't be loaded: {}. Install {}, or set TAHR_MPI_LIBRARY to the "
        "path of {}. For separate runs, set TAHR_MPI=off.",
        dlerror(), Launch::get().protocol == Launch::Protocol::OpenMpi ? "Open MPI" : "MPICH", library_names().front());
  }
  if (dlsym(library, kOpenMpiWorld)) return std::make_unique<BoundLibrary<OpenMpiInterface>>(library);
  return std::make_unique<BoundLibrary<MpichInterface>>(library);
}

}  // namespace tahr::mpi
