// The spelling of the commands, and their help. CLI11 is slow to compile, so no other file includes it.

#include <CLI/CLI.hpp>
#include <cmath>

#include "cli/commands.h"
#include "tahr/core/text.h"

namespace tahr::cli {
namespace {

constexpr const char* kDataHelp =
    "A data FILE is .npy, .npz, IDX, CSV or TSV, plain or gzipped. Choose within it after a colon:\n"
    "  data.npz:x_train   table.csv:age,height   table.csv:p1..p784   table.csv:-id,-label\n"
    "For several inputs or outputs, say which a file is for: --x rooms=a.npy area=b.npy";

/// Accepts the numbers from `low` to `high`. `expected` says so in the error.
CLI::Validator number(double low, double high, const std::string& expected, bool whole = false) {
  const auto refusal = [=](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    const bool is_plain = !whole || text.find_first_not_of("0123456789") == std::string::npos;
    const bool fits = !text.empty() && *end == '\0' && is_plain && value >= low && value <= high;
    return fits ? "" : sprint("expected {}, and got '{}'", expected, text);
  };
  // CLI11 would read 010 as octal.
  return {[=](std::string& text) {
            const std::string error = refusal(text);
            if (error.empty() && whole) text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
            return error;
          },
          ""};
}

CLI::Validator count(int64_t low, int64_t high) {
  return number(static_cast<double>(low), static_cast<double>(high),
                sprint("a whole number from {} to {}", low, with_commas(high)), true);
}

CLI::Validator positive() { return number(1e-300, 1e30, "a number above 0"); }

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "tahr " TAHR_VERSION);
    app_.footer(
        "Run `tahr COMMAND --help` for a command's options.\n"
        "The exit status is 0 for success, 2 for a mistake in the call or its files, and 1 for anything else.");
    app_.require_subcommand(0, 1);
    app_.get_formatter()->enable_footer_formatting(false);
    add_model_commands();
    add_tune_command();
    add_inspection_commands();
    for (CLI::App* command : app_.get_subcommands({})) add_common_options(*command);
  }

  Invocation parse(const Words& arguments) && {
    require_command(arguments);
    try {
      app_.parse(Words(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForVersion& version) {
      return {.text = sprint("{}\n", version.what())};
    } catch (const CLI::Success&) {
      return {.text = app_.help()};
    } catch (const CLI::ParseError& error) {
      const std::string name = app_.get_subcommands().empty() ? "" : app_.get_subcommands().front()->get_name() + " ";
      fail("{}. Run `tahr {}--help` for the options.", error.what(), name);
    }
    if (!command_) fail("Give a command.\n\n{}", app_.help());
    return {command_, options_};
  }

 private:
  void require_command(const Words& arguments) {
    if (arguments.empty() || arguments.front().starts_with('-')) return;
    Words names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, arguments.front()) == 0) fail_unknown("command", arguments.front(), names);
  }

  CLI::App& add(const char* name, Command command, const char* description, const std::string& footer) {
    CLI::App& added = *app_.add_subcommand(name, description);
    added.footer(footer)->group("Commands")->callback([this, command] { command_ = command; });
    return added;
  }

  CLI::App& add_with_model(const char* name, Command command, const char* description, const std::string& footer) {
    CLI::App& added = add(name, command, description, footer);
    added.add_option("MODEL", options_.model, "A .keras or .h5 file, from Keras 2 or 3 or from tahr; or a BERT folder")
        ->required()
        ->type_name("");
    added
        .add_option("--head", options_.head, "For a BERT folder: classification, regression, masked_words or sequence")
        ->type_name("NAME");
    added.add_option("--classes", options_.classes, "The outputs of that head")
        ->transform(count(1, INT32_MAX))
        ->type_name("N");
    return added;
  }

  static std::string example(std::string_view call, bool reads_data = true) {
    return sprint("{}{}Example:\n  tahr {}", reads_data ? kDataHelp : "", reads_data ? "\n\n" : "", call);
  }

  void add_table_options(CLI::App& command) {
    TableOptions& table = options_.table;
    const auto add_choice = [&](const std::string& name, std::optional<bool>& value, const char* yes, const char* no) {
      CLI::Option* positive = command.add_flag_callback("--" + name, [&value] { value = true; }, yes)->group("TABLES");
      command.add_flag_callback("--no-" + name, [&value] { value = false; }, no)->group("TABLES")->excludes(positive);
    };
    add_choice("header", table.header, "A table's first line holds the names of its columns", "It is a row of data");
    command
        .add_option("--separator", table.separator, "What is between cells: a sign such as ';', or tab, space or none")
        ->type_name("SIGN")
        ->group("TABLES");
    command.add_option("--decimal", table.decimal, "The decimal mark: point or comma, or the sign itself")
        ->type_name("MARK")
        ->group("TABLES");
    add_choice("quotes", table.quotes, "Quotes enclose cells", "They are plain text");
  }

  CLI::Option* add_inputs(CLI::App& command) {
    add_table_options(command);
    return command.add_option("--x", options_.x, "The data for each input")->type_name("FILE");
  }

  void add_targets(CLI::App& command) {
    command.add_option("--y", options_.y, "The targets for each output")->type_name("FILE");
  }

  void add_batch_size(CLI::App& command, const char* help = "Rows in a step, over all devices (default: 32)") {
    command.add_option("--batch-size", options_.batch_size, help)->transform(count(1, INT32_MAX))->type_name("N");
  }

  void add_validation_split(CLI::App& command, const char* help) {
    command.add_option("--validation-split", options_.validation_split, help)
        ->check(number(0, std::nextafter(1.0, 0.0), "a share from 0 up to 1, such as 0.2"))
        ->type_name("F");
  }

  void add_length(CLI::App& command) {
    command
        .add_option("--length", options_.length,
                    "Without --x: the size of axes that the model leaves open (default: 64)")
        ->transform(count(1, INT32_MAX))
        ->type_name("N");
  }

  void add_inputs_or_images(CLI::App& command) {
    add_inputs(command)->required()->description("The data for each input, or a folder of images");
    command.add_option("--image-size", options_.image_size, "For a folder of images, if the model leaves it open")
        ->expected(1, 2)
        ->transform(count(1, 65535))
        ->type_name("HEIGHT WIDTH");
  }

  void add_objective(CLI::App& command) {
    add_inputs_or_images(command);
    add_targets(command);
    command.add_option("--sample-weight", options_.sample_weight, "A weight for each row")->type_name("FILE");
    add_batch_size(command);
    command
        .add_option("--loss", options_.loss,
                    "In place of the file's: one for all outputs, one for each, or OUTPUT=NAME")
        ->type_name("NAME")
        ->delimiter(',');
    command.add_option("--metrics", options_.metrics, "In place of the file's, as in: accuracy mae")
        ->type_name("NAME")
        ->delimiter(',');
  }

  void add_one_output(CLI::App& command, const char* name, const char* type) {
    command
        .add_option(name, options_.out,
                    "The model file to write. Its ending chooses the format: .keras, .h5 or .weights.h5")
        ->required()
        ->expected(1)
        ->allow_extra_args(false)
        ->type_name(type);
  }

  void add_long_run_options(CLI::App& fit) {
    const auto add_folder = [&](const char* name, std::string& value, const char* help) {
      const auto refusal = [](const std::string& path) { return path.empty() ? "expected a folder's path" : ""; };
      return fit.add_option(name, value, help)->check(refusal)->type_name("DIR");
    };
    const auto add_steps = [&](const char* name, std::optional<int>& value, const char* help) {
      return fit.add_option(name, value, help)->transform(count(1, INT32_MAX))->type_name("N");
    };
    CLI::Option* backup =
        add_folder("--backup", options_.backup, "Keep a checkpoint here, from which the same command goes on");
    add_steps("--backup-steps", options_.backup_steps, "Back up every N steps, and after each epoch")->needs(backup);
    fit.add_option("--backup-seconds", options_.backup_seconds, "The same by time (default: 300, without the steps)")
        ->check(positive())
        ->type_name("S")
        ->needs(backup);
    CLI::Option* logs = add_folder("--log-dir", options_.log_dir, "Write the scores and the graph for TensorBoard");
    add_steps("--log-steps", options_.log_steps, "Log the scores every N steps, and after each epoch")->needs(logs);
    fit.add_flag("--log-weights", options_.log_weights, "Log histograms and images of the weights")->needs(logs);
  }

  void add_model_commands() {
    add_with_model("summary", run_summary, "List a model's layers, and what training would update",
                   example("summary model.keras", false));

    CLI::App& predict = add_with_model("predict", run_predict, "Write a model's outputs for some data",
                                       example("predict model.keras --x images.npy --out scores.npy"));
    add_inputs_or_images(predict);
    predict.add_option("--out", options_.out, "A .npy or .csv file for each output, or .txt for class names")
        ->required()
        ->type_name("FILE");
    add_batch_size(predict);

    add_objective(add_with_model("evaluate", run_evaluate, "Print a model's loss and metrics on some data",
                                 example("evaluate model.keras --x test.csv:-label --y test.csv:label")));

    CLI::App& fit = add_with_model("fit", run_fit, "Train a model on, with the optimizer, state and loss in its file",
                                   example("fit model.h5 --x x.npy --y y.npy --epochs 10 --out trained.keras"));
    add_objective(fit);
    add_one_output(fit, "--out", "MODEL");
    fit.add_option("--epochs", options_.epochs, "Passes over the data (default: 1)")
        ->transform(count(1, INT32_MAX))
        ->type_name("N");
    fit.add_flag("--no-shuffle", options_.no_shuffle, "Keep the rows in their order");
    fit.add_flag("--flip", options_.flip, "Mirror half of a folder's images, left to right, anew in each epoch");
    fit.add_option("--optimizer", options_.optimizer, "In place of the file's, with a fresh state: adam, sgd, ...")
        ->type_name("NAME");
    fit.add_option("--learning-rate", options_.learning_rate, "In place of the optimizer's rate or schedule")
        ->check(number(0, 1e30, "a number of 0 or more"))
        ->type_name("R");
    add_validation_split(fit, "The share of the rows, from the end, to validate on");
    fit.add_option("--steps-per-execution", options_.steps_per_execution, "Steps in each call to the device")
        ->transform(count(1, 10000))
        ->type_name("N");
    fit.add_option("--plot", options_.plot, "Draw the learning curves in this .svg file")->type_name("FILE");
    add_long_run_options(fit);

    CLI::App& convert = add_with_model("convert", run_convert, "Save a model in another format, such as ONNX",
                                       example("convert model.keras model.onnx", false));
    add_one_output(convert, "OUT", "Ends in .keras, .h5, .weights.h5, .onnx, or .mlir for StableHLO");
    add_batch_size(convert, "For .onnx and .mlir: a fixed number of rows");
    convert.add_option("--length", options_.length, "For .onnx and .mlir: a fixed size for the other open axes")
        ->transform(count(1, INT32_MAX))
        ->type_name("N");
  }

  void add_tune_command() {
    CLI::App& tune = add("tune", run_tune, "Search for the best hyperparameters, or resume a search",
                         example("tune space.json --x x.npy --y y.npy --directory search"));
    tune.add_option("SPACE", options_.space, "A model in JSON, in which any value may be a range")
        ->required()
        ->type_name("");
    add_inputs(tune)->required();
    add_targets(tune);
    tune.add_option("--directory", options_.directory, "For the trials, report.html and best.keras")
        ->required()
        ->type_name("DIR");
    add_validation_split(tune, "The share of the rows, from the end, to validate on (default: 0.2 for a val_ score)");
    add_batch_size(tune, "Rows in a step, in place of the space's (default: 32)");
    const auto add_count = [&](const char* name, auto& value, int64_t least, const char* help) {
      return tune.add_option(name, value, help)->transform(count(least, INT32_MAX))->type_name("N");
    };
    add_count("--max-epochs", options_.max_epochs, 1, "The most epochs for one model (default: 10)");
    CLI::Option* factor = add_count("--factor", options_.factor, 2, "Each round keeps one trial in N (default: 3)");
    CLI::Option* repeats = add_count("--iterations", options_.iterations, 1, "Runs of Hyperband (default: 1)");
    add_count("--max-trials", options_.max_trials, 1, "In place of Hyperband, a search of at most N trials")
        ->excludes(factor, repeats);
    tune.add_option("--algorithm", options_.algorithm,
                    "In place of Hyperband: random (the default with --max-trials), grid or bayesian")
        ->check(CLI::IsMember({"random", "grid", "bayesian"}).description(""))
        ->type_name("NAME")
        ->excludes(factor, repeats);
    add_count("--executions", options_.executions_per_trial, 1, "Train each trial N times, for its mean (default: 1)");
    tune.add_flag("--side-by-side", options_.side_by_side, "Each device trains a trial of its own");
    tune.add_flag("--overwrite", options_.overwrite, "Start over, in place of resuming");
  }

  void add_inspection_commands() {
    add("devices", run_devices, "List the devices here, and what the others need", example("devices", false));

    CLI::App& check = add_with_model("check", run_check, "Show what will run where, with its cost and its problems",
                                     example("check model.keras --device tpu:8 --batch-size 1024"));
    add_batch_size(check);
    add_inputs(check);
    add_targets(check);
    add_length(check);
    check.add_flag("--compile", options_.compile, "Have the device compile the step, for its own figure of the memory");
    check.add_option("--dot", options_.dot, "Draw the model for Graphviz, in this file or else on standard output")
        ->expected(0, 1)
        ->default_str("-")
        ->type_name("[FILE]");

    CLI::App& verify = add_with_model("verify", run_verify, "Compare a device with the reference, layer by layer",
                                      example("verify model.keras --device tpu --x images.npy"));
    add_inputs(verify);
    add_batch_size(verify, "Rows to compare on (default: 4, or one for each device)");
    add_length(verify);
    verify.add_option("--tolerance", options_.tolerance, "The error allowed in a layer (default: 1e-4; 3e-2 if mixed)")
        ->check(positive())
        ->type_name("E");

    add("selftest", run_selftest, "Test a device against the reference, and print a report",
        example("selftest --device tpu", false))
        .add_option("--seconds", options_.seconds, "Start no op case after this long (default: 60)")
        ->check(positive())
        ->type_name("S");
  }

  void add_common_options(CLI::App& command) {
    const auto common = [](CLI::Option* option, const char* type) { return option->type_name(type)->group("COMMON"); };
    common(command.add_option("--device", options_.device,
                              "auto, cpu, tpu, gpu, xla-cpu, reference or a PJRT plugin's path, with :N for N "
                              "devices (default: TAHR_DEVICE, else auto)"),
           "NAME");
    common(command.add_option("--precision", options_.precision, "float32 (the default) or mixed_bfloat16"), "NAME");
    common(command.add_flag("--split-weights", options_.split_weights,
                            "Share weights and optimizer state out among the devices"),
           "");
    common(command.add_option("--seed", options_.seed, "Makes shuffles and dropout repeatable"), "N")
        ->transform(count(0, UINT32_MAX));
    common(command.add_flag("--json", options_.json, "Print the result as one JSON object"), "");
    common(command.add_flag("--quiet", options_.quiet, "Show no progress"), "");
  }

  CLI::App app_{"Train and run Keras models on a CPU, a GPU or a TPU.", "tahr"};
  Options options_;
  Command command_ = nullptr;
};

}  // namespace

Invocation parse_arguments(const Words& arguments) { return Parser().parse(arguments); }

}  // namespace tahr::cli
