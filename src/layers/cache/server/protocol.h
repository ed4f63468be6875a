#pragma once

#include <map>

#include "layers/cache/cache.h"
#include "model/stats.h"

// Between the server and the layer server, which may be of an earlier release. A connection carries
// one request and its reply. Fields can be added; any other change needs a new version.
namespace dsec::layers::protocol {

inline constexpr int64_t version = 1;

// Where the layer server finds what it starts with.
inline constexpr int listener_fd = 3;
inline constexpr int state_dir_fd = 4;

// In the state directory.
inline constexpr const char* socket_name = "layer-server.sock";
inline constexpr const char* trouble_name = "layer-server.trouble";
inline constexpr const char* log_name = "layer-server.log";

enum class Verb : uint8_t {
  hello,   // options, environment, build -> generation, pid, root_fd, is_outdated
  hold,    // holds, image, layers, seconds -> places
  change,  // holds, released, only_of -> use
  keep,    // draft, layers
  list,    // -> layers
  forget,  // layers
  settle,  // replies once every whole copy is sealed
};
constexpr auto names_of(Verb /*tag*/) {
  return std::to_array<std::string_view>(
      {"hello", "hold", "change", "keep", "list", "forget", "settle"});
}

// Layers by ticket. A ticket starts with the name of the server that made it.
using Holds = std::map<std::string, std::vector<std::string>>;

struct Request {
  Verb verb = Verb::hello;
  int64_t version = protocol::version;
  CacheOptions options;
  std::vector<std::string> environment;
  std::string build;  // tells one program file from another
  Holds holds;
  std::vector<std::string> released;
  std::string only_of;  // if set, releases the tickets of every other server
  std::string image;
  std::vector<std::string> layers;
  std::string draft;
  double seconds = 0;

  static void fields(auto& self, auto&& visit) {
    visit("verb", self.verb);
    visit("version", self.version);
    visit("options", self.options);
    visit("environment", self.environment);
    visit("build", self.build);
    visit("holds", self.holds);
    visit("released", self.released);
    visit("only_of", self.only_of);
    visit("image", self.image);
    visit("layers", self.layers);
    visit("draft", self.draft);
    visit("seconds", self.seconds);
  }
};

struct Place {
  std::string folder;
  bool whole = false;
  bool has_data = false;

  static void fields(auto& self, auto&& visit) {
    visit("folder", self.folder);
    visit("whole", self.whole);
    visit("has_data", self.has_data);
  }
};

struct Reply {
  std::optional<Error> error;
  bool is_damage = false;
  std::string generation;  // names this run of the layer server
  int64_t pid = 0;
  int64_t root_fd = -1;      // of the FUSE mount, in that process
  bool is_outdated = false;  // it is of another build or directory, and has nothing to lose
  std::vector<Place> places;
  std::vector<std::string> layers;
  CacheUse use;

  static void fields(auto& self, auto&& visit) {
    visit("error", self.error);
    visit("is_damage", self.is_damage);
    visit("generation", self.generation);
    visit("pid", self.pid);
    visit("root_fd", self.root_fd);
    visit("is_outdated", self.is_outdated);
    visit("places", self.places);
    visit("use", self.use);
    visit("layers", self.layers);
  }
};

}  // namespace dsec::layers::protocol
