#include "base/text.h"
#include "layers/erofs/content_order.h"
#include "layers/source/bundle.h"
#include "layers/source/decompress.h"
#include "layers/source/read_layer.h"
#include "layers/source/tar_reader.h"

namespace dsec::layers {
namespace {

Result<> add_entry(const TarEntry& entry, TarReader& tar, erofs::Tree& tree,
                   erofs::ContentOrder& order) {
  if (entry.hard_link_target) return tree.add_hard_link(entry.path, *entry.hard_link_target);
  DSEC_ASSIGN(erofs::Inode* const inode, tree.add(entry.path, entry.attributes));
  if (inode == nullptr || inode->attributes.size == 0) return {};
  return order.add(entry.path, *inode, [&](erofs::FileWriter& file) -> Result<> {
    for (;;) {
      DSEC_ASSIGN(const TarReader::Piece piece, tar.next_piece());
      if (piece.bytes.empty()) return {};
      DSEC_TRY(file.write(piece.offset, piece.bytes));
    }
  });
}

Result<> add_entries(TarReader& tar, erofs::Tree& tree, erofs::DataSink& data) {
  erofs::ContentOrder order(data);
  for (;;) {
    DSEC_ASSIGN(const std::optional<TarEntry> entry, tar.next_entry());
    if (!entry) return order.finish();
    Result<> added = add_entry(*entry, tar, tree, order);
    if (!added) return with_context(std::move(added.error()), "entry " + quote(entry->path));
  }
}

Result<> read_to_end(Input& input) {
  for (;;) {
    DSEC_ASSIGN(const std::string_view bytes, input.next());
    if (bytes.empty()) return {};
  }
}

// Counts a download's bytes.
class DownloadInput final : public Input {
 public:
  DownloadInput(Input& source, const OnRead& on_read) : source_(&source), on_read_(&on_read) {}

  Result<std::string_view> next() override {
    DSEC_ASSIGN(const std::string_view bytes, source_->next());
    size_ += bytes.size();
    DSEC_TRY((*on_read_)(size_));
    return bytes;
  }

 private:
  Input* source_;
  const OnRead* on_read_;
  uint64_t size_ = 0;
};

// Gives the diff id.
Result<std::string> read_tar(Input& stored, const LayerSource& source, erofs::Tree& tree,
                             erofs::DataSink& data) {
  DecompressedInput decompressed(stored);
  HashingInput plain(decompressed);
  TarReader tar(plain, source.diff_id.empty() ? TarReader::EndMarker::required
                                              : TarReader::EndMarker::optional);
  DSEC_TRY(add_entries(tar, tree, data));
  return plain.finish();
}

Result<std::string> read_file_layer(const LayerSource& source, erofs::Tree& tree,
                                    erofs::DataSink& data, const OnRead& on_read) {
  DSEC_ASSIGN(const bool compressed, is_compressed(source.tar));
  // An uncompressed tar has one digest, so it is hashed once.
  const bool hash_twice = compressed && !source.stored_digest.empty();
  ExtentInput file(source.tar, on_read);
  HashingInput stored(file);
  DSEC_ASSIGN(std::string diff_id,
              read_tar(hash_twice ? static_cast<Input&>(stored) : file, source, tree, data));
  if (hash_twice) DSEC_TRY(read_to_end(stored));
  DSEC_TRY(check_digest("the blob", hash_twice ? stored.finish() : diff_id, source.stored_digest));
  return diff_id;
}

Result<std::string> read_downloaded_layer(const LayerSource& source, erofs::Tree& tree,
                                          erofs::DataSink& data, const OnRead& on_read) {
  const std::unique_ptr<Input> download = source.download();
  DownloadInput stored(*download, on_read);
  Result<std::string> diff_id = read_tar(stored, source, tree, data);
  // Only the digest, at the end, tells a bad image from one that was damaged on the way.
  if (diff_id || diff_id.error().code == ErrorCode::invalid_request) DSEC_TRY(read_to_end(stored));
  return diff_id;
}

}  // namespace

Result<std::string> read_tar_layer(const LayerSource& source, erofs::Tree& tree,
                                   erofs::DataSink& data, const OnRead& on_read) {
  const auto read = source.download ? read_downloaded_layer : read_file_layer;
  DSEC_ASSIGN(std::string diff_id, read(source, tree, data, on_read));
  DSEC_TRY(check_digest("the tar archive", diff_id, source.diff_id));
  return diff_id;
}

}  // namespace dsec::layers
