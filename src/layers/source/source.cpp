#include "layers/source/source.h"
#include "layers/free_space.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "layers/disk/disk_layer.h"
#include "layers/entry_path.h"
#include "layers/source/bundle.h"
#include "layers/source/decompress.h"
#include "layers/source/docker_archive.h"
#include "layers/source/oci_layout.h"
#include "layers/source/tar_reader.h"

namespace dsec::layers {
namespace {

enum class Kind : uint8_t { unstated, oci_layout, docker_archive };

struct Location {
  Kind kind = Kind::unstated;
  std::string path;
  std::string tag;
};

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Result<Location> locate(std::string_view source) {
  Location location;
  for (const auto& [prefix, kind] :
       {std::pair<std::string_view, Kind>("oci:", Kind::oci_layout),
        std::pair<std::string_view, Kind>("docker-archive:", Kind::docker_archive)}) {
    if (location.kind != Kind::unstated || !source.starts_with(prefix)) continue;
    source.remove_prefix(prefix.size());
    location.kind = kind;
  }
  if (!source.starts_with('/') || source.contains('\0')) {
    return invalid_request(
        "a source is docker://REF, or else oci:DIR[:TAG], docker-archive:FILE[:TAG], a tar, a disk "
        "or a directory, with an absolute path on the server");
  }
  // Both a path and a tag may hold colons, so the longest path that exists wins.
  location.path = source;
  while (!exists(location.path)) {
    const size_t colon = location.path.rfind(':');
    if (location.kind == Kind::unstated || colon == std::string::npos) {
      return not_found(concat(quote(location.path), " does not exist on the server"));
    }
    location.path.resize(colon);
    location.tag = source.substr(colon + 1);
  }
  return location;
}

bool is_name_from_a_saved_image(std::string_view name) {
  constexpr auto fixed_names = std::to_array<std::string_view>(
      {"blobs", "index.json", "manifest.json", "oci-layout", "repositories"});
  return std::ranges::count(fixed_names, name) > 0 || is_digest(name) ||
         is_digest(concat(digest_prefix, name.substr(0, name.find('.'))));
}

// Judged by the first entry, which spares a root file system from being read twice.
Result<bool> may_be_a_saved_image(const Extent& file, const OnRead& on_read) {
  ExtentInput stored(file, on_read);
  DecompressedInput input(stored);
  TarReader tar(input, TarReader::EndMarker::required);
  for (;;) {
    DSEC_ASSIGN(const std::optional<TarEntry> entry, tar.next_entry());
    if (!entry) return false;
    const auto names = split_entry_path(entry->path);
    if (!names) return false;
    if (!names->empty()) return is_name_from_a_saved_image(names->front());
  }
}

Result<Extent> uncompressed(const Extent& file,
                            const std::function<Result<Fd>()>& make_scratch_file,
                            const OnRead& on_read) {
  DSEC_ASSIGN(const bool compressed, is_compressed(file));
  if (!compressed) return file;
  DSEC_ASSIGN(Fd scratch, make_scratch_file());
  Extent copy = {.file = std::make_shared<const Fd>(std::move(scratch))};
  ExtentInput stored(file, on_read);
  DecompressedInput input(stored);
  for (;;) {
    DSEC_ASSIGN(const std::string_view bytes, input.next());
    if (bytes.empty()) return copy;
    DSEC_TRY(check_free_space(copy.file->get(), "the state directory"));
    DSEC_TRY(write_all(copy.file->get(), bytes));
    copy.size += bytes.size();
  }
}

// `plain` is what the bundle is if it turns out to hold no image.
Result<ImageSource> read_bundle(const Bundle& bundle, const Location& location, LayerSource plain) {
  const bool unstated = location.kind == Kind::unstated;
  if (location.kind == Kind::docker_archive || (unstated && is_docker_archive(bundle))) {
    return read_docker_archive(bundle, location.tag);
  }
  if (!unstated || is_oci_layout(bundle)) return read_oci_layout(bundle, location.tag);
  return ImageSource{.layers = {std::move(plain)}};
}

}  // namespace

Result<ImageSource> open_source(const std::string& source,
                                const std::function<Result<Fd>()>& make_scratch_file,
                                const OnRead& on_read) {
  DSEC_ASSIGN(const Location location, locate(source));
  if (std::error_code error; std::filesystem::is_directory(location.path, error)) {
    return read_bundle(*directory_bundle(location.path), location, {.directory = location.path});
  }
  DSEC_ASSIGN(const Extent file, open_extent(location.path));
  if (location.kind == Kind::unstated) {
    DSEC_ASSIGN(std::optional<ImageSource> disk, open_disk(file, on_read));
    if (disk) return std::move(*disk);
    DSEC_ASSIGN(const bool worth_a_look, may_be_a_saved_image(file, on_read));
    if (!worth_a_look) return ImageSource{.layers = {{.tar = file}}};
  }
  DSEC_ASSIGN(const Extent tar, uncompressed(file, make_scratch_file, on_read));
  DSEC_ASSIGN(const auto bundle, tar_bundle(tar, on_read));
  return read_bundle(*bundle, location, {.tar = tar});
}

}  // namespace dsec::layers
