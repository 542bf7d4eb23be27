#pragma once

#include "python/binding/convert.h"
#include "tahr/data/table_options.h"

namespace tahr::python {

/// A dictionary of keywords.
template <>
struct Convert<TableOptions> {
  static TableOptions from(nb::handle keywords) {
    const Keywords given(keywords);
    TableOptions options;
    given.read("header", options.header);
    given.read("separator", options.separator);
    given.read("decimal", options.decimal);
    given.read("quotes", options.quotes);
    given.read("verbose", options.verbose);
    return options;
  }
};

}  // namespace tahr::python
