#include "tahr/train/loader.h"

#include <deque>

#include "tahr/core/engine_lock.h"
#include "tahr/core/log.h"
#include "tahr/core/text.h"
#include "tahr/core/waiting.h"
#include "tahr/data/ahead.h"
#include "tahr/runtime/compile.h"
#include "tahr/train/own_totals.h"

namespace tahr {
namespace {

constexpr size_t kLoadsAhead = 2;
constexpr const char* kOnlyOnce =
    "A generator can be read only once: give a function that makes it, or one that never ends with a number of steps.";

struct EmptyPass : InputError {
  using InputError::InputError;
};

std::string ran_dry(int64_t wanted, int64_t received) {
  return sprint("The data ran dry: {} wanted, and {} came.",
                wanted == 1 ? "1 batch was" : sprint("{} batches were", wanted), received);
}

std::vector<TensorType> types_of(const Batch& batch) {
  std::vector<TensorType> types;
  for (const Array& array : batch.flatten()) types.push_back({step_dtype(array), array.shape()});
  return types;
}

Batch for_kind(StepKind kind, Batch batch) {
  if (kind != StepKind::Predict) return batch;
  return {.x = batch.x, .keys = {.nesting = batch.keys.nesting}};
}

void require_same_data_on_all_ranks(const BatchSource& source) {
  constexpr size_t kMostHashedBytes = 1 << 20;
  const std::optional<int64_t> batches = source.batch_count();
  std::string size = batches ? sprint("batches: {}", *batches) : "a stream of batches";
  uint32_t digest = 0;
  if (source.whole()) {
    size = sprint("{}, {}", count_of(count_rows(*source.whole()), "row"), size);
    for (const Array& array : source.whole()->flatten()) {
      const std::string_view bytes(reinterpret_cast<const char*>(array.bytes()), array.byte_count());
      digest = digest * 31 + static_cast<uint32_t>(std::hash<std::string_view>()(bytes.substr(0, kMostHashedBytes)));
    }
  }
  const std::vector<int64_t> digests = job::meet(sprint("starting on its data ({})", size), digest);
  if (std::ranges::count(digests, digest) < job::size()) {
    fail(
        "The data differs between ranks, so some rows would count twice and others never. Give every rank all the "
        "data, in one order: seed whatever shuffles or makes it.");
  }
}

}  // namespace

std::optional<Batch> Cursor::next(bool wrap) {
  if (!reader_) reader_ = share_ ? source_.open_share(at_, share_) : source_.open(at_);
  if (std::optional<Batch> batch = reader_()) {
    try {
      count_rows(*batch);
    } catch (Error& error) {
      error.locate(sprint("Batch {}", at_.first_batch));
      throw;
    }
    ++at_.first_batch;
    return prepare_ ? prepare_(*std::move(batch)) : batch;
  }
  if (at_.first_batch == 0 && at_.index == 0) fail<EmptyPass>("The data is empty: it gave no batch. {}", kOnlyOnce);
  if (at_.first_batch == 0) fail<EmptyPass>("The data gave no batch on pass {}. {}", at_.index + 1, kOnlyOnce);
  reader_ = nullptr;
  ++at_.index;
  at_.first_batch = 0;
  return wrap ? next(false) : std::nullopt;
}

struct Loader::Shared {
  struct Pending {
    Batch batch;
    BatchSource::Pass next;
  };

  Shared(Cursor& cursor, Plan plan) : cursor(cursor), plan(std::move(plan)) {}

  std::optional<Load> produce() {
    while (!ended && pending.size() < plan.group && is_uniform()) {
      const std::optional<Batch> batch = read();
      ended = !batch;
      if (batch) pending.push_back({for_kind(plan.kind, *batch), cursor.position()});
    }
    if (pending.empty()) return std::nullopt;
    const size_t repeats = pending.size() == plan.group && is_uniform() ? plan.group : 1;
    Arrays arrays;
    for (size_t i = 0; i < repeats; ++i) std::ranges::copy(pending[i].batch.flatten(), std::back_inserter(arrays));
    Load load{StepLayout::of(plan.kind, pending[0].batch), Feed(arrays, plan.strategy, plan.wide),
              pending[repeats - 1].next};
    load.layout.repeats = repeats;
    if (!cursor.source().whole()) load.batch = pending[0].next.first_batch - 1;
    pending.erase(pending.begin(), pending.begin() + static_cast<ptrdiff_t>(repeats));
    return load;
  }

  std::optional<Batch> read() try {
    std::optional<Batch> batch = plan.steps == read_count ? std::nullopt : cursor.next(plan.wrap);
    read_count += batch ? 1 : 0;
    return batch;
  } catch (const EmptyPass&) {
    if (!plan.steps) throw;
    fail("{} {}", ran_dry(*plan.steps, read_count), kOnlyOnce);
  }

  /// Reading stops at the first batch of another shape, so only the last can differ.
  bool is_uniform() const {
    if (pending.size() < 2) return true;
    const Batch& first = pending.front().batch;
    return types_of(first) == types_of(pending.back().batch) && first.keys == pending.back().batch.keys;
  }

  Cursor& cursor;
  const Plan plan;
  std::deque<Pending> pending;
  int64_t read_count = 0;
  bool ended = false;
  Ahead<Load> loads{[this] { return produce(); }, kLoadsAhead};
};

Loader::Loader(Cursor& cursor, Plan plan) {
  if (plan.strategy.backend()->spans_job()) {
    cursor.read_only([devices = plan.strategy.device_count()](int64_t rows) { return job::own_rows(rows, devices); });
    // A loop on the device can't stop for the other ranks.
    plan.group = 1;
  }
  shared_ = std::make_unique<Shared>(cursor, std::move(plan));
}

Loader::~Loader() noexcept(false) {
  // After a failure or Ctrl-C, nobody reads on, so a generator that is stuck may be left behind.
  if (std::uncaught_exceptions() == exceptions_before_) shared_->loads.finish();
}

std::optional<Load> Loader::next() {
  heed_signals();
  std::optional<Load> load = shared_->loads.next();
  const std::optional<int64_t> wanted = shared_->plan.steps;
  if (!load && wanted && shared_->read_count < *wanted && !shared_->cursor.source().batch_count()) {
    warn(ran_dry(*wanted, shared_->read_count));
  }
  return load;
}

void check_before_steps(const Model& model, StepKind kind, const BatchSource& source,
                        const std::function<Batch(Batch)>& prepare) {
  if (job::size() > 1) require_same_data_on_all_ranks(source);
  if (!source.whole()) return;
  const Batch first = for_kind(kind, Cursor(source, {}, prepare).next(false).value());
  const TracedStep traced(model.impl().step(StepLayout::of(kind, first)).function(), types_of(first));
  // `prepare` may have added weights, which hold no ids.
  Arrays all = for_kind(kind, *source.whole()).flatten();
  all.resize(first.flatten().size());
  traced.check(all);
}

TracedStep trace_train_step(const Model& model, const BatchOf<TensorType>& types) {
  return {model.impl().step(StepLayout::of(StepKind::Train, types)).function(), types.flatten()};
}

Named<BufferPtr> run_step(const Model& model, const StepLayout& layout, const Feed& feed) {
  std::optional<EngineLock> lock(std::in_place);
  if (layout.kind == StepKind::Predict) OwnTotals::spare_running_epochs(model);
  StepCache& cache = model.impl().step(layout);
  const int compiled_before = cache.compile_count();
  const std::shared_ptr<const CompiledStep> step = cache.compiled_for(feed);
  if (cache.compile_count() > compiled_before && feed.strategy.name() != "cpu") {
    std::vector<std::string> places;
    for (const Node* call : host_calls(step->traced().program.graph)) {
      places.push_back(sprint("'{}' in '{}'", call->as<HostSpec>().name, call->origin.path()));
    }
    if (!places.empty() && model.impl().first_mention("host ops on " + feed.strategy.name())) {
      warn(sprint("Each step leaves {} to run on the host: {}.", feed.strategy.name(), join(places)));
    }
  }
  if (step->traced().program.updates.empty()) lock.reset();
  return step->run(feed);
}

Named<BufferPtr> run_step(const Model& model, const Load& load) try {
  return run_step(model, load.layout, load.feed);
} catch (const InputError& error) {
  if (!load.batch || typeid(error) != typeid(InputError)) throw;
  fail("Batch {}: {}", *load.batch, error.what());
}

}  // namespace tahr
