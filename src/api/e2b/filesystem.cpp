#include "api/e2b/inside.h"
#include "api/e2b/rpc.h"
#include "base/text.h"

namespace dsec::api::e2b {
namespace {

constexpr size_t most_listing_bytes = 32 * MiB;

struct PathMessage {
  std::string path;
  std::string destination;
  int64_t depth = 0;

  static void fields(auto& self, auto&& visit) {
    visit("path", self.path);
    visit("source", self.path);
    visit("destination", self.destination);
    visit("depth", self.depth);
  }
};

template <class T>
bool is_missing(const Result<T>& result) {
  return !result && result.error().code == ErrorCode::not_found;
}

Task<Result<PathMessage>> read_path(DoorCall& call, Inside& inside) {
  DSEC_CO_ASSIGN(PathMessage message, co_await read_message<PathMessage>(call));
  DSEC_CO_ASSIGN(message.path, co_await inside.resolve(message.path));
  co_return message;
}

Task<Result<>> reply_entry(DoorCall& call, Inside& inside, const std::string& path) {
  DSEC_CO_ASSIGN(const std::string entry, co_await inside.describe(path));
  co_return co_await reply_message(call, concat(R"({"entry":)", entry, "}"));
}

Task<Result<>> stat_path(DoorCall& call) {
  Inside inside(call);
  DSEC_CO_ASSIGN(const PathMessage message, co_await read_path(call, inside));
  co_return co_await reply_entry(call, inside, message.path);
}

Task<Result<>> make_path(DoorCall& call) {
  Inside inside(call);
  DSEC_CO_ASSIGN(const PathMessage message, co_await read_path(call, inside));
  const Result<FileInfo> existing = co_await inside.stat(message.path + "/.");
  if (existing) {
    call.rpc_code = "already_exists";
    co_return invalid_request(concat("the directory ", quote(message.path), " exists"));
  }
  if (!is_missing(existing)) DSEC_CO_TRY(existing);
  DSEC_CO_TRY(co_await inside.make_directories(message.path));
  co_return co_await reply_entry(call, inside, message.path);
}

Task<Result<>> move_path(DoorCall& call) {
  Inside inside(call);
  DSEC_CO_ASSIGN(const PathMessage message, co_await read_path(call, inside));
  FileRequest request = {.path = message.path};
  DSEC_CO_ASSIGN(request.destination, co_await inside.resolve(message.destination));
  Result<> moved = co_await call.sandboxes().move(by_token, call.box.id, request);
  if (is_missing(moved)) {
    DSEC_CO_TRY(co_await inside.stat(request.path));
    DSEC_CO_TRY(co_await inside.make_directories(
        request.destination.substr(0, request.destination.rfind('/') + 1)));
    moved = co_await call.sandboxes().move(by_token, call.box.id, request);
  }
  DSEC_CO_TRY(moved);
  co_return co_await reply_entry(call, inside, request.destination);
}

Task<Result<>> remove_path(DoorCall& call) {
  Inside inside(call);
  DSEC_CO_ASSIGN(const PathMessage message, co_await read_path(call, inside));
  const FileRequest request = {.path = message.path, .recursive = true};
  const Result<> removed = co_await call.sandboxes().remove(by_token, call.box.id, request);
  if (!is_missing(removed)) DSEC_CO_TRY(removed);
  co_return co_await reply_message(call, "{}");
}

Failure too_much_to_list(const std::string& path) {
  return invalid_request(concat(quote(path), " holds too much to list at this depth"));
}

// Each directory is followed by what it holds. Links within the tree are not followed.
Task<Result<>> list_path(DoorCall& call) {
  Inside inside(call);
  DSEC_CO_ASSIGN(const PathMessage message, co_await read_path(call, inside));
  struct Pending {
    std::string path;
    FileInfo info;
    int64_t depth = 0;
  };
  std::vector<Pending> stack(1);
  stack[0].path = message.path;
  stack[0].info.kind = FileKind::directory;
  std::string entries;
  for (size_t found_bytes = 0; !stack.empty();) {
    const Pending next = std::move(stack.back());
    stack.pop_back();
    if (next.depth > 0) {
      DSEC_CO_ASSIGN(const std::string entry, co_await inside.describe(next.path, next.info));
      entries += concat(entries.empty() ? "" : ",", entry);
      if (entries.size() > 2 * most_listing_bytes) co_return too_much_to_list(message.path);
    }
    if (next.info.kind != FileKind::directory || next.depth >= std::max<int64_t>(message.depth, 1))
      continue;
    if (call.exchange.client_has_gone()) co_return invalid_request("the client has gone");
    const FileRequest request = {.path = next.path};
    auto children = co_await call.sandboxes().list_dir(by_token, call.box.id, request);
    if (next.depth > 0 && is_missing(children)) continue;
    if (!children) co_return Failure(children.error());
    for (auto child = children->rbegin(); child != children->rend(); ++child) {
      std::string path = path_within(next.path, child->name.data);
      found_bytes += sizeof(Pending) + (2 * path.size()) + child->link_target.data.size();
      if (found_bytes > most_listing_bytes) co_return too_much_to_list(message.path);
      stack.push_back({std::move(path), std::move(*child), next.depth + 1});
    }
  }
  co_return co_await reply_message(call, concat(R"({"entries":[)", entries, "]}"));
}

}  // namespace

std::vector<DoorRoute> filesystem_routes() {
  return {{"POST", "/filesystem.Filesystem/Stat", stat_path},
          {"POST", "/filesystem.Filesystem/MakeDir", make_path},
          {"POST", "/filesystem.Filesystem/Move", move_path},
          {"POST", "/filesystem.Filesystem/Remove", remove_path},
          {"POST", "/filesystem.Filesystem/ListDir", list_path}};
}

}  // namespace dsec::api::e2b
