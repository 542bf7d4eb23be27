#include "tahr/formats/hdf5/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <limits>
#include <utility>

namespace tahr::hdf5 {

/// What the library calls a virtual file driver.
struct Driver : H5FD_t {
  Output* output;
  pid_t process;
  haddr_t end;

  static Driver& of(const H5FD_t* file) { return *static_cast<Driver*>(const_cast<H5FD_t*>(file)); }

  bool may_write() const { return process == getpid() && output->error_ == 0; }

  void write(haddr_t address, const char* bytes, size_t size) const {
    while (size > 0 && may_write()) {
      const ssize_t written = pwrite(output->descriptor_, bytes, size, static_cast<off_t>(address));
      output->note(written >= 0 || errno == EINTR);
      if (written < 0) continue;
      address += written;
      bytes += written;
      size -= written;
    }
  }

  /// Past the end of the file, there are zeros.
  bool read(haddr_t address, char* bytes, size_t size) const {
    std::memset(bytes, 0, size);
    while (size > 0 && may_write()) {
      const ssize_t count = pread(output->descriptor_, bytes, size, static_cast<off_t>(address));
      if (count == 0) break;
      output->note(count > 0 || errno == EINTR);
      if (count < 0) continue;
      address += count;
      bytes += count;
      size -= count;
    }
    return may_write();
  }

  static H5FD_class_t describe() {
    H5FD_class_t driver{};
    driver.version = H5FD_CLASS_VERSION;
    driver.value = H5_VFD_RESERVED + 115;
    driver.name = "tahr";
    driver.maxaddr = std::numeric_limits<off_t>::max();
    driver.fc_degree = H5F_CLOSE_STRONG;
    driver.fapl_size = sizeof(Output*);
    driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
      Output* output = *static_cast<Output* const*>(H5Pget_driver_info(access));
      return new Driver{{}, output, output->process_, 0};
    };
    driver.close = [](H5FD_t* file) {
      delete &of(file);
      return 0;
    };
    driver.query = [](const H5FD_t*, unsigned long* flags) {
      *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
      return 0;
    };
    driver.get_eoa = driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return of(file).end; };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
      of(file).end = end;
      return 0;
    };
    // With no evictions from its cache, the library reads back only links and attributes that are too large for that.
    driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, size_t size, void* bytes) {
      return of(file).read(address, static_cast<char*>(bytes), size) ? 0 : -1;
    };
    driver.write = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, size_t size, const void* bytes) {
      of(file).write(address, static_cast<const char*>(bytes), size);
      return 0;
    };
    driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
      const Driver& self = of(file);
      if (self.may_write()) self.output->note(ftruncate(self.output->descriptor_, static_cast<off_t>(self.end)) == 0);
      return 0;
    };
    return driver;
  }
};

Output::Output(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)), process_(getpid()) {
  note(descriptor_ >= 0);
}

herr_t Output::attach(hid_t access) {
  static const H5FD_class_t description = Driver::describe();
  const hid_t driver = H5FDregister(&description);
  const Output* self = this;
  const herr_t status = H5Pset_driver(access, driver, &self);
  H5FDunregister(driver);  // The list and the file keep it for as long as they need it.

  H5AC_cache_config_t cache{};
  cache.version = H5AC__CURR_CACHE_CONFIG_VERSION;
  if (status < 0 || H5Pget_mdc_config(access, &cache) < 0) return -1;
  cache.evictions_enabled = false;
  cache.incr_mode = H5C_incr__off;
  cache.flash_incr_mode = H5C_flash_incr__off;
  cache.decr_mode = H5C_decr__off;
  return H5Pset_mdc_config(access, &cache);
}

void Output::close() {
  if (descriptor_ >= 0) note(::close(std::exchange(descriptor_, -1)) == 0);
}

void Output::note(bool succeeded) {
  if (!succeeded && error_ == 0) error_ = errno;
}

}  // namespace tahr::hdf5
