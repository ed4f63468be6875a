#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/command.h"
#include "model/image.h"

// What the native API's server and client share beyond the model. docs/api.md describes it.
namespace dsec::protocol {

// A binary message of a process's stream: the channel in one byte, the offset in eight, the data.
std::string encode_chunk(const OutputChunk& chunk);
Result<OutputChunk> decode_chunk(std::string message);

// A message of a stream is an object with one member, which says what it is. Each is written from
// a record of its own, and read into a record that has room for any.

struct ResultMessage {
  CommandResult result;

  static void fields(auto& self, auto&& visit) { visit("result", self.result); }
};

struct StreamEnd {
  std::optional<CommandResult> result;
  std::optional<Error> error;

  static void fields(auto& self, auto&& visit) {
    visit("result", self.result);
    visit("error", self.error);
  }
};

struct StreamControl {
  std::optional<TerminalSize> resize;
  bool close_stdin = false;

  static void fields(auto& self, auto&& visit) {
    visit("resize", self.resize);
    visit("close_stdin", self.close_stdin);
  }
};

template <class Progress>
struct ProgressMessage {
  Progress progress;

  static void fields(auto& self, auto&& visit) { visit("progress", self.progress); }
};

struct ImageMessage {
  ImageInfo image;

  static void fields(auto& self, auto&& visit) { visit("image", self.image); }
};

// Of an import or a build.
template <class Progress>
struct ProgressLine {
  std::optional<Progress> progress;
  std::optional<ImageInfo> image;
  std::optional<Error> error;

  static void fields(auto& self, auto&& visit) {
    visit("progress", self.progress);
    visit("image", self.image);
    visit("error", self.error);
  }
};

struct Proof {
  std::string proof;

  static void fields(auto& self, auto&& visit) { visit("proof", self.proof); }
};

}  // namespace dsec::protocol
