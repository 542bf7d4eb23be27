#include "tahr/data/images/decode.h"

#include <gif_lib.h>
#include <png.h>
#include <turbojpeg.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>

// These two need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "tahr/data/file_bytes.h"

// libpng and libjpeg report errors by longjmp. So whatever has a destructor is a member of the decoder, and never a
// local of the function that calls setjmp.
namespace tahr {
namespace {

/// A progressive JPEG takes time for each scan, however small. Encoders write about ten.
constexpr int kMostScans = 500;

Array room_for(const FileBytes& file, int64_t height, int64_t width, int64_t channels) {
  if (height * width > kMostImagePixels) {
    file.refuse("it has {} x {} pixels, and the limit is {} in all", width, height, with_commas(kMostImagePixels));
  }
  return Array::empty({height, width, channels}, DType::UInt8);
}

uint8_t* row_of(const Array& pixels, int64_t row) {
  return pixels.data<uint8_t>() + row * pixels.shape()[1] * pixels.shape()[2];
}

class PngDecoder {
 public:
  explicit PngDecoder(const FileBytes& file) : file_(file), rest_(file.text()) {}
  PngDecoder(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Array decode() {
    if (!info_) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_))) file_.refuse("it is a damaged PNG file ({})", fault_);
    png_set_read_fn(png_, this, read);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    png_set_expand(png_);
    png_set_strip_16(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    pixels_ = room_for(file_, png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                       png_get_channels(png_, info_));
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t row = 0; row < pixels_.shape()[0]; ++row) png_read_row(png_, row_of(pixels_, row), nullptr);
    }
    png_read_end(png_, nullptr);
    return pixels_;
  }

 private:
  static void read(png_structp png, png_bytep into, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is cut short");
    std::memcpy(into, rest.data(), count);
    rest.remove_prefix(count);
  }

  static void stop(png_structp png, png_const_charp fault) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->fault_ = fault;
    png_longjmp(png, 1);
  }

  const FileBytes& file_;
  std::string_view rest_;
  std::string fault_;
  Array pixels_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, png_const_charp) {});
  png_infop info_ = png_create_info_struct(png_);
};

/// Adobe's files store the inverse of each ink.
Array without_ink(const Array& cmyk) {
  const Array rgb = Array::empty(cmyk.shape().with(2, 3), DType::UInt8);
  const uint8_t* in = cmyk.data<uint8_t>();
  uint8_t* out = rgb.data<uint8_t>();
  for (int64_t left = cmyk.size() / 4; left > 0; --left, in += 4) {
    for (int channel = 0; channel < 3; ++channel) *out++ = static_cast<uint8_t>((in[channel] * in[3] + 127) / 255);
  }
  return rgb;
}

class JpegDecoder {
 public:
  explicit JpegDecoder(const FileBytes& file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = stop_if_pixels_are_lost;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  Array decode() {
    if (setjmp(escape_)) file_.refuse("it is a damaged or unusual JPEG file ({})", std::string_view(fault_));
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, file_.bytes().data<uint8_t>(), file_.text().size());
    jpeg_read_header(&jpeg_, TRUE);
    jpeg_calc_output_dimensions(&jpeg_);
    if (jpeg_.out_color_space == JCS_UNKNOWN) file_.refuse("it is a JPEG file that is neither grey, RGB nor CMYK");
    pixels_ = room_for(file_, jpeg_.output_height, jpeg_.output_width, jpeg_.output_components);
    jpeg_start_decompress(&jpeg_);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = row_of(pixels_, jpeg_.output_scanline);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    return jpeg_.out_color_space == JCS_CMYK ? without_ink(pixels_) : pixels_;
  }

 private:
  static JpegDecoder& of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }

  static void stop(j_common_ptr jpeg) {
    jpeg->err->format_message(jpeg, of(jpeg).fault_);
    std::longjmp(of(jpeg).escape_, 1);
  }

  /// After a warning, the library would go on with grey in place of what is missing.
  static void stop_if_pixels_are_lost(j_common_ptr jpeg, int level) {
    const int code = jpeg->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) stop(jpeg);
  }

  static void limit_scans(j_common_ptr jpeg) {
    if (of(jpeg).jpeg_.input_scan_number <= kMostScans) return;
    std::snprintf(of(jpeg).fault_, JMSG_LENGTH_MAX, "it has more than %d scans", kMostScans);
    std::longjmp(of(jpeg).escape_, 1);
  }

  const FileBytes& file_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = limit_scans};
  std::jmp_buf escape_{};
  char fault_[JMSG_LENGTH_MAX]{};
  Array pixels_;
};

Array decode_bmp(const FileBytes& file) {
  const std::unique_ptr<void, void (*)(void*)> library(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (!library) throw std::bad_alloc();
  tj3Set(library.get(), TJPARAM_MAXPIXELS, kMostImagePixels);
  int width = 0;
  int height = 0;
  int format = TJPF_RGB;
  unsigned char* pixels = tj3LoadImage8(library.get(), file.name().c_str(), &width, 1, &height, &format);
  if (!pixels) {
    file.refuse(
        "it is a damaged or unusual BMP file ({}). tahr reads those of 8, 24 or 32 bits that are stored bottom-up, "
        "uncompressed. Save it as PNG",
        tj3GetErrorStr(library.get()));
  }
  return Array::view({height, width, 3}, DType::UInt8, pixels, std::shared_ptr<void>(pixels, tj3Free));
}

/// Reads the first frame, as RGBA.
class GifDecoder {
 public:
  explicit GifDecoder(const FileBytes& file) : file_(file), rest_(file.text()) {}
  GifDecoder(const GifDecoder&) = delete;
  ~GifDecoder() { DGifCloseFile(gif_, nullptr); }

  Array decode() {
    int error = 0;
    gif_ = DGifOpen(this, read, &error);
    if (!gif_) refuse(GifErrorString(error));
    const int transparent = find_first_frame();
    const GifImageDesc& frame = gif_->Image;
    const ColorMapObject* palette = frame.ColorMap ? frame.ColorMap : gif_->SColorMap;
    if (!palette || frame.Width < 1 || frame.Height < 1) refuse("it has no colours or no pixels");
    const int64_t width = std::max(gif_->SWidth, frame.Left + frame.Width);
    const Array pixels = room_for(file_, std::max(gif_->SHeight, frame.Top + frame.Height), width, 4);

    // What the frame doesn't cover is transparent, if anything is.
    std::vector<GifPixelType> indices(pixels.size() / 4, static_cast<GifPixelType>(std::max(transparent, 0)));
    using Passes = std::vector<std::pair<int, int>>;
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int row = first; row < frame.Height; row += step) {
        check(DGifGetLine(gif_, &indices[(frame.Top + row) * width + frame.Left], frame.Width));
      }
    }
    for (uint8_t* out = pixels.data<uint8_t>(); const int index : indices) {
      const GifColorType colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType();
      const uint8_t alpha = index == transparent ? 0 : 255;
      for (const uint8_t value : {colour.Red, colour.Green, colour.Blue, alpha}) *out++ = value;
    }
    return pixels;
  }

 private:
  static int read(GifFileType* gif, GifByteType* into, int count) {
    std::string_view& rest = static_cast<GifDecoder*>(gif->UserData)->rest_;
    const size_t copied = rest.copy(reinterpret_cast<char*>(into), count);
    rest.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  /// Gives the index of its transparent colour, or -1.
  int find_first_frame() {
    GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
    for (GifRecordType type = UNDEFINED_RECORD_TYPE; type != IMAGE_DESC_RECORD_TYPE;) {
      check(DGifGetRecordType(gif_, &type));
      if (type == TERMINATE_RECORD_TYPE) refuse("it holds no image");
      if (type != EXTENSION_RECORD_TYPE) continue;
      int code = 0;
      GifByteType* block = nullptr;
      check(DGifGetExtension(gif_, &code, &block));
      if (block && code == GRAPHICS_EXT_FUNC_CODE) DGifExtensionToGCB(block[0], block + 1, &control);
      while (block) check(DGifGetExtensionNext(gif_, &block));
    }
    check(DGifGetImageHeader(gif_));
    return control.TransparentColor;
  }

  void check(int status) const {
    if (status == GIF_ERROR) refuse(GifErrorString(gif_->Error));
  }

  [[noreturn]] void refuse(const char* fault) const {
    file_.refuse("it is a damaged GIF file ({})", fault ? fault : "it can't be decoded");
  }

  const FileBytes& file_;
  std::string_view rest_;
  GifFileType* gif_ = nullptr;
};

/// From grey, grey and alpha, RGB or RGBA.
Array with_channels(const Array& pixels, int64_t wanted) {
  const int64_t stored = pixels.shape()[2];
  if (stored == wanted) return pixels;
  const Array result = Array::empty(pixels.shape().with(2, wanted), DType::UInt8);
  const int colour = stored < 3 ? 0 : 1;
  const uint8_t* in = pixels.data<uint8_t>();
  uint8_t* out = result.data<uint8_t>();
  for (int64_t left = pixels.size() / stored; left > 0; --left, in += stored, out += wanted) {
    const uint8_t rgba[] = {in[0], in[colour], in[colour + colour], stored % 2 == 0 ? in[stored - 1] : uint8_t{255}};
    if (wanted == 1) {
      // The luma of ITU-R BT.601.
      *out = static_cast<uint8_t>((299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2] + 500) / 1000);
    } else {
      std::copy_n(rgba, wanted, out);
    }
  }
  return result;
}

}  // namespace

int64_t channel_count(const std::string& color_mode) {
  if (color_mode == "grayscale") return 1;
  if (color_mode == "rgb") return 3;
  if (color_mode == "rgba") return 4;
  fail_unknown("color_mode", color_mode, {"grayscale", "rgb", "rgba"});
}

Array read_image(const std::string& path, const std::string& color_mode) {
  const int64_t channels = channel_count(color_mode);
  const FileBytes file = FileBytes::open(path);
  if (file.text().starts_with("\x89PNG")) return with_channels(PngDecoder(file).decode(), channels);
  if (file.text().starts_with("\xFF\xD8")) return with_channels(JpegDecoder(file).decode(), channels);
  if (file.text().starts_with("GIF8")) return with_channels(GifDecoder(file).decode(), channels);
  if (file.text().starts_with("BM")) return with_channels(decode_bmp(file), channels);
  file.refuse("it is neither a JPEG, a PNG, a BMP nor a GIF file");
}

}  // namespace tahr
