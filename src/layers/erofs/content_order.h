#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "layers/erofs/file_writer.h"

namespace dsec::layers::erofs {

// Orders the contents of a layer's files. A node fetches whole chunks, so files that are seldom
// read with their neighbours are held back, and written a few megabytes at a time beside their own
// kind. Files that come in the order that this gave, as an export's do, keep it.
class ContentOrder {
 public:
  explicit ContentOrder(DataSink& data) : data_(&data) {}

  // `fill` writes the contents. The inode must live until `finish`, which completes it.
  using Fill = std::function<Result<>(FileWriter&)>;
  Result<> add(std::string_view path, Inode& file, const Fill& fill);
  Result<> finish();

 private:
  // Its files' blocks count from its own start.
  class Pile final : public DataSink {
   public:
    Result<> append(std::string_view bytes) override;
    uint64_t size() const override { return bytes_.size(); }

    void note(Inode& file) { files_.push_back(&file); }
    Result<> empty_into(DataSink& data);

   private:
    std::string bytes_;
    std::vector<Inode*> files_;
  };

  Pile* pile_for(std::string_view path, const Attributes& attributes);

  DataSink* data_;
  std::array<Pile, 3> piles_;
};

}  // namespace dsec::layers::erofs
