#include "layers/rewrite/export.h"

#include <set>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "layers/digest.h"
#include "layers/free_space.h"
#include "layers/positioned_io.h"
#include "layers/rewrite/layer_tar.h"
#include "layers/rewrite/oci_documents.h"
#include "layers/rewrite/pax.h"

namespace dsec::layers {
namespace {

constexpr uint64_t piece_size = MiB;

// Holds a layer's tar, whose digest and size must go into the archive before it does.
class Spool {
 public:
  explicit Spool(Fd file) : file_(std::move(file)) {}

  Result<> append(std::string_view bytes) {
    pending_ += bytes;
    return pending_.size() < piece_size ? Result<>() : flush();
  }

  Result<ExportedBlob> finish() {
    DSEC_TRY(flush());
    return ExportedBlob{.digest = hasher_.finish(), .size = size_};
  }

  Result<> copy_to(const WriteBytes& write) const {
    std::string piece;
    for (uint64_t offset = 0; offset < size_; offset += piece.size()) {
      piece.resize(std::min(size_ - offset, piece_size));
      DSEC_ASSIGN(const size_t count, read_at(file_.get(), offset, piece));
      if (count != piece.size()) return platform_fault("the export's scratch file was cut short");
      DSEC_TRY(write(piece));
    }
    return {};
  }

 private:
  Result<> flush() {
    DSEC_TRY(check_free_space(file_.get(), "the state directory"));
    DSEC_TRY(write_all(file_.get(), pending_));
    hasher_.add(pending_);
    size_ += pending_.size();
    pending_.clear();
    return {};
  }

  Fd file_;
  Hasher hasher_;
  std::string pending_;
  uint64_t size_ = 0;
};

// Layers are not compressed: Docker 20.10 reads no zstd, and gzip would take many
// times as long as the rest, and give bytes that change with zlib's version.
class Archive {
 public:
  explicit Archive(const ExportJob& job) : job_(job) {}

  Result<ExportedBlob> add_layer(size_t index) {
    DSEC_ASSIGN(const LayerBytes layer, job_.open_layer(index));
    DSEC_ASSIGN(Fd scratch, job_.make_scratch_file());
    Spool spool(std::move(scratch));
    DSEC_TRY(write_layer_tar(layer, [&](std::string_view bytes) { return spool.append(bytes); }));
    DSEC_ASSIGN(ExportedBlob blob, spool.finish());
    if (!digests_.insert(blob.digest).second) return blob;
    DSEC_TRY(start_file(blob.path(), blob.size));
    DSEC_TRY(spool.copy_to(job_.write));  // a tar is whole blocks, so it needs no padding
    return blob;
  }

  Result<ExportedBlob> add_blob(std::string_view bytes) {
    ExportedBlob blob = {.digest = digest_of(bytes), .size = bytes.size()};
    DSEC_TRY(add_file(blob.path(), bytes));
    return blob;
  }

  Result<> add_file(std::string_view path, std::string_view bytes) {
    DSEC_TRY(start_file(path, bytes.size()));
    return job_.write(concat(bytes, tar_padding(bytes.size())));
  }

 private:
  Result<> start_file(std::string_view path, uint64_t size) {
    return job_.write(std::exchange(preamble_, {}) +
                      pax_header(path, {.mode = S_IFREG | 0644, .size = size}));
  }

  const ExportJob& job_;
  std::set<std::string> digests_;
  // Held back, so that an export that is refused at once has written nothing.
  std::string preamble_ = pax_header("blobs/", {}) + pax_header("blobs/sha256/", {});
};

Result<std::vector<ExportedBlob>> add_layers(const ExportJob& job, Archive& archive) {
  std::vector<ExportedBlob> layers(job.layer_count);
  // Highest first: what a tar cannot express comes from sandboxes, whose layers lie on top.
  for (size_t index = layers.size(); index-- > 0;) {
    DSEC_ASSIGN(layers[index], archive.add_layer(index));
  }
  // Few programs take an image without a layer.
  if (layers.empty()) {
    DSEC_ASSIGN(layers.emplace_back(), archive.add_blob(std::string(tar_end_size, '\0')));
  }
  return layers;
}

}  // namespace

Result<> export_image(const ExportJob& job) {
  Archive archive(job);
  DSEC_ASSIGN(const std::vector<ExportedBlob> layers, add_layers(job, archive));
  DSEC_ASSIGN(const ExportedBlob config, archive.add_blob(oci_config(job.info, layers)));
  DSEC_ASSIGN(const ExportedBlob manifest, archive.add_blob(oci_manifest(config, layers)));
  DSEC_TRY(archive.add_file("index.json", oci_index(job.info, manifest)));
  DSEC_TRY(archive.add_file("manifest.json", docker_manifest(job.info, config, layers)));
  DSEC_TRY(archive.add_file("oci-layout", R"({"imageLayoutVersion":"1.0.0"})"));
  return job.write(std::string(tar_end_size, '\0'));
}

}  // namespace dsec::layers
