#include "tahr/graph/context.h"

namespace tahr {
namespace {

Origin nested(std::string_view name) {
  std::string path(current_origin().path());
  if (!path.empty()) path += '/';
  return {std::make_shared<const std::string>(path.append(name)), current_origin().backward};
}

}  // namespace

TraceContext& TraceContext::current() {
  thread_local TraceContext context;
  return context;
}

OriginScope::OriginScope(std::string_view name) : OriginScope(nested(name)) {}

}  // namespace tahr
