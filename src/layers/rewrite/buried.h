#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "layers/layer_bytes.h"

namespace dsec::layers {

// The entries of a stack of layers that higher layers hide. It reads only metadata, but for files
// that were replaced by others of the same size.
class BuriedFiles {
 public:
  struct Entry {
    size_t layer = 0;
    std::string path;
    const erofs::Inode* inode = nullptr;
    size_t cover_layer = 0;
    const erofs::Inode* cover = nullptr;  // what shows at the path, if anything
    bool hidden_by_top = false;
    bool ends_merge = false;  // it keeps lower directories out of the one that shows
    bool is_loss = false;     // it matters, and its contents do not show at its path
  };
  using Matters = std::function<bool(std::string_view path)>;

  // Lowest first. All of a layer that is not mounted is buried.
  Result<> add_layer(LayerBytes layer, bool is_mounted);
  Result<> find(const Matters& matters, const std::function<Result<>()>& may_go_on);

  const std::vector<Entry>& entries() const { return entries_; }

  // Writes a layer without those of its entries. What the stack shows stays the same.
  Result<> copy_without(size_t layer, const std::vector<const Entry*>& dropped, erofs::Tree& tree,
                        erofs::DataSink& data) const;

 private:
  struct Source {
    size_t layer = 0;
    const erofs::Inode* inode = nullptr;
  };
  // The directories of one path, highest first.
  struct Place {
    std::string path;
    std::vector<Source> shown;
    std::vector<Source> buried;
    bool hidden_by_top = false;
  };

  Place look_up(const Place& parent, const std::string& name);
  Result<> acquit_copies(const std::function<Result<>()>& may_go_on);

  std::vector<LayerBytes> layers_;
  std::deque<erofs::Tree> trees_;
  Place root_;
  std::vector<Entry> entries_;
};

}  // namespace dsec::layers
