#include "tahr/core/job.h"

#include "python/binding/binding.h"
#include "tahr/runtime/devices.h"

namespace tahr::python {
namespace {

const Binding job_binding([](nb::module_& core) {
  Functions functions(core, "job");
  functions.def_without_gil("join_pod", join_pod);
  functions.def("rank", job::rank);
  functions.def("size", job::size);
  functions.def_without_gil("highest", [](int64_t value) { return job::highest("calling job.highest", value); });
  functions.def("on_first_rank",
                [](const nb::object& action) { job::on_first_rank("calling job.on_first_rank", [&] { action(); }); });
});

}  // namespace
}  // namespace tahr::python
