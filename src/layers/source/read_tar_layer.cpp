#include "base/text.h"
#include "layers/source/bundle.h"
#include "layers/source/decompress.h"
#include "layers/source/read_layer.h"
#include "layers/source/tar_reader.h"

namespace dsec::layers {
namespace {

Result<> add_entry(const TarEntry& entry, TarReader& tar, erofs::Tree& tree,
                   erofs::DataSink& data) {
  if (entry.hard_link_target) return tree.add_hard_link(entry.path, *entry.hard_link_target);
  DSEC_ASSIGN(erofs::Inode* const inode, tree.add(entry.path, entry.attributes));
  if (inode == nullptr || inode->attributes.size == 0) return {};
  erofs::FileWriter file(*inode, data);
  for (;;) {
    DSEC_ASSIGN(const TarReader::Piece piece, tar.next_piece());
    if (piece.bytes.empty()) return file.finish();
    DSEC_TRY(file.write(piece.offset, piece.bytes));
  }
}

Result<> add_entries(TarReader& tar, erofs::Tree& tree, erofs::DataSink& data) {
  for (;;) {
    DSEC_ASSIGN(const std::optional<TarEntry> entry, tar.next_entry());
    if (!entry) return {};
    Result<> added = add_entry(*entry, tar, tree, data);
    if (!added) return with_context(std::move(added.error()), "entry " + quote(entry->path));
  }
}

Result<> read_to_end(Input& input) {
  for (;;) {
    DSEC_ASSIGN(const std::string_view bytes, input.next());
    if (bytes.empty()) return {};
  }
}

}  // namespace

Result<std::string> read_tar_layer(const LayerSource& source, erofs::Tree& tree,
                                   erofs::DataSink& data, const OnRead& on_read) {
  DSEC_ASSIGN(const Compression compression, compression_of(source.tar));
  // An uncompressed tar has one digest, so it is hashed once.
  const bool hash_twice = compression != Compression::none && !source.stored_digest.empty();
  ExtentInput file(source.tar, on_read);
  HashingInput stored(file);
  const auto decompressed =
      decompress(hash_twice ? static_cast<Input&>(stored) : file, compression);
  HashingInput plain(*decompressed);
  TarReader tar(plain, source.diff_id.empty() ? TarReader::EndMarker::required
                                              : TarReader::EndMarker::optional);
  DSEC_TRY(add_entries(tar, tree, data));

  std::string diff_id = plain.finish();
  if (hash_twice) DSEC_TRY(read_to_end(stored));
  DSEC_TRY(check_digest("the blob", hash_twice ? stored.finish() : diff_id, source.stored_digest));
  DSEC_TRY(check_digest("the tar archive", diff_id, source.diff_id));
  return diff_id;
}

}  // namespace dsec::layers
