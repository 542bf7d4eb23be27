#include "cli/cli.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/commands.h"
#include "tahr/core/display.h"
#include "tahr/core/text.h"
#include "tahr/runtime/device_name.h"
#include "tahr/runtime/random.h"
#include "tahr/runtime/strategy.h"

namespace tahr::cli {
namespace {

enum Status { kSuccess = 0, kFailure = 1, kMistake = 2 };

Status complain(Status status, std::string_view message) {
  std::fputs(sprint("tahr: {}\n", printable_lines(message)).c_str(), stderr);
  return status;
}

Status print(const std::string& text, Status status) {
  if (std::fputs(printable_lines(text).c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return status;
  // A reader such as `head` has seen enough, and wants no message.
  return errno == EPIPE ? kFailure : complain(kFailure, sprint("Can't write the result: {}.", std::strerror(errno)));
}

Status execute(const Words& arguments) {
  auto [command, options, text] = parse_arguments(arguments);
  if (!command) return print(text, kSuccess);
  parse_precision(options.precision);
  options.table.verbose = options.quiet ? 0 : 1;
  if (!options.device.empty()) DeviceName::parse(options.device);
  if (options.seed) set_random_seed(*options.seed);
  const Result result = command(options);
  return print(options.json ? result.json.dump(true) + "\n" : result.text, result.passed ? kSuccess : kFailure);
}

}  // namespace

int run(const Words& arguments) {
  try {
    return execute(arguments);
  } catch (const InputError& error) {
    return complain(kMistake, error.what());
  } catch (const std::bad_alloc&) {
    return complain(kFailure, "Out of memory. Use a smaller model or batch size.");
  } catch (const std::exception& error) {
    return complain(kFailure, error.what());
  }
}

}  // namespace tahr::cli
