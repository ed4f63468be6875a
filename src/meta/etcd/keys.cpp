#include "meta/etcd/keys.h"

#include "base/text.h"
#include "json/base64.h"

namespace dsec::meta::etcd {
namespace {

constexpr int pairs_per_page = 1000;
constexpr double page_seconds = 10;

struct Range {
  ReplyHeader header;
  std::vector<Pair> kvs;
  bool more = false;

  static void fields(auto& self, auto&& visit) {
    visit("header", self.header);
    visit("kvs", self.kvs);
    visit("more", self.more);
  }
};

std::string end_member(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  ++end.back();
  return concat(R"("range_end":")", json::to_base64(end), "\"");
}

}  // namespace

int64_t number_in(const std::string& text) { return parse_number<int64_t>(text).value_or(0); }

std::string bytes_in(const std::string& base64) { return json::from_base64(base64).value_or(""); }

std::string key_member(std::string_view key) {
  return concat(R"("key":")", json::to_base64(key), "\"");
}

std::string prefix_members(std::string_view prefix) {
  return concat(key_member(prefix), ",", end_member(prefix));
}

Result<std::optional<Pair>> read_key(Gateway& gateway, std::string_view key) {
  DSEC_ASSIGN(Range range, gateway.call<Range>("kv/range", concat("{", key_member(key), "}")));
  if (range.kvs.empty()) return std::nullopt;
  return std::move(range.kvs.front());
}

Result<std::vector<Pair>> read_prefix(Gateway& gateway, std::string_view prefix,
                                      int64_t& revision) {
  std::vector<Pair> pairs;
  for (std::string from(prefix);; from = bytes_in(pairs.back().key) + '\0') {
    const std::string request =
        concat("{", key_member(from), ",", end_member(prefix), ",\"limit\":", pairs_per_page,
               ",\"revision\":", revision, "}");
    DSEC_ASSIGN(Range page, gateway.call<Range>("kv/range", request, page_seconds));
    if (revision == 0) revision = number_in(page.header.revision);
    std::ranges::move(page.kvs, std::back_inserter(pairs));
    if (!page.more || page.kvs.empty()) return pairs;
  }
}

}  // namespace dsec::meta::etcd
