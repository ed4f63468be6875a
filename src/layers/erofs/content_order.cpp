#include "layers/erofs/content_order.h"

#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/format.h"

namespace dsec::layers::erofs {
namespace {

constexpr uint64_t full_pile = 4 * MiB;
constexpr uint64_t largest_held = MiB;  // a larger file has most of its chunks to itself

bool is_beneath_tests(std::string_view path) {
  const std::string rooted = concat("/", path);
  return rooted.contains("/tests/") || rooted.contains("/test/");
}

}  // namespace

Result<> ContentOrder::add(std::string_view path, Inode& file, const Fill& fill) {
  Pile* const pile = pile_for(path, file.attributes);
  FileWriter writer(file, pile != nullptr ? *static_cast<DataSink*>(pile) : *data_);
  DSEC_TRY(fill(writer));
  DSEC_TRY(writer.finish());
  if (pile == nullptr) return {};
  pile->note(file);
  return pile->size() < full_pile ? Result<>() : pile->empty_into(*data_);
}

Result<> ContentOrder::finish() {
  for (Pile& pile : piles_) DSEC_TRY(pile.empty_into(*data_));
  return {};
}

// Python reads a module's bytecode and not its source, and a library runs without its tests.
ContentOrder::Pile* ContentOrder::pile_for(std::string_view path, const Attributes& attributes) {
  if (attributes.sparse || attributes.size > largest_held) return nullptr;
  const size_t kind = (path.ends_with(".pyc") ? 1 : 0) + (is_beneath_tests(path) ? 2 : 0);
  return kind == 0 ? nullptr : &piles_.at(kind - 1);
}

Result<> ContentOrder::Pile::append(std::string_view bytes) {
  bytes_ += bytes;
  return {};
}

Result<> ContentOrder::Pile::empty_into(DataSink& data) {
  DSEC_TRY(check_addressable(data.size() + bytes_.size()));
  for (Inode* const file : files_) {
    for (uint32_t& block : file->chunk_blocks) {
      if (block != no_block) block += static_cast<uint32_t>(data.size() / block_size);
    }
  }
  files_.clear();
  DSEC_TRY(data.append(bytes_));
  bytes_.clear();
  return {};
}

}  // namespace dsec::layers::erofs
