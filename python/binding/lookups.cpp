// Text as models take it, and the vocabularies of lookups.

#include "tahr/nn/layers/tables/lookups.h"

#include "python/binding/binding.h"
#include "tahr/data/text_hash.h"

namespace tahr::python {
namespace {

const Binding lookups_binding([](nb::module_& core) {
  Functions lookup(core, "lookup");
  lookup.def("fingerprints", text_array);
  lookup.def("vocabulary", vocabulary_of);
  lookup.def("set_vocabulary", set_vocabulary);
  lookup.def("adapt", adapt_vocabulary);
});

}  // namespace
}  // namespace tahr::python
