#pragma once

#include <vector>

#include "tahr/graph/op_declaration.h"

namespace tahr {

/// Every declared op.
const std::vector<const OpDeclaration*>& declared_ops();

/// The parameter's default. It must have one.
Tree default_of(const OpParameter& parameter);

/// The names in one of a declaration's lists.
std::vector<std::string> names_in(std::string_view list);

}  // namespace tahr
