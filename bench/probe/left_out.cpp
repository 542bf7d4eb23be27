// Stand-ins for the parts of tahr that would bring in oneDNN, libzip and HDF5.

#include "tahr/backends/cpu/cpu.h"
#include "tahr/core/error.h"
#include "tahr/data/zip.h"
#include "tahr/formats/hdf5/hdf5.h"

namespace tahr {
namespace {

[[noreturn]] void refuse_archives() { throw Error("tahr-probe neither reads nor writes archives."); }

}  // namespace

std::shared_ptr<Backend> cpu::make_backend() {
  throw DeviceError("tahr-probe has no CPU backend of its own. Name tpu, gpu, xla-cpu or a PJRT plugin's path.");
}

// NOLINTBEGIN: the signatures are those of zip.h and hdf5.h.
bool is_zip(const FileBytes&) { refuse_archives(); }
ZipReader::ZipReader(FileBytes file) : file_(std::move(file)) { refuse_archives(); }
std::vector<std::string> ZipReader::names() const { refuse_archives(); }
bool ZipReader::contains(const std::string&) const { refuse_archives(); }
FileBytes ZipReader::read(const std::string&, uint64_t) const { refuse_archives(); }
std::optional<ZipReader::Extent> ZipReader::stored_extent(const std::string&) const { refuse_archives(); }
void write_zip(const std::string&, const std::vector<ZipItem>&) { refuse_archives(); }
void write_hdf5(const std::string&, const Hdf5Contents&, const std::string&) { refuse_archives(); }
// NOLINTEND

}  // namespace tahr
