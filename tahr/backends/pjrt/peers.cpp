#include "tahr/backends/pjrt/peers.h"

#include <pjrt_c_api.h>

#include <algorithm>

#include "tahr/core/job.h"
#include "tahr/core/mpi/world.h"
#include "tahr/core/rank_waits.h"
#include "tahr/core/text.h"

namespace tahr::pjrt {
namespace {

template <class Args>
PJRT_Error* get_value(Args* args, double patience, PJRT_Error_Code if_missing) {
  const std::string key(args->key, args->key_size);
  const std::optional<std::string> value = mpi::fetch(key, patience);
  if (!value) {
    const std::string message = sprint("No rank has given a value for '{}'.", key);
    return (*args->callback_error)(if_missing, message.data(), message.size());
  }
  args->value = new char[value->size()];
  std::ranges::copy(*value, args->value);
  args->value_size = value->size();
  // NOLINTNEXTLINE(readability-non-const-parameter): the C API fixes the signature.
  args->value_deleter_callback = [](char* bytes) { delete[] bytes; };
  return nullptr;
}

}  // namespace

void lend_store(PJRT_Client_Create_Args& args) {
  job::meet("starting a plugin");
  mpi::open_store();
  args.kv_get_callback = [](PJRT_KeyValueGetCallback_Args* get) {
    const double patience = get->timeout_in_ms < 0 ? job::usual_patience() : get->timeout_in_ms / 1000.0;
    return get_value(get, patience, PJRT_Error_Code_DEADLINE_EXCEEDED);
  };
  args.kv_try_get_callback = [](PJRT_KeyValueTryGetCallback_Args* get) {
    return get_value(get, 0, PJRT_Error_Code_NOT_FOUND);
  };
  args.kv_put_callback = [](PJRT_KeyValuePutCallback_Args* put) -> PJRT_Error* {
    mpi::publish({put->key, put->key_size}, {put->value, put->value_size});
    return nullptr;
  };
}

}  // namespace tahr::pjrt
