// Writes through the HDF5 library, in the format of HDF5 1.8: the first whose structures have checksums.

#include <pthread.h>

#include <cstring>
#include <mutex>
#include <utility>

#include "tahr/formats/hdf5/hdf5.h"
#include "tahr/formats/hdf5/output.h"

namespace tahr {
namespace hdf5 {
namespace {

/// Held during calls of the library, and across a fork, so that a child never finds the library's own lock taken.
std::mutex& library_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

/// A turn with the library, in which it prints no errors. The ids that are kept in it are closed at its end.
class Turn {
 public:
  Turn() : lock_(library_mutex()) {
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }

  Turn(const Turn&) = delete;

  ~Turn() {
    for (auto id = ids_.rbegin(); id != ids_.rend(); ++id) H5Idec_ref(*id);
    H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_);
  }

  /// Throws the library's own words for a result that means failure.
  static hid_t require(hid_t result) {
    if (result >= 0) return result;
    std::string cause;
    const auto take_innermost = [](unsigned, const H5E_error2_t* error, void* text) {
      *static_cast<std::string*>(text) = error->desc ? error->desc : "";
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, take_innermost, &cause);
    H5Eclear2(H5E_DEFAULT);
    fail("the HDF5 library says '{}'", cause);
  }

  hid_t keep(hid_t id) { return ids_.emplace_back(require(id)); }

  /// Settings for a new object. Without times, the same contents give the same bytes.
  hid_t timeless(hid_t kind) {
    const hid_t settings = keep(H5Pcreate(kind));
    require(H5Pset_obj_track_times(settings, false));
    return settings;
  }

  hid_t space(const Shape& shape) {
    const std::vector<hsize_t> sizes(shape.begin(), shape.end());
    return keep(H5Screate_simple(shape.rank(), sizes.data(), nullptr));
  }

  hid_t type(DType dtype) {
    if (is_float(dtype)) return dtype == DType::Float32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    if (dtype == DType::Bool) {
      // As h5py stores it.
      const hid_t truth = keep(H5Tenum_create(H5T_NATIVE_INT8));
      for (const int8_t value : {0, 1}) require(H5Tenum_insert(truth, value ? "TRUE" : "FALSE", &value));
      return truth;
    }
    const hid_t by_size[] = {H5T_NATIVE_INT8, H5T_NATIVE_INT16, H5T_NATIVE_INT32, H5T_NATIVE_INT64};
    const hid_t integer = keep(H5Tcopy(by_size[std::countr_zero(byte_size(dtype))]));
    require(H5Tset_sign(integer, to_string(dtype).starts_with("int") ? H5T_SGN_2 : H5T_SGN_NONE));
    return integer;
  }

  void add_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts, const Shape& shape) {
    const hid_t text_type = keep(H5Tcopy(H5T_C_S1));
    require(H5Tset_size(text_type, H5T_VARIABLE));
    require(H5Tset_cset(text_type, H5T_CSET_UTF8));
    const hid_t attribute = keep(H5Acreate2(object, name.c_str(), text_type, space(shape), H5P_DEFAULT, H5P_DEFAULT));
    std::vector<const char*> pointers;
    for (const std::string& text : texts) pointers.push_back(text.c_str());
    if (!texts.empty()) require(H5Awrite(attribute, text_type, pointers.data()));
  }

 private:
  std::lock_guard<std::mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
  std::vector<hid_t> ids_;
};

class Writer {
 public:
  explicit Writer(const std::string& path) : output_(path) {
    require_written();
    Turn turn;
    const hid_t access = turn.keep(H5Pcreate(H5P_FILE_ACCESS));
    Turn::require(H5Pset_vol(access, H5VL_NATIVE, nullptr));
    Turn::require(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    Turn::require(output_.attach(access));
    file_ = Turn::require(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, turn.timeless(H5P_FILE_CREATE), access));
  }

  Writer(const Writer&) = delete;

  ~Writer() {
    const Turn turn;
    if (file_ >= 0) H5Fclose(file_);
  }

  /// The group that `path` is in must be there.
  void add(const std::string& path, const Hdf5Object& object) {
    // Before the turn: reading may wait for a device, or run an initializer that is written in Python.
    Array array = object.is_dataset() ? object.array.read() : Array();
    if (array.dtype() == DType::Float16 || array.dtype() == DType::BFloat16) array = array.astype(DType::Float32);
    Turn turn;
    const hid_t made = path.empty() ? file_ : create(turn, path, object.is_dataset() ? &array : nullptr);
    for (const auto& [name, text] : object.texts) turn.add_texts(made, name, {text}, {});
    for (const auto& [name, list] : object.lists) turn.add_texts(made, name, list, {std::ssize(list)});
    require_written();
  }

  void finish() {
    const Turn turn;
    Turn::require(H5Fclose(std::exchange(file_, -1)));
    output_.close();
    require_written();
  }

 private:
  hid_t create(Turn& turn, const std::string& path, const Array* array) const {
    const hid_t link = turn.keep(H5Pcreate(H5P_LINK_CREATE));
    Turn::require(H5Pset_char_encoding(link, H5T_CSET_UTF8));
    if (!array) return turn.keep(H5Gcreate2(file_, path.c_str(), link, turn.timeless(H5P_GROUP_CREATE), H5P_DEFAULT));
    const hid_t type = turn.type(array->dtype());
    const hid_t settings = turn.timeless(H5P_DATASET_CREATE);
    const hid_t dataset =
        turn.keep(H5Dcreate2(file_, path.c_str(), type, turn.space(array->shape()), link, settings, H5P_DEFAULT));
    if (array->size() > 0) Turn::require(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, array->bytes()));
    return dataset;
  }

  void require_written() const {
    if (output_.error() != 0) fail("{}", std::strerror(output_.error()));
  }

  Output output_;
  hid_t file_ = -1;
};

/// With every group that the paths imply. In this order, a group comes before what is in it.
Hdf5Contents with_groups(Hdf5Contents contents) {
  for (auto entry = contents.end(); entry != contents.begin();) {
    const std::string& path = (--entry)->first;
    if (path.empty()) break;
    const size_t slash = path.rfind('/');
    const std::string name = path.substr(slash + 1);
    if (name.empty() || name == "." || path.starts_with('/') || name.find('\0') != std::string::npos ||
        contents[slash == std::string::npos ? "" : path.substr(0, slash)].is_dataset()) {
      fail("HDF5 can't hold the name '{}'. Rename that layer", path);
    }
  }
  return contents;
}

}  // namespace
}  // namespace hdf5

void write_hdf5(const std::string& path, const Hdf5Contents& contents, const std::string& shown_path) {
  try {
    hdf5::Writer writer(path);
    for (const auto& [name, object] : hdf5::with_groups(contents)) writer.add(name, object);
    writer.finish();
    // A file past the reader's limits must not take the place of one that opens.
    read_hdf5(FileBytes(shown_path, FileBytes::open(path).bytes()));
  } catch (const InputError& error) {
    const std::string_view cause = error.what();
    fail<FileError>("Can't write '{}': {}{}", shown_path, cause, cause.ends_with('.') ? "" : ".");
  }
}

}  // namespace tahr
