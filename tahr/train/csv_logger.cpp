#include <filesystem>
#include <utility>

#include "tahr/core/atomic_file.h"
#include "tahr/core/text.h"
#include "tahr/data/file_bytes.h"
#include "tahr/data/records.h"
#include "tahr/train/built_in_callback.h"
#include "tahr/train/callbacks.h"

namespace tahr {
namespace {

using Row = std::vector<std::string>;

constexpr const char* kMissing = "NA";

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string as_text(const std::string& name) {
  const bool is_risky = !name.empty() && std::string_view("=+-@\t\r\n ").find(name.front()) != std::string_view::npos;
  return is_risky ? "'" + name : name;
}

struct LogTable {
  Row header{"epoch"};
  std::vector<Row> rows;

  /// Adds a row, and any columns that it needs. The cells come by their column's name.
  void add(const Named<std::string>& cells) {
    Row row;
    for (const auto& [name, cell] : cells) {
      const auto column = static_cast<size_t>(std::ranges::find(header, name) - header.begin());
      if (column == header.size()) header.push_back(name);
      row.resize(header.size(), kMissing);
      row[column] = cell;
    }
    rows.push_back(row);
  }

  /// The cells of a row that aren't missing.
  Named<std::string> cells(size_t at) const {
    Named<std::string> found;
    for (size_t column = 0; column < rows[at].size(); ++column) {
      if (column == 0 || rows[at][column] != kMissing) found.emplace_back(header[column], rows[at][column]);
    }
    return found;
  }
};

struct LoggerAttributes : CSVLoggerOptions {
  std::string filename;

  void describe(Fields& fields) {
    fields("filename", filename);
    CSVLoggerOptions::describe(fields);
  }
};

class Logger : public BuiltInCallback<LoggerAttributes> {
 public:
  Logger(const std::string& path, const CSVLoggerOptions& options) : BuiltInCallback("CSVLogger") {
    adopt({options, path});
  }

  void on_train_begin(Run& run) override {
    run.claim_file(now.filename, *this);
    require_writable(now.filename);
    table_ = now.append ? read_file() : LogTable();
    restored_.reset();
  }

  void on_epoch_end(Run& run, int64_t epoch, Scores& scores) override {
    settle(epoch);
    // Another run may have appended rows meanwhile.
    if (now.append) table_ = read_file();
    add(epoch, scores, run.ending ? run.ending->texts : Named<std::string>());
    write_file(now.filename, text());
  }

  State state() const override { return {text()}; }
  void restore(const State& state) override { restored_ = parse(state.values.as_string()); }

  void on_resume(Run& run) override {
    settle(run.position.epoch);
    if (!table_.rows.empty() || run.history.epoch.empty()) return;
    // The stopped run kept no log. The history has all of it but the scores that only some epochs had.
    const History& history = run.history;
    for (size_t at = 0; at < history.epoch.size(); ++at) {
      Scores scores;
      for (const auto& [name, values] : history.history) {
        if (values.size() == history.epoch.size()) scores.emplace_back(name, values[at]);
      }
      add(history.epoch[at], scores, {});
    }
    write_file(now.filename, text());
  }

 private:
  void prepare(LoggerAttributes& next) override {
    if (next.separator.size() != 1 || next.separator.find_first_of("\"\r\n") == 0) {
      fail("CSVLogger's option 'separator': Expected one character, such as ',' or ';', and got {}.",
           Config(next.separator));
    }
  }

  void add(int64_t epoch, const Scores& scores, const Named<std::string>& texts) {
    Named<std::string> cells;
    for (const auto& [name, value] : scores) cells.emplace_back(name, sprint("{}", value));
    for (const auto& [name, value] : texts) cells.entry(name) = as_text(value);
    std::ranges::sort(cells);
    for (auto& cell : cells) cell.first = as_text(cell.first);
    cells.emplace(cells.begin(), "epoch", std::to_string(epoch));
    table_.add(cells);
  }

  /// Puts a checkpoint's rows in the file, for a run that goes on with `epoch`. Appending keeps the rows of other runs,
  /// and drops only those that the stopped run wrote after its checkpoint.
  void settle(int64_t epoch) {
    if (!restored_) return;
    const LogTable found = std::exchange(table_, *std::exchange(restored_, std::nullopt));
    const auto same = [](const auto& a, const auto& b) { return std::ranges::is_permutation(a, b); };
    size_t at = 0;
    while (at < std::min(found.rows.size(), table_.rows.size()) && same(found.cells(at), table_.cells(at))) ++at;
    const bool is_continued = at == table_.rows.size();
    for (; is_continued && at < found.rows.size() && found.rows[at].front() == std::to_string(epoch); ++at) ++epoch;
    const LogTable own = std::exchange(table_, {table_.header});
    const size_t shared = is_continued ? own.rows.size() : at;
    for (size_t row = 0; row < shared; ++row) table_.add(own.cells(row));
    for (; at < found.rows.size(); ++at) table_.add(found.cells(at));
    for (size_t row = shared; row < own.rows.size(); ++row) table_.add(own.cells(row));
    if (!table_.rows.empty()) write_file(now.filename, text());
  }

  LogTable read_file() const {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(now.filename, error);
    return error || size == 0 ? LogTable() : parse(FileBytes::open(now.filename).text());
  }

  LogTable parse(std::string_view text) const {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    LogTable table;
    Records records(text, now.separator.front());
    for (bool is_header = true; records.next(); is_header = false) {
      Row row;
      for (const Cell& cell : records.cells()) row.push_back(cell.unescaped());
      if (!records.fault().empty() || (is_header ? row.front() != "epoch" : row.size() > table.header.size())) {
        fail<FileError>(
            "CSVLogger can't append to '{}': line {} doesn't fit a log whose first column is 'epoch' and whose "
            "separator is '{}'. Name another file, or leave out append.",
            now.filename, records.line(), now.separator);
      }
      (is_header ? table.header : table.rows.emplace_back()) = row;
    }
    return table;
  }

  std::string line(Row row) const {
    row.resize(table_.header.size(), kMissing);
    for (std::string& cell : row) {
      // A spreadsheet may split at another separator than the one in use.
      if (cell.find_first_of(now.separator + ",;\t\"\r\n") == std::string::npos) continue;
      std::string quoted = "\"";
      for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
      cell = quoted + '"';
    }
    return join(row, now.separator) + "\r\n";
  }

  std::string text() const {
    std::string all = line(table_.header);
    for (const Row& row : table_.rows) all += line(row);
    return all;
  }

  LogTable table_;
  /// A checkpoint's rows, until the run says where it goes on.
  std::optional<LogTable> restored_;
};

}  // namespace

void CSVLoggerOptions::describe(Fields& fields) {
  fields("separator", separator);
  fields("append", append);
}

CSVLogger::CSVLogger(const std::string& filename, const CSVLoggerOptions& options)
    : Callback(std::make_shared<Logger>(filename, options)) {}

}  // namespace tahr
