#pragma once

#include "model/fields.h"

namespace dsec {

inline constexpr size_t most_group_members = 32;

// The sandboxes of a group are on one node, reach each other by name, and end together.
struct GroupSpec {
  std::optional<std::string> beside;  // any member's id; unset: it founds a group
  std::vector<std::string> names;
  std::vector<std::string> networks;  // it reaches those who share one; empty: "default"

  static void fields(auto& self, auto&& visit) {
    visit("beside", self.beside);
    visit("names", self.names);
    visit("networks", self.networks);
  }
};

struct GroupPlace {
  std::string id;
  std::string address;

  static void fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("address", self.address);
  }
};

}  // namespace dsec
