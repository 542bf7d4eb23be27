// devices, check, verify and selftest.

#include "cli/inputs.h"
#include "tahr/core/atomic_file.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/formats/saving.h"
#include "tahr/inspect/check.h"
#include "tahr/inspect/selftest.h"
#include "tahr/inspect/verify.h"
#include "tahr/top/devices.h"

namespace tahr::cli {

Result run_devices(const Options& options) {
  // So that a script can ask whether one device is usable.
  if (!options.device.empty()) chosen_strategy(options);
  const DeviceSurvey survey = survey_devices();
  return {survey.str(), survey.to_config()};
}

Result run_check(const Options& options) {
  const bool draws_to_file = !options.dot.empty() && options.dot != "-";
  if (draws_to_file) {
    if (!options.dot.ends_with(".dot") && !options.dot.ends_with(".gv")) {
      fail("--dot writes Graphviz's text, so end the name '{}' with .dot or .gv.", options.dot);
    }
    require_not_read(options, "--dot", options.dot);
    require_writable(options.dot);
  }
  const std::string device = options.device.empty() ? environment("TAHR_DEVICE") : options.device;
  const auto on_host = Strategy("cpu").scope();
  const Model model = open_model(options);
  const CheckReport report =
      check(model, {.device = device.empty() ? "auto" : device,
                    .batch_size = batch_size_for(options, model),
                    .length = options.length.value_or(kSampleLength),
                    .data = options.x.empty() && options.y.empty() ? Batch() : read_data(options, model),
                    .precision = parse_precision(options.precision),
                    .splitting = {.evenly = options.split_weights},
                    .compile = options.compile});
  Result result{report.str(), report.to_config(), report.problems.empty()};
  if (draws_to_file) write_file(options.dot, report.dot());
  if (options.dot == "-") result.json.set("dot", result.text = report.dot());
  return result;
}

Result run_verify(const Options& options) {
  const auto scope = chosen_strategy(options).scope();
  const Model model = open_model(options);
  const VerifyReport report = verify(model, {.x = options.x.empty() ? Data() : read_data(options, model).x,
                                             .batch_size = options.batch_size,
                                             .length = options.length.value_or(kSampleLength),
                                             .tolerance = options.tolerance});
  return {report.str(), report.to_config(), report.passed()};
}

Result run_selftest(const Options& options) {
  const SelftestReport report =
      selftest(chosen_strategy(options), {.seconds = options.seconds, .verbose = options.quiet ? 0 : 1});
  return {report.str(), report.to_config(), report.passed()};
}

}  // namespace tahr::cli
