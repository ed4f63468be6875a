#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/image.h"

namespace dsec::layers {

// Digests of layers to mount, lowest first.
using Stack = std::vector<std::string>;

// What is stored about a named image.
struct ImageRecord {
  int64_t format = 1;
  std::string project;
  ImageInfo info;
  Stack stack;
  // Of a packed image: what it adds as a workspace or a toolkit, which is all but its base.
  std::optional<Stack> part_stack;
  // It was packed from several images, whose layers must never be merged.
  bool composed = false;
  // How many of the lowest layers other images had first. They are not merged with those above.
  int64_t inherited = 0;

  static void fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("project", self.project);
    visit("info", self.info);
    visit("stack", self.stack);
    visit("part_stack", self.part_stack);
    visit("composed", self.composed);
    visit("inherited", self.inherited);
  }
};

using RecordPtr = std::shared_ptr<const ImageRecord>;

// Overlayfs refuses the same layer twice. The upper one covers all that the lower one gives.
void push_layer(Stack& stack, const std::string& layer);

// Sets the digest, the size and the time from the rest. A record that has a digest already is
// made from another image, as by a build or a pack, and its new one covers all the configuration.
void seal(ImageRecord& record);

// Every layer that the image needs in the store, mounted or not, once each.
std::vector<std::string> layers_of(const ImageRecord& record);

// Refuses one of a newer format, or whose digests are not digests.
Result<> check_record(const ImageRecord& record);

}  // namespace dsec::layers
