#include "tahr/data/batch.h"

#include <zlib.h>

#include "tahr/core/text.h"
#include "tahr/data/streams.h"

namespace tahr {
namespace {

Batch each_array(Batch batch, const std::function<Array(const Array&)>& change) {
  for (Arrays* part : {&batch.x, &batch.y, &batch.sample_weight}) std::ranges::transform(*part, part->begin(), change);
  return batch;
}

Array take_share(const Array& array, std::span<const int64_t> rows, const job::Rows& own) {
  const auto zeros = [&](int64_t count) { return Array::zeros(array.shape().with(0, count), array.dtype()); };
  return Array::concatenate(
      {zeros(own.begin), array.take_rows(rows.subspan(own.begin, own.count())), zeros(std::ssize(rows) - own.end)});
}

}  // namespace

int64_t count_rows(const Batch& batch) {
  if (batch.x.empty()) fail("x holds no arrays. Expected one for each of the model's inputs.");
  const auto name_of = [](const char* part, const Arrays& arrays, size_t i) {
    return arrays.size() == 1 ? part : sprint("{}[{}]", part, i);
  };
  for (const auto& [part, arrays] :
       {std::pair{"x", &batch.x}, {"y", &batch.y}, {"sample_weight", &batch.sample_weight}}) {
    for (size_t i = 0; i < arrays->size(); ++i) {
      const Array& array = (*arrays)[i];
      if (!array || array.rank() == 0) {
        fail("{} is {}. Expected an array whose first axis is the rows.", name_of(part, *arrays, i),
             array ? "a single number" : "an array that was never given a value");
      }
      if (array.shape()[0] == batch.x[0].shape()[0]) continue;
      fail("{} has {} and {} has {}: their shapes are {} and {}. Expected the same number of rows in each.",
           name_of("x", batch.x, 0), count_of(batch.x[0].shape()[0], "row"), name_of(part, *arrays, i),
           array.shape()[0], batch.x[0].shape(), array.shape());
    }
  }
  if (batch.x[0].shape()[0] == 0)
    fail("The data is empty: x has the shape {}. Expected at least one row.", batch.x[0].shape());
  return batch.x[0].shape()[0];
}

Batch slice_rows(const Batch& batch, int64_t begin, int64_t end) {
  return each_array(batch, [=](const Array& array) { return array.rows(begin, end); });
}

Batch copy_of(const Batch& batch) {
  return each_array(batch, [](const Array& array) { return array ? array.copy() : array; });
}

std::string checksum_of(const Arrays& arrays) {
  uLong sum = 0;
  const auto add = [&](const void* bytes, size_t count) {
    if (count > 0) sum = crc32_z(sum, static_cast<const Bytef*>(bytes), count);
  };
  for (const Array& array : arrays) {
    const std::string type = sprint("{} {}", array.dtype(), array.shape());
    add(type.data(), type.size());
    add(array.bytes(), array.byte_count());
  }
  return sprint("{:08x}", sum);
}

ArrayBatches::ArrayBatches(Batch data, int64_t batch_size, bool shuffle)
    : data_(std::move(data)), rows_(count_rows(data_)), batch_size_(std::min(batch_size, rows_)), shuffle_(shuffle) {
  if (batch_size < 1) fail("Expected a batch_size of 1 or more, and got {}.", batch_size);
}

Config ArrayBatches::traits() const {
  return Config::dict(
      {{"rows", rows_}, {"content", checksum_of(data_.flatten())}, {"batch_size", batch_size_}, {"shuffle", shuffle_}});
}

BatchSource::Reader ArrayBatches::open_share(const Pass& pass, const Share& share) const {
  return
      [source = *this, share, order = shuffle_ && !pass.in_order ? shuffled_order(rows_, pass) : std::vector<int64_t>(),
       next = std::clamp<int64_t>(pass.first_batch, 0, rows_) * batch_size_]() mutable -> std::optional<Batch> {
        if (next >= source.rows_) return std::nullopt;
        const int64_t begin = next;
        next = std::min(source.rows_, begin + source.batch_size_);
        if (order.empty()) return slice_rows(source.data_, begin, next);
        const std::span<const int64_t> rows(&order[begin], next - begin);
        Batch batch = each_array({{}, source.data_.y, source.data_.sample_weight, source.data_.keys},
                                 [&](const Array& array) { return array.take_rows(rows); });
        for (const Array& x : source.data_.x)
          batch.x.push_back(share ? take_share(x, rows, share(next - begin)) : x.take_rows(rows));
        return batch;
      };
}

}  // namespace tahr
