#include "layers/rewrite/layer_tar.h"

#include <algorithm>
#include <array>
#include <climits>
#include <deque>
#include <unordered_map>

#include "base/text.h"
#include "base/units.h"
#include "layers/erofs/decode.h"
#include "layers/erofs/oci_names.h"
#include "layers/rewrite/contents.h"
#include "layers/rewrite/pax.h"

namespace dsec::layers {
namespace {

using erofs::Inode;

// OCI advises against sparse entries, and Docker cannot push a layer that has one. So holes become
// zeros, up to this much in a layer.
constexpr uint64_t most_zeros_for_holes = GiB;

struct Entry {
  const Entry* parent = nullptr;
  std::string_view name;
  const Inode* inode = nullptr;  // null for a whiteout
  uint64_t place_in_data = 0;
};

// With a slash at its end, unless it is the root.
std::string path_of_directory(const Entry& directory) {
  std::string path;
  for (const Entry* at = &directory; at->parent != nullptr; at = at->parent) {
    path.append("/").append(at->name.rbegin(), at->name.rend());
  }
  return {path.rbegin(), path.rend()};
}

std::string path_in_tar(const Entry& entry) {
  if (entry.parent == nullptr) return "./";
  if (entry.inode != nullptr && entry.inode->is_directory()) return path_of_directory(entry);
  return concat(path_of_directory(*entry.parent),
                entry.inode == nullptr ? erofs::whiteout_prefix : "", entry.name);
}

Result<> check_expressible(const Entry& entry) {
  const std::string path = path_in_tar(entry);
  auto refuse = [&](std::string_view reason) {
    return invalid_request(concat(quote("/" + path), " cannot be exported: ", reason));
  };
  if (entry.name.starts_with(erofs::whiteout_prefix)) {
    return refuse("in an OCI image a name that begins with .wh. deletes a file");
  }
  if (path.size() >= PATH_MAX) return refuse("its path is over 4095 bytes long");
  if (entry.inode == nullptr) return {};
  for (const auto& [name, value] : entry.inode->attributes.xattrs) {
    if (name.contains('=')) return refuse("a tar cannot name its xattr " + quote(name));
  }
  return {};
}

// Parents come before their entries.
Result<std::deque<Entry>> list_entries(const Inode& root) {
  std::deque<Entry> entries = {{.inode = &root}};
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    DSEC_TRY(check_expressible(entry));
    if (entry.inode == nullptr) continue;
    for (const std::string& name : entry.inode->whiteouts) {
      entries.push_back({.parent = &entry, .name = name});
    }
    for (const auto& [name, child] : entry.inode->children) {
      entries.push_back(
          {.parent = &entry, .name = name, .inode = child, .place_in_data = place_in_data(*child)});
    }
  }
  return entries;
}

class LayerTar {
 public:
  LayerTar(const LayerBytes& layer, const WriteBytes& write) : layer_(layer), write_(write) {}

  Result<> add(const Entry& entry) {
    const std::string path = path_in_tar(entry);
    if (entry.inode == nullptr) return add_marker(path);
    const Inode& inode = *entry.inode;
    if (const auto [first, is_new] = first_names_.emplace(&inode, &entry); !is_new) {
      return write_(pax_hard_link(path, path_in_tar(*first->second), inode.attributes));
    }
    if (inode.attributes.size > 0) return add_file(path, inode);
    DSEC_TRY(write_(pax_header(path, inode.attributes)));
    if (!inode.opaque || entry.parent == nullptr) return {};
    return add_marker(concat(path, erofs::opaque_marker));
  }

  Result<> write_zeros(uint64_t count) {
    static constexpr std::array<char, 16 * KiB> zeros{};
    while (count > 0) {
      const size_t part = std::min(count, zeros.size());
      DSEC_TRY(write_({zeros.data(), part}));
      count -= part;
    }
    return {};
  }

 private:
  Result<> add_marker(std::string_view path) { return write_(pax_header(path, {.mode = S_IFREG})); }

  Result<> add_file(const std::string& path, const Inode& file) {
    const uint64_t size = file.attributes.size;
    uint64_t holes = size;
    for (const StoredRun& run : stored_runs(file)) holes -= run.size;
    if (holes > zeros_left_) return add_sparse_file(path, file, size - holes);
    zeros_left_ -= holes;

    DSEC_TRY(write_(pax_header(path, file.attributes)));
    uint64_t written = 0;
    DSEC_TRY(read_contents(layer_, file, [&](uint64_t offset, std::string_view bytes) -> Result<> {
      DSEC_TRY(write_zeros(offset - written));
      written = offset + bytes.size();
      return write_(bytes);
    }));
    return write_zeros(size - written + tar_padding(size).size());
  }

  // GNU's format 1.0: a list of the runs, the last of which is empty, and then their bytes.
  Result<> add_sparse_file(const std::string& path, const Inode& file, uint64_t stored_size) {
    std::vector<StoredRun> runs = stored_runs(file);
    runs.push_back({.offset = file.attributes.size});
    std::string list = concat(runs.size(), "\n");
    for (const StoredRun& run : runs) list += concat(run.offset, "\n", run.size, "\n");
    list += tar_padding(list.size());

    erofs::Attributes attributes = file.attributes;
    attributes.size = list.size() + stored_size;
    DSEC_TRY(write_(pax_header("GNUSparseFile.0/file", attributes,
                               {{"GNU.sparse.major", "1"},
                                {"GNU.sparse.minor", "0"},
                                {"GNU.sparse.name", path},
                                {"GNU.sparse.realsize", concat(file.attributes.size)}})));
    DSEC_TRY(write_(list));
    DSEC_TRY(read_contents(
        layer_, file, [&](uint64_t /*offset*/, std::string_view bytes) { return write_(bytes); }));
    return write_(tar_padding(stored_size));
  }

  const LayerBytes& layer_;
  const WriteBytes& write_;
  std::unordered_map<const Inode*, const Entry*> first_names_;
  uint64_t zeros_left_ = most_zeros_for_holes;
};

}  // namespace

Result<> write_layer_tar(const LayerBytes& layer, const WriteBytes& write) {
  erofs::Tree tree;
  DSEC_TRY(erofs::decode_metadata(layer.metadata, layer.data_size, tree));
  DSEC_ASSIGN(const std::deque<Entry> entries, list_entries(tree.root()));
  std::vector<const Entry*> in_order;
  for (const Entry& entry : entries) in_order.push_back(&entry);
  std::ranges::stable_sort(in_order, {}, &Entry::place_in_data);

  LayerTar tar(layer, write);
  for (const Entry* entry : in_order) DSEC_TRY(tar.add(*entry));
  return tar.write_zeros(tar_end_size);
}

}  // namespace dsec::layers
